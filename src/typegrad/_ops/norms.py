"""Norms. At zero their gradient is zero, and their second derivative NaN."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from typegrad._core.primitive import Composite
from typegrad._core.tracing import DType, Raw, Shape
from typegrad._ops.elementwise import (
    absolute,
    equal,
    isfinite,
    maximum,
    power,
    sqrt,
    where,
)
from typegrad._ops.reductions import greatest, least
from typegrad._ops.shaping import restore_axes, total
from typegrad._ops.shortcuts import constant, is_moderate, where_rare

# In both partials, sqrt(y) is zero where it is chosen. It is there for its infinite slope, without
# which the Hessian of norm(x) ** 2 would come out as a wrong number.
root_of_squares = Composite(
    "root_of_squares",
    sqrt,
    lambda y, x: 0.5 / where(equal(y, 0.0), 1.0 + sqrt(y), y),
    evaluate=np.sqrt,
)
flat_at_zero = Composite(
    "flat_at_zero", lambda x: x, lambda y, x: where(equal(y, 0.0), sqrt(y), 1.0)
)


@functools.cache
def _limits(dtype: DType) -> tuple[float, float]:
    """The least normal number, and the size up to which squares and their derivatives are safe."""
    return float(np.finfo(dtype).tiny), float(np.finfo(dtype).max) ** 0.25


def _rescaled(norm: Callable[[Raw], Raw], x: Raw, size: Raw, axes: Shape, safe: float) -> Raw:
    """`norm(x)`, measured in units of `size` where that lies beyond `safe` or its inverse."""
    is_extreme = (size > safe) | (size < 1 / safe)
    tiny, _ = _limits(x.dtype)
    unit = where(is_extreme & isfinite(size) & (size > 0.0), maximum(size, tiny), 1.0)
    return norm(x * restore_axes(1.0 / unit, x.shape, axes)) * unit


def euclidean(x: Raw, axes: Shape) -> Raw:
    """The 2-norm over `axes`, which neither overflows nor underflows on the way."""

    def plain(x: Raw) -> Raw:
        return root_of_squares(total(power(x, 2.0), axes))

    result, (_, safe) = plain(x), _limits(x.dtype)
    if 0 in x.shape or is_moderate(result, safe):
        return result
    return _rescaled(plain, x, greatest(absolute(constant(x)), axes=axes), axes, safe)


def p_norm(x: Raw, axes: Shape, p: float) -> Raw:
    """`sum(abs(x) ** p) ** (1 / p)`, for at least one element and a finite `p` other than 0."""

    def plain(magnitudes: Raw) -> Raw:
        powers = total(power(magnitudes, p), axes)
        if p < 0:
            return power(powers, 1 / p)
        is_zero = equal(powers, 0.0)
        roots = power(where_rare(is_zero, 1.0, powers), 1 / p)
        return flat_at_zero(where_rare(is_zero, powers, roots))

    magnitudes = absolute(x)
    size = (greatest if p > 0 else least)(constant(magnitudes), axes=axes)
    return _rescaled(plain, magnitudes, size, axes, 1.0)
