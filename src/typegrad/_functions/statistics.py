"""The reductions as functions, and the median."""

from __future__ import annotations

import math
from typing import Any, overload

import numpy as np

from typegrad._ops import elementwise as ops
from typegrad._ops.indexing import take
from typegrad._ops.ordering import sort
from typegrad._ops.shaping import reshape, total, transpose, without_axes
from typegrad._ops.shortcuts import where_rare
from typegrad._ops.slicing import along
from typegrad._values.base import describe
from typegrad._values.kinds import CV, RV, Differentiable, Index, M, Mask, Scalar
from typegrad._values.operands import after_reducing, axes_of, raw_of
from typegrad._values.typevars import Across, Axes, C, Down, R
from typegrad.errors import ShapeError

__all__ = ["argmax", "argmin", "max", "mean", "median", "min", "prod", "std", "sum", "var"]


def _by_method(name: str, x: Any, axis: Axes, **options: int) -> Any:
    raw_of(x, name)
    return getattr(x, name)(axis, **options)


@overload
def sum(x: Differentiable | Mask[Any], axis: None = None) -> Scalar: ...
@overload
def sum(x: M[R, C], axis: Down) -> RV[C]: ...
@overload
def sum(x: M[R, C], axis: Across) -> CV[R]: ...
@overload
def sum(x: Mask[M[R, C]], axis: Down) -> RV[C]: ...
@overload
def sum(x: Mask[M[R, C]], axis: Across) -> CV[R]: ...
@overload
def sum(x: Differentiable | Mask[Any], axis: Axes) -> Any: ...
def sum(x: Any, axis: Axes = None) -> Any:
    """The sum of all elements, or along `axis`. Of a mask, how many are true."""
    return x.sum(axis) if isinstance(x, Mask) else _by_method("sum", x, axis)


@overload
def mean(x: Differentiable | Mask[Any], axis: None = None) -> Scalar: ...
@overload
def mean(x: M[R, C], axis: Down) -> RV[C]: ...
@overload
def mean(x: M[R, C], axis: Across) -> CV[R]: ...
@overload
def mean(x: Mask[M[R, C]], axis: Down) -> RV[C]: ...
@overload
def mean(x: Mask[M[R, C]], axis: Across) -> CV[R]: ...
@overload
def mean(x: Differentiable | Mask[Any], axis: Axes) -> Any: ...
def mean(x: Any, axis: Axes = None) -> Any:
    """The mean of all elements, or along `axis`. Of a mask, the fraction that is true."""
    return x.mean(axis) if isinstance(x, Mask) else _by_method("mean", x, axis)


@overload
def prod(x: Differentiable, axis: None = None) -> Scalar: ...
@overload
def prod(x: M[R, C], axis: Down) -> RV[C]: ...
@overload
def prod(x: M[R, C], axis: Across) -> CV[R]: ...
@overload
def prod(x: Differentiable, axis: Axes) -> Any: ...
def prod(x: Any, axis: Axes = None) -> Any:
    """The product of all elements, or along `axis`."""
    return _by_method("prod", x, axis)


@overload
def max(x: Differentiable, axis: None = None) -> Scalar: ...
@overload
def max(x: M[R, C], axis: Down) -> RV[C]: ...
@overload
def max(x: M[R, C], axis: Across) -> CV[R]: ...
@overload
def max(x: Differentiable, axis: Axes) -> Any: ...
def max(x: Any, axis: Axes = None) -> Any:
    """The largest element, overall or along `axis`. For two operands, see `maximum`."""
    return _by_method("max", x, axis)


@overload
def min(x: Differentiable, axis: None = None) -> Scalar: ...
@overload
def min(x: M[R, C], axis: Down) -> RV[C]: ...
@overload
def min(x: M[R, C], axis: Across) -> CV[R]: ...
@overload
def min(x: Differentiable, axis: Axes) -> Any: ...
def min(x: Any, axis: Axes = None) -> Any:
    """The smallest element, overall or along `axis`. For two operands, see `minimum`."""
    return _by_method("min", x, axis)


@overload
def var(x: Differentiable, axis: None = None, *, ddof: int = 0) -> Scalar: ...
@overload
def var(x: M[R, C], axis: Down, *, ddof: int = 0) -> RV[C]: ...
@overload
def var(x: M[R, C], axis: Across, *, ddof: int = 0) -> CV[R]: ...
@overload
def var(x: Differentiable, axis: Axes, *, ddof: int = 0) -> Any: ...
def var(x: Any, axis: Axes = None, *, ddof: int = 0) -> Any:
    """The variance, overall or along `axis`. The divisor is the count minus `ddof`."""
    return _by_method("var", x, axis, ddof=ddof)


@overload
def std(x: Differentiable, axis: None = None, *, ddof: int = 0) -> Scalar: ...
@overload
def std(x: M[R, C], axis: Down, *, ddof: int = 0) -> RV[C]: ...
@overload
def std(x: M[R, C], axis: Across, *, ddof: int = 0) -> CV[R]: ...
@overload
def std(x: Differentiable, axis: Axes, *, ddof: int = 0) -> Any: ...
def std(x: Any, axis: Axes = None, *, ddof: int = 0) -> Any:
    """The standard deviation, overall or along `axis`: the square root of `var`."""
    return _by_method("std", x, axis, ddof=ddof)


@overload
def argmax(x: Differentiable, axis: None = None) -> int: ...
@overload
def argmax(x: M[R, C], axis: Down) -> Index[C]: ...
@overload
def argmax(x: M[R, C], axis: Across) -> Index[R]: ...
@overload
def argmax(x: Differentiable, axis: Axes) -> Any: ...
def argmax(x: Any, axis: Axes = None) -> Any:
    """The position of the first largest element, counting row by row, or along `axis`."""
    return _by_method("argmax", x, axis)


@overload
def argmin(x: Differentiable, axis: None = None) -> int: ...
@overload
def argmin(x: M[R, C], axis: Down) -> Index[C]: ...
@overload
def argmin(x: M[R, C], axis: Across) -> Index[R]: ...
@overload
def argmin(x: Differentiable, axis: Axes) -> Any: ...
def argmin(x: Any, axis: Axes = None) -> Any:
    """The position of the first smallest element, counting row by row, or along `axis`."""
    return _by_method("argmin", x, axis)


@overload
def median(x: Differentiable, axis: None = None) -> Scalar: ...
@overload
def median(x: M[R, C], axis: Down) -> RV[C]: ...
@overload
def median(x: M[R, C], axis: Across) -> CV[R]: ...
@overload
def median(x: Differentiable, axis: Axes) -> Any: ...
def median(x: Any, axis: Axes = None) -> Any:
    """The median of all elements, or along `axis`. Ties share the derivative equally."""
    raw, axes = raw_of(x, "median"), axes_of(x, axis, "median")
    shape, n = without_axes(raw.shape, axes), math.prod(raw.shape[i] for i in axes)
    if not n:
        raise ShapeError(f"median needs at least one element, but got {describe(x)}")
    others = [i for i in range(raw.ndim) if i not in axes]
    lines, last = reshape(transpose(raw, [*others, *axes]), (*shape, n)), len(shape)
    ordered = sort(lines) if n > 1 and 0 not in shape else lines
    middle = along(ordered, last, range((n - 1) // 2, n // 2 + 1))
    result = total(middle if n % 2 else ops.multiply(middle, 0.5), [last])
    largest = take(ordered, np.int64(n - 1), axis=last)  # That is where sorting puts NaN.
    return after_reducing(x, axes, where_rare(ops.isnan(largest), largest, result))
