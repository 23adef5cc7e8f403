"""Gathers and scatters. Their indices broadcast together and address the axes from `axis` on."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from typegrad._core.primitive import Discrete, Linear, Unknown, as_dtype
from typegrad._core.tracing import INT, DType, Raw, Shape, Spec, common_shape, filled, zeros
from typegrad._ops.elementwise import equal, less, where
from typegrad._ops.shaping import batch_all, broadcast_to, move_axis, pad_rank, reshape, total
from typegrad.errors import OutOfRangeError

_FEW_POSITIONS = 2048


class _InRange(Discrete):
    may_raise = True

    def evaluate(self, index: Raw, *, size: int) -> Raw:
        if not index.size:
            return index
        low, high = index, index
        if index.ndim:  # The methods `min` and `max` take several times as long to start.
            low, high = index.item(index.argmin()), index.item(index.argmax())
        if low < -size or high >= size:
            culprit = low if low < -size else high
            raise OutOfRangeError(f"index {culprit} is out of range for an axis of size {size}")
        return index + size * (index < 0) if low < 0 else index

    def infer(self, index: Raw, *, size: int) -> Spec:
        return Spec(index.shape, INT)

    def batch(self, count: int, batched: Sequence[bool], index: Raw, *, size: int) -> Raw:
        return self(index, size=size)


in_range = _InRange("in_range")


def run_of(start: Raw, length: int, size: int) -> Raw:
    """Consecutive positions on an axis. Machine code checks only the first, and reads in order."""
    return in_range(start, size=size - length + 1) + np.arange(length)


_small_identity = functools.lru_cache(maxsize=16)(np.identity)


class _OneHot(Discrete):
    """A row for each label, which must be in range, with 1 in that column and 0 elsewhere."""

    def evaluate(self, labels: Raw, *, classes: int, dtype: DType) -> Raw:
        if 0 < classes <= 64:
            return _small_identity(classes, dtype).take(labels, 0)
        rows = np.zeros((labels.size, classes), dtype)
        rows[np.arange(labels.size), labels.ravel()] = 1
        return rows.reshape((*labels.shape, classes))

    def formula(self, labels: Raw, *, classes: int, dtype: DType) -> Raw:
        return as_dtype(equal(reshape(labels, (*labels.shape, 1)), np.arange(classes)), dtype)

    def infer(self, labels: Raw, *, classes: int, dtype: DType) -> Spec:
        return Spec((*labels.shape, classes), dtype)

    def batch(self, size: int, batched: Sequence[bool], labels: Raw, **params: Any) -> Raw:
        return self(labels, **params)


one_hot = _OneHot("one_hot")


def _checked(x: Raw, indices: Sequence[Raw], axis: int) -> list[Raw]:
    return [in_range(index, size=n) for index, n in zip(indices, x.shape[axis:])]


def _index_shape(indices: Sequence[Raw]) -> Shape:
    if len(indices) == 1:
        shape: Shape = indices[0].shape
        return shape
    return common_shape([index.shape for index in indices])


def taken_shape(shape: Shape, indices: Sequence[Raw], axis: int) -> Shape:
    return (*shape[:axis], *_index_shape(indices), *shape[axis + len(indices) :])


def _aligned(batched: Sequence[bool], indices: Sequence[Raw]) -> list[Raw]:
    """Indices whose batch axes line up in front of the axes that they broadcast over."""
    rank = max(index.ndim - has for index, has in zip(indices, batched))
    return [pad_rank(index, rank) if has else index for index, has in zip(indices, batched)]


def _with_batch_index(size: int, aligned: Sequence[Raw]) -> list[Raw]:
    return [pad_rank(np.arange(size), len(_index_shape(aligned)) - 1), *aligned]


class Scattered(NamedTuple):
    """Zeros but for `value` at `indices`: a cotangent that waits to be summed with others."""

    value: Raw
    indices: Sequence[Raw]
    axis: int

    def add_to(self, array: Raw) -> None:
        """Add to a contiguous array that nothing else refers to."""
        values, indices, axis = self
        place: tuple[Raw, ...] = (slice(None),) * axis + tuple(indices)
        if not _index_shape(indices):
            array[place] += values
        elif len(indices) == indices[0].ndim == 1 and values.size > 256 * indices[0].size:
            for position, piece in zip(place[-1], np.moveaxis(values, axis, 0)):
                array[(*place[:-1], position)] += piece
        elif values.size:
            # `add.at` is many times faster on a single axis.
            positions = _flat_positions(array.shape, indices, axis)
            np.add.at(array.reshape(-1), positions, values.reshape(-1))


def _flat_positions(shape: Shape, indices: Sequence[Raw], axis: int) -> Raw:
    """Where the entries that `take` gives lie in an array that is read row by row."""
    end = axis + len(indices)
    if end < len(shape):
        size, taken = math.prod(shape), math.prod(taken_shape(shape, indices, axis))
        if size <= max(taken, _FEW_POSITIONS):
            # NumPy copies short rows faster than it computes them.
            return take.evaluate(np.arange(size).reshape(shape), *indices, axis=axis).reshape(-1)
    rows = indices[0] if end == 1 else np.ravel_multi_index(indices, shape[axis:end], "wrap")
    if axis:
        rows = np.add.outer(np.arange(0, math.prod(shape[:end]), math.prod(shape[axis:end])), rows)
    rows, width = rows.reshape(-1), math.prod(shape[end:])
    if width == 1:
        return rows
    return (width * rows + np.arange(width)[:, None]).T.reshape(-1)


class _Take(Linear):
    drops = takes_indices = True

    def evaluate(self, x: Raw, *indices: Raw, axis: int) -> Raw:
        try:
            if indices[0].ndim and len(indices) == 1 and x.flags.c_contiguous and x.size:
                return x.take(indices[0], axis)
            return x[(slice(None),) * axis + indices if axis else indices]
        except IndexError:
            pass
        # This raises the error in our words, unless nothing is taken at all.
        return np.empty(taken_shape(x.shape, _checked(x, indices, axis), axis), x.dtype)

    def prepare(self, x: Raw, *indices: Raw, axis: int) -> list[Raw]:
        return [x, *_checked(x, indices, axis)]

    def infer(self, x: Raw, *indices: Raw, axis: int) -> Spec:
        return Spec(taken_shape(x.shape, indices, axis), x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *indices: Raw, axis: int) -> Raw:
        if not any(batched[1:]):
            return self(x, *indices, axis=axis + 1)
        aligned = _aligned(batched[1:], indices)
        if batched[0]:
            x, aligned = move_axis(x, 0, axis), _with_batch_index(size, aligned)
        return move_axis(self(x, *aligned, axis=axis), axis, 0)

    def transpose(self, cotangent: Raw, x: Spec, *indices: Raw, axis: int) -> list[Raw]:
        return [Scattered(cotangent, indices, axis)]


class _Scatter(Linear):
    """`(x, values, *indices)`, where `values` has the shape that `take` would give."""

    def prepare(self, x: Raw, values: Raw, *indices: Raw, axis: int) -> list[Raw]:
        return [x, values, *_checked(x, indices, axis)]

    def infer(self, x: Raw, values: Raw, *indices: Raw, axis: int) -> Spec:
        return Spec(x.shape, x.dtype)

    def batch(
        self, size: int, batched: Sequence[bool], x: Raw, values: Raw, *indices: Raw, axis: int
    ) -> Raw:
        x, values = batch_all(size, batched, [x, values])
        if not any(batched[2:]):
            return self(x, values, *indices, axis=axis + 1)
        aligned = _with_batch_index(size, _aligned(batched[2:], indices))
        result = self(move_axis(x, 0, axis), move_axis(values, 0, axis), *aligned, axis=axis)
        return move_axis(result, axis, 0)


class _AddAt(_Scatter):
    def evaluate(self, x: Raw, values: Raw, *indices: Raw, axis: int) -> Raw:
        result = np.array(x, order="C")
        Scattered(values, _checked(x, indices, axis), axis).add_to(result)
        return result

    def transpose(
        self, cotangent: Raw, x: Spec, values: Spec, *indices: Raw, axis: int
    ) -> list[Raw]:
        wanted = isinstance(values, Unknown)
        return [cotangent, take(cotangent, *indices, axis=axis) if wanted else None]


class _SetAt(_Scatter):
    drops = True

    def evaluate(self, x: Raw, values: Raw, *indices: Raw, axis: int) -> Raw:
        result = np.array(x, order="C")
        # With contiguous indices NumPy writes in order, so the last of equal ones wins.
        ordered = (i.copy() if i.ndim else i for i in _checked(x, indices, axis))
        result[(*(slice(None),) * axis, *ordered)] = values
        return result

    def transpose(
        self, cotangent: Raw, x: Spec, values: Spec, *indices: Raw, axis: int
    ) -> list[Raw]:
        kept = written = None
        if isinstance(values, Unknown):
            written = take(cotangent, *indices, axis=axis)
            if math.prod(_index_shape(indices)) > 1:
                winners = _last_writers(x.shape[axis : axis + len(indices)], indices)
                trailing = (1,) * (x.ndim - axis - len(indices))
                written = where(
                    reshape(winners, winners.shape + trailing), written, written.dtype.type(0)
                )
        if isinstance(x, Unknown):
            kept = self(cotangent, zeros(Spec(values.shape, cotangent.dtype)), *indices, axis=axis)
        return [kept, written]


def _last_writers(shape: Shape, indices: Sequence[Raw]) -> Raw:
    """Which of the writes at `indices` no later one overwrites."""
    writes = _index_shape(indices)
    count = math.prod(writes)
    # An index that all the writes share does not tell them apart.
    shape, indices = zip(*((n, index) for n, index in zip(shape, indices) if index.ndim))
    order = np.arange(count).reshape(writes)
    if count**2 < math.prod(shape):
        # A few writes to a large array are compared in pairs, at no cost that grows with it.
        clashes = np.less.outer(order, order)
        for n, index in zip(shape, indices):
            each = broadcast_to(where(less(index, 0), index + n, index), writes)
            clashes = clashes & equal(reshape(each, writes + (1,) * len(writes)), each)
        return ~total(clashes, range(len(writes), 2 * len(writes)))
    latest = set_at(filled(shape, INT, 0), order, *indices, axis=0)
    return equal(take(latest, *indices, axis=0), order)


take = _Take("take")
add_at = _AddAt("add_at")
set_at = _SetAt("set_at")
