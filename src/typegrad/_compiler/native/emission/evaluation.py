"""Emitting expressions at one point of a loop nest, each distinct operation once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from typegrad._compiler.native import operations
from typegrad._compiler.native.emission.accesses import Access, Lanes
from typegrad._compiler.native.expressions import (
    Apply,
    Buffer,
    Constant,
    Expression,
    Inside,
    Load,
    Position,
)
from typegrad._compiler.native.runtime import Function, Value
from typegrad._compiler.status import FAILED, UNSAFE

Addresses: TypeAlias = Callable[[Buffer], Value]


@dataclass(eq=False)
class Point:
    """The indices of the enclosing loops, and the values that are already at hand there."""

    function: Function
    address: Addresses
    indices: dict[int, int | Value] = field(default_factory=dict)
    vector_axis: int | None = None
    lanes: Lanes = field(default_factory=Lanes)
    _results: dict[Hashable, Value] = field(default_factory=dict)
    _contents: defaultdict[Buffer, dict[Hashable, Value]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def at(self, axis: int, index: int) -> Point:
        """The point at one index of a loop that is written out."""
        return replace(self, indices={**self.indices, axis: index})

    def within(self, axis: int, index: int | Value, lanes: Lanes | None = None) -> Point:
        """The point in the body of a loop, which runs in vectors if `lanes` is given."""
        indices = {**self.indices, axis: index}
        if lanes is None:
            return Point(self.function, self.address, indices, self.vector_axis, self.lanes)
        return Point(self.function, self.address, indices, axis, lanes)

    def evaluate(self, expression: Expression, lanes: Lanes | None = None) -> Value:
        """The value in every lane; a scalar if it is the same in all."""
        lanes = lanes or self.lanes
        if isinstance(expression, Apply):
            return self._apply(expression, lanes)
        if isinstance(expression, Load):
            return self._load(expression, lanes)
        if isinstance(expression, Constant):
            type = operations.register_type(expression.dtype)
            return self.function.constant(type, expression.value.item())
        if isinstance(expression, Position):
            return self._position(expression)
        return self._inside(expression, lanes)

    def widened(self, *values: Value, lanes: int = 1) -> list[Value]:
        """The values with as many lanes as the widest of them, and at least `lanes`."""
        lanes = max(lanes, *(value.lanes for value in values))
        return [value if value.lanes == lanes else self._splat(value, lanes) for value in values]

    def access(self, load: Load, lanes: Lanes | None = None) -> Access:
        start, spread = self._first_lane(load.position), None
        if load.shift is not None:
            shift = self.evaluate(load.shift, lanes)
            if shift.lanes > 1:
                spread = shift
            else:
                start = self._once(("shifted", start.text, shift.text), lambda: start + shift)
        return Access(
            self.address(load.buffer), load.dtype, start, self._stride(load.position), spread
        )

    def remember(self, target: Load, value: Value | None) -> None:
        """Note that a buffer was written to, and what `target` now holds if that is known."""
        contents = self._contents[target.buffer]
        place = self._place(target, self.lanes)
        contents.clear()
        if value is not None:
            contents[place, self.lanes] = value

    def _once(self, key: Hashable, emit: Callable[[], Value]) -> Value:
        if key not in self._results:
            self._results[key] = emit()
        return self._results[key]

    def _splat(self, value: Value, lanes: int) -> Value:
        return self._once(("splat", str(value), lanes), lambda: value.splat(lanes))

    def _stride(self, position: Position) -> int:
        return 0 if self.vector_axis is None else position.strides[self.vector_axis]

    def _split(self, position: Position) -> tuple[int, tuple[tuple[int, int], ...]]:
        """The part of a position that is known now, and the axes and strides of the rest."""
        known, terms = position.offset, []
        for axis, index in self.indices.items():
            if isinstance(index, int):
                known += position.strides[axis] * index
            elif position.strides[axis]:
                terms.append((axis, position.strides[axis]))
        return known, tuple(terms)

    def _first_lane(self, position: Position) -> Value:
        return self._sum(*self._split(position))

    def _sum(self, known: int, terms: Sequence[tuple[int, int]]) -> Value:
        if not terms:
            return self.function.integer(known)

        def emit() -> Value:
            if known:
                return self._sum(0, terms) + known
            axis, stride = terms[-1]
            index = self.function.integer(self.indices[axis])
            term = index if stride == 1 else index * stride
            return self._sum(0, terms[:-1]) + term if len(terms) > 1 else term

        return self._once((known, terms), emit)

    def _position(self, position: Position) -> Value:
        first, stride, count = self._first_lane(position), self._stride(position), self.lanes.count
        if not stride or count == 1:
            return first
        return self._once(
            ("position", first.text, stride),
            lambda: first.splat(count) + self.function.lane_numbers(count) * stride,
        )

    def _place(self, load: Load, lanes: Lanes) -> Hashable:
        shift = None if load.shift is None else self.evaluate(load.shift, lanes).text
        return self._split(load.position), self._stride(load.position), shift

    def _load(self, load: Load, lanes: Lanes) -> Value:
        contents, place = self._contents[load.buffer], self._place(load, lanes)
        if (place, self.lanes) in contents:
            return contents[place, self.lanes]
        if (place, lanes) not in contents:
            contents[place, lanes] = self.access(load, lanes).read(lanes)
        return contents[place, lanes]

    def _bounds(self, position: Position, lanes: Lanes) -> list[int] | None:
        """The least and the greatest value that a position has in any lane, if known now."""
        known, terms = self._split(position)
        stride = self._stride(position)
        span = lanes.span if terms else range(lanes.used)
        if span is None or any(axis != self.vector_axis for axis, _ in terms):
            return None
        return sorted([known + stride * span[0], known + stride * span[-1]])

    def _inside(self, expression: Inside, lanes: Lanes) -> Value:
        if (bounds := self._bounds(expression.position, lanes)) is not None:
            least, greatest = bounds
            if least >= 0 and greatest < expression.extent:
                return self.evaluate(expression.inner, lanes)
            if greatest < 0 or least >= expression.extent:
                return self.evaluate(expression.outer, lanes)
        condition = self._position(expression.position).compare("", "ult", expression.extent)
        inner = self.evaluate(expression.inner, lanes.narrowed(condition))
        condition, inner, outer = self.widened(
            condition, inner, self.evaluate(expression.outer, lanes)
        )
        return condition.select(inner, outer)

    def _apply(self, expression: Apply, lanes: Lanes) -> Value:
        name, arguments, dtype = expression
        operands = [self.evaluate(argument, lanes) for argument in arguments]
        if name == "expect_number":
            self._fail_if(operands[0].differs(operands[0]), UNSAFE, lanes)
            return operands[0]
        if name == "in_range":
            index, size = self.widened(*operands)
            index = (index < 0).select(index + size, index)
            self._fail_if(index.compare("", "uge", size), FAILED, lanes)
            return index
        key = (name, dtype, *map(str, operands))
        if key not in self._results:
            self._results[key] = self._operate(expression, operands)
        return self._results[key]

    def _operate(self, expression: Apply, operands: list[Value]) -> Value:
        last = expression.operands[-1]
        if expression.name == "cast":
            return operations.cast(operands[0], last.dtype, expression.dtype)
        if expression.name == "constant_power":
            assert isinstance(last, Constant)
            return operations.constant_power(operands[0], float(last.value))
        if self.lanes.count > 1:
            operands = self.widened(*operands)
        return operations.operate(expression.name, operands, last.dtype)

    def _fail_if(self, condition: Value, status: int, lanes: Lanes) -> None:
        f, mask = self.function, lanes.active(self.function)
        if mask is not None:
            condition = mask & self.widened(condition, mask)[0]
        with f.when(f.any(condition), rarely=True):
            f.leave(status)
