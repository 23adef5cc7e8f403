"""The operators and methods of the typed values."""

import numpy as np
from operation_rows import Row, column, matrix, row, scalar, tensor

import typegrad as tg
from typegrad import CV, RV, Index, M, Matrix, Scalar, Tensor

A, X = matrix(3, 4), CV([-1.7, -0.8, 0.3, 1.4])
Y = CV([0.6, -1.3, 0.9, 1.1])
T = tensor(2, 3, 2)
PICKS = Index([2, 0, 2, -1])


def same(name, function, *args, kind=None):
    """A row whose function means the same on arrays."""
    return Row(name, function, function, args, kind)


def updated(x, key, value):
    x = x.copy()
    x[key] = value
    return x


def added(x, key, value):
    x = x.copy()
    np.add.at(x, key, value)
    return x


def comparisons(where):
    return lambda x, y: (
        where((x < y) & (x != 5), x * y, x),
        where((x >= y) | (x == 5), x * y, y),
        where(~(x <= 0) & (y > 0), x, 0),
    )


def piecewise(x):
    return x * x if x > 0 else x * x * x


def spread(v):
    return v * v.max() if v[0] > 0 else v * v


ROWS = [
    same(".__add__ .__radd__", lambda x, y: (x + y, 2 + x * x), X, Y),
    same(".__sub__ .__rsub__", lambda m, r: (m - r, 2 - m * m), A, row(4)),
    same(".__mul__ .__rmul__", lambda s, t: 3 * s * t * t, scalar(), T, kind=Tensor),
    Row(".__mul__: each column", lambda m, c: m * c, lambda m, c: m * c[:, None], (A, column(3))),
    same(".__truediv__ .__rtruediv__", lambda x, y: (x / y, 2 / x, x / 2), X, Y),
    same(".__floordiv__ .__rfloordiv__", lambda x, y: (x // y * x, 2 // y * x), X, Y),
    same(".__mod__ .__rmod__", lambda x, y: (x % y, 2 % y), X, Y),
    same(".__divmod__ .__rdivmod__", lambda x, y: (*divmod(x, y), *divmod(2, y)), X, Y),
    same(".__pow__ .__rpow__", lambda x, y: (x**3, x**-2, 2**x, (x * x) ** y), X, Y),
    same(".__neg__ .__pos__ .__abs__", lambda x: abs(x) * -x * +x, X, kind=CV),
    Row(
        ".__lt__ .__le__ .__gt__ .__ge__ .__eq__ .__ne__",
        comparisons(tg.where),
        comparisons(np.where),
        (X, Y),
    ),
    same(".__matmul__ .__rmatmul__: matrices", lambda a, b: a @ b, A, matrix(4, 2), kind=Matrix),
    same(".__matmul__: vectors", lambda r, a, c: (r @ a @ c, a @ c), row(3), A, X),
    Row(".__matmul__: outer", lambda c, r: c @ r, np.outer, (X, row(2)), Matrix),
    same(".T", lambda a, x: (a.T @ a, x.T @ x), A, X),
    same(".transpose", lambda t: t.transpose(1, 2, 0) ** 2, T, kind=Tensor),
    same(".reshape", lambda a: (a.reshape(-1) ** 2, a.reshape(2, 3, 2)), A),
    same(".sum", lambda a, t: (a.sum() ** 2, a.sum(axis=0) ** 2, t.sum(axis=(0, 2))), A, T),
    same(".mean", lambda a: a.mean(axis=1) * a.mean(), A, kind=CV),
    same(".prod", lambda a, t: (a.prod(axis=0), t.prod()), A, T),
    same(".var", lambda a: a.var(axis=0, ddof=1) * a.var(), A, kind=RV),
    same(".std", lambda a: a.std(axis=1) * a.std(), A, kind=CV),
    same(".max .min", lambda a: (a.max() * a.min(axis=0), a.max(axis=1) * a.min()), A),
    same(".argmax .argmin", lambda x, a: x[x.argmax()] * x[a.argmin(axis=1)], X, A, kind=CV),
    same(".__getitem__: slices", lambda a, t: (a[1] * a[0, 2], a[::-1, 1:3], t[1, :, 0]), A, T),
    Row(
        ".__getitem__: an Index",
        lambda a: (a[PICKS] ** 2, a[PICKS, PICKS], a[:, [1, 1]]),
        lambda a: (a[PICKS.numpy()] ** 2, a[PICKS.numpy(), PICKS.numpy()], a[:, [1, 1]]),
        (A,),
    ),
    same(".__iter__", lambda x, a: sum([s * r for s, r in zip(x, a)]), column(3), A, kind=RV),
    Row(
        ".at: set",
        lambda x, y, a: (x.at[PICKS].set(y) ** 2, a.at[1:, 0].set(y[0]) ** 2),
        lambda x, y, a: (updated(x, PICKS.numpy(), y) ** 2, updated(a, np.s_[1:, 0], y[0]) ** 2),
        (X, Y, A),
    ),
    Row(
        ".at: add",
        lambda x, y, a: (x.at[PICKS].add(y) ** 2, a.at[1].add(y.T) ** 2),
        lambda x, y, a: (added(x, PICKS.numpy(), y) ** 2, added(a, 1, y) ** 2),
        (X, Y, A),
    ),
    Row(
        ".rows .columns",
        lambda a: (a.rows()[1] ** 2, a.columns()[2]),
        lambda a: (a[1] ** 2, a[:, 2]),
        (A,),
    ),
    Row(".map", lambda x: x.map(piecewise), np.vectorize(piecewise), (X,), CV),
    Row(
        ".map_rows .map_columns",
        lambda a: (a.map_rows(spread), a.map_columns(spread)),
        lambda a: (np.apply_along_axis(spread, 1, a), np.apply_along_axis(spread, 0, a)),
        (A,),
    ),
    Row(
        ".zeros .ones .eye",
        lambda a: (
            M.eye(3, dtype=a.dtype) @ a * M.ones(3, 4, dtype=a.dtype) * a
            + RV.zeros(4, dtype=a.dtype)
        ),
        lambda a: a * a,
        (A,),
    ),
    Row(
        ".__new__",
        lambda s, x: (CV([s, 2, s * s]), M([x, x * s]), Scalar(s)),
        lambda s, x: (np.array([s, 2, s * s]), np.array([x, x * s]), s),
        (scalar(), X),
    ),
]
