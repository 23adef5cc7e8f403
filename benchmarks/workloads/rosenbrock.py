"""The gradient and a Hessian-vector product of Rosenbrock's function."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, Scalar


def rosenbrock(x: CV) -> Scalar:
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def curvature(x: CV, direction: CV) -> CV:
    (product,) = tg.hvp(rosenbrock, (x,), (direction,))
    return product


class Gradient(Workload):
    """The formula uses only operators, so the peers run the very same function."""

    def __init__(self, length: int) -> None:
        self.x, self.direction = np.random.default_rng(0).normal(size=(2, length))

    def ours(self, jit: Jit) -> Call:
        return partial(jit(tg.grad(rosenbrock)), CV(self.x))

    def theirs(self, peer: Peer) -> Call:
        return peer.timed(peer.grad(rosenbrock), self.x)

    def floor(self) -> Call:
        """One copy."""
        return partial(np.copy, self.x)


class HessianProduct(Gradient):
    def ours(self, jit: Jit) -> Call:
        return partial(jit(curvature), CV(self.x), CV(self.direction))

    def theirs(self, peer: Peer) -> Call:
        return peer.timed(peer.hvp(rosenbrock), self.x, self.direction)

    def floor(self) -> Call:
        """One pass over both vectors."""
        return partial(np.add, self.x, self.direction)


ROWS = [
    Row("rosenbrock", "small", "10", partial(Gradient, 10)),
    Row("rosenbrock", "large", "1,000,000", partial(Gradient, 1_000_000)),
    Row("rosenbrock-hvp", "small", "10", partial(HessianProduct, 10)),
    Row("rosenbrock-hvp", "large", "1,000,000", partial(HessianProduct, 1_000_000)),
]
