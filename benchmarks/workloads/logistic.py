"""The gradient and the Hessian of a logistic regression."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Function, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, M, Scalar


class Case(tg.Dim): ...


class Feature(tg.Dim): ...


def loss(w: CV[Feature], x: M[Case, Feature], y: CV[Case]) -> Scalar:
    logits = x @ w
    return (tg.softplus(logits) - y * logits).mean()


def their_loss(peer: Peer) -> Function:
    def objective(w: Array, x: Array, y: Array) -> Array:
        logits = x @ w
        return (peer.softplus(logits) - y * logits).mean()

    return objective


class Gradient(Workload):
    def __init__(self, cases: int, features: int) -> None:
        rng = np.random.default_rng(0)
        self.w = rng.normal(0, 1 / np.sqrt(features), features)
        self.x = rng.normal(size=(cases, features))
        self.y = rng.integers(2, size=cases).astype(float)

    def ours(self, jit: Jit) -> Call:
        return partial(jit(tg.grad(loss, wrt="w")), CV(self.w), M(self.x), CV(self.y))

    def theirs(self, peer: Peer) -> Call:
        return peer.timed(peer.grad(their_loss(peer)), self.w, self.x, self.y)

    def floor(self) -> Call:
        """One pass over the data."""
        return lambda: self.x @ self.w


class Hessian(Gradient):
    def ours(self, jit: Jit) -> Call:
        return partial(jit(tg.hessian(loss, wrt="w")), CV(self.w), M(self.x), CV(self.y))

    def theirs(self, peer: Peer) -> Call:
        return peer.timed(peer.hessian(their_loss(peer)), self.w, self.x, self.y)

    def floor(self) -> Call:
        """One symmetric product."""
        return lambda: self.x.T @ self.x


ROWS = [
    Row("logistic", "small", "200 x 6", partial(Gradient, 200, 6)),
    Row("logistic", "large", "100,000 x 50", partial(Gradient, 100_000, 50)),
    Row("logistic-hessian", "small", "200 x 6", partial(Hessian, 200, 6)),
    Row("logistic-hessian", "large", "100,000 x 50", partial(Hessian, 100_000, 50)),
]
