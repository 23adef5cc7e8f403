"""The Jacobian of a curve fit's residuals: two Gaussian peaks on a decaying background."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV


class Point(tg.Dim): ...


class Parameter(tg.Dim): ...


def residuals(b: CV[Parameter], x: CV[Point], y: CV[Point]) -> CV[Point]:
    background = b[0] * tg.exp(-b[1] * x)
    first = b[2] * tg.exp(-(((x - b[3]) / b[4]) ** 2))
    second = b[5] * tg.exp(-(((x - b[6]) / b[7]) ** 2))
    return background + first + second - y


class CurveFit(Workload):
    def __init__(self, points: int) -> None:
        self.b = np.array([94, 0.0105, 99, 63, 25, 71, 180, 20])
        self.x = np.linspace(1, 250, points)
        self.y = np.random.default_rng(0).uniform(0, 150, points)

    def ours(self, jit: Jit) -> Call:
        return partial(jit(tg.jacobian(residuals, wrt="b")), CV(self.b), CV(self.x), CV(self.y))

    def theirs(self, peer: Peer) -> Call:
        def errors(b: Array, x: Array, y: Array) -> Array:
            background = b[0] * peer.xp.exp(-b[1] * x)
            first = b[2] * peer.xp.exp(-(((x - b[3]) / b[4]) ** 2))
            second = b[5] * peer.xp.exp(-(((x - b[6]) / b[7]) ** 2))
            return background + first + second - y

        return peer.timed(peer.jacobian(errors), self.b, self.x, self.y)

    def floor(self) -> Call:
        """Writing the result."""
        return partial(np.ones, (len(self.x), len(self.b)))


ROWS = [
    Row("curve-fit", "small", "250 x 8", partial(CurveFit, 250)),
    Row("curve-fit", "large", "100,000 x 8", partial(CurveFit, 100_000)),
]
