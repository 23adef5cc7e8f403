"""The derivative through Newton's method on Kepler's equation: a `while` with a `derive` in it."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, Scalar

ECCENTRICITY, TOLERANCE = 0.6, 1e-10


def eccentric_anomaly(mean_anomaly: Scalar) -> Scalar:
    def residual(angle: Scalar) -> Scalar:
        return angle - ECCENTRICITY * tg.sin(angle) - mean_anomaly

    angle, change = mean_anomaly, Scalar(1)
    while abs(change) > TOLERANCE:
        change = residual(angle) / tg.derive(residual)(angle)
        angle -= change
    return angle


def total_anomaly(mean_anomalies: CV) -> Scalar:
    return mean_anomalies.map(eccentric_anomaly).sum()


class Kepler(Workload):
    def __init__(self, *shape: int) -> None:
        self.anomalies = np.random.default_rng(0).uniform(0.1, 3.0, shape)

    def ours(self, jit: Jit) -> Call:
        if self.anomalies.shape:
            return partial(jit(tg.grad(total_anomaly)), CV(self.anomalies))
        return partial(jit(tg.grad(eccentric_anomaly)), Scalar(self.anomalies))

    def theirs(self, peer: Peer) -> Call:
        xp = peer.xp

        def solve(mean_anomaly: Array) -> Array:
            """On whole arrays, until the last element has converged."""

            def residual(angle: Array) -> Array:
                return angle - ECCENTRICITY * xp.sin(angle) - mean_anomaly

            def step(state: Array) -> Array:
                change = residual(state[0]) / peer.slope(residual)(state[0])
                return state[0] - change, change

            start = mean_anomaly, xp.ones_like(mean_anomaly)
            return peer.until(lambda state: xp.max(xp.abs(state[1])) <= TOLERANCE, step, start)[0]

        return peer.timed(peer.slope(solve), self.anomalies)


ROWS = [
    Row("newton-while", "small", "one scalar", Kepler),
    Row("newton-while", "large", "under map, 100,000 elements", partial(Kepler, 100_000)),
]
