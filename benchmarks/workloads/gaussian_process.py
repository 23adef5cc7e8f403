"""The gradient of a Gaussian process's marginal likelihood in its hyperparameters."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import lapack

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, M, Scalar


class Point(tg.Dim): ...


class Axis(tg.Dim): ...


@dataclass(frozen=True)
class Kernel:
    length: Scalar
    variance: Scalar
    noise: Scalar


def log_likelihood(kernel: Kernel, x: M[Point, Axis], y: CV[Point]) -> Scalar:
    signal = kernel.variance * tg.exp(-0.5 * tg.sqdist(x, x) / kernel.length**2)
    factor = tg.linalg.cholesky(signal + kernel.noise * M.eye(len(y)))
    whitened = tg.linalg.solve_triangular(factor, y, lower=True)
    return -0.5 * (whitened**2).sum() - tg.log(tg.diag(factor)).sum()


class GaussianProcess(Workload):
    def __init__(self, points: int) -> None:
        rng = np.random.default_rng(0)
        self.x = rng.uniform(-3, 3, (points, 2))
        self.y = np.sin(self.x).sum(axis=1) + rng.normal(0, 0.3, points)
        self.kernel = (np.array(1.2), np.array(0.8), np.array(0.1))

    def ours(self, jit: Jit) -> Call:
        gradient = jit(tg.grad(log_likelihood, wrt="kernel"))
        return partial(gradient, Kernel(*map(Scalar, self.kernel)), M(self.x), CV(self.y))

    def theirs(self, peer: Peer) -> Call:
        xp = peer.xp

        def objective(kernel: Array, x: Array, y: Array) -> Array:
            length, variance, noise = kernel
            norms = (x * x).sum(axis=1)
            distances = norms[:, None] + norms - 2 * x @ x.T
            signal = variance * xp.exp(-0.5 * distances / length**2)
            factor = peer.cholesky(signal + noise * xp.eye(len(y), dtype=y.dtype))
            whitened = peer.solve_lower(factor, y)
            return -0.5 * (whitened**2).sum() - xp.log(xp.diag(factor)).sum()

        return peer.timed(peer.grad(objective), self.kernel, self.x, self.y)

    def floor(self) -> Call:
        """One factorisation and one inverse."""
        covariance = np.eye(len(self.y)) + 0.5
        return lambda: lapack.dpotri(lapack.dpotrf(covariance)[0])


ROWS = [
    Row("gaussian-process", "small", "50 points", partial(GaussianProcess, 50)),
    Row(
        "gaussian-process", "large", "1,000 points", partial(GaussianProcess, 1000), blas_bound=True
    ),
]
