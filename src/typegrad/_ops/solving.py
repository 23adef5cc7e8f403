"""Linear systems and the Cholesky factorisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.tracing import Raw, Spec
from typegrad._ops.matrices import (
    MatrixRoutine,
    as_rows,
    block,
    column_sums,
    from_blocks,
    identity,
    mirrored,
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


class _System(MatrixRoutine):
    """`(a, b)`: the `x` for which `a @ x = b`, where `b` is a matrix too."""

    failure = (
        "the matrix is singular, so it has no inverse and its system no single solution; add a "
        "small multiple of the identity, or use tg.linalg.lstsq"
    )
    replays = True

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


class _Solve(_System):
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


class _Cholesky(MatrixRoutine):
    """The lower factor. Only the lower triangle is read."""

    failure = (
        "cholesky got a matrix that is not positive definite; if only rounding makes it so, add a "
        "small multiple of the identity"
    )
    replays = True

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
        half_solved = solve_triangular(factor, mirrored(da), lower=True, transposed=False)
        solved = _over_transposed(half_solved, factor)
        return tril(matmul(factor, 0.5 * (tril(solved) + tril(solved, -1))))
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
cholesky = _Cholesky("cholesky")


def inverse(a: Raw) -> Raw:
    return solve(a, identity(a))
