"""Finds one layout for the values that different paths leave in a place, and flattens them."""

import contextlib
import enum
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.heap import UNBOUND, Heap, Position
from typegrad._compiler.frontend.layouts import (
    Choice,
    Growth,
    Layout,
    Leaf,
    Lost,
    Maybe,
    OneOf,
    Possibly,
    Rows,
    Same,
    Size,
    Stretch,
    Table,
    Tree,
    raw_index,
    raw_of,
    rows_in,
    stored,
    view_in,
)
from typegrad._compiler.frontend.origins import same_value
from typegrad._compiler.frontend.outside import Outside
from typegrad._compiler.frontend.spans import Span
from typegrad._core.primitive import as_dtype
from typegrad._core.structured import stage_loop
from typegrad._core.tracing import BOOL, FLOAT64, INT, Raw, Spec, Tracer, spec_of, zeros
from typegrad._ops.indexing import set_at, take
from typegrad._ops.shaping import broadcast_to
from typegrad._ops.slicing import stack
from typegrad._values import kinds
from typegrad._values.base import Value
from typegrad._values.standins import Number, StagedArray

# For a loop: how often it runs at most, if that may be relied on. Asking may add a guard.
Trips = Callable[[], int | None]


class Merger:
    """Joins values at one loop or branch."""

    def __init__(
        self, outside: Outside, heap: Heap, position: Position, trips: Trips | None
    ) -> None:
        self._trips = trips
        self._outside = outside
        self._heap = heap
        self._position = position
        self._lost = Lost(position)
        self._start = 0 if position is None else heap.now()

    def describe(self, x: Any) -> Layout:
        """A layout for `x` alone, in which everything staged passes through the block."""
        if isinstance(x, Lost):
            return x
        if isinstance(x, Possibly):
            present = self.describe(x.value)
            return present if isinstance(present, Lost) else Maybe(present, x.absent)
        if isinstance(x, OneOf):
            return Choice(x.options)
        if isinstance(x, objects.HOLDERS):
            return _leaf(x) or self._lost
        if source := self._outside.source(x):
            return Same(x, source.origin)
        is_constant = objects.is_plain(x) or isinstance(x, np.ndarray | type)
        if is_constant or self._heap.predates(x, self._start):
            return Same(x)
        if view_in(x):
            return self._lost
        self._heap.copied(x, self._position)
        if rows := rows_in(x):
            return replace(Table.of(rows), size=rows.size if rows.size.base is None else None)
        if (contents := objects.opened(x)) is None:
            return self._lost
        return self._tree(contents[0], [self.describe(child) for child in contents[1]])

    def join(self, layout: Layout, x: Any) -> Layout:
        """The narrowest layout that holds both what `layout` does and `x`."""
        if isinstance(layout, Same):
            if _interchangeable(layout.value, x):
                return layout
            layout = self._open(layout.value)
        may_stretch = self._heap.hints.frees_spans and self._position is not None
        if may_stretch and (stretch := _stretched(layout, _stretch(x) or _leaf(x), self._trips)):
            return stretch
        if isinstance(layout, Leaf):
            other = _leaf(x)
            return (other and _joined_leaves(layout, other)) or self._lost
        if isinstance(layout, Lost):
            return layout
        if view_in(x) or isinstance(layout, Stretch):
            return self._lost
        self._heap.copied(x, self._position)
        if type(x) is list and not _fits_item_by_item(layout, x):
            return self._join_lists(layout, x)
        contents = self._outside.parts(x)
        if not isinstance(layout, Tree) or contents is None or contents[0] != layout.shell:
            return self._lost
        return self._tree(layout.shell, list(map(self.join, layout.children, contents[1])))

    def join_variable(self, layout: Layout, x: Any, *, keeps_unbound: bool) -> Layout:
        """As `join`, for a variable, which may also be unbound or None on some paths."""
        if isinstance(layout, Same) and _interchangeable(layout.value, x):
            return layout
        earlier = layout.value if isinstance(layout, Same) else layout
        for value in (earlier, x):
            if isinstance(value, Lost):
                return value
            if value is UNBOUND and not keeps_unbound:
                return Lost(self._position, was_unbound=True)
        return self._join_optional(layout, x, [UNBOUND, None])

    def common(self, items: Sequence[Any], layout: Layout | None = None) -> Layout:
        """A layout for all of `items`, and for what `layout` holds."""
        for x in items:
            layout = self.describe(x) if layout is None else self.join(layout, x)
        return self._storable(layout or self._lost)

    def flatten(self, layout: Layout, x: Any) -> list[Raw]:
        """The raw values of `x`, in a layout that it has been joined into."""
        match layout:
            case Leaf(_, spec):
                return [as_dtype(raw_of(x), spec.dtype)]
            case Stretch():
                return layout.flatten(x)
            case Tree(_, children):
                contents = self._outside.parts(x)
                assert contents is not None
                return [raw for pair in zip(children, contents[1]) for raw in self.flatten(*pair)]
            case Maybe(present, absent):
                if x is absent:
                    return [np.False_, *map(zeros, present.specs())]
                if isinstance(x, Possibly) and x.absent is absent:
                    return [as_dtype(raw_of(x.is_present), BOOL), *self.flatten(present, x.value)]
                return [np.True_, *self.flatten(present, x)]
            case Choice(options):
                places = np.array([_place(option, options) for option in _options(x)], INT)
                if not isinstance(x, OneOf):
                    return [places[0]]
                index = raw_index(x.index)
                return [
                    index if x.options == options[: len(places)] else take(places, index, axis=0)
                ]
            case Table(item, size, is_taped, has_slots):
                rows = self.as_rows(x, item, is_taped=is_taped)
                length = [] if size else [raw_index(rows.size.value)]
                slots = rows.all_slots() if has_slots else ()
                return [*length, *rows.columns, *rows.last, *slots]
        return []

    def as_rows(self, items: Sequence[Any], item: Layout, *, is_taped: bool) -> Rows:
        """The items of a list in a given layout: on tapes, or in arrays if they are counted."""
        rows = rows_in(items)
        if rows is None and is_taped and len(items) <= 2:
            return functools.reduce(self._with_item, items, _no_rows(item))
        if rows is None:
            columns = [self._stacked(raws) for raws in zip(*(self.flatten(item, x) for x in items))]
            rows = Rows(item, Size(None, len(items)), columns, is_taped=False)
        if rows.item.specs() == item.specs() and rows.is_taped == is_taped:
            return replace(rows, item=item)
        return self._copied(rows, item, is_taped=is_taped)

    def appended(self, rows: Rows, x: Any) -> Rows | None:
        """`rows` with one more item, or None if it does not fit in with the others."""
        item = self.common([x], rows.item)
        if isinstance(item, Lost):
            return None
        return self._with_item(self.as_rows([rows], item, is_taped=True), x)

    def _stacked(self, raws: Sequence[Raw]) -> Raw:
        """What no loop or branch has computed is stacked once, outside of them all."""
        top = self._outside.stage
        is_at_top = all(raw.trace is top for raw in raws if isinstance(raw, Tracer))
        with top if is_at_top else contextlib.nullcontext():
            return stack(raws)

    def _with_item(self, rows: Rows, x: Any) -> Rows:
        return rows.appended(self.flatten(rows.item, x))

    def _copied(self, rows: Rows, item: Layout, *, is_taped: bool) -> Rows:
        size = rows.size if is_taped else Size(None, int(rows.size.value))
        width = len(item.specs())
        if not rows.columns and not is_taped:
            raws = self.flatten(item, rows.item.build(iter(())))
            return Rows(item, size, [broadcast_to(x, (size.extra, *x.shape)) for x in raws], False)

        def copy(i: Raw, state: list[Raw]) -> tuple[bool, list[Raw]]:
            raws = self.flatten(item, rows.at(i))
            if is_taped:
                return True, [*stored(state[:width], i, raws), *raws]
            return True, [set_at(column, raw, i, axis=0) for column, raw in zip(state, raws)]

        state = list(map(zeros, Table(item, size, is_taped).specs()))
        if state and size != Size(None, 0):
            _, state = stage_loop(raw_of(size.value), state, copy)
        return Rows(item, size, state[:width], is_taped, state[width:])

    def _storable(self, item: Layout) -> Layout:
        """The layout for an item of a list, which cannot hold a tape."""
        is_mutable = isinstance(item, Table) or (
            isinstance(item, Tree) and not issubclass(item.shell.cls, tuple)
        )
        if is_mutable and self._heap.hints.keeps_items:
            return self._lost
        if isinstance(item, Tree):
            return self._tree(item.shell, [self._storable(child) for child in item.children])
        if isinstance(item, Table):
            is_counted = item.size is not None and item.size.base is None
            return Table(item.item, item.size, is_taped=False) if is_counted else self._lost
        return item

    def _tree(self, shell: Any, children: Sequence[Layout]) -> Layout:
        is_lost = any(isinstance(child, Lost) for child in children)
        return self._lost if is_lost else Tree(shell, tuple(children))

    def _open(self, x: Any) -> Layout:
        """The layout of `x`, one level deep."""
        if isinstance(x, Span):
            return _stretch(x) or self._lost
        if leaf := _leaf(x):
            return leaf
        if view_in(x):
            return self._lost
        self._heap.copied(x, self._position)
        if rows := rows_in(x):
            return Table.of(rows)
        contents = self._outside.parts(x)
        return Tree(contents[0], tuple(map(Same, contents[1]))) if contents else self._lost

    def _join_lists(self, layout: Layout, x: list[Any]) -> Layout:
        if self._heap.hints.joins_no_lists and self._position is not None:
            return self._lost
        if isinstance(layout, Tree) and layout.shell.cls is list:
            examples = [_example(child) for child in layout.children]
            item = self.common(examples) if examples else None
            size: Size | None = Size(None, len(examples))
            is_taped = has_slots = False
        elif isinstance(layout, Table):
            item, size = layout.item, layout.size
            is_taped, has_slots = layout.is_taped, layout.has_slots
        else:
            return self._lost
        if rows := rows_in(x):
            item = self.common([_example(rows.item)], item) if item else rows.item
            # Where the length stays put, arrays serve: their items can be replaced in place.
            join = all if rows.size.base is None else any
            other_size, is_taped = rows.size, join([is_taped, rows.is_taped])
            has_slots = has_slots or rows.slots is not None
        else:
            contents = self._outside.parts(x)
            item, other_size = (
                self.common(contents[1] if contents else (), item),
                Size(None, len(x)),
            )
        if isinstance(item, Lost):
            return item
        if size != other_size:
            return Table(item, None, True, has_slots)
        return Table(item, size, is_taped or has_slots, has_slots)

    def _join_optional(self, layout: Layout, x: Any, absents: Sequence[Any]) -> Layout:
        if isinstance(layout, Same) and _interchangeable(layout.value, x):
            return layout
        if not absents:
            known = _options(layout.value if isinstance(layout, Same) else layout)
            if known and (others := _options(x)):
                return Choice((*known, *(o for o in others if _place(o, known) is None)))
            return self.join(layout, x)
        absent, *rest = absents
        present = layout
        if isinstance(layout, Maybe) and layout.absent is absent:
            present = layout.present
        elif isinstance(layout, Same) and _lacks(layout.value, absent):
            if layout.value is absent:
                return self._maybe(self.describe(_present(x, absent)), absent)
            present = self.describe(layout.value.value)
        elif not _lacks(x, absent):
            return self._join_optional(layout, x, rest)
        elif isinstance(layout, Same):
            present = self.describe(layout.value)
        if x is not absent:
            present = self._join_optional(present, _present(x, absent), rest)
        return self._maybe(present, absent)

    def _maybe(self, present: Layout, absent: Any) -> Layout:
        return present if isinstance(present, Lost) else Maybe(present, absent)


def _options(x: Any) -> tuple[Any, ...]:
    if isinstance(x, OneOf | Choice):
        return x.options
    return (x,) if type(x) is str or isinstance(x, enum.Enum) else ()


def _place(option: Any, options: Sequence[Any]) -> int | None:
    return next((i for i, other in enumerate(options) if same_value(option, other)), None)


def _lacks(x: Any, absent: Any) -> bool:
    return x is absent or (isinstance(x, Possibly) and x.absent is absent)


def _present(x: Any, absent: Any) -> Any:
    return x.value if isinstance(x, Possibly) and x.absent is absent else x


def _no_rows(item: Layout) -> Rows:
    empty = Table(item, Size(None, 0), is_taped=True)
    return empty.rows(map(zeros, empty.specs()))


def _fits_item_by_item(layout: Layout, x: list[Any]) -> bool:
    return isinstance(layout, Tree) and not rows_in(x) and len(layout.children) == len(x)


def _example(layout: Layout) -> Any:
    """Some value that needs all of `layout`."""
    if isinstance(layout, Tree):
        return layout.shell.build([_example(child) for child in layout.children])
    if isinstance(layout, Leaf) and layout.kind in (Number, StagedArray):
        return layout.kind(zeros(layout.spec))
    return layout.build(map(zeros, layout.specs()))


def _interchangeable(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, objects.HOLDERS):
        return type(a) is type(b) and a._raw is b._raw
    return objects.is_plain(a) and same_value(a, b)


def _leaf(x: Any) -> Leaf | None:
    if isinstance(x, Value):
        return Leaf(type(x), spec_of(x._raw), getattr(x, "_kind", None))
    if isinstance(x, StagedArray):
        return Leaf(StagedArray, spec_of(x._raw))
    if isinstance(x, Number):
        return Leaf(Number, Spec((), FLOAT64 if x._raw.dtype.kind == "f" else x._raw.dtype))
    if isinstance(x, bool | np.bool_):
        return Leaf(Number, Spec((), BOOL))
    if type(x) is int or isinstance(x, np.integer):
        return Leaf(Number, Spec((), INT)) if abs(int(x)) < 2**62 else None
    return Leaf(Number, Spec((), FLOAT64)) if isinstance(x, float | np.floating) else None


def _stretch(x: Any) -> Stretch | None:
    whole = _leaf(x.whole) if isinstance(x, Span) and x.is_free else None
    return Stretch(whole, x.joins) if whole else None


def _stretched(earlier: Layout, later: Layout | None, trips: Trips | None) -> Stretch | None:
    """One layout for vectors, if either is a span or their lengths differ."""
    a, b = (x.whole if isinstance(x, Stretch) else x for x in (earlier, later))
    if not (isinstance(a, Leaf) and isinstance(b, Leaf) and a.kind in (kinds.CV, kinds.RV)):
        return None
    if a.kind is not b.kind or a.spec.dtype != b.spec.dtype:
        return None
    wider = a if a.spec.shape >= b.spec.shape else b
    joins = later.joins if isinstance(later, Stretch) else 0
    if joins and trips is not None:
        return _with_room(earlier, trips)
    if isinstance(earlier, Stretch):
        return replace(earlier, whole=wider, joins=max(joins, earlier.joins))
    (first,), (second,) = a.spec.shape, b.spec.shape
    growth = Growth(first, second - first, is_steady=b is later)
    return None if earlier == later else Stretch(wider, joins, None if joins else growth)


def _with_room(layout: Layout, trips: Trips) -> Stretch | None:
    """The layout for a vector that each trip of a loop joins to, with room for all of them."""
    if not isinstance(layout, Stretch) or layout.growth is None or (count := trips()) is None:
        return None
    last, spec = layout.growth.after(count), layout.whole.spec
    whole = replace(layout.whole, spec=spec._replace(shape=(max(last, *spec.shape),)))
    return replace(layout, whole=whole, last_length=max(last, 0) if layout.growth.is_steady else 0)


def _joined_leaves(a: Leaf, b: Leaf) -> Leaf | None:
    """A number widens to a wider number, to a `Scalar`, or as a bool to a mask without axes."""
    if a == b:
        return a
    if a.kind is Number and b.kind is Number:
        return Leaf(Number, Spec((), np.result_type(a.spec.dtype, b.spec.dtype)))
    for number, other in ((a, b), (b, a)):
        is_truth = number.spec.dtype == BOOL and other.compared is kinds.Scalar
        if number.kind is Number and (other.kind is kinds.Scalar or is_truth):
            return other
    return None
