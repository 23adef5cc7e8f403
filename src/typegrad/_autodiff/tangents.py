"""Arithmetic on tangents and cotangents, which keeps untouched entries apart from zeros.

An entry that was not selected contributes nothing, even when it meets an infinite partial. A
zero that was computed gives NaN there. The two only differ where something is not finite, so a
sweep may first run plainly, and run again *carefully*, with masks, if it produced a NaN.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from typegrad._core.ir import suggest_name, variable_name
from typegrad._core.primitive import Multiple, Only, as_dtype
from typegrad._core.tracing import (
    BOOL,
    DType,
    Raw,
    Shape,
    Spec,
    Tracer,
    common_shape,
    distinct_part,
    filled,
    is_tape,
    zeros,
)
from typegrad._ops.elementwise import add, multiply, negative, where
from typegrad._ops.shaping import broadcast_to, sum_to
from typegrad._ops.tapes import add_tapes


class Masked(NamedTuple):
    """A tangent that is exactly zero, whatever it is multiplied by, where not `touched`."""

    value: Raw
    touched: Raw


Tangent: TypeAlias = Any  # None if it is absent, a Masked, or a raw value that is all touched.


def value_of(tangent: Tangent) -> Raw:
    return tangent.value if type(tangent) is Masked else tangent


def name_tangent(tangent: Tangent, primal: Raw) -> None:
    """Name a staged tangent after its value, for `source`."""
    if name := variable_name(primal):
        suggest_name(value_of(tangent), f"d_{name}")


def mask_of(tangent: Tangent, spec: Spec) -> Raw:
    if tangent is None:
        return zeros(spec._replace(dtype=BOOL))
    return tangent.touched if type(tangent) is Masked else filled(spec.shape, BOOL, True)


def masked(value: Raw, touched: Raw) -> Tangent:
    """Pair a value with its mask, unless the mask is seen to say nothing."""
    if isinstance(touched, (np.bool_, np.ndarray)):
        count = np.count_nonzero(touched)
        if count == touched.size:
            return value
        if not count:
            return None
    return Masked(value, touched if is_tape(value) else broadcast_to(touched, value.shape))


def restrict(tangent: Tangent, selected: Raw) -> Tangent:
    """Keep the selected entries, and mark the others as untouched."""
    if type(tangent) is Masked:
        return masked(where(selected, tangent.value, 0.0), tangent.touched & selected)
    return masked(where(selected, tangent, 0.0), selected)


def scale(tangent: Tangent, partial: Raw, careful: bool) -> Tangent:
    """Multiply by a partial derivative."""
    kind = type(partial)
    if kind is float:
        if partial == 1.0:
            return tangent
    elif kind is Only:
        tangent = _selected(tangent, partial.selected, careful)
        return None if tangent is None else scale(tangent, partial.factor, careful)
    elif kind is Multiple:
        return scale(scale(tangent, partial.number, careful), partial.value, careful)
    if type(tangent) is np.ndarray:
        if tangent.size > 256:
            return _scaled_array(tangent, partial)
    elif type(tangent) is Masked:
        value, touched = scale(tangent.value, partial, careful), tangent.touched
        if not is_surely_finite(partial):
            value = where(touched, value, 0.0)
        return Masked(value, broadcast_to(touched, value.shape))
    return -tangent if kind is float and partial == -1.0 else tangent * partial


def _selected(tangent: Tangent, selected: Raw, careful: bool) -> Tangent:
    if careful or type(tangent) is Masked:
        return restrict(tangent, selected)
    if isinstance(selected, Tracer) or isinstance(tangent, Tracer):
        return where(selected, tangent, 0.0)
    return tangent * selected  # Several times faster than `where`.


def _scaled_array(tangent: Raw, partial: Raw) -> Raw:
    if 0 not in tangent.strides:
        is_negated = type(partial) is float and partial == -1.0
        return negative.unary(tangent) if is_negated else multiply.binary(tangent, partial)
    # The cotangent of a sum repeats its entries, and a pass over the repeats would be wasted.
    core = distinct_part(tangent)
    fits = getattr(partial, "shape", ()) == tangent.shape and partial.dtype == tangent.dtype
    product = partial if fits and not core.shape and core == 1 else multiply.binary(core, partial)
    return broadcast_to(product, common_shape([tangent.shape, product.shape]))


def factors_of(partial: Raw) -> Sequence[Raw]:
    """The values whose product is a partial derivative, wherever all are finite."""
    return partial if isinstance(partial, Only | Multiple) else [partial]


def is_surely_finite(x: Raw) -> bool:
    """Whether `x` is a finite constant. A tracer's derivative may be infinite though it is not."""
    if isinstance(x, np.ndarray):
        return bool(np.count_nonzero(np.isfinite(x)) == x.size)
    return not isinstance(x, Tracer) and math.isfinite(x)


def plus(a: Tangent, b: Tangent) -> Tangent:
    """The sum of two tangents of one shape."""
    if type(a) is type(b) is np.ndarray:
        return a + b if a.size < add.least_shared else add.binary(a, b)
    if a is None or b is None:
        return b if a is None else a
    if type(a) is Masked:
        if type(b) is Masked:
            return Masked(a.value + b.value, a.touched | b.touched)
        return a.value + b
    return a + (b.value if type(b) is Masked else b)


def plus_any(a: Tangent, b: Tangent) -> Tangent:
    """`plus`, for tangents that may be tapes."""
    if a is None or b is None or not is_tape(value_of(a)):
        return plus(a, b)
    value = add_tapes(value_of(a), value_of(b))
    if type(a) is Masked and type(b) is Masked:
        return Masked(value, add_tapes(a.touched, b.touched))
    return value


def expanded(tangent: Tangent, shape: Shape, dtype: DType) -> Tangent:
    """An operand's share of a tangent, in the shape and precision of the result."""
    if type(tangent) is Masked:
        return Masked(expanded(tangent.value, shape, dtype), broadcast_to(tangent.touched, shape))
    if tangent is None or (tangent.shape == shape and tangent.dtype is dtype):
        return tangent
    return broadcast_to(as_dtype(tangent, dtype), shape)


def combine(
    like: Raw, careful: bool, first: Tangent, by_first: Raw, second: Tangent, by_second: Raw
) -> Tangent:
    """The sum of two tangents times their partials, in the shape and precision of `like`."""
    if first is not None:
        first = expanded(scale(first, by_first, careful), like.shape, like.dtype)
    if second is None:
        return first
    return plus(first, expanded(scale(second, by_second, careful), like.shape, like.dtype))


def reduced(cotangent: Tangent, shape: Shape, dtype: DType) -> Tangent:
    """A result's cotangent, in the shape and precision of an operand that was broadcast."""
    if type(cotangent) is Masked:
        return Masked(reduced(cotangent.value, shape, dtype), sum_to(cotangent.touched, shape))
    if cotangent is None or (cotangent.shape == shape and cotangent.dtype is dtype):
        return cotangent
    return as_dtype(sum_to(cotangent, shape), dtype)
