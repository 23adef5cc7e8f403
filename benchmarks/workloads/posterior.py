"""A log posterior and its gradient as a sampler calls them: NumPy in, NumPy out."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Function, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, Index, Scalar


class Point(tg.Dim): ...


class Group(tg.Dim): ...


def line_posterior(theta: CV, x: CV[Point], y: CV[Point]) -> Scalar:
    slope, intercept, log_noise = theta[0], theta[1], theta[2]
    errors = (y - slope * x - intercept) * tg.exp(-log_noise)
    return -0.5 * (errors**2).sum() - len(x) * log_noise - 0.005 * (theta**2).sum()


def logit_posterior(theta: CV, x: CV[Point], y: CV[Point], group: Index[Point]) -> Scalar:
    slope, mean, log_spread = theta[0], theta[1], theta[2]
    offsets: CV[Group] = theta[3:]
    logits = (mean + tg.exp(log_spread) * offsets)[group] + slope * x
    return (y * logits - tg.softplus(logits)).sum() - 0.5 * (theta**2).sum()


def for_a_sampler(peer: Peer, log_density: Function, theta: Array, *data: Array) -> Call:
    both, constants = peer.compile(peer.value_and_grad(log_density)), peer.convert(data)

    def call() -> object:
        value, gradient = both(peer.argument(theta), *constants)
        return float(value), np.asarray(gradient)

    return call


class LineFit(Workload):
    def __init__(self, points: int) -> None:
        rng = np.random.default_rng(0)
        self.x = rng.normal(size=points)
        self.y = 2 * self.x + 1 + rng.normal(size=points)
        self.theta = np.array([1.5, 0.5, 0.1])

    def ours(self, jit: Jit) -> Call:
        both = tg.plain(tg.value_and_grad(line_posterior, wrt="theta"), x=self.x, y=self.y)
        return partial(jit(both), self.theta)

    def theirs(self, peer: Peer) -> Call:
        def log_density(theta: Array, x: Array, y: Array) -> Array:
            slope, intercept, log_noise = theta
            errors = (y - slope * x - intercept) * peer.xp.exp(-log_noise)
            return -0.5 * (errors**2).sum() - len(x) * log_noise - 0.005 * (theta**2).sum()

        return for_a_sampler(peer, log_density, self.theta, self.x, self.y)


class HierarchicalLogit(Workload):
    def __init__(self, points: int, groups: int) -> None:
        rng = np.random.default_rng(0)
        self.x = rng.normal(size=points)
        self.y = rng.integers(2, size=points).astype(float)
        self.group = rng.integers(groups, size=points)
        self.theta = rng.normal(0, 0.5, 3 + groups)

    def ours(self, jit: Jit) -> Call:
        both = tg.value_and_grad(logit_posterior, wrt="theta")
        return partial(jit(tg.plain(both, x=self.x, y=self.y, group=Index(self.group))), self.theta)

    def theirs(self, peer: Peer) -> Call:
        def log_density(theta: Array, x: Array, y: Array, group: Array) -> Array:
            slope, mean, log_spread, offsets = theta[0], theta[1], theta[2], theta[3:]
            logits = (mean + peer.xp.exp(log_spread) * offsets)[group] + slope * x
            return (y * logits - peer.softplus(logits)).sum() - 0.5 * (theta**2).sum()

        return for_a_sampler(peer, log_density, self.theta, self.x, self.y, self.group)


ROWS = [
    Row("posterior", "small", "line fit, 100 points", partial(LineFit, 100)),
    Row(
        "posterior",
        "large",
        "hierarchical logit, 10,000 points, 100 groups",
        partial(HierarchicalLogit, 10_000, 100),
    ),
]
