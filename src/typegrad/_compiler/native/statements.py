"""What a block is lowered to: statements that read and write buffers, in order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from typegrad._compiler.native import views
from typegrad._compiler.native.expressions import (
    Apply,
    Buffer,
    Expression,
    Lazy,
    Load,
    loads,
    nodes,
    varies,
)
from typegrad._core.tracing import BOOL, Shape

if TYPE_CHECKING:
    from typegrad._core.primitive import Primitive

# Statements that can end the run touch this, which keeps them in their order.
OUTCOME = Buffer(0, BOOL)
CHECKS = frozenset({"in_range", "expect_number"})
# The term `(factor, addend)` of a scan that scales its running sum before adding to it.
RECURRENCE = "recurrence"


class Statement:
    @property
    def reads(self) -> Sequence[Buffer]:
        return ()

    @property
    def writes(self) -> Sequence[Buffer]:
        return ()

    @property
    def bodies(self) -> Sequence[list[Statement]]:
        """The statements nested in this one, which `reads` and `writes` leave out."""
        return ()

    @property
    def buffers(self) -> list[Buffer]:
        """The memory that the statement touches, each buffer once."""
        return [b for b in dict.fromkeys([*self.reads, *self.writes]) if b is not OUTCOME]


def walk(statements: Sequence[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        for body in statement.bodies:
            yield from walk(body)


def _buffers(*expressions: Expression) -> list[Buffer]:
    return [load.buffer for load in loads(*expressions)]


@dataclass(eq=False, kw_only=True)
class Store(Statement):
    """For every index of `shape`, write `value` to `target`.

    With `combine`, the target becomes `combine(target, value)`: a reduction along the axes on which
    the target does not depend, or a scatter.
    """

    shape: Shape
    target: Load
    value: Expression
    combine: str | None = None
    fresh: bool = False  # `combine` starts from its identity, and fills the whole buffer.
    scan: int | None = None  # Along this axis each running result of `combine` is written.
    disjoint: bool = False  # It overlaps no other store to the buffer that has this flag.
    rows: int | None = None  # The axis that an enclosing `Tiled` cuts.

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def nodes(self) -> list[Expression]:
        """All that is evaluated at each index."""
        shift = self.target.shift
        return nodes(self.value) if shift is None else nodes(self.value, shift)

    @cached_property
    def loads(self) -> list[Load]:
        return [node for node in self.nodes if isinstance(node, Load)]

    @cached_property
    def reads(self) -> Sequence[Buffer]:
        checks = any(isinstance(node, Apply) and node.name in CHECKS for node in self.nodes)
        return [load.buffer for load in self.loads] + [OUTCOME] * checks

    @property
    def writes(self) -> Sequence[Buffer]:
        return (self.target.buffer,)

    def reduces(self, axis: int) -> bool:
        """Whether all indices along `axis` go into one running result."""
        return self.combine is not None and (axis == self.scan or not varies(self.target, axis))

    @cached_property
    def is_one_to_one(self) -> bool:
        """Whether each index is known to write an element of its own."""
        return self.scan is None and all(
            (stride or extent == 1) and not varies(self.target.shift, axis)
            for axis, (stride, extent) in enumerate(zip(self.target.position.strides, self.shape))
        )

    def stride_weight(self, axis: int) -> int:
        """How far a step along an axis moves in memory, over all accesses."""
        return sum(abs(access.position.strides[axis]) for access in (self.target, *self.loads))

    def permuted(self, axes: Sequence[int]) -> Self:
        """The same statement with its axes in another order; those of length 1 may be left out."""
        if list(axes) == list(range(len(self.shape))):
            return self
        target = views.transpose(Lazy(self.shape, self.target), axes)
        return replace(
            self,
            shape=target.shape,
            target=target.load,
            value=views.transpose(Lazy(self.shape, self.value), axes).expression,
            scan=None if self.scan is None else axes.index(self.scan),
            rows=None if self.rows is None else axes.index(self.rows),
        )


@dataclass(eq=False, kw_only=True)
class Product(Store):
    """A matrix product over `(*batch, m, n, k)` of two views, done by a routine of the runtime."""

    @property
    def operands(self) -> tuple[Load, Load]:
        assert isinstance(self.value, Apply)
        left, right = self.value.operands
        assert isinstance(left, Load) and isinstance(right, Load)
        return left, right


@dataclass(eq=False)
class Kernel(Statement):
    """Stores of one shape that share a loop nest."""

    stores: list[Store]
    internal: frozenset[Buffer] = frozenset()  # Values that never leave the registers.

    @property
    def reads(self) -> Sequence[Buffer]:
        return [b for store in self.stores for b in store.reads if b not in self.internal]

    @property
    def writes(self) -> Sequence[Buffer]:
        return [b for store in self.stores for b in store.writes if b not in self.internal]


@dataclass(eq=False)
class Tiled(Statement):
    """Statements that run together on one tile of rows after another, on all cores.

    The tiles are grouped into `chunks`. A chunk starts with `prologue`, and has its own copy of
    each buffer in `partials`. Each thread has its own copy of those in `private`, one tile long.
    """

    rows: int
    tile: int
    chunks: int
    prologue: list[Kernel]
    body: list[Statement]
    partials: dict[Buffer, int] = field(default_factory=dict)  # The stride between chunks.
    private: dict[Buffer, int] = field(default_factory=dict)  # The stride between rows.

    @property
    def tile_sizes(self) -> list[int]:
        """The rows in a tile, then those in the last one if they are fewer."""
        return list(dict.fromkeys([self.tile, self.rows % self.tile or self.tile]))

    @cached_property
    def reads(self) -> Sequence[Buffer]:
        return [buffer for statement in self.body for buffer in statement.reads]

    @cached_property
    def writes(self) -> Sequence[Buffer]:
        return [buffer for statement in self.body for buffer in statement.writes]


@dataclass(eq=False)
class Call(Statement):
    """A primitive applied as a whole to row-major arrays, by the runtime or by NumPy."""

    primitive: Primitive
    params: dict[str, Any]
    inputs: list[Lazy]
    outputs: list[Lazy]

    @property
    def reads(self) -> Sequence[Buffer]:
        return _buffers(*(array.expression for array in self.inputs))

    @property
    def writes(self) -> Sequence[Buffer]:
        return [OUTCOME, *(array.load.buffer for array in self.outputs)]


@dataclass(eq=False)
class _Conditional(Statement):
    condition: Expression

    @property
    def reads(self) -> Sequence[Buffer]:
        return _buffers(self.condition)


@dataclass(eq=False)
class Require(_Conditional):
    """End the run with `status` unless the condition holds."""

    status: int

    @property
    def writes(self) -> Sequence[Buffer]:
        return (OUTCOME,)


@dataclass(eq=False)
class Branch(_Conditional):
    if_true: list[Statement]
    if_false: list[Statement]

    @property
    def bodies(self) -> Sequence[list[Statement]]:
        return self.if_true, self.if_false


@dataclass(eq=False)
class Repeat(_Conditional):
    """Run the body while the condition holds.

    After each iteration, a carried buffer and a temporary in `swaps` exchange their contents.
    """

    body: list[Statement]
    swaps: list[tuple[Buffer, Buffer]] = field(default_factory=list)

    @property
    def writes(self) -> Sequence[Buffer]:
        return [buffer for pair in self.swaps for buffer in pair]

    @property
    def bodies(self) -> Sequence[list[Statement]]:
        return (self.body,)


@dataclass(eq=False)
class _TapeChange(Statement):
    """A tape's memory starts with a slot of zeros, which stands for all that lie beyond it."""

    tape: Buffer

    @property
    def writes(self) -> Sequence[Buffer]:
        return self.tape, self.tape.slots


@dataclass(eq=False)
class ResetTape(_TapeChange):
    """Make the tape a copy of `source`, or empty."""

    source: Buffer | None

    @property
    def reads(self) -> Sequence[Buffer]:
        return () if self.source is None else (self.source, self.source.slots)


@dataclass(eq=False)
class ExtendTape(_TapeChange):
    """Make `slot` exist. New slots are zero, save `slot` itself if it is to be overwritten."""

    slot: Expression
    overwritten: bool

    @property
    def reads(self) -> Sequence[Buffer]:
        return _buffers(self.slot)
