"""Transposes, broadcasts, windows and reshapes of lazy arrays, as changes of strides."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from typegrad._compiler.native.expressions import (
    Expression,
    Inside,
    Lazy,
    Load,
    Position,
    along,
    positions,
    rebuild,
)
from typegrad._core.tracing import Shape


def reindex(array: Lazy, shape: Shape, move: Callable[[Position], Position]) -> Lazy:
    """The array of `shape` whose leaves are those of `array` after `move`."""

    def moved(position: Position) -> Position:
        offset, strides = move(position)
        return Position(offset, tuple([s if n > 1 else 0 for s, n in zip(strides, shape)]))

    def change(node: Expression) -> Expression:
        if isinstance(node, Load):
            return Load(node.buffer, moved(node.position), node.shift)
        if isinstance(node, Position):
            return moved(node)
        if isinstance(node, Inside):
            least, greatest = node.position.span(shape)
            if least >= 0 and greatest < node.extent:
                return node.inner
            if greatest < 0 or least >= node.extent:
                return node.outer
        return node

    return Lazy(shape, rebuild(array.expression, change))


def arrange(array: Lazy, shape: Shape, sources: Sequence[int | None]) -> Lazy:
    """Axis `a` of the result is axis `sources[a]` of `array`, or a repetition where that is None.

    An axis that is not named stays at index 0, and one of length 1 stretches.
    """
    if shape == array.shape and list(sources) == list(range(len(shape))):
        return array

    def move(position: Position) -> Position:
        strides = [0 if axis is None else position.strides[axis] for axis in sources]
        return Position(position.offset, tuple(strides))

    return reindex(array, shape, move)


def transpose(array: Lazy, axes: Sequence[int]) -> Lazy:
    return arrange(array, tuple(array.shape[axis] for axis in axes), axes)


def broadcast(array: Lazy, shape: Shape) -> Lazy:
    rank = len(array.shape)
    return arrange(array, shape, [*[None] * (len(shape) - rank), *range(rank)])


def window(array: Lazy, ranges: Sequence[range]) -> Lazy:
    def move(position: Position) -> Position:
        pairs = list(zip(position.strides, ranges))
        offset = position.offset + sum(stride * span.start for stride, span in pairs)
        return Position(offset, tuple(stride * span.step for stride, span in pairs))

    return reindex(array, tuple(map(len, ranges)), move)


def window_along(array: Lazy, axis: int, span: range) -> Lazy:
    return window(array, [span if a == axis else range(n) for a, n in enumerate(array.shape)])


def surround(piece: Lazy, ranges: Sequence[range], outer: Lazy) -> Lazy:
    """`outer` with `piece` in the place of a window whose steps are 1."""

    def move(position: Position) -> Position:
        skipped = sum(stride * span.start for stride, span in zip(position.strides, ranges))
        return Position(position.offset - skipped, position.strides)

    expression = reindex(piece, outer.shape, move).expression
    for axis, span in enumerate(ranges):
        if len(span) < outer.shape[axis]:
            index = along(axis, outer.shape, -span.start)
            expression = Inside(index, len(span), expression, outer.expression)
    return Lazy(outer.shape, expression)


def reshape(array: Lazy, shape: Shape) -> Lazy | None:
    """The same elements in row-major order, or None if no strides describe that."""
    changed = {}
    for position in positions(array.expression):
        strides = _reshaped_strides(position.strides, array.shape, shape)
        if strides is None:
            return None
        changed[position.strides] = strides
    return reindex(array, shape, lambda old: Position(old.offset, changed[old.strides]))


def _reshaped_strides(strides: Shape, old: Shape, new: Shape) -> Shape | None:
    # Join the old axes into evenly spaced runs; each new axis must then lie within one run.
    runs: list[tuple[int, int]] = []
    for extent, stride in zip(old, strides):
        if extent > 1:
            joins = bool(runs) and runs[-1][1] == stride * extent
            runs.append((runs.pop()[0] * extent if joins else extent, stride))
    result = []
    left, step = 1, 0
    for extent in reversed(new):
        if left == 1 and extent > 1:
            left, step = runs.pop()
        if left % extent:
            return None
        result.append(step)
        left, step = left // extent, step * extent
    return tuple(reversed(result))
