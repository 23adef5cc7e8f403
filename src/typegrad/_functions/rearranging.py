"""Move, repeat and pad elements."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, cast, overload

import numpy as np

from typegrad._core.tracing import Raw, Tracer
from typegrad._functions.arguments import count, matrices, one_of, scalar, with_axes
from typegrad._ops import elementwise as ops
from typegrad._ops import shaping, slicing
from typegrad._ops.indexing import take
from typegrad._values.base import describe, wrap
from typegrad._values.convert import integer_data, lengths
from typegrad._values.kinds import CV, RV, M, Scalar, Tensor
from typegrad._values.operands import axes_of, axis_of, by_rank, raw_of
from typegrad._values.typevars import Axes, Number, ValueT, WithAxesT
from typegrad.errors import KindError, ShapeError

__all__ = ["flip", "moveaxis", "pad", "repeat", "roll", "swapaxes", "tile"]

Counts = int | Sequence[int]


def flip(x: ValueT, axis: Axes = None) -> ValueT:
    """The elements in reverse order along `axis`, or along every axis."""
    raw, axes = raw_of(x, "flip"), axes_of(x, axis, "flip")
    place = [*slicing.whole(raw.shape)]
    for one in axes:
        place[one] = place[one][::-1]
    return cast(ValueT, wrap(type(x), slicing.window(raw, tuple(place))))


def roll(x: WithAxesT, shift: Counts, axis: Axes = None) -> WithAxesT:
    """Shift the elements cyclically along `axis`, or all of them, counted row by row."""
    raw = with_axes(x, "roll")
    shape = raw.shape
    if axis is None and len(shape) > 1:
        raw = shaping.reshape(roll(by_rank(shaping.flatten(raw)), shift)._raw, shape)
    elif type(shift) is int and (axis is None or type(axis) is int):
        raw = slicing.roll(raw, shift, 0 if axis is None else axis_of(x, axis, "roll"))
    else:
        for places, one in _shifts(x, shift, axis):
            raw = _rolled(raw, integer_data(places, "the shift of roll"), one)
    rolled: WithAxesT = wrap(type(x), raw)
    return rolled


def _shifts(x: Any, shift: Counts, axis: Axes) -> Iterable[tuple[Any, int]]:
    """Each shift of a roll with its axis."""
    named = axis if isinstance(axis, Sequence) else [axis]
    axes = [0] if axis is None else [axis_of(x, one, "roll") for one in named]
    shifts = list(shift) if isinstance(shift, Sequence) else [shift] * len(axes)
    axes = axes * len(shifts) if len(axes) == 1 else axes
    if len(shifts) != len(axes):
        raise ShapeError(f"roll got {len(shifts)} shifts for {len(axes)} axes")
    return zip(shifts, axes)


def _rolled(x: Raw, shift: Raw, axis: int) -> Raw:
    if shift.shape:
        raise KindError("the shift of roll must be an integer, or a tuple with one for each axis")
    n = x.shape[axis]
    if not n:
        return x
    if isinstance(shift, Tracer):
        return take(x, ops.remainder(np.arange(n) - shift, n), axis=axis)
    return slicing.roll(x, int(shift), axis)


Widths = int | Sequence[int] | Sequence[Sequence[int]]
Mode = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
Fill = Scalar | Number


@overload
def pad(
    x: CV[Any], pad_width: Widths, mode: Mode = "constant", *, constant_values: Fill = 0.0
) -> CV[Any]: ...
@overload
def pad(
    x: RV[Any], pad_width: Widths, mode: Mode = "constant", *, constant_values: Fill = 0.0
) -> RV[Any]: ...
@overload
def pad(
    x: M[Any, Any], pad_width: Widths, mode: Mode = "constant", *, constant_values: Fill = 0.0
) -> M[Any, Any]: ...
@overload
def pad(
    x: Tensor, pad_width: Widths, mode: Mode = "constant", *, constant_values: Fill = 0.0
) -> Tensor: ...
def pad(x: Any, pad_width: Widths, mode: Mode = "constant", *, constant_values: Fill = 0.0) -> Any:
    """Extend each axis, by one width, a pair `(before, after)`, or such a pair for each axis.

    The new elements are `constant_values`, which is differentiable, or come from `x` by `mode`.
    """
    one_of(mode, "the mode of pad", "constant", "edge", "reflect", "symmetric", "wrap")
    raw = with_axes(x, "pad")
    widths = _widths(x, pad_width)
    fill = scalar("pad", constant_values, raw.dtype)
    if mode == "constant" and not isinstance(fill, Tracer) and not fill:
        return wrap(type(x), _among_zeros(raw, widths))
    for axis, pair in enumerate(widths):
        if not any(pair):
            continue
        if mode == "constant":
            raw = _between(raw, axis, pair, fill)
        elif raw.shape[axis]:
            raw = take(raw, np.pad(np.arange(raw.shape[axis]), pair, mode), axis=axis)
        else:
            raise ShapeError(f"pad cannot extend an empty axis by mode={mode!r}")
    return wrap(type(x), raw)


def _widths(x: Any, given: Widths) -> list[tuple[int, int]]:
    what = "a width in pad"
    if type(given) is int:
        return [(count(given, what), given)] * x.ndim
    try:
        pairs = np.broadcast_to(np.array(given, object), (x.ndim, 2)).tolist()
    except ValueError:
        raise ShapeError(
            f"pad takes one width, a pair, or a pair for each axis of {describe(x)}, not {given}"
        ) from None
    return [(count(before, what), count(after, what)) for before, after in pairs]


def _among_zeros(x: Raw, widths: Sequence[tuple[int, int]]) -> Raw:
    place = [range(before, before + n) for n, (before, _) in zip(x.shape, widths)]
    shape = [span.stop + after for span, (_, after) in zip(place, widths)]
    return slicing.embed(x, windows=(tuple(place),), shape=tuple(shape))


def _between(x: Raw, axis: int, widths: tuple[int, int], fill: Raw) -> Raw:
    before, after = (
        shaping.broadcast_to(fill, (*x.shape[:axis], n, *x.shape[axis + 1 :])) for n in widths
    )
    pieces = [piece for piece in (before, x, after) if piece.shape[axis]]
    return slicing.concatenate(pieces, axis)


@overload
def repeat(x: RV[Any], repeats: Counts, axis: int | None = None) -> RV[Any]: ...
@overload
def repeat(x: CV[Any], repeats: Counts, axis: int | None = None) -> CV[Any]: ...
@overload
def repeat(x: Scalar | M[Any, Any] | Tensor, repeats: Counts, axis: None = None) -> CV[Any]: ...
@overload
def repeat(x: M[Any, Any], repeats: Counts, axis: int) -> M[Any, Any]: ...
@overload
def repeat(x: Tensor, repeats: Counts, axis: int) -> Tensor: ...
def repeat(x: Any, repeats: Counts, axis: int | None = None) -> Any:
    """Each element, or each slice along `axis`, so many times in a row; one count, or one each."""
    raw = raw_of(x, "repeat")
    raw, axis = (shaping.flatten(raw), 0) if axis is None else (raw, axis_of(x, axis, "repeat"))
    times = [count(n, "a count in repeat") for n in lengths([repeats], "repeat")]
    if len(times) not in (1, raw.shape[axis]):
        raise ShapeError(f"repeat got {len(times)} counts for an axis of size {raw.shape[axis]}")
    result = take(raw, np.arange(raw.shape[axis]).repeat(times), axis=axis)
    return by_rank(result, RV if isinstance(x, RV) else CV)


@overload
def tile(x: CV[Any], reps: int | tuple[int]) -> CV[Any]: ...
@overload
def tile(x: RV[Any], reps: int | tuple[int]) -> RV[Any]: ...
@overload
def tile(x: CV[Any] | RV[Any], reps: tuple[int, int]) -> M[Any, Any]: ...
@overload
def tile(x: M[Any, Any], reps: int | tuple[int] | tuple[int, int]) -> M[Any, Any]: ...
@overload
def tile(x: CV[Any] | RV[Any] | M[Any, Any] | Tensor, reps: Counts) -> Any: ...
def tile(x: Any, reps: Counts) -> Any:
    """Copies of `x` side by side, `reps` along each of the last axes. A `CV` stays a column."""
    raw = with_axes(x, "tile")
    times = [count(n, "a count in tile") for n in lengths([reps], "tile")]
    sizes = [*raw.shape, 1] if isinstance(x, CV) and len(times) > 1 else [*raw.shape]
    rank = max(len(sizes), len(times))
    pairs = list(zip([1] * (rank - len(times)) + times, [1] * (rank - len(sizes)) + sizes))
    spaced = shaping.reshape(raw, tuple(n for _, size in pairs for n in (1, size)))
    copies = shaping.broadcast_to(spaced, tuple(n for pair in pairs for n in pair))
    return by_rank(shaping.reshape(copies, tuple(map(math.prod, pairs))), type(x))


@overload
def moveaxis(x: M[Any, Any], source: int, destination: int) -> M[Any, Any]: ...
@overload
def moveaxis(x: Tensor, source: int, destination: int) -> Tensor: ...
def moveaxis(x: Any, source: int, destination: int) -> Any:
    """Put one axis in another place. The others keep their order."""
    raw = matrices(x, "moveaxis")
    places = (axis_of(x, axis, "moveaxis") for axis in (source, destination))
    return by_rank(shaping.move_axis(raw, *places))


@overload
def swapaxes(x: M[Any, Any], axis1: int, axis2: int) -> M[Any, Any]: ...
@overload
def swapaxes(x: Tensor, axis1: int, axis2: int) -> Tensor: ...
def swapaxes(x: Any, axis1: int, axis2: int) -> Any:
    """Exchange two axes."""
    raw = matrices(x, "swapaxes")
    first, second = (axis_of(x, axis, "swapaxes") for axis in (axis1, axis2))
    order = list(range(raw.ndim))
    order[first], order[second] = second, first
    return by_rank(shaping.transpose(raw, order))
