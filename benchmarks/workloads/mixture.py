"""The gradient of the likelihood of a Gaussian mixture with full covariances."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, RV, M, Scalar, Tensor


class Point(tg.Dim): ...


class Axis(tg.Dim): ...


class Part(tg.Dim): ...


@dataclass(frozen=True)
class Mixture:
    logits: RV[Part]
    means: M[Part, Axis]
    factors: Tensor[Part, Axis, Axis]  # The lower triangles factor the inverse covariances.


def log_density(x: M[Point, Axis], mean: RV[Axis], factor: M[Axis, Axis]) -> CV[Point]:
    whitened = (x - mean) @ tg.tril(factor)
    return tg.log(tg.diag(factor)).sum() - 0.5 * (whitened**2).sum(axis=1)


def log_likelihood(model: Mixture, x: M[Point, Axis]) -> Scalar:
    columns = [log_density(x, mean, factor) for mean, factor in zip(model.means, model.factors)]
    return tg.logsumexp(tg.stack_columns(columns) + tg.log_softmax(model.logits), axis=1).sum()


class GaussianMixture(Workload):
    def __init__(self, points: int, axes: int, parts: int) -> None:
        rng = np.random.default_rng(0)
        self.x = rng.normal(size=(points, axes))
        self.logits = rng.normal(size=parts)
        self.means = rng.normal(size=(parts, axes))
        self.factors = np.eye(axes) + rng.uniform(-0.2, 0.2, (parts, axes, axes))

    def ours(self, jit: Jit) -> Call:
        model = Mixture(RV(self.logits), M(self.means), Tensor(self.factors))
        return partial(jit(tg.grad(log_likelihood, wrt="model")), model, M(self.x))

    def theirs(self, peer: Peer) -> Call:
        xp, axes = peer.xp, peer.array(np.arange(self.x.shape[1]))

        def objective(model: Array, x: Array) -> Array:
            logits, means, factors = model
            whitened = (x - means[:, None]) @ xp.tril(factors)
            log_weights = logits - peer.logsumexp(logits, 0)
            offsets = log_weights + xp.log(factors[:, axes, axes]).sum(axis=1)
            return peer.logsumexp(offsets[:, None] - 0.5 * (whitened**2).sum(axis=2), 0).sum()

        return peer.timed(peer.grad(objective), (self.logits, self.means, self.factors), self.x)


ROWS = [
    Row("mixture", "small", "1,000 points, 2-d, 5 parts", partial(GaussianMixture, 1000, 2, 5)),
    Row(
        "mixture",
        "large",
        "10,000 points, 20-d, 25 parts",
        partial(GaussianMixture, 10_000, 20, 25),
    ),
]
