"""The gradient of a state-space model's likelihood through a Kalman filter."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, M, Scalar


class Time(tg.Dim): ...


class State(tg.Dim): ...


class Sensor(tg.Dim): ...


@dataclass(frozen=True)
class System:
    motion: M[State, State]
    sensing: M[Sensor, State]
    drift: CV[State]
    noise: CV[Sensor]


def log_likelihood(system: System, readings: M[Time, Sensor]) -> Scalar:
    mean = CV[State].zeros(len(system.drift))
    spread = M[State, State].eye(len(system.drift))
    total = Scalar(0)
    for reading in readings:
        mean = system.motion @ mean
        spread = system.motion @ spread @ system.motion.T + tg.diag(system.drift)
        seen = system.sensing @ spread
        factor = tg.linalg.cholesky(seen @ system.sensing.T + tg.diag(system.noise))
        gain = tg.linalg.solve_triangular(factor, seen, lower=True)
        surprise = tg.linalg.solve_triangular(factor, reading.T - system.sensing @ mean, lower=True)
        mean, spread = mean + gain.T @ surprise, spread - gain.T @ gain
        total -= 0.5 * (surprise**2).sum() + tg.log(tg.diag(factor)).sum()
    return total


class Kalman(Workload):
    def __init__(self, states: int, sensors: int, steps: int) -> None:
        rng = np.random.default_rng(0)
        self.motion = 0.9 * np.linalg.qr(rng.normal(size=(states, states))).Q
        self.sensing = rng.normal(size=(sensors, states))
        self.drift, self.noise = np.full(states, 0.1), np.full(sensors, 0.5)
        self.readings = rng.normal(size=(steps, sensors))

    def ours(self, jit: Jit) -> Call:
        system = System(M(self.motion), M(self.sensing), CV(self.drift), CV(self.noise))
        return partial(jit(tg.grad(log_likelihood, wrt="system")), system, M(self.readings))

    def theirs(self, peer: Peer) -> Call:
        xp, states = peer.xp, len(self.drift)
        start = peer.convert((np.zeros(states), np.eye(states), np.zeros(())))

        def objective(system: Array, readings: Array) -> Array:
            motion, sensing, drift, noise = system

            def step(state: Array, reading: Array) -> Array:
                mean, spread, total = state
                mean, spread = motion @ mean, motion @ spread @ motion.T + xp.diag(drift)
                seen = sensing @ spread
                factor = peer.cholesky(seen @ sensing.T + xp.diag(noise))
                gain = peer.solve_lower(factor, seen)
                surprise = peer.solve_lower(factor, reading - sensing @ mean)
                total = total - 0.5 * (surprise**2).sum() - xp.log(xp.diag(factor)).sum()
                return mean + gain.T @ surprise, spread - gain.T @ gain, total

            return peer.fold(step, start, readings)[2]

        system = (self.motion, self.sensing, self.drift, self.noise)
        return peer.timed(peer.grad(objective), system, self.readings)


ROWS = [
    Row("kalman", "small", "4 states, 2 sensors, 100 steps", partial(Kalman, 4, 2, 100)),
    Row("kalman", "large", "32 states, 16 sensors, 500 steps", partial(Kalman, 32, 16, 500)),
]
