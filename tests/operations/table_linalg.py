"""`tg.linalg`. Vectors whose sign is arbitrary are compared by their squares."""

import numpy as np
import scipy.linalg
from operation_rows import as_in, column, matrix, sample, tensor

from typegrad import CV, RV, M, Scalar, Tensor, linalg

as_in_numpy, as_in_scipy = as_in(linalg, np.linalg), as_in(linalg, scipy.linalg)


def dominant(*shape):
    """Well-conditioned matrices that are not symmetric, with well separated eigenvalues."""
    a = sample(*shape, low=-0.6, high=0.6) + np.eye(*shape[-2:]) * (2 + 2 * np.arange(shape[-1]))
    return M(a) if a.ndim == 2 else Tensor(a)


def squares(factors):
    return [x**2 for x in factors]


def least_squares(la, a, b, rcond=None):
    x, _, _, s = la.lstsq(a, b, rcond)
    return x, s


ROWS = [
    as_in_numpy(
        "linalg.solve", lambda la, a, b: la.solve(a, b), dominant(3, 3), column(3), kind=CV
    ),
    as_in_numpy(
        "linalg.solve: stacks",
        lambda la, a, b: (la.solve(a, b), la.solve(a[0], b), la.solve(a, b[0])),
        *(dominant(2, 3, 3), tensor(2, 3, 2)),
    ),
    as_in_scipy(
        "linalg.solve_triangular",
        lambda la, a, b: (
            la.solve_triangular(a, b),
            la.solve_triangular(a, b[:, 0], "T", lower=True, unit_diagonal=True),
        ),
        *(dominant(3, 3), matrix(3, 2)),
    ),
    as_in_scipy(
        "linalg.cho_solve",
        lambda la, a, b: la.cho_solve((a, False), b),
        *(dominant(2, 3, 3), tensor(2, 3, 2)),
        kind=Tensor,
    ),
    as_in_numpy("linalg.cholesky", lambda la, a: la.cholesky(a), dominant(3, 3), kind=M),
    as_in_numpy(
        "linalg.cholesky: upper", lambda la, a: la.cholesky(a, upper=True), dominant(2, 2, 2)
    ),
    as_in_numpy(
        "linalg.inv linalg.matrix_power",
        lambda la, a: (la.inv(a), la.matrix_power(a, -3), la.matrix_power(a, 0)),
        dominant(2, 2, 2),
    ),
    as_in_numpy(
        "linalg.det: small", lambda la, t: (la.det(t), la.det(t[0, 1:, 1:])), tensor(2, 3, 3)
    ),
    as_in_numpy("linalg.det", lambda la, a: la.det(a), tensor(2, 4, 4), kind=CV),
    as_in_numpy("linalg.det: rank 2", lambda la, a: la.det(a), M(np.arange(16).reshape(4, 4) / 8)),
    as_in_numpy("linalg.slogdet", lambda la, a: la.slogdet(-a), dominant(3, 3)),
    as_in_numpy("linalg.eigh", lambda la, a: squares(la.eigh(a)), dominant(2, 3, 3)),
    as_in_numpy("linalg.eigvalsh", lambda la, a: la.eigvalsh(a, "U"), dominant(3, 3), kind=CV),
    as_in_numpy("linalg.qr: complete", lambda la, a: la.qr(a, "complete"), dominant(4, 2)),
    as_in_numpy("linalg.qr: wide", lambda la, a: la.qr(a), dominant(2, 2, 3)),
    as_in_numpy("linalg.svd: full", lambda la, a: squares(la.svd(a)), dominant(2, 3)),
    as_in_numpy("linalg.svd", lambda la, a: squares(la.svd(a, False)), dominant(2, 4, 2)),
    as_in_numpy("linalg.svdvals", lambda la, a: la.svdvals(a), dominant(3, 3), kind=CV),
    as_in_numpy("linalg.pinv", lambda la, a: la.pinv(a), dominant(2, 2, 3), kind=Tensor),
    as_in_numpy(
        "linalg.pinv: rank 2",
        lambda la, a, b: la.pinv(a @ b.T, 1e-5),
        *(dominant(4, 2), dominant(3, 2)),
    ),
    as_in_numpy("linalg.lstsq", lambda la, a, b: la.lstsq(a, b)[:2], dominant(4, 2), column(4)),
    as_in_numpy(
        "linalg.lstsq: truncated",
        lambda la, a, b: least_squares(la, a, b, 0.5),
        *(dominant(4, 3), matrix(4, 2)),
    ),
    as_in_scipy("linalg.expm", lambda la, a: la.expm(a), tensor(2, 2, 2), kind=Tensor),
    as_in_numpy("linalg.norm", lambda la, a: la.norm(a), matrix(2, 3), kind=Scalar),
    as_in_numpy("linalg.norm: of columns", lambda la, a: la.norm(a, axis=0), matrix(3, 2), kind=RV),
    as_in_numpy(
        "linalg.norm: of vectors",
        lambda la, u: [la.norm(u, p) for p in (0, 1, 3, -1.5, np.inf, -np.inf)],
        CV([0.7, -1.3, 2.1]),
    ),
    as_in_numpy(
        "linalg.norm: of matrices",
        lambda la, t: [la.norm(t, p, (2, 1)) for p in ("nuc", 1, -2, np.inf)],
        Tensor([[[2, -0.3], [0.5, 4]], [[-5, 1], [0.4, 2]]]),
    ),
]
