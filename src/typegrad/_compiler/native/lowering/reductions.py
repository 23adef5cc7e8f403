"""Sums, extremes and matrix products."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from typegrad._compiler.native import views
from typegrad._compiler.native.costs import TINY_EXTENT, is_tiny
from typegrad._compiler.native.expressions import (
    Apply,
    Lazy,
    along,
    combined,
    filled,
    integer,
    nodes,
    row_major,
)
from typegrad._compiler.native.lowering.scope import MAX_NODES, Rule, Scope
from typegrad._compiler.native.lowering.structure import reshaped
from typegrad._compiler.native.statements import Product, Store
from typegrad._core.ir import Atom, Step
from typegrad._core.tracing import BOOL, FLOAT64, INT, DType, Shape

_WIDE_PRODUCT = 16  # Only a narrower result repays being turned for the loops that read it.
_LONGEST_FLOAT32_SUM = 256  # A longer one is accumulated in float64.


def _cast(array: Lazy, dtype: DType) -> Lazy:
    if array.dtype == dtype:
        return array
    return Lazy(array.shape, Apply("cast", (array.expression,), dtype))


def _spread(result: Lazy, shape: Shape, axes: Sequence[int]) -> Lazy:
    """The result of a reduction over `axes`, repeated along them."""
    kept = iter(range(len(result.shape)))
    return views.arrange(
        result, shape, [None if a in axes else next(kept) for a in range(len(shape))]
    )


def reduce(
    scope: Scope, array: Lazy, axes: Sequence[int], name: str, order: Shape | None = None
) -> Lazy:
    kept = [axis for axis in range(len(array.shape)) if axis not in axes]
    shape = tuple(array.shape[axis] for axis in kept)
    extents = [array.shape[axis] for axis in axes]
    count = math.prod(extents)
    if count == 0:
        return filled(shape, 0, array.dtype)

    def term(index: Sequence[int]) -> Lazy:
        fixed = {axis: range(i, i + 1) for axis, i in zip(axes, index)}
        part = views.window(array, [fixed.get(a, range(n)) for a, n in enumerate(array.shape)])
        return views.arrange(part, shape, kept)

    if count <= TINY_EXTENT and count * len(nodes(array.expression)) <= MAX_NODES:
        # Written out, a short reduction stays a formula and fuses with what reads it.
        return Lazy(shape, combined(name, *(term(i).expression for i in np.ndindex(*extents))))
    result = scope.allocate_like(term([0] * len(axes)), order)
    target = _spread(result, array.shape, axes).load
    scope.emit(
        Store(shape=array.shape, target=target, value=array.expression, combine=name, fresh=True)
    )
    return result


def _reduction(name: str) -> Rule:
    def rule(scope: Scope, step: Step) -> list[Lazy]:
        (result,) = step.outputs
        array, axes = scope.read(step.inputs[0]), step.params["axes"]
        is_long = math.prod(array.shape[axis] for axis in axes) > _LONGEST_FLOAT32_SUM
        if name == "add" and is_long and array.dtype == np.float32:
            array = _cast(array, FLOAT64)
        reduced = reduce(scope, array, axes, name, scope.orders.get(result))
        return [_cast(reduced, result.dtype)]

    return rule


def _first_extreme(name: str) -> Rule:
    """The least index at which the extreme is reached. A NaN is the extreme, as in NumPy."""

    def rule(scope: Scope, step: Step) -> list[Lazy]:
        array, axis = scope.cheap(step.inputs[0]), step.params["axis"]
        extreme = reduce(scope, array, [axis], name)
        extreme = _spread(extreme if extreme.is_view else scope.copy(extreme), array.shape, [axis])
        found = Apply("equal", (array.expression, extreme.expression), BOOL)
        if array.dtype.kind == "f":
            found = Apply("logical_or", (found, Apply("isnan", (array.expression,), BOOL)), BOOL)
        last = integer(array.shape[axis] - 1)
        places = Lazy(array.shape, Apply("where", (found, along(axis, array.shape), last), INT))
        return [reduce(scope, places, [axis], "minimum")]

    return rule


def _matmul(scope: Scope, step: Step) -> list[Lazy]:
    """A product is a sum over `(*batch, m, n, k)`; thin ones fuse like any other sum."""
    (result,) = step.outputs
    left, right = step.inputs
    batch = result.shape[:-2]
    m = left.shape[-2] if len(left.shape) > 1 else 1
    n = right.shape[-1] if len(right.shape) > 1 else 1
    k = left.shape[-1]
    shape = (*batch, m, n, k)
    if k == 0:
        return [filled(result.shape, 0, result.dtype)]
    is_thin = min(m, n, k) <= 1 or sorted([m, n, k])[1] <= TINY_EXTENT or is_tiny((m, n, k))
    in_library = result.dtype.kind == "f" and not is_thin

    def factor(atom: Atom, axes: list[int | None]) -> Lazy:
        """`axes` are the atom's for m, n and k, counted from the end."""
        rank = len(atom.shape)
        array = scope.read(atom)
        if in_library:
            array = scope.view(atom)
        elif array.size < math.prod(shape):
            array = scope.repeated(atom, math.prod(shape) // array.size)
        own = [None if axis is None or -axis > rank else rank + axis for axis in axes]
        leading = [a if a >= 0 else None for a in range(rank - 2 - len(batch), rank - 2)]
        return views.arrange(array, shape, [*leading, *own])

    factors = (
        factor(left, [-2, None, -1]).expression,
        factor(right, [None, -1, -2] if len(right.shape) > 1 else [None, None, -1]).expression,
    )
    summed, order = [len(shape) - 1], scope.orders.get(result) if result.ndim > 1 else None
    if in_library:
        if n >= _WIDE_PRODUCT or m < _WIDE_PRODUCT or math.prod(batch) > m:
            order = order or row_major(shape[:-1])
        product = scope.allocate_like(filled(shape[:-1], 0, result.dtype), order)
        target = _spread(product, shape, summed).load
        value = Apply("multiply", factors, result.dtype)
        scope.emit(Product(shape=shape, target=target, value=value, combine="add", fresh=True))
    else:
        terms = Lazy(shape, Apply("multiply", factors, result.dtype))
        product = reduce(scope, terms, summed, "add", order)
    return [reshaped(scope, product, result.shape)]


RULES: dict[str, Rule] = {
    "sum": _reduction("add"),
    "max": _reduction("maximum"),
    "min": _reduction("minimum"),
    "argmax": _first_extreme("maximum"),
    "argmin": _first_extreme("minimum"),
    "matmul": _matmul,
}
