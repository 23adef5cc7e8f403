"""Formulas for one element of an array, in terms of its index.

An expression has no shape of its own: its leaves hold one stride per axis of the array or the
statement that it belongs to. A view therefore only changes strides, and never copies.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from typegrad._core.tracing import BOOL, INT, DType, Shape


@dataclass(eq=False, slots=True)
class Buffer:
    """A run of memory. The memory plan gives a place to those that have none yet."""

    size: int
    dtype: DType
    argument: int | None = None  # Its number among the inputs and outputs of the block.
    data: NDArray[Any] | None = None  # The flat contents of a constant.
    length: Buffer | None = None  # Only a tape has one; `size` is then that of one slot.

    @property
    def is_tape(self) -> bool:
        return self.length is not None

    @property
    def slots(self) -> Buffer:
        """The length of a buffer that is known to be a tape."""
        assert self.length is not None
        return self.length

    @property
    def is_temporary(self) -> bool:
        return self.argument is None and self.data is None and not self.is_tape

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Constant(NamedTuple):
    """The same number at every index."""

    value: Any
    dtype: DType


class Position(NamedTuple):
    """The integer `offset + strides . index`. An axis of length 1 has stride 0."""

    offset: int
    strides: Shape

    @property
    def dtype(self) -> DType:
        return INT

    def span(self, shape: Shape) -> tuple[int, int]:
        """The least and the greatest value over all indices of `shape`."""
        reaches = [stride * (extent - 1) for stride, extent in zip(self.strides, shape)]
        return (
            self.offset + sum(reach for reach in reaches if reach < 0),
            self.offset + sum(reach for reach in reaches if reach > 0),
        )


class Load(NamedTuple):
    """The element `position + shift` of a buffer. Only `shift` may depend on data."""

    buffer: Buffer
    position: Position
    shift: Expression | None = None

    @property
    def dtype(self) -> DType:
        return self.buffer.dtype


class Apply(NamedTuple):
    """An elementwise operation."""

    name: str
    operands: tuple[Expression, ...]
    dtype: DType


class Inside(NamedTuple):
    """`inner` where `0 <= position < extent`, else `outer`. `inner` is read nowhere else."""

    position: Position
    extent: int
    inner: Expression
    outer: Expression

    @property
    def dtype(self) -> DType:
        return self.inner.dtype


Expression: TypeAlias = Constant | Position | Load | Apply | Inside


def children(expression: Expression) -> tuple[Expression, ...]:
    """The expressions that this one is computed from, the shift of a load among them."""
    if isinstance(expression, Apply):
        return expression.operands
    if isinstance(expression, Inside):
        return expression.position, expression.inner, expression.outer
    if isinstance(expression, Load) and expression.shift is not None:
        return (expression.shift,)
    return ()


def nodes(*expressions: Expression) -> list[Expression]:
    """All nodes of the expressions, a shared one as often as it is used."""
    found = list(expressions)
    for node in found:
        found.extend(children(node))
    return found


def loads(*expressions: Expression) -> list[Load]:
    return [node for node in nodes(*expressions) if isinstance(node, Load)]


def positions(*expressions: Expression) -> Iterator[Position]:
    for node in nodes(*expressions):
        if isinstance(node, Load):
            yield node.position
        elif isinstance(node, Position):
            yield node


def varies(expression: Expression | None, axis: int) -> bool:
    """Whether the value may change along `axis`."""
    return expression is not None and any(p.strides[axis] for p in positions(expression))


def rebuild(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """Apply `change` to every node, from the leaves up."""
    if isinstance(expression, Apply):
        operands = tuple([rebuild(operand, change) for operand in expression.operands])
        expression = Apply(expression.name, operands, expression.dtype)
    elif isinstance(expression, Load) and expression.shift is not None:
        expression = expression._replace(shift=rebuild(expression.shift, change))
    elif isinstance(expression, Inside):
        position = change(expression.position)
        assert isinstance(position, Position)
        inner, outer = rebuild(expression.inner, change), rebuild(expression.outer, change)
        expression = Inside(position, expression.extent, inner, outer)
    return change(expression)


@dataclass(eq=False, slots=True)
class Lazy:
    """An array given by a formula. It takes no memory until it is stored."""

    shape: Shape
    expression: Expression
    size: int = field(init=False)

    def __post_init__(self) -> None:
        self.size = math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.expression.dtype

    @property
    def load(self) -> Load:
        """The expression of an array that is known to be in memory."""
        assert isinstance(self.expression, Load)
        return self.expression

    @property
    def is_view(self) -> bool:
        """Whether the elements lie in memory at fixed strides."""
        if not isinstance(self.expression, Load):
            return False
        shift = self.expression.shift
        return shift is None or not any(any(p.strides) for p in positions(shift))

    @property
    def is_whole(self) -> bool:
        """Whether this is all of a buffer, each element once, in any order."""
        return (
            isinstance(self.expression, Load)
            and self.expression.shift is None
            and self.size == self.expression.buffer.size
            and all(s or n == 1 for s, n in zip(self.expression.position.strides, self.shape))
        )

    @property
    def is_row_major(self) -> bool:
        return self.is_view and self.load.position.strides == dense_strides(self.shape)


def row_major(shape: Shape) -> Shape:
    """The usual order of axes in memory."""
    return tuple(range(len(shape)))


def dense_strides(shape: Shape, order: Shape | None = None) -> Shape:
    """Strides without gaps, with the axes in `order` from the outermost to the innermost."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(order or row_major(shape)):
        strides[axis] = step if shape[axis] > 1 else 0
        step *= shape[axis]
    return tuple(strides)


def whole(buffer: Buffer, shape: Shape, order: Shape | None = None) -> Lazy:
    """All of a buffer as an array, row-major unless `order` is given."""
    return Lazy(shape, Load(buffer, Position(0, dense_strides(shape, order))))


def allocate(shape: Shape, dtype: DType, order: Shape | None = None) -> Lazy:
    """A new temporary array."""
    return whole(Buffer(math.prod(shape), dtype), shape, order)


def filled(shape: Shape, value: float, dtype: DType) -> Lazy:
    return Lazy(shape, Constant(dtype.type(value), dtype))


def integer(value: int) -> Constant:
    return Constant(np.int64(value), INT)


def along(axis: int, shape: Shape, offset: int = 0) -> Position:
    """The index along one axis, plus `offset`."""
    return Position(offset, tuple(int(a == axis and n > 1) for a, n in enumerate(shape)))


def combined(name: str, first: Expression, *others: Expression) -> Expression:
    """A left fold of a binary operation."""
    for other in others:
        first = Apply(name, (first, other), first.dtype)
    return first


def identity_of(name: str, dtype: DType) -> Constant:
    """What a reduction by `add`, `multiply`, `maximum` or `minimum` starts from."""
    if name in ("add", "multiply") or dtype == BOOL:
        return Constant(dtype.type(name in ("multiply", "minimum")), dtype)
    limits = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype == INT else (-math.inf, math.inf)
    return Constant(dtype.type(limits[name == "minimum"]), dtype)
