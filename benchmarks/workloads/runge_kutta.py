"""The gradient through classical Runge-Kutta steps on a ring of reacting, diffusing cells."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, Scalar

STEPS, DT = 200, 0.01


class Cell(tg.Dim): ...


def rate(u: CV[Cell], growth: CV[Cell]) -> CV[Cell]:
    return tg.roll(u, 1) + tg.roll(u, -1) - 2 * u + growth * u * (1 - u)


def last_energy(u: CV[Cell], growth: CV[Cell]) -> Scalar:
    for _ in range(STEPS):
        k1 = rate(u, growth)
        k2 = rate(u + DT / 2 * k1, growth)
        k3 = rate(u + DT / 2 * k2, growth)
        k4 = rate(u + DT * k3, growth)
        u = u + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return (u**2).sum()


class RungeKutta(Workload):
    def __init__(self, cells: int) -> None:
        self.u, self.growth = np.random.default_rng(0).random((2, cells))

    def ours(self, jit: Jit) -> Call:
        return partial(jit(tg.grad(last_energy)), CV(self.u), CV(self.growth))

    def theirs(self, peer: Peer) -> Call:
        def their_rate(u: Array, growth: Array) -> Array:
            return peer.xp.roll(u, 1) + peer.xp.roll(u, -1) - 2 * u + growth * u * (1 - u)

        def step(u: Array, growth: Array) -> Array:
            k1 = their_rate(u, growth)
            k2 = their_rate(u + DT / 2 * k1, growth)
            k3 = their_rate(u + DT / 2 * k2, growth)
            k4 = their_rate(u + DT * k3, growth)
            return u + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

        def objective(start: Array) -> Array:
            u, growth = start
            return (peer.repeat(partial(step, growth=growth), u, STEPS) ** 2).sum()

        return peer.timed(peer.grad(objective), (self.u, self.growth))


ROWS = [
    Row("runge-kutta", "small", "3 states, 200 steps", partial(RungeKutta, 3)),
    Row("runge-kutta", "large", "1,000 states, 200 steps", partial(RungeKutta, 1000)),
]
