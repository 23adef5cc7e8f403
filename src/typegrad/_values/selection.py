"""What a subscript selects, and how to read, replace or add to that part."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from typegrad._core.primitive import as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.tracing import BOOL, INT, Raw, Shape, Tracer
from typegrad._ops import elementwise as ops
from typegrad._ops.checks import check
from typegrad._ops.indexing import add_at, run_of, set_at, take, taken_shape
from typegrad._ops.shaping import reshape
from typegrad._ops.slicing import Window, embed, slices_of, whole, window
from typegrad._values import kinds
from typegrad._values.base import Value, describe
from typegrad._values.convert import integer, integer_data
from typegrad._values.standins import Number, StagedArray, terms_of
from typegrad.errors import KindError, OutOfRangeError, ShapeError, UsageError


class _Run(NamedTuple):
    """A slice whose length is known but whose start is not."""

    positions: Raw


# Per axis: a range or a run keeps the axis; integers, one or an array of them, replace it.
Entry = Any

_PLAIN_BOUNDS = {int, type(None)}


def position(i: int, size: int) -> Raw:
    if not -size <= i < size:
        raise OutOfRangeError(f"index {i} is out of range for an axis of size {size}")
    return np.int64(i + size if i < 0 else i)


def _entry(item: Any, size: int) -> Entry:
    if isinstance(item, slice):
        return span_of(item, size)
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return position(int(item), size)
    if isinstance(item, Value | Number | StagedArray | list | range) or hasattr(item, "__array__"):
        positions = integer_data(item, "an index")
        return position(int(positions), size) if isinstance(positions, np.integer) else positions
    fix = "; add an axis with reshape" if item is None else ""
    raise KindError(f"an index is an integer, a slice or an Index, not {describe(item)}{fix}")


def moving_length(item: slice) -> int:
    """The length of a slice such as `i : i + 3`, whose ends move together. Otherwise 0."""
    if isinstance(item.start, Number) and isinstance(item.stop, Number) and item.step is None:
        terms = terms_of(item.stop - item.start)
        if not any(n for x, n in terms.items() if x is not None):
            return terms.get(None, 0)
    return 0


def _has_plain_bounds(item: slice) -> bool:
    return (
        type(item.start) in _PLAIN_BOUNDS and type(item.stop) in _PLAIN_BOUNDS and item.step is None
    )


def span_of(item: slice, size: int) -> range | _Run:
    if _has_plain_bounds(item):
        return range(size)[item]
    if 0 < (length := moving_length(item)) <= size:
        start = as_dtype(item.start._raw, INT)
        is_whole = ops.less_equal(0, start) & ops.less_equal(start, size - length)
        check(is_whole, error=OutOfRangeError, message="a moving slice runs past the end")
        return _Run(run_of(start, length, size))
    bounds = [
        None if bound is None else integer(bound, "the bound of a slice")
        for bound in (item.start, item.stop, item.step)
    ]
    if bounds[2] == 0:
        raise UsageError("the step of a slice cannot be zero")
    return range(size)[slice(*bounds)]


def _keeps_axis(entry: Entry) -> bool:
    return isinstance(entry, range | _Run)


class Selection:
    """A subscript applied to a shape, with NumPy's meaning, except that nothing is stretched."""

    def __init__(self, shape: Shape, key: Any) -> None:
        items = list(key) if isinstance(key, tuple) else [key]
        dots = next((i for i, item in enumerate(items) if item is Ellipsis), len(items))
        del items[dots : dots + 1]
        if len(items) > len(shape) and not any(item is None for item in items):
            raise OutOfRangeError(f"{len(items)} indices are too many for the shape {shape}")
        items[dots:dots] = [slice(None)] * (len(shape) - len(items))
        self.shape = shape
        self.entries = [
            _entry(item, size) for item, size in zip(items, [*shape, *[1] * len(items)])
        ]
        picked = {e.shape for e in self.entries if not _keeps_axis(e) and e.shape}
        if len(picked) > 1:
            raise ShapeError(
                f"the index arrays have different shapes: {sorted(picked)}; they do not stretch, "
                "so write m[rows][:, columns] for a block"
            )
        self._picked: Shape = picked.pop() if picked else ()

    @property
    def first_open_axis(self) -> int:
        """The first axis that a single integer does not remove."""
        remains = (i for i, entry in enumerate(self.entries) if _keeps_axis(entry) or entry.shape)
        return next(remains, 0)

    @property
    def result_shape(self) -> Shape:
        axis, indices = self._gather(self.shape, self.entries)
        return taken_shape(self.shape, indices, axis) if indices else self.shape

    @property
    def _is_box(self) -> bool:
        return all(isinstance(entry, range | np.integer) for entry in self.entries)

    def get(self, x: Raw) -> Raw:
        entries = self.entries
        place = tuple(map(_or_whole, entries, self.shape))
        rest = [range(len(e)) if isinstance(e, range) else e for e in entries]
        if isinstance(x, Tracer) and place != whole(self.shape) and current_stage() is None:
            # The box that is cut first gets a dense cotangent, so it must not dwarf the result.
            place = tuple(map(_or_whole, map(_as_span, entries), self.shape))
            rest = [np.int64(0) if isinstance(e, np.integer) else e for e in rest]
            if not self._is_box and math.prod(map(len, place)) > 16 * math.prod(self.result_shape):
                place, rest = whole(self.shape), entries
        x = window(x, place)
        axis, indices = self._gather(x.shape, rest)
        return take(x, *indices, axis=axis) if indices else x

    def put(self, x: Raw, values: Raw, *, add: bool) -> Raw:
        """`x` with `values`, of the result's shape, set or added at the selection."""
        axis, indices = self._gather(self.shape, self.entries)
        if not indices:
            return ops.add(x, values) if add else values
        place = self._large_window()
        if place is None:
            return (add_at if add else set_at)(x, values, *indices, axis=axis)
        placed = embed(reshape(values, tuple(map(len, place))), windows=(place,), shape=self.shape)
        if add:
            return ops.add(x, placed)
        inside = np.zeros(self.shape, BOOL)
        inside[slices_of(place)] = True
        return ops.where(inside, placed, x)

    def _large_window(self) -> Window | None:
        """The selection as a box, if it is one and a pass over the whole value is worth it."""
        if not self._is_box:
            return None
        place = tuple(map(_as_span, self.entries))
        size = math.prod(map(len, place))
        return place if size > 1 and 4 * size > math.prod(self.shape) else None

    def _gather(self, shape: Shape, entries: list[Entry]) -> tuple[int, list[Raw]]:
        """The `axis` and the indices with which `take` gives the selection."""
        used = [
            i for i, e in enumerate(entries) if not isinstance(e, range) or e != range(shape[i])
        ]
        if not used:
            return 0, []
        picks = [i for i in used if not _keeps_axis(entries[i])]
        # As in NumPy, index arrays that a slice separates put their axes first.
        apart = bool(self._picked) and picks[-1] - picks[0] >= len(picks)
        axes = range(0 if apart else used[0], used[-1] + 1)
        layout: list[int | None] = [i for i in axes if i not in picks]
        before = 0 if apart or not picks else sum(i < picks[0] for i in axes)
        layout[before:before] = [None] * len(self._picked)
        indices = []
        for i in axes:
            index = entries[i]
            if isinstance(index, range):
                index = np.arange(index.start, index.stop, index.step)
            elif isinstance(index, _Run):
                index = index.positions
            if index.shape:
                start = layout.index(None if i in picks else i)
                index = reshape(index, index.shape + (1,) * (len(layout) - start - index.ndim))
            indices.append(index)
        return axes[0], indices


def _as_span(entry: Entry) -> Entry:
    return range(entry, entry + 1) if isinstance(entry, np.integer) else entry


def _or_whole(entry: Entry, size: int) -> range:
    return entry if isinstance(entry, range) else range(size)


class Gather:
    """A `Selection` that is one `take`, whose `axis` and `indices` need no working out."""

    def __init__(
        self, shape: Shape, axis: int, indices: Sequence[Raw], first_open_axis: int
    ) -> None:
        self.shape = shape
        self.axis = axis
        self.indices = indices
        self.first_open_axis = first_open_axis

    @property
    def result_shape(self) -> Shape:
        return taken_shape(self.shape, self.indices, self.axis)

    def get(self, x: Raw) -> Raw:
        return take.apply((x, *self.indices), {"axis": self.axis})

    def put(self, x: Raw, values: Raw, *, add: bool) -> Raw:
        return (add_at if add else set_at)(x, values, *self.indices, axis=self.axis)


def plain_window(shape: Shape, key: tuple[Any, ...]) -> Window | None:
    """The box that `key` selects, if it is a slice of known bounds for each axis."""
    place = []
    for item, size in zip(key, shape) if len(key) == len(shape) else ():
        if type(item) is not slice or not _has_plain_bounds(item):
            return None
        place.append(range(size)[item])
    return tuple(place) or None


def select(shape: Shape, key: Any) -> Selection | Gather:
    """What `key` selects. `x[i]`, `x[index]`, `m[i, j]` and `m[:, j]` take a short way."""
    if type(key) is int:
        return Gather(shape, 0, [position(key, shape[0])], 1)
    if type(key) is kinds.Index:
        return Gather(shape, 0, [key._raw], 0)
    if type(key) is tuple and len(key) == len(shape) == 2 and type(key[1]) is int:
        row, column = key
        if type(row) is int:
            return Gather(shape, 0, [position(row, shape[0]), position(column, shape[1])], 0)
        if type(row) is slice and row.start is row.stop is row.step is None:
            return Gather(shape, 1, [position(column, shape[1])], 0)
    return Selection(shape, key)
