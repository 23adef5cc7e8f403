"""Parts of the matrices in the last two axes, and the base of the primitives that factor them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from typegrad._core.primitive import Primitive
from typegrad._core.staging import call_staged
from typegrad._core.tracing import Raw, Shape
from typegrad._ops.elementwise import equal, less_equal, where
from typegrad._ops.shaping import (
    along,
    batch_all,
    broadcast_to,
    embed,
    reshape,
    sum_to,
    swap_last,
    total,
    whole,
    window,
)
from typegrad.errors import LinAlgError


class MatrixRoutine(Primitive):
    """Applies `routine`, a self-contained function of NumPy and SciPy, to stacks of matrices.

    The operands have one precision and the same leading axes.
    """

    routine: ClassVar[Callable[..., Raw]]
    failure: ClassVar[str] = "did not converge; does the matrix hold NaN or infinity?"
    may_raise = True

    def evaluate(self, *args: Raw, **params: Any) -> Raw:
        try:
            return type(self).routine(*args, **params)
        except np.linalg.LinAlgError:
            raise LinAlgError(f"{self.name} {self.failure}") from None

    def batch(self, size: int, batched: Sequence[bool], *args: Raw, **params: Any) -> Raw:
        return self(*batch_all(size, batched, args), **params)

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        marks = reshape(matrix_sums(mask), (*mask.shape[:-2], 1, 1))
        return marks if target == -1 else sum_to(marks, (*args[target].shape[:-2], 1, 1))


def as_columns(x: Raw) -> Raw:
    """Each vector in the last axis as a matrix of one column."""
    return reshape(x, (*x.shape, 1))


def as_rows(x: Raw) -> Raw:
    """Each vector in the last axis as a matrix of one row."""
    return reshape(x, (*x.shape[:-1], 1, x.shape[-1]))


def row_sums(x: Raw) -> Raw:
    return total(x, [x.ndim - 1])


def column_sums(x: Raw) -> Raw:
    return total(x, [x.ndim - 2])


def matrix_sums(x: Raw) -> Raw:
    return total(x, [x.ndim - 2, x.ndim - 1])


def block(x: Raw, rows: range, columns: range) -> Raw:
    return window(x, (*whole(x.shape[:-2]), rows, columns))


def from_blocks(shape: Shape, *blocks: tuple[Raw, range, range]) -> Raw:
    """Matrices that are zero but for blocks, each given with its rows and columns."""
    windows = tuple((*whole(shape[:-2]), rows, columns) for _, rows, columns in blocks)
    return embed(*(piece for piece, _, _ in blocks), windows=windows, shape=shape)


def _pattern(compare: Primitive, shape: Shape, k: int) -> Raw:
    """Compare each column's number with its row's plus `k`. Compiled code stores no table."""
    rows, columns = shape[-2:]
    return call_staged(compare, np.arange(columns), np.arange(k, k + rows)[:, None])


def on_diagonal(shape: Shape) -> Raw:
    return _pattern(equal, shape, 0)


def identity(like: Raw) -> Raw:
    """Identity matrices in the shape and precision of `like`."""
    one = like.dtype.type(1)
    return broadcast_to(where(on_diagonal(like.shape), one, 0 * one), like.shape)


def tril(x: Raw, k: int = 0) -> Raw:
    return where(_pattern(less_equal, x.shape, k), x, 0.0)


def triu(x: Raw, k: int = 0) -> Raw:
    return where(_pattern(less_equal, x.shape, k - 1), 0.0, x)


def mirrored(x: Raw) -> Raw:
    """The symmetric matrices that have the lower triangles of `x`."""
    return where(_pattern(less_equal, x.shape, 0), x, swap_last(x))


def _diagonal_span(rows: int, columns: int, k: int) -> range:
    """Where diagonal `k` lies in a matrix that is read row by row."""
    length = min(rows + min(k, 0), columns - max(k, 0))
    start = k if k >= 0 else -k * columns
    return range(start, rows * columns, columns + 1)[:length] if length > 0 else range(0)


def diagonal(x: Raw, k: int = 0) -> Raw:
    *stack, rows, columns = x.shape
    flat = reshape(x, (*stack, rows * columns))
    return along(flat, len(stack), _diagonal_span(rows, columns, k))


def from_diagonal(x: Raw, k: int = 0) -> Raw:
    """Square matrices with the last axis of `x` on diagonal `k`."""
    stack, n = x.shape[:-1], x.shape[-1] + abs(k)
    place = (*whole(stack), _diagonal_span(n, n, k))
    return reshape(embed(x, windows=(place,), shape=(*stack, n * n)), (*stack, n, n))
