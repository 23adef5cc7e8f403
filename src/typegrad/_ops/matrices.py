"""Rows, columns, blocks, triangles and diagonals of the matrices in the last two axes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Linear, Primitive
from typegrad._core.staging import call_staged
from typegrad._core.tracing import DType, Raw, Shape, Spec
from typegrad._ops.elementwise import add, equal, less_equal, where
from typegrad._ops.shaping import broadcast_to, reshape, swap_last, total
from typegrad._ops.slicing import along, embed, whole, window


def is_wide(a: Raw) -> bool:
    return bool(a.shape[-2] < a.shape[-1])


def as_columns(x: Raw) -> Raw:
    """Each vector in the last axis as a matrix of one column."""
    return reshape(x, (*x.shape, 1))


def as_rows(x: Raw) -> Raw:
    """Each vector in the last axis as a matrix of one row."""
    return reshape(x, (*x.shape[:-1], 1, x.shape[-1]))


def row_sums(x: Raw) -> Raw:
    return total(x, (len(x.shape) - 1,))


def column_sums(x: Raw) -> Raw:
    return total(x, (len(x.shape) - 2,))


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


class _OnLastAxes(Linear):
    """A selection that is a single cheap call in NumPy, and its `formula` when compiled."""

    def batch(self, size: int, batched: Sequence[bool], x: Raw, **params: Any) -> Raw:
        return self(x, **params)


@functools.lru_cache(maxsize=128)
def _mask_and_zero(shape: Shape, dtype: DType, k: int) -> tuple[Raw, Raw]:
    """The mask is a view of one vector, in which each row starts a place before the row above."""
    rows, columns = shape[-2:]
    line = np.arange(rows + columns) <= rows + k
    return np.lib.stride_tricks.sliding_window_view(line, columns)[:0:-1], np.zeros((), dtype)


class _Triangle(_OnLastAxes):
    """Keeps what lies on or below diagonal `k` if `lower`, or else what lies above it."""

    pads = drops = True

    def evaluate(self, x: Raw, *, k: int, lower: bool) -> Raw:
        mask, zero = _mask_and_zero(x.shape, x.dtype, k)
        return np.where(mask, x, zero) if lower else np.where(mask, zero, x)

    def formula(self, x: Raw, *, k: int, lower: bool) -> Raw:
        mask, zero = _pattern(less_equal, x.shape, k), x.dtype.type(0)
        return where(mask, x, zero) if lower else where(mask, zero, x)

    def infer(self, x: Raw, **params: Any) -> Spec:
        return Spec(x.shape, x.dtype)

    def transpose(self, cotangent: Raw, x: Spec, **params: Any) -> list[Raw]:
        return [self.apply((cotangent,), params)]


@functools.lru_cache(maxsize=128)
def _diagonal_span(rows: int, columns: int, k: int) -> range:
    """Where diagonal `k` lies in a matrix that is read row by row."""
    length = min(rows + min(k, 0), columns - max(k, 0))
    start = k if k >= 0 else -k * columns
    return range(start, rows * columns, columns + 1)[:length] if length > 0 else range(0)


class _Diagonal(_OnLastAxes):
    drops = True

    def evaluate(self, x: Raw, *, k: int) -> Raw:
        return x.diagonal(k, -2, -1).copy()  # A view would keep the whole matrix alive.

    def formula(self, x: Raw, *, k: int) -> Raw:
        *stack, rows, columns = x.shape
        flat = reshape(x, (*stack, rows * columns))
        return along(flat, len(stack), _diagonal_span(rows, columns, k))

    def infer(self, x: Raw, *, k: int) -> Spec:
        return Spec((*x.shape[:-2], len(_diagonal_span(*x.shape[-2:], k))), x.dtype)

    def transpose(self, cotangent: Raw, x: Spec, *, k: int) -> list[Raw]:
        rows, columns = x.shape[-2:]
        return [_from_diagonal.apply((cotangent,), {"k": k, "rows": rows, "columns": columns})]


class _FromDiagonal(_OnLastAxes):
    pads = True

    def evaluate(self, x: Raw, *, k: int, rows: int, columns: int) -> Raw:
        stack, span = x.shape[:-1], _diagonal_span(rows, columns, k)
        flat = np.zeros((*stack, rows * columns), x.dtype)
        flat[..., span.start : span.stop : span.step] = x
        return flat.reshape((*stack, rows, columns))

    def formula(self, x: Raw, *, k: int, rows: int, columns: int) -> Raw:
        stack, span = x.shape[:-1], _diagonal_span(rows, columns, k)
        flat = embed(x, windows=((*whole(stack), span),), shape=(*stack, rows * columns))
        return reshape(flat, (*stack, rows, columns))

    def infer(self, x: Raw, *, k: int, rows: int, columns: int) -> Spec:
        return Spec((*x.shape[:-1], rows, columns), x.dtype)

    def transpose(self, cotangent: Raw, x: Spec, *, k: int, rows: int, columns: int) -> list[Raw]:
        return [diagonal(cotangent, k)]


_triangle = _Triangle("triangle")
_diagonal = _Diagonal("diagonal")
_from_diagonal = _FromDiagonal("from_diagonal")


def tril(x: Raw, k: int = 0) -> Raw:
    return _triangle.apply((x,), {"k": k, "lower": True})


def triu(x: Raw, k: int = 0) -> Raw:
    return _triangle.apply((x,), {"k": k - 1, "lower": False})


def mirrored(x: Raw) -> Raw:
    """The symmetric matrices that have the lower triangles of `x`."""
    return add(tril(x), swap_last(tril(x, -1)))


def diagonal(x: Raw, k: int = 0) -> Raw:
    return _diagonal.apply((x,), {"k": k})


def from_diagonal(x: Raw, k: int = 0) -> Raw:
    """Square matrices with the last axis of `x` on diagonal `k`."""
    n = x.shape[-1] + abs(k)
    return _from_diagonal.apply((x,), {"k": k, "rows": n, "columns": n})
