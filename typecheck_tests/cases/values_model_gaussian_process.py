"""A Gaussian process: its marginal likelihood, its predictions and their dimension mistakes."""

from dataclasses import dataclass
from typing import TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Scalar


class Train(tg.Dim): ...


class Test(tg.Dim): ...


class Feature(tg.Dim): ...


N = TypeVar("N")
K = TypeVar("K")


@dataclass(frozen=True)
class Kernel:
    log_lengths: RV[Feature]
    log_scale: Scalar
    log_noise: Scalar

    def __call__(self, a: M[N, Feature], b: M[K, Feature]) -> M[N, K]:
        lengths = tg.exp(self.log_lengths)
        tg.sqdist(a, b.T)  # error: [tg-dimension] "a" are Feature, but the columns of "b.T" are K
        a / lengths.T  # error: [tg-dimension] The rows of "a" are N
        return tg.exp(2 * self.log_scale - 0.5 * tg.sqdist(a / lengths, b / lengths))


def factor(kernel: Kernel, x: M[Train, Feature]) -> M[Train, Train]:
    tg.linalg.cholesky(x)  # error: [tg-dimension] are Train, but the columns of "x" are Feature
    return tg.linalg.cholesky(kernel(x, x) + tg.exp(2 * kernel.log_noise) * M.eye(len(x)))


def surprise(kernel: Kernel, x: M[Train, Feature], y: CV[Train]) -> Scalar:
    lower = factor(kernel, x)
    weights = tg.linalg.cho_solve((lower, True), y)
    return 0.5 * (y.T @ weights) + tg.log(tg.diag(lower)).sum() + 0.5 * len(y) * np.log(2 * np.pi)


def predict(
    kernel: Kernel, x: M[Train, Feature], y: CV[Train], new: M[Test, Feature]
) -> tuple[CV[Test], CV[Test]]:
    lower, cross = factor(kernel, x), kernel(x, new)
    tg.linalg.solve_triangular(lower, cross.T)  # error: [tg-dimension] rows of "cross.T" are Test
    whitened = tg.linalg.solve_triangular(lower, cross, lower=True)
    mean = cross.T @ tg.linalg.cho_solve((lower, True), y)
    prior = tg.diag(kernel(new, new))
    prior - (whitened**2).sum(axis=0)  # error: [tg-kind] transpose one with .T
    prior - (whitened**2).sum(axis=1)  # error: [tg-dimension] "prior" is Test
    return mean, prior - (whitened**2).sum(axis=0).T


random = np.random.default_rng(0)
x = M[Train, Feature](random.normal(size=(6, 2)))
y = tg.sin(x[:, 0])
kernel = Kernel(RV.zeros(2), Scalar(0), Scalar(-5))
assert_type(tg.grad(surprise, wrt="kernel")(kernel, x, y), Kernel)

# With next to no noise, the process passes through its data.
mean, _ = predict(kernel, x, y, M[Test, Feature](x))
assert np.allclose(mean.numpy(), y.numpy(), atol=1e-2)
