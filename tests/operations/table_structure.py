"""The functions that join, rearrange, gather and multiply values."""

import numpy as np
from operation_rows import Row, as_in, column, matrix, row, scalar, tensor
from scipy.spatial.distance import cdist

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor

IDS = np.array([2, 0, 2, 1, 0])
LABELS = Index(IDS)
PICKS = np.array([[1, 0], [2, 2], [0, 3]])

as_in_numpy = as_in(tg, np)


def einsum(subscripts, *args, kind=None):
    return as_in_numpy(
        f"einsum: {subscripts}", lambda xp, *xs: xp.einsum(subscripts, *xs), *args, kind=kind
    )


def segment_sums(x):
    return np.array([x[i == IDS].sum(0) for i in range(3)])


ROWS = [
    as_in_numpy(
        "concatenate",
        lambda xp, a, b, u: (xp.concatenate([a, b, a], axis=1) ** 2, xp.concatenate([u, u])),
        *(matrix(2, 3), matrix(2, 1), row(2)),
    ),
    as_in_numpy(
        "stack",
        lambda xp, a, u, s: (xp.stack([a, a * s], -2), xp.stack([u, u], 1), xp.stack([s, s * s])),
        *(matrix(2, 3), column(3), scalar()),
    ),
    Row(
        "stack_columns",
        lambda u, v: tg.stack_columns([u, v]),
        lambda u, v: np.column_stack([u, v]),
        (column(3), column(3, seed=1)),
        M,
    ),
    as_in_numpy("split", lambda xp, a: [*xp.split(a, 2, 1), *xp.split(a, [1, 7])], matrix(3, 4)),
    as_in_numpy(
        "zeros_like ones_like full_like",
        lambda xp, a, s: (xp.zeros_like(a), xp.ones_like(a) * a, xp.full_like(a, s)),
        *(matrix(2, 3), scalar()),
    ),
    Row(
        "broadcast_to",
        lambda u, v: (tg.broadcast_to(u, (2, 3, 2)), tg.broadcast_to(v, (3, 2))),
        lambda u, v: (np.broadcast_to(u[:, None], (2, 3, 2)), np.broadcast_to(v, (3, 2))),
        (column(3), row(2)),
    ),
    as_in_numpy(
        "linspace arange",
        lambda xp, a, b: xp.linspace(a, b, 4) * xp.arange(1, 3, 0.5, dtype=a.dtype),
        *(scalar(), scalar(seed=1)),
        kind=CV,
    ),
    Row(
        "one_hot",
        lambda a: tg.one_hot(LABELS, 3, a.dtype) * a,
        lambda a: np.eye(3)[IDS] * a,
        (matrix(5, 3),),
        M,
    ),
    as_in_numpy(
        "diag trace",
        lambda xp, a, u: (xp.diag(a), xp.diag(a, 2), xp.diag(u, -1), xp.trace(a, -1)),
        *(matrix(3, 4), row(2)),
    ),
    Row(
        "diagonal trace matrix_transpose: stacks",
        lambda t: (tg.diagonal(t, -1), tg.trace(t), tg.matrix_transpose(t)),
        lambda t: (np.linalg.diagonal(t, offset=-1), np.linalg.trace(t), t.mT),
        (tensor(2, 4, 2),),
    ),
    as_in_numpy("tril triu", lambda xp, t: (xp.tril(t, -1), xp.triu(t[0], 1)), tensor(2, 3, 4)),
    as_in_numpy(
        "dot outer", lambda xp, u, v: (xp.dot(u, v), xp.outer(u, v)), column(3), row(3, seed=1)
    ),
    as_in_numpy(
        "matmul",
        lambda xp, t, a: (
            xp.matmul(t, a),
            xp.matmul(a, t),
            xp.matmul(a.T, a),
            xp.matmul(t[:, :, 1:], t),
        ),
        *(tensor(2, 3, 4), matrix(4, 3)),
    ),
    Row("subtract_outer", tg.subtract_outer, np.subtract.outer, (column(3), row(2)), M),
    Row("sqdist: vectors", tg.sqdist, lambda u, v: (u[:, None] - v) ** 2, (row(3), row(2)), M),
    *(
        Row(
            f"sqdist: {n} by {k} in {d}",
            lambda x, y: tg.exp(-0.1 * tg.sqdist(x, tg.concatenate([x[:2], y]))),
            lambda x, y: np.exp(-0.1 * cdist(x, np.concatenate([x[:2], y]), "sqeuclidean")),
            (matrix(n, d, low=0, high=1), matrix(k, d, low=0, high=1)),
            M,
        )
        for n, k, d in [(3, 4, 2), (2, 1, 17), (45, 40, 20)]
    ),
    as_in_numpy("kron", lambda xp, a, b: xp.kron(a, b), matrix(2, 3), matrix(3, 2), kind=M),
    as_in_numpy(
        "cross", lambda xp, a, u: (xp.cross(a, u), xp.cross(u, a[0])), matrix(2, 3), row(3)
    ),
    einsum("ij,jk,kl,l", matrix(2, 3), matrix(3, 4), matrix(4, 2), row(2), kind=CV),
    einsum("bji,kbj->kib", tensor(2, 3, 4), tensor(2, 2, 3), kind=Tensor),
    einsum("iji,...j,->...", tensor(2, 3, 2), matrix(4, 3), scalar(), kind=CV),
    einsum("ij,ji,k->", matrix(2, 3), matrix(3, 2), row(2), kind=Scalar),
    as_in_numpy("cumsum", lambda xp, a: (xp.cumsum(a), xp.cumsum(a, 0) ** 2), matrix(2, 3)),
    as_in_numpy("cumprod: long", lambda xp, u: xp.cumprod(u), row(5), kind=RV),
    as_in_numpy("cumprod: many", lambda xp, a: xp.cumprod(a, 0), matrix(3, 4), kind=M),
    as_in_numpy(
        "sort argsort",
        lambda xp, a: (xp.sort(a, 0) ** 2, a[0][xp.argsort(a[1])]),
        matrix(3, 4),
    ),
    as_in_numpy("diff", lambda xp, a: (xp.diff(a, 2), xp.diff(a, axis=0)), matrix(2, 4)),
    *(
        as_in_numpy(
            f"convolve: {mode}",
            lambda xp, u, v, mode=mode: (xp.convolve(u, v, mode), xp.convolve(v, u, mode)),
            *(column(6), row(4)),
        )
        for mode in ("full", "same", "valid")
    ),
    as_in_numpy(
        "interp searchsorted",
        lambda xp, x, knots, values, s: (
            xp.interp(x, knots, values, left=s),
            x[xp.searchsorted(knots, x)],
        ),
        *(CV([-3, 0.4, -0.7, 1.6, 5]), CV([-1, 0, 1, 2]), column(4), scalar()),
    ),
    as_in_numpy(
        "flip roll",
        lambda xp, a: (
            xp.flip(a),
            xp.flip(a, 1),
            xp.roll(a, -8),
            xp.roll(a, 1, -1),
            xp.roll(a, (1, 2), (0, 1)),
        ),
        matrix(2, 3),
    ),
    as_in_numpy(
        "pad",
        lambda xp, a, s: (
            xp.pad(a, ((1, 0), (2, 1)), constant_values=s),
            xp.pad(a, ((0, 2), (1, 0))),
            xp.pad(a, (1, 4), "reflect"),
            xp.pad(a[0], 2, "edge"),
        ),
        *(matrix(2, 3), scalar()),
    ),
    as_in_numpy(
        "repeat tile",
        lambda xp, a: (xp.repeat(a, 2), xp.repeat(a, [1, 0, 2], 1), xp.tile(a, (2, 1, 2))),
        matrix(2, 3),
    ),
    as_in_numpy(
        "moveaxis swapaxes",
        lambda xp, t: (xp.moveaxis(t, 0, -1), xp.swapaxes(t, 0, 2)),
        tensor(2, 3, 4),
    ),
    Row(
        "take take_along_axis",
        lambda a: (
            tg.take(a, LABELS),
            tg.take(a, LABELS, 1),
            tg.take_along_axis(a, [[1, 0], [2, 2], [0, 3]]),
            tg.take_along_axis(a, a.argmax(axis=0), 0),
        ),
        lambda a: (a.take(IDS), a.take(IDS, 1), np.take_along_axis(a, PICKS, 1), a.max(0)),
        (matrix(3, 4),),
    ),
    Row(
        "segment_sum segment_mean",
        lambda a: (tg.segment_sum(a[:, 0], LABELS, 3) ** 2, tg.segment_mean(a, LABELS, 3)),
        lambda a: (segment_sums(a[:, 0]) ** 2, segment_sums(a) / np.bincount(IDS)[:, None]),
        (matrix(5, 2),),
    ),
    as_in_numpy(
        "sum mean prod var std",
        lambda xp, a: (xp.sum(a), xp.mean(a, 0), xp.prod(a, 1), xp.var(a, ddof=1), xp.std(a, 1)),
        matrix(2, 3),
    ),
    as_in_numpy(
        "max min argmax argmin median",
        lambda xp, a: (
            *(xp.max(a), xp.min(a, 0), a[0][xp.argmax(a, 1)], a[0][xp.argmin(a[1])]),
            *(xp.median(a), xp.median(a, 0)),
        ),
        matrix(3, 4),
    ),
]
