"""Layouts: how a Python value is spread over the flat inputs and outputs of a staged block."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from typegrad._compiler.frontend.heap import Position
from typegrad._compiler.frontend.objects import HOLDERS, LONGEST
from typegrad._compiler.frontend.origins import Origin
from typegrad._compiler.frontend.spans import Span
from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import BOOL, INT, Raw, Spec, Tracer, zeros
from typegrad._ops.elementwise import maximum
from typegrad._ops.indexing import take
from typegrad._ops.tapes import load, store
from typegrad._trees.containers import Shell
from typegrad._values import kinds
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Kind, wrap
from typegrad._values.standins import Number, StagedArray, python_number

LONG = 32  # A longer list of like items is handled as a whole, and a loop over it is staged.


@dataclass(frozen=True, eq=False)
class Same:
    """One object on every path, which need not pass through the block at all."""

    value: Any
    origin: Origin | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and self.value is other.value

    def specs(self) -> list[Spec]:
        return []

    def build(self, raws: Iterator[Raw]) -> Any:
        return self.value


@dataclass(frozen=True)
class Leaf:
    """A typed value, or with the kind `Number` or `StagedArray` a plain number or an array."""

    kind: Kind
    spec: Spec
    compared: Kind = None  # The kind that a mask is the comparison of.

    def specs(self) -> list[Spec]:
        return [self.spec]

    def build(self, raws: Iterator[Raw]) -> Any:
        raw = next(raws)
        if self.kind is Number:
            return python_number(raw)
        if self.kind is StagedArray:
            return StagedArray(raw) if isinstance(raw, Tracer) else raw.copy()
        return as_mask(self.compared, raw) if self.kind is kinds.Mask else wrap(self.kind, raw)


class Growth(NamedTuple):
    """What a loop's first trip does to the length of a vector, as a guess at what the others do."""

    first: int
    step: int
    is_steady: bool  # Otherwise `step` is only the most that it grew.

    def after(self, trips: int) -> int:
        return self.first + self.step * trips


@dataclass(frozen=True)
class Stretch:
    """A vector of any length up to that of `whole`, as a free span."""

    whole: Leaf
    joins: int = 0
    growth: Growth | None = None
    last_length: int = 0  # What a loop is taken to leave, if it joins to the vector.

    def specs(self) -> list[Spec]:
        return [self.whole.spec, Spec((), INT), Spec((), INT)]

    def build(self, raws: Iterator[Raw]) -> Any:
        whole, start, stop = self.whole.build(raws), next(raws), next(raws)
        return Span(whole, start, stop, object(), is_free=True, joins=self.joins)

    def flatten(self, x: Any) -> list[Raw]:
        span = x if isinstance(x, Span) else Span.of(x, is_free=True)
        span = span.within(self.whole.spec.shape[0])
        return [span.whole._raw, span.start, span.stop]


@dataclass(frozen=True)
class Tree:
    shell: Shell
    children: tuple[Layout, ...]

    def specs(self) -> list[Spec]:
        return [spec for child in self.children for spec in child.specs()]

    def build(self, raws: Iterator[Raw]) -> Any:
        return self.shell.build([child.build(raws) for child in self.children])


@dataclass(frozen=True)
class Lost:
    """Values that have no layout in common. A variable can hold this, until it is read."""

    position: Position
    was_unbound: bool = False

    def specs(self) -> list[Spec]:
        return []

    def build(self, raws: Iterator[Raw]) -> Any:
        return self


@dataclass(frozen=True, eq=False)
class Possibly:
    """What a variable holds that is `absent`, meaning unbound or None, on some paths."""

    is_present: Any
    value: Any
    absent: Any


@dataclass(frozen=True)
class Maybe:
    present: Layout
    absent: Any

    def specs(self) -> list[Spec]:
        return [Spec((), BOOL), *self.present.specs()]

    def build(self, raws: Iterator[Raw]) -> Any:
        return Possibly(python_number(next(raws)), self.present.build(raws), self.absent)


@dataclass(frozen=True, eq=False)
class OneOf:
    """What a variable holds that is one string or enum member or another, by the path."""

    index: Any
    options: tuple[Any, ...]


@dataclass(frozen=True)
class Choice:
    options: tuple[Any, ...]

    def specs(self) -> list[Spec]:
        return [Spec((), INT)]

    def build(self, raws: Iterator[Raw]) -> Any:
        return OneOf(python_number(next(raws)), self.options)


@dataclass(frozen=True, eq=False)
class Size:
    """A length as a staged number plus a constant, which shows how far a list has grown."""

    base: Number | None
    extra: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Size) and self.base is other.base and self.extra == other.extra

    @property
    def value(self) -> Any:
        if self.base is None:
            return self.extra
        return self.base + self.extra if self.extra else self.base


class Slots(NamedTuple):
    """Where the items of a list lie on its tapes, once some have been removed or replaced.

    A slot is written only once, so that derivatives can read it. New items go to unused ones.
    """

    shifts: Raw  # A tape: from each place in the list to its item's slot.
    first: Raw  # The place of the first item.
    used: Raw

    def of(self, place: Raw) -> Raw:
        return place + load(self.shifts, place)


_SLOTS = (Spec((), INT, tape=True), Spec((), INT), Spec((), INT))


@dataclass(frozen=True, eq=False)
class Rows:
    """The items of a list, with one array or tape for each leaf of their common layout.

    A list that a staged block grows or indexes holds one such object in place of its items.
    """

    item: Layout
    size: Size
    columns: Sequence[Raw]
    is_taped: bool
    last: Sequence[Raw] = ()  # With tapes, the last item again, which loops read most often.
    slots: Slots | None = None  # Without these, each item lies in the slot of its index.

    def at(self, index: Raw) -> Any:
        """The item at an index that is known to be in range."""
        if not self.is_taped:
            return self.item.build(take(column, index, axis=0) for column in self.columns)
        slot = self.slots.of(self.slots.first + index) if self.slots else index
        return self.item.build(load(column, slot) for column in self.columns)

    def all_slots(self) -> Slots:
        """`slots`, or what they would be. This and the methods below are for rows on tapes."""
        return self.slots or Slots(zeros(_SLOTS[0]), np.int64(0), raw_index(self.size.value))

    def appended(self, raws: Sequence[Raw]) -> Rows:
        index, size = raw_index(self.size.value), Size(self.size.base, self.size.extra + 1)
        if self.slots:
            return replace(self._written(index, raws), size=size, last=raws)
        return replace(self, size=size, columns=stored(self.columns, index, raws), last=raws)

    def replaced(self, index: Raw, raws: Sequence[Raw]) -> Rows:
        return self._written(index, raws)._with_last()

    def shortened(self, *, at_front: bool) -> Rows:
        slots, size = self.all_slots(), Size(self.size.base, self.size.extra - 1)
        if at_front:
            return replace(self, size=size, slots=slots._replace(first=slots.first + 1))
        return replace(self, size=size, slots=slots)._with_last()

    def _written(self, index: Raw, raws: Sequence[Raw]) -> Rows:
        slots = self.all_slots()
        place = slots.first + index
        # A store adds to what the slot holds.
        shifts = store(slots.shifts, place, slots.used - slots.of(place))
        columns = stored(self.columns, slots.used, raws)
        return replace(self, columns=columns, slots=Slots(shifts, slots.first, slots.used + 1))

    def _with_last(self) -> Rows:
        slots = self.all_slots()
        slot = slots.of(maximum(slots.first + raw_index(self.size.value) - 1, 0))
        return replace(self, last=[load(column, slot) for column in self.columns])


@dataclass(frozen=True, eq=False)
class View:
    """What a list holds in place of its items if it is a row of a table."""

    table: list[Any]
    index: Raw
    verify: Callable[[], None]  # Ends the trace if another row may have taken its place.


@dataclass(frozen=True)
class Table:
    """The layout of a list of `Rows`. Without a `size`, the length passes through the block."""

    item: Layout
    size: Size | None
    is_taped: bool
    has_slots: bool = False

    @staticmethod
    def of(rows: Rows) -> Table:
        return Table(rows.item, rows.size, rows.is_taped, rows.slots is not None)

    def specs(self) -> list[Spec]:
        if self.size is None:
            return [Spec((), INT), *replace(self, size=Size(None, 0), is_taped=True).specs()]
        if self.is_taped:
            tapes = [spec._replace(tape=True) for spec in self.item.specs()]
            return [*tapes, *self.item.specs(), *(_SLOTS if self.has_slots else ())]
        return [spec._replace(shape=(self.size.extra, *spec.shape)) for spec in self.item.specs()]

    def build(self, raws: Iterator[Raw]) -> Any:
        return [self.rows(raws)]

    def rows(self, raws: Iterator[Raw]) -> Rows:
        size = self.size or Size(Number(next(raws), LONGEST), 0)
        columns = [next(raws) for _ in self.item.specs()]
        last = [next(raws) for _ in columns] if self.is_taped else []
        slots = Slots(*(next(raws) for _ in _SLOTS)) if self.has_slots else None
        return Rows(self.item, size, columns, self.is_taped, last, slots)


Layout = Same | Leaf | Stretch | Tree | Lost | Maybe | Choice | Table


def decided(x: Any) -> Any:
    """`x`, or under a guard what it is now, if it is a `Possibly` or a `OneOf`.

    Those can be assigned, returned and compared as they are, but any other use has to know.
    """
    if isinstance(x, Possibly):
        x = x.value if x.is_present else None
    return x.options[x.index] if isinstance(x, OneOf) else x


def rows_in(x: Any) -> Rows | None:
    """The rows that stand for the items of `x`, if it is such a list."""
    if view := view_in(x):
        view.verify()
        outer = rows_in(view.table)
        assert outer is not None
        x = outer.at(view.index)
    return x[0] if type(x) is list and x and isinstance(x[0], Rows) else None


def view_in(x: Any) -> View | None:
    return x[0] if type(x) is list and x and isinstance(x[0], View) else None


def located(x: Any) -> tuple[Any, list[Raw]]:
    """The outermost table that `x` is a row of, or `x` itself, and the indices from it to `x`."""
    path: list[Raw] = []
    while view := view_in(x):
        x, path = view.table, [view.index, *path]
    return x, path


def stored(tapes: Sequence[Raw], slot: Raw, raws: Sequence[Raw]) -> list[Raw]:
    return [store(tape, slot, raw, fresh=True) for tape, raw in zip(tapes, raws)]


def raw_of(x: Any) -> Any:
    return x._raw if isinstance(x, HOLDERS) else x


def raw_index(i: Any) -> Raw:
    return as_dtype(raw_of(i), INT)
