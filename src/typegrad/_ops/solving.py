"""Linear systems and the Cholesky factorisation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.tracing import Raw, Spec
from typegrad._ops.elementwise import where
from typegrad._ops.matrices import (
    MatrixRoutine,
    as_rows,
    block,
    column_sums,
    from_blocks,
    identity,
    mirrored,
    on_diagonal,
    tril,
    triu,
)
from typegrad._ops.products import matmul
from typegrad._ops.reductions import cumsum
from typegrad._ops.shaping import move_axis, reshape, swap_last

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
        import scipy.linalg

        diagonal = a.diagonal(0, -2, -1)
        if np.count_nonzero(diagonal) < diagonal.size:
            raise np.linalg.LinAlgError("singular matrix")
        if transposed:
            a, lower = a.swapaxes(-1, -2), not lower
        letter = "d" if a.dtype == np.float64 else "s"
        n, columns = b.shape[-2:]

        def substituted(a: Raw, b: Raw) -> Raw:
            # BLAS reads a matrix by columns, so it is given whichever of a and a.T needs no copy.
            flip = not a.flags.f_contiguous
            stored, is_lower = (np.asfortranarray(a.T), not lower) if flip else (a, lower)
            # On 1024 numbers or more it would wake SciPy's threads, which compete with NumPy's.
            width = 1023 // len(a)
            if width < 2:
                trsv = getattr(scipy.linalg.blas, letter + "trsv")
                return np.array([trsv(stored, y, lower=is_lower, trans=flip) for y in b.T]).T
            trsm = getattr(scipy.linalg.blas, letter + "trsm")
            parts = [
                trsm(1.0, stored, b.T[i : i + width], side=1, lower=is_lower, trans_a=not flip).T
                for i in range(0, columns, width)
            ]
            return parts[0] if len(parts) == 1 else np.concatenate(parts, 1)

        def by_inverse(a: Raw, b: Raw, x: Raw) -> None:
            # A product is faster than substitution, and as good if the block is well conditioned.
            a = np.tril(a) if lower else np.triu(a)
            inverse, _ = getattr(scipy.linalg.lapack, letter + "trtri")(a, lower=lower)
            np.matmul(inverse, b, out=x)
            if not (abs(inverse).max() * abs(a).max() < 1e3 and np.isfinite(x[0]).all()):
                x[:] = substituted(a, b)

        is_small = columns < 8 or n * columns < 4096
        if a.ndim == 2 and is_small and b.size:
            return substituted(a, b)
        x = np.empty(b.shape, b.dtype)
        # Many small systems advance together, a row at a time; others go by blocks of rows.
        together = n * columns < 64 or not b.size
        height = 1 if together else n if is_small else 64
        for item in [()] if together else np.ndindex(a.shape[:-2]):
            for top in range(0, n, height)[:: 1 if lower else -1]:
                rows = slice(top, top + height)
                done = slice(0, top) if lower else slice(top + height, n)
                equations, rest = a[item][..., rows, :], b[item][..., rows, :]
                if done.start < done.stop:
                    rest = rest - equations[..., done] @ x[item][..., done, :]
                if together:
                    x[..., rows, :] = rest / equations[..., rows]
                elif is_small:
                    x[item] = substituted(equations, rest)
                else:
                    by_inverse(equations[:, rows], rest, x[item][rows])
        return x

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
        weights = where(on_diagonal(factor.shape), 0.5, factor.dtype.type(1))
        return tril(matmul(factor, tril(_over_transposed(half_solved, factor) * weights)))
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
