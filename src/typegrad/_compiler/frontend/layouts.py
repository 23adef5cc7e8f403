"""Layouts: how a Python value is spread over the flat inputs and outputs of a staged block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from typegrad._compiler.frontend.heap import Position
from typegrad._compiler.frontend.origins import Origin
from typegrad._core.tracing import BOOL, INT, Raw, Spec, Tracer
from typegrad._ops.indexing import take
from typegrad._ops.tapes import load
from typegrad._trees.containers import Shell
from typegrad._values import kinds
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Kind, wrap
from typegrad._values.standins import Number, StagedArray, python_number

LONGEST = 2**40  # No list has more items, and no loop that ends makes more trips.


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

    def at(self, index: Raw) -> Any:
        """The item at an index that is known to be in range."""
        if self.is_taped:
            return self.item.build(load(column, index) for column in self.columns)
        return self.item.build(take(column, index, axis=0) for column in self.columns)


@dataclass(frozen=True)
class Table:
    """The layout of a list of `Rows`. Without a `size`, the length passes through the block."""

    item: Layout
    size: Size | None
    is_taped: bool

    def specs(self) -> list[Spec]:
        if self.size is None:
            return [Spec((), INT), *Table(self.item, Size(None, 0), True).specs()]
        if self.is_taped:
            return [*(spec._replace(tape=True) for spec in self.item.specs()), *self.item.specs()]
        return [spec._replace(shape=(self.size.extra, *spec.shape)) for spec in self.item.specs()]

    def build(self, raws: Iterator[Raw]) -> Any:
        return [self.rows(raws)]

    def rows(self, raws: Iterator[Raw]) -> Rows:
        size = self.size or Size(Number(next(raws), LONGEST), 0)
        columns = [next(raws) for _ in self.item.specs()]
        last = [next(raws) for _ in columns] if self.is_taped else []
        return Rows(self.item, size, columns, self.is_taped, last)


Layout = Same | Leaf | Tree | Lost | Maybe | Choice | Table


def decided(x: Any) -> Any:
    """`x`, or under a guard what it is now, if it is a `Possibly` or a `OneOf`.

    Those can be assigned, returned and compared as they are, but any other use has to know.
    """
    if isinstance(x, Possibly):
        x = x.value if x.is_present else None
    return x.options[x.index] if isinstance(x, OneOf) else x


def rows_in(x: Any) -> Rows | None:
    """The rows that stand for the items of `x`, if it is such a list."""
    return x[0] if type(x) is list and x and isinstance(x[0], Rows) else None
