"""Gather and scatter by integer positions. `x[index]` and `x.at[index]` do the simple cases."""

from __future__ import annotations

from typing import Any, overload

import numpy as np

from typegrad._core.tracing import Raw, filled
from typegrad._functions.arguments import count, mismatch, with_axes
from typegrad._ops import indexing
from typegrad._ops.elementwise import divide
from typegrad._ops.shaping import flatten, pad_rank, without_axes
from typegrad._values.base import describe, wrap
from typegrad._values.convert import integer_data
from typegrad._values.kinds import CV, RV, Index, M, Scalar, Tensor
from typegrad._values.operands import after_reducing, axis_of
from typegrad._values.typevars import Across, C, Down, N, Positions, R
from typegrad.errors import ShapeError

__all__ = ["segment_mean", "segment_sum", "take", "take_along_axis"]


@overload
def take(x: CV[Any] | RV[Any], indices: int, axis: int | None = None) -> Scalar: ...
@overload
def take(x: CV[Any], indices: Index[N], axis: int | None = None) -> CV[N]: ...
@overload
def take(x: RV[Any], indices: Index[N], axis: int | None = None) -> RV[N]: ...
@overload
def take(x: M[Any, Any] | Tensor, indices: Index[N], axis: None = None) -> CV[N]: ...
@overload
def take(x: M[R, C], indices: Index[N], axis: Down) -> M[N, C]: ...
@overload
def take(x: M[R, C], indices: Index[N], axis: Across) -> M[R, N]: ...
@overload
def take(
    x: CV[Any] | RV[Any] | M[Any, Any] | Tensor,
    indices: int | Index[Any] | Positions,
    axis: int | None = None,
) -> Any: ...
def take(x: Any, indices: Any, axis: int | None = None) -> Any:
    """The slices at `indices` along `axis`, or the elements, counted row by row."""
    raw = with_axes(x, "take")
    if axis is None:
        return (x if raw.ndim == 1 else wrap(CV, flatten(raw)))[indices]
    return x[(*[slice(None)] * axis_of(x, axis, "take"), indices)]


@overload
def take_along_axis(x: CV[Any], indices: Index[N], axis: int = -1) -> CV[N]: ...
@overload
def take_along_axis(x: RV[Any], indices: Index[N], axis: int = -1) -> RV[N]: ...
@overload
def take_along_axis(x: M[R, C], indices: Index[R], axis: Across = -1) -> CV[R]: ...
@overload
def take_along_axis(x: M[R, C], indices: Index[C], axis: Down) -> RV[C]: ...
@overload
def take_along_axis(
    x: CV[Any] | RV[Any] | M[Any, Any] | Tensor,
    indices: Index[Any] | Positions | list[list[int]],
    axis: int = -1,
) -> Any: ...
def take_along_axis(x: Any, indices: Any, axis: int = -1) -> Any:
    """From each line along `axis`, the elements at its own positions.

    `indices` has the shape of `x` but for that axis. If it lacks the axis, as what
    `x.argmax(axis)` gives does, so does the result.
    """
    raw, chosen = with_axes(x, "take_along_axis"), integer_data(indices, "take_along_axis")
    axis = axis_of(x, axis, "take_along_axis")
    others, keeps_axis = without_axes(raw.shape, [axis]), chosen.ndim == raw.ndim
    if (without_axes(chosen.shape, [axis]) if keeps_axis else chosen.shape) != others:
        raise ShapeError(
            f"take_along_axis needs positions for each line of {describe(x)} along axis {axis}, "
            f"but got the shape {chosen.shape}"
        )
    grid: list[Raw] = list(np.indices(chosen.shape, np.int64, sparse=True))
    grid[axis : axis + keeps_axis] = [chosen]
    result = indexing.take(raw, *grid, axis=0)
    return wrap(type(x), result) if keeps_axis else after_reducing(x, [axis], result)


def _segments(what: str, x: Any, ids: Any) -> tuple[Raw, Raw]:
    raw, labels = with_axes(x, what), integer_data(ids, what)
    if labels.shape != raw.shape[:1]:
        raise mismatch(what, "one id for each element or row", x, wrap(Index, labels))
    return raw, labels


def _sums(x: Raw, labels: Raw, segments: int) -> Raw:
    shape = (count(segments, "the number of segments"), *x.shape[1:])
    return indexing.add_at(filled(shape, x.dtype, 0), x, labels, axis=0)


@overload
def segment_sum(x: CV[N], ids: Index[N] | Positions, num_segments: int) -> CV[Any]: ...
@overload
def segment_sum(x: RV[N], ids: Index[N] | Positions, num_segments: int) -> RV[Any]: ...
@overload
def segment_sum(x: M[N, C], ids: Index[N] | Positions, num_segments: int) -> M[Any, C]: ...
@overload
def segment_sum(x: Tensor, ids: Index[Any] | Positions, num_segments: int) -> Tensor: ...
def segment_sum(x: Any, ids: Any, num_segments: int) -> Any:
    """For each id below `num_segments`, the sum of the elements or rows that have it."""
    return wrap(type(x), _sums(*_segments("segment_sum", x, ids), num_segments))


@overload
def segment_mean(x: CV[N], ids: Index[N] | Positions, num_segments: int) -> CV[Any]: ...
@overload
def segment_mean(x: RV[N], ids: Index[N] | Positions, num_segments: int) -> RV[Any]: ...
@overload
def segment_mean(x: M[N, C], ids: Index[N] | Positions, num_segments: int) -> M[Any, C]: ...
@overload
def segment_mean(x: Tensor, ids: Index[Any] | Positions, num_segments: int) -> Tensor: ...
def segment_mean(x: Any, ids: Any, num_segments: int) -> Any:
    """For each id, the mean of the elements or rows that have it; NaN if there are none."""
    raw, labels = _segments("segment_mean", x, ids)
    sizes = pad_rank(_sums(filled(labels.shape, raw.dtype, 1), labels, num_segments), raw.ndim - 1)
    return wrap(type(x), divide(_sums(raw, labels, num_segments), sizes))
