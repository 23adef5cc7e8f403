"""The gradient of a plate's last temperatures in its first ones and its conductivity."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import M, Scalar


class Y(tg.Dim): ...


class X(tg.Dim): ...


def misfit(u: M[Y, X], conductivity: M[Y, X], *, measured: M[Y, X], steps: int) -> Scalar:
    """Explicit steps of the heat equation, with the surroundings at zero."""
    for _ in range(steps):
        padded = tg.pad(u, 1)
        around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
        u = u + conductivity * (around - 4 * u)
    return ((u - measured) ** 2).sum()


class Heat(Workload):
    def __init__(self, side: int, steps: int) -> None:
        self.u, self.measured, share = np.random.default_rng(0).random((3, side, side))
        self.conductivity, self.steps = 0.1 + 0.1 * share, steps

    def ours(self, jit: Jit) -> Call:
        plate = M(self.u), M(self.conductivity)
        gradient = jit(tg.grad(misfit, wrt=("u", "conductivity")))
        return partial(gradient, *plate, measured=M(self.measured), steps=self.steps)

    def theirs(self, peer: Peer) -> Call:
        def objective(plate: Array, measured: Array) -> Array:
            start, conductivity = plate

            def step(u: Array) -> Array:
                padded = peer.pad(u)
                around = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
                return u + conductivity * (around - 4 * u)

            return ((peer.repeat(step, start, self.steps) - measured) ** 2).sum()

        return peer.timed(peer.grad(objective), (self.u, self.conductivity), self.measured)


ROWS = [
    Row("heat", "small", "16 x 16 cells, 50 steps", partial(Heat, 16, 50)),
    Row("heat", "large", "256 x 256 cells, 100 steps", partial(Heat, 256, 100)),
]
