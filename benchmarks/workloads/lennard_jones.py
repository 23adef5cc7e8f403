"""The forces in a cluster of atoms: the gradient of the Lennard-Jones energy over all pairs."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import M, Scalar


class Atom(tg.Dim): ...


class Axis(tg.Dim): ...


def energy(positions: M[Atom, Axis]) -> Scalar:
    # The identity keeps each atom at distance 1 from itself, where the potential is zero.
    attraction = 1 / (tg.sqdist(positions, positions) + M.eye(len(positions))) ** 3
    return 2 * (attraction**2 - attraction).sum()


class LennardJones(Workload):
    def __init__(self, side: int) -> None:
        lattice = 1.1 * np.indices((side, side, side)).reshape(3, -1).T.copy()
        self.positions = lattice + np.random.default_rng(0).normal(0, 0.03, lattice.shape)

    def ours(self, jit: Jit) -> Call:
        return partial(jit(tg.grad(energy)), M(self.positions))

    def theirs(self, peer: Peer) -> Call:
        def objective(x: Array) -> Array:
            norms = (x * x).sum(axis=1)
            distances = norms[:, None] + norms - 2 * x @ x.T
            attraction = 1 / (distances + peer.xp.eye(len(x), dtype=x.dtype)) ** 3
            return 2 * (attraction**2 - attraction).sum()

        return peer.timed(peer.grad(objective), self.positions)


ROWS = [
    Row("lennard-jones", "small", "27 atoms", partial(LennardJones, 3)),
    Row("lennard-jones", "large", "1,000 atoms", partial(LennardJones, 10)),
]
