"""Linear systems and the Cholesky factorisation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Primitive
from typegrad._core.tracing import Raw, Spec
from typegrad._ops import lapack
from typegrad._ops.elementwise import where
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.matrices import (
    as_columns,
    as_rows,
    block,
    column_sums,
    from_blocks,
    identity,
    on_diagonal,
    tril,
    triu,
)
from typegrad._ops.products import matmul
from typegrad._ops.reductions import cumsum
from typegrad._ops.shaping import move_axis, reshape, swap_last
from typegrad._ops.substitution import substitute
from typegrad.errors import LinAlgError

# A larger Cholesky factor is differentiated by halves, which takes a quarter of the arithmetic.
_LARGEST_UNSPLIT = 160


class _System(LibraryRoutine):
    """`(a, b)`: the `x` for which `a @ x = b`, where `b` is a matrix too."""

    failure = (
        "the matrix is singular, so it has no inverse and its system no single solution; add a "
        "small multiple of the identity, or use tg.linalg.lstsq"
    )
    replays = True

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._for_vectors = _ForVectors(f"{name}_vector", self)

    def solution(self, a: Raw, b: Raw, **params: Any) -> Raw:
        """Solve where `b` may also have an axis less than `a`, or be a stack for one matrix."""
        extra = len(b.shape) - len(a.shape)
        if extra <= 0:
            return (self._for_vectors if extra else self).apply((a, b), params)
        size = math.prod(b.shape[:-2])
        x = self.batch(size, [False, True], a, reshape(b, (size, *b.shape[-2:])), **params)
        return reshape(x, b.shape)

    def infer(self, a: Raw, b: Raw, **params: Any) -> Spec:
        return Spec(b.shape, b.dtype)

    def batch(self, size: int, batched: Sequence[bool], a: Raw, b: Raw, **params: Any) -> Raw:
        if batched[0]:
            return super().batch(size, batched, a, b, **params)
        # One factorisation serves the whole batch, as so many more columns.
        sides = move_axis(b, 0, b.ndim - 2)
        x = self(a, reshape(sides, (*a.shape[:-1], size * b.shape[-1])), **params)
        return move_axis(reshape(x, sides.shape), b.ndim - 2, 0)

    def jvp(self, tangents: Sequence[Raw], x: Raw, a: Raw, b: Raw, **params: Any) -> Raw:
        da, db = tangents
        if da is not None:
            # The sign goes on `x`, which is usually much smaller than `a`.
            shift = matmul(self.coefficients(da, **params), -x)
            db = shift if db is None else db + shift
        return self(a, db, **params)

    def coefficients(self, a: Raw, **params: Any) -> Raw:
        """The matrix of the system that the operand `a` stands for."""
        return a


class _ForVectors(Primitive):
    """A system whose right-hand sides are vectors. One step costs less than `formula`'s three."""

    may_raise = True
    replays = True

    def __init__(self, name: str, system: _System) -> None:
        super().__init__(name)
        self.system = system

    def evaluate(self, a: Raw, b: Raw, **params: Any) -> Raw:
        return self.system.evaluate(a, b[..., None], **params)[..., 0]

    def formula(self, a: Raw, b: Raw, **params: Any) -> Raw:
        return reshape(self.system(a, as_columns(b), **params), b.shape)

    def infer(self, a: Raw, b: Raw, **params: Any) -> Spec:
        return Spec(b.shape, b.dtype)

    def batch(self, size: int, batched: Sequence[bool], a: Raw, b: Raw, **params: Any) -> Raw:
        x = self.system.batch(size, batched, a, as_columns(b), **params)
        return reshape(x, x.shape[:-1])

    def jvp(self, tangents: Sequence[Raw], x: Raw, a: Raw, b: Raw, **params: Any) -> Raw:
        da, db = tangents
        tangents = [da, None if db is None else as_columns(db)]
        return reshape(self.system.jvp(tangents, as_columns(x), a, None, **params), b.shape)

    def transpose(self, cotangent: Raw, a: Raw, b: Spec, **params: Any) -> list[Raw]:
        _, share = self.system.transpose(as_columns(cotangent), a, None, **params)
        return [None, reshape(share, b.shape)]

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        marks = self.system.spread(as_columns(mask), source, target, *args, **params)
        return reshape(marks, marks.shape[:-1])


class _Solve(_System):
    small = lapack.solve

    @staticmethod
    def routine(a: Raw, b: Raw) -> Raw:
        return np.linalg.solve(a, b)

    def transpose(self, cotangent: Raw, a: Raw, b: Spec) -> list[Raw]:
        return [None, self(swap_last(a), cotangent)]

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        return as_rows(column_sums(mask))


class _SolveTriangular(_System):
    @staticmethod
    def routine(a: Raw, b: Raw, *, lower: bool, transposed: bool) -> Raw:
        from scipy.linalg import solve_triangular

        x = np.empty(b.shape, b.dtype)
        for i in np.ndindex(a.shape[:-2]):
            x[i] = solve_triangular(
                a[i], b[i], "T" if transposed else "N", lower, check_finite=False
            )
        return x

    def evaluate(self, a: Raw, b: Raw, *, lower: bool, transposed: bool) -> Raw:
        """What `routine` gives, several times sooner."""
        diagonal = a.diagonal(0, -2, -1)
        if np.count_nonzero(diagonal) < diagonal.size:
            raise LinAlgError(self.failure)
        return substitute(a.swapaxes(-1, -2) if transposed else a, b, lower != transposed)

    def coefficients(self, a: Raw, **params: Any) -> Raw:
        triangle = tril(a) if params["lower"] else triu(a)
        return swap_last(triangle) if params["transposed"] else triangle

    def transpose(
        self, cotangent: Raw, a: Raw, b: Spec, *, lower: bool, transposed: bool
    ) -> list[Raw]:
        return [None, self(a, cotangent, lower=lower, transposed=not transposed)]

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        runs_down = params["lower"] != params["transposed"]
        return cumsum(mask, axis=mask.ndim - 2, reverse=runs_down != (target == -1))


class _Inverse(LibraryRoutine):
    failure = _System.failure
    replays = True

    @staticmethod
    def routine(a: Raw) -> Raw:
        return np.linalg.inv(a)

    def formula(self, a: Raw) -> Raw:
        return solve(a, identity(a))

    def infer(self, a: Raw) -> Spec:
        return Spec(a.shape, a.dtype)

    def jvp(self, tangents: Sequence[Raw], y: Raw, a: Raw) -> Raw:
        return matmul(y, matmul(tangents[0], -y))


class _Cholesky(LibraryRoutine):
    """The lower factor. Only the lower triangle is read."""

    failure = (
        "cholesky got a matrix that is not positive definite; if only rounding makes it so, add a "
        "small multiple of the identity"
    )
    replays = True
    small = lapack.cholesky

    @staticmethod
    def routine(a: Raw) -> Raw:
        return np.linalg.cholesky(a)

    def infer(self, a: Raw) -> Spec:
        return Spec(a.shape, a.dtype)

    def jvp(self, tangents: Sequence[Raw], factor: Raw, a: Raw) -> Raw:
        return _factor_tangent(factor, tangents[0])


def _over_transposed(x: Raw, factor: Raw) -> Raw:
    """`x @ inv(factor).T`."""
    return swap_last(solve_triangular(factor, swap_last(x), lower=True, transposed=False))


def _factor_tangent(factor: Raw, da: Raw) -> Raw:
    """How a Cholesky factor moves with the lower triangle of its matrix."""
    n = factor.shape[-1]
    if n <= _LARGEST_UNSPLIT:
        # A symmetric matrix is the sum of its weighted lower triangle and the transpose of that.
        weights = where(on_diagonal(factor.shape), 0.5, factor.dtype.type(1))
        half = tril(da) * weights
        solved = solve_triangular(factor, half + swap_last(half), lower=True, transposed=False)
        return tril(matmul(factor, tril(_over_transposed(solved, factor)) * weights))
    head, tail = range(n // 2), range(n // 2, n)
    places = [(head, head), (tail, head), (tail, tail)]
    first, below, last = (block(factor, *place) for place in places)
    d_first, d_below, d_last = (block(da, *place) for place in places)
    d_first = _factor_tangent(first, d_first)
    d_below = _over_transposed(d_below - matmul(below, swap_last(d_first)), first)
    update = matmul(d_below, swap_last(below))
    d_last = _factor_tangent(last, d_last - (update + swap_last(update)))
    parts = zip((d_first, d_below, d_last), places)
    return from_blocks(factor.shape, *((part, *place) for part, place in parts))


solve = _Solve("solve")
solve_triangular = _SolveTriangular("solve_triangular")
inverse = _Inverse("inverse")
cholesky = _Cholesky("cholesky")
