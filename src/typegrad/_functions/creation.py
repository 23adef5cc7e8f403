"""Make values of a given shape or pattern."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast, overload

import numpy as np
from numpy.typing import DTypeLike

from typegrad._core.primitive import as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.tracing import filled
from typegrad._functions.arguments import count, scalar, scalars
from typegrad._ops import elementwise as ops
from typegrad._ops import indexing, shaping
from typegrad._ops.matrices import as_columns
from typegrad._values.base import describe, wrap
from typegrad._values.convert import integer_data, is_number, lengths, precision, real_data
from typegrad._values.kinds import CV, RV, Differentiable, Index, M, Scalar, Tensor
from typegrad._values.operands import by_rank, raw_of
from typegrad._values.typevars import N, Number, Positions, ValueT
from typegrad.errors import ShapeError, UsageError

__all__ = [
    "arange",
    "broadcast_to",
    "full_like",
    "linspace",
    "one_hot",
    "ones_like",
    "zeros_like",
]


def _like(x: ValueT, value: float, dtype: DTypeLike | None, what: str) -> ValueT:
    raw = raw_of(x, what)
    result = filled(raw.shape, raw.dtype if dtype is None else precision(dtype), value)
    return cast(ValueT, wrap(type(x), result))


def zeros_like(x: ValueT, dtype: DTypeLike | None = None) -> ValueT:
    """Zeros of the same kind, shape and precision as `x`."""
    return _like(x, 0.0, dtype, "zeros_like")


def ones_like(x: ValueT, dtype: DTypeLike | None = None) -> ValueT:
    """Ones of the same kind, shape and precision as `x`."""
    return _like(x, 1.0, dtype, "ones_like")


def full_like(x: ValueT, fill_value: Scalar | Number) -> ValueT:
    """One value, which is differentiable, in the kind, shape and precision of `x`."""
    raw = raw_of(x, "full_like")
    value = scalar("full_like", fill_value, raw.dtype)
    return cast(ValueT, wrap(type(x), shaping.broadcast_to(value, raw.shape)))


@overload
def broadcast_to(x: RV[Any], shape: int | tuple[int]) -> RV[Any]: ...
@overload
def broadcast_to(x: CV[Any] | Scalar | Number, shape: int | tuple[int]) -> CV[Any]: ...
@overload
def broadcast_to(x: Differentiable | Number, shape: tuple[int, int]) -> M[Any, Any]: ...
@overload
def broadcast_to(
    x: Differentiable | Number, shape: tuple[int, int, int, *tuple[int, ...]]
) -> Tensor: ...
@overload
def broadcast_to(x: Differentiable | Number, shape: Sequence[int]) -> Any: ...
def broadcast_to(x: Any, shape: Any) -> Any:
    """Repeat `x` along new leading axes, and along its axes of size 1.

    As under `+`, an `RV` becomes each row of a matrix and a `CV` each column.
    """
    raw = real_data(x, None, "broadcast_to") if is_number(x) else raw_of(x, "broadcast_to")
    sizes = lengths([shape], "broadcast_to")
    is_column = isinstance(x, CV) and len(sizes) > 1
    raw = as_columns(raw) if is_column else raw
    fits = all(n in (1, size) for n, size in zip(raw.shape[::-1], sizes[::-1]))
    if not fits or raw.ndim > len(sizes) or min(sizes, default=0) < 0:
        fix = "; a CV fills columns, so transpose it to fill rows" if is_column else ""
        raise ShapeError(f"cannot broadcast {describe(x)} to the shape {sizes}{fix}")
    return by_rank(shaping.broadcast_to(raw, sizes), RV if isinstance(x, RV) else CV)


@overload
def one_hot(labels: Index[N], classes: int, dtype: DTypeLike | None = None) -> M[N, Any]: ...
@overload
def one_hot(labels: Positions, classes: int, dtype: DTypeLike | None = None) -> M[Any, Any]: ...
@overload
def one_hot(
    labels: int | np.integer[Any], classes: int, dtype: DTypeLike | None = None
) -> CV[Any]: ...
def one_hot(labels: Any, classes: int, dtype: DTypeLike | None = None) -> Any:
    """A row per label, with 1 in that column and 0 elsewhere. A single label gives a `CV`."""
    classes = count(classes, "the number of classes")
    positions = indexing.in_range(integer_data(labels, "one_hot"), size=classes)
    return by_rank(indexing.one_hot(positions, classes=classes, dtype=precision(dtype)))


def arange(
    start: Scalar | Number,
    stop: Scalar | Number | None = None,
    step: Scalar | Number = 1,
    dtype: DTypeLike | None = None,
) -> CV[Any]:
    """Numbers from `start` up to but without `stop`. To differentiate the ends, use `linspace`."""
    bounds = (0, start, step) if stop is None else (start, stop, step)
    first, last, stride = (float(wrap(Scalar, x)) for x in scalars("arange", *bounds))
    if not stride:
        raise UsageError("the step of arange cannot be zero")
    if not all(map(math.isfinite, (first, last, stride))):
        raise UsageError(f"arange needs finite numbers, but got {first}, {last} and {stride}")
    return cast("CV[Any]", wrap(CV, as_dtype(np.arange(first, last, stride), precision(dtype))))


def linspace(
    start: Scalar | Number,
    stop: Scalar | Number,
    num: int = 50,
    endpoint: bool = True,
    dtype: DTypeLike | None = None,
) -> CV[Any]:
    """`num` evenly spaced numbers, differentiable in both ends."""
    first, last = scalars("linspace", start, stop)
    num = count(num, "the number of points in linspace")
    intervals = max(num - 1 if endpoint else num, 1)
    steps = np.arange(num, dtype=first.dtype)
    points = quietly(lambda: first + steps * ((last - first) / float(intervals)))
    points = ops.where(steps == intervals, last, points)
    points = points if dtype is None else as_dtype(points, precision(dtype))
    return cast("CV[Any]", wrap(CV, points))
