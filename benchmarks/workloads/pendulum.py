"""The gradient of a damped pendulum's last angle: a loop over scalars."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import Scalar

DURATION = 10.0


def last_angle(angle: Scalar, stiffness: Scalar, damping: Scalar, *, steps: int) -> Scalar:
    dt = DURATION / steps
    speed = Scalar(0)
    for _ in range(steps):
        speed -= dt * (stiffness * tg.sin(angle) + damping * speed)
        angle += dt * speed
    return angle


class Pendulum(Workload):
    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.start = (np.array(1.0), np.array(9.81), np.array(0.2))

    def ours(self, jit: Jit) -> Call:
        angle, stiffness, damping = map(Scalar, self.start)
        return partial(jit(tg.grad(last_angle)), angle, stiffness, damping, steps=self.steps)

    def theirs(self, peer: Peer) -> Call:
        dt = DURATION / self.steps

        def objective(start: Array) -> Array:
            angle, stiffness, damping = start

            def step(state: Array) -> Array:
                angle, speed = state
                speed = speed - dt * (stiffness * peer.xp.sin(angle) + damping * speed)
                return angle + dt * speed, speed

            return peer.repeat(step, (angle, peer.xp.zeros_like(angle)), self.steps)[0]

        return peer.timed(peer.grad(objective), self.start)


ROWS = [
    Row("pendulum", "small", "1,000 steps", partial(Pendulum, 1000)),
    Row("pendulum", "large", "100,000 steps", partial(Pendulum, 100_000)),
]
