"""Rough costs of loops, which choose vector axes and memory layouts, and when to use threads.

The unit is one simple vector instruction.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from typegrad._compiler.native.expressions import Apply, Expression, Load, nodes, varies
from typegrad._compiler.native.operations import INSTRUCTIONS
from typegrad._compiler.native.runtime import host, is_vectorised
from typegrad._compiler.native.statements import (
    CHECKS,
    RECURRENCE,
    Kernel,
    Product,
    Statement,
    Store,
    Tiled,
    walk,
)
from typegrad._core.tracing import Shape

_SLOW = frozenset({"divide", "sqrt", "constant_power"})
_DIVISIONS = frozenset({"remainder", "floor_divide", "fmod"})
_SLOW_COST = 6
_MATHS_COST = 25
_SCALAR_MATHS_COST = 200
_LOOP_COST = 6  # Entering and leaving an inner loop.
_HORIZONTAL_COST = 8  # Reducing the lanes of a vector to one number.
_STREAM_COST = 2  # A vector from or to an array that is too large for the first cache.
_SCATTER_COST = 2  # How much more a lane costs to write than to read.
_UNKNOWN_USE_COST = 8  # What the readers of an array are taken to do with each vector.
_REORDER_GAIN = 0.7

LONG_INTERIOR = 12  # So many vectors between masked edges repay a loop without masks.
TINY_EXTENT = 4
_TINY_VECTOR = 7
_TINY_SIZE = 64


def power_of_two(most: int) -> int:
    """The greatest one that does not exceed a positive number."""
    return 1 << (most.bit_length() - 1)


def is_tiny(shape: Shape) -> bool:
    """Whether loops of this shape are written out, so that their arrays can live in registers."""
    size = math.prod(shape)
    return size <= _TINY_VECTOR or (size <= _TINY_SIZE and max(shape) <= TINY_EXTENT)


def arithmetic_cost(expressions: Sequence[Expression]) -> int:
    """The cost of the operations among some nodes."""
    return sum(_operation_cost(node.name) for node in expressions if isinstance(node, Apply))


@functools.cache
def _operation_cost(name: str) -> int:
    if name in _SLOW:
        return _SLOW_COST
    if (name in INSTRUCTIONS and name not in _DIVISIONS) or name in {*CHECKS, RECURRENCE}:
        return 1
    return _MATHS_COST if is_vectorised(name) else _SCALAR_MATHS_COST


def native_lanes(expressions: Sequence[Expression]) -> int:
    """The elements per machine vector, for the narrowest floats among some nodes."""
    sizes = [node.dtype.itemsize for node in expressions if node.dtype.kind == "f"]
    return max(1, host().vector_bytes // min(sizes, default=8))


def is_scattered(access: Load, axis: int) -> bool:
    """Whether neighbours along `axis` must be fetched or written one at a time."""
    return abs(access.position.strides[axis]) > 1 or varies(access.shift, axis)


def _cost_per_element(
    expressions: Sequence[Expression], axis: int, extent: int, per_vector: int, per_loop: int
) -> float:
    accesses = {node for node in expressions if isinstance(node, Load)}
    scattered = sum(is_scattered(access, axis) for access in accesses)
    per_vector += arithmetic_cost(expressions) + len(accesses) - scattered
    vectors = math.ceil(extent / native_lanes(expressions))
    return (per_vector * vectors + per_loop) / extent + 2 * scattered


def axis_cost(stores: Sequence[Store], axis: int, extent: int) -> float:
    """The cost per element of running stores with vectors along an axis."""
    if any(store.scan == axis for store in stores):
        return math.inf
    expressions = [node for store in stores for node in (*store.nodes, store.target)]
    per_loop = _LOOP_COST + _HORIZONTAL_COST * sum(store.reduces(axis) for store in stores)
    scatters = sum(is_scattered(store.target, axis) for store in stores)
    return _cost_per_element(expressions, axis, extent, 0, per_loop) + _SCATTER_COST * scatters


def preferred_order(shape: Shape, value: Expression) -> Shape:
    """The axes of a new array from outermost to innermost, so that its loops fill their vectors.

    A short last axis goes outside, unless that would scatter the reads of `value`.
    """
    axes = range(len(shape))
    long_axes = [axis for axis in axes if shape[axis] > 1]
    if len(long_axes) < 2 or is_tiny(shape):
        return tuple(axes)
    expressions = nodes(value)
    costs = {
        axis: _cost_per_element(expressions, axis, shape[axis], _UNKNOWN_USE_COST, _LOOP_COST)
        for axis in long_axes
    }
    costs[long_axes[-1]] *= _REORDER_GAIN
    innermost = min(costs, key=costs.__getitem__)
    return (*(axis for axis in axes if axis != innermost), innermost)


def work(statements: Sequence[Statement]) -> int:
    """The cost of one pass over statements, leaving out repetitions of loops."""
    total = 0
    for statement in walk(statements):
        if isinstance(statement, Product):
            total += statement.size // native_lanes([statement.target])
        elif isinstance(statement, Store):
            cost = arithmetic_cost(statement.nodes) + _STREAM_COST * (len(set(statement.loads)) + 1)
            total += cost * math.ceil(statement.size / native_lanes(statement.nodes))
        elif isinstance(statement, Kernel):
            total += work(statement.stores)
        elif isinstance(statement, Tiled):
            total += work(statement.body)
        else:
            total += sum(buffer.size for buffer in statement.reads) * _MATHS_COST
    return total
