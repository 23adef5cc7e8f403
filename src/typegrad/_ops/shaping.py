"""Primitives that rearrange entries by a fixed pattern, and the sum that undoes broadcasting."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from typegrad._core.primitive import Linear, Unknown
from typegrad._core.threads import LEAST_CHEAP, in_pieces
from typegrad._core.tracing import DType, Raw, Shape, Spec, Tracer, filled

Window: TypeAlias = tuple[range, ...]  # The positions kept along each axis.


class _Reshape(Linear):
    def evaluate(self, x: Raw, *, shape: Shape) -> Raw:
        return x.reshape(shape) if shape else x.reshape(())[()]

    def infer(self, x: Raw, *, shape: Shape) -> Spec:
        return Spec(shape, x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, shape: Shape) -> Raw:
        return reshape(x, (size, *shape))

    def transpose(self, cotangent: Raw, x: Spec, *, shape: Shape) -> list[Raw]:
        return [reshape(cotangent, x.shape)]


class _Transpose(Linear):
    def evaluate(self, x: Raw, *, axes: Shape) -> Raw:
        return x.transpose(axes)

    def infer(self, x: Raw, *, axes: Shape) -> Spec:
        return Spec(tuple(x.shape[axis] for axis in axes), x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, axes: Shape) -> Raw:
        return transpose(x, (0, *(axis + 1 for axis in axes)))

    def transpose(self, cotangent: Raw, x: Spec, *, axes: Shape) -> list[Raw]:
        if axes == (1, 0):
            return [swap_last(cotangent)]
        return [transpose(cotangent, [axes.index(axis) for axis in range(len(axes))])]


@functools.lru_cache(maxsize=1024)
def _stretched_strides(shape: Shape, strides: Shape, rank: int) -> Shape:
    own = (0 if n == 1 else stride for n, stride in zip(shape, strides))
    return (*(0,) * (rank - len(shape)), *own)


class _BroadcastTo(Linear):
    drops = True  # Broadcasting to an empty shape uses nothing.

    def evaluate(self, x: Raw, *, shape: Shape) -> Raw:
        if not x.ndim:
            return filled(shape, x.dtype, x)
        if not x.flags.c_contiguous:
            is_uniform = x.size and not any(x.strides)
            return filled(shape, x.dtype, x.flat[0]) if is_uniform else np.broadcast_to(x, shape)
        # The same view, at a fifth of the cost.
        return np.ndarray(shape, x.dtype, x, 0, _stretched_strides(x.shape, x.strides, len(shape)))

    def infer(self, x: Raw, *, shape: Shape) -> Spec:
        return Spec(shape, x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, shape: Shape) -> Raw:
        return broadcast_to(pad_rank(x, len(shape)), (size, *shape))

    def transpose(self, cotangent: Raw, x: Spec, *, shape: Shape) -> list[Raw]:
        return [sum_to(cotangent, x.shape)]


def without_axes(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple([n for axis, n in enumerate(shape) if axis not in axes])


@functools.lru_cache(maxsize=1024)
def _restored(shape: Shape, axes: Shape) -> Shape:
    """`shape` with 1 for each of `axes`. Leading ones are left out: broadcasting restores them."""
    if axes == all_axes(len(axes)):
        return shape[len(axes) :]
    return tuple(1 if axis in axes else n for axis, n in enumerate(shape))


@functools.lru_cache(maxsize=64)
def _few_ones(count: int, dtype: DType) -> Raw:
    return np.ones(count, dtype)


class _Sum(Linear):
    def evaluate(self, x: Raw, *, axes: Shape) -> Raw:
        if x.dtype.kind != "f":
            return (np.logical_or if x.dtype.kind == "b" else np.add).reduce(x, axes)
        if x.ndim == 2 and len(axes) == 1 and x.flags.c_contiguous:
            rows, columns = x.shape
            # NumPy runs its inner loop once per row, where BLAS takes them all in one call.
            if axes[0] and columns <= 64:
                return x.dot(_few_ones(columns, x.dtype))
            if not axes[0] and 1 < columns <= 64:
                return (_few_ones if rows <= 4096 else np.ones)(rows, x.dtype).dot(x)
        return np.add.reduce(x, axes)

    def infer(self, x: Raw, *, axes: Shape) -> Spec:
        return Spec(without_axes(x.shape, axes), x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, axes: Shape) -> Raw:
        return self(x, axes=tuple(axis + 1 for axis in axes))

    def transpose(self, cotangent: Raw, x: Spec, *, axes: Shape) -> list[Raw]:
        if cotangent.shape:
            cotangent = restore_axes(cotangent, x.shape, axes)
        return [broadcast_to(cotangent, x.shape)]


class _Mean(Linear):
    """A sum over a `divisor`, which most losses end in. As one step, it costs a third less."""

    def evaluate(self, x: Raw, *, axes: Shape, divisor: float) -> Raw:
        return _over(_sum.evaluate(x, axes=axes), divisor)

    def formula(self, x: Raw, *, axes: Shape, divisor: float) -> Raw:
        return _over(total(x, axes), divisor)

    def infer(self, x: Raw, *, axes: Shape, divisor: float) -> Spec:
        return _sum.infer(x, axes=axes)

    def batch(
        self, size: int, batched: Sequence[bool], x: Raw, *, axes: Shape, divisor: float
    ) -> Raw:
        return self(x, axes=tuple(axis + 1 for axis in axes), divisor=divisor)

    def transpose(self, cotangent: Raw, x: Spec, *, axes: Shape, divisor: float) -> list[Raw]:
        return _sum.transpose(_over(cotangent, divisor), x, axes=axes)


def _over(x: Raw, divisor: float) -> Raw:
    return x / divisor if x.dtype.kind == "f" else x  # A mask stays as it is.


@functools.lru_cache(maxsize=1024)
def slices_of(window: Window) -> tuple[slice, ...]:
    return tuple(
        slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0, 0)
        for r in window
    )


class Placed(NamedTuple):
    """Zeros but for `value` at `window`: a cotangent that waits to be summed with others."""

    value: Raw
    window: Window

    def add_to(self, array: Raw) -> None:
        """Add to an array that nothing else refers to."""
        part = array[slices_of(self.window)]
        if part.size < LEAST_CHEAP:
            part += self.value
        else:
            in_pieces(np.add, part, self.value, out=part)


class _Window(Linear):
    drops = True

    def evaluate(self, x: Raw, *, window: Window) -> Raw:
        return x[slices_of(window)]

    def infer(self, x: Raw, *, window: Window) -> Spec:
        return Spec(tuple(map(len, window)), x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, window: Window) -> Raw:
        return self(x, window=(range(size), *window))

    def transpose(self, cotangent: Raw, x: Spec, *, window: Window) -> list[Raw]:
        return [Placed(cotangent, window)]


class _Embed(Linear):
    pads = True

    def evaluate(self, *pieces: Raw, windows: Sequence[Window], shape: Shape) -> Raw:
        result = np.zeros(shape, pieces[0].dtype)
        result[slices_of(windows[0])] = pieces[0]
        for piece, place in zip(pieces[1:], windows[1:]):
            Placed(piece, place).add_to(result)
        return result

    def infer(self, *pieces: Raw, windows: Sequence[Window], shape: Shape) -> Spec:
        return Spec(shape, pieces[0].dtype)

    def batch(
        self,
        size: int,
        batched: Sequence[bool],
        *pieces: Raw,
        windows: Sequence[Window],
        shape: Shape,
    ) -> Raw:
        places = tuple((range(size), *place) for place in windows)
        return self(*batch_all(size, batched, pieces), windows=places, shape=(size, *shape))

    def transpose(
        self, cotangent: Raw, *pieces: Spec, windows: Sequence[Window], shape: Shape
    ) -> list[Raw]:
        return [
            window(cotangent, place) if isinstance(piece, Unknown) else None
            for piece, place in zip(pieces, windows)
        ]


class _Concatenate(Linear):
    def evaluate(self, *pieces: Raw, axis: int) -> Raw:
        return np.concatenate(pieces, axis)

    def infer(self, *pieces: Raw, axis: int) -> Spec:
        shape = list(pieces[0].shape)
        shape[axis] = sum(piece.shape[axis] for piece in pieces)
        return Spec(tuple(shape), pieces[0].dtype)

    def batch(self, size: int, batched: Sequence[bool], *pieces: Raw, axis: int) -> Raw:
        return self(*batch_all(size, batched, pieces), axis=axis + 1)

    def transpose(self, cotangent: Raw, *pieces: Spec, axis: int) -> list[Raw]:
        parts: list[Raw] = []
        start = 0
        for piece in pieces:
            span = range(start, start + piece.shape[axis])
            parts.append(along(cotangent, axis, span) if isinstance(piece, Unknown) else None)
            start = span.stop
        return parts


class _Stack(Linear):
    def evaluate(self, *pieces: Raw, axis: int) -> Raw:
        stacked = np.array(pieces)  # Each piece stays in one stretch of memory.
        return move_axis(stacked, 0, axis) if axis else stacked

    def formula(self, *pieces: Raw, axis: int) -> Raw:
        before, after = pieces[0].shape[:axis], pieces[0].shape[axis:]
        parts = []
        # A run of constants, or of one value again and again, is one part however long it is.
        for key, group in itertools.groupby(pieces, lambda x: isinstance(x, Tracer) and id(x)):
            run = list(group)
            if key:
                single = reshape(run[0], (*before, 1, *after))
                parts.append(broadcast_to(single, (*before, len(run), *after)))
            else:
                parts.append(self.evaluate(*run, axis=axis))
        return concatenate(parts, axis)

    def infer(self, *pieces: Raw, axis: int) -> Spec:
        shape = pieces[0].shape
        return Spec((*shape[:axis], len(pieces), *shape[axis:]), pieces[0].dtype)

    def batch(self, size: int, batched: Sequence[bool], *pieces: Raw, axis: int) -> Raw:
        return self(*batch_all(size, batched, pieces), axis=axis + 1)

    def transpose(self, cotangent: Raw, *pieces: Spec, axis: int) -> list[Raw]:
        if not isinstance(cotangent, Tracer):
            return [*(move_axis(cotangent, axis, 0) if axis else cotangent)]
        return [
            reshape(along(cotangent, axis, range(i, i + 1)), piece.shape)
            if isinstance(piece, Unknown)
            else None
            for i, piece in enumerate(pieces)
        ]


class _Roll(Linear):
    """Moves the first `cut` positions of an axis, some but not all, to its end."""

    def evaluate(self, x: Raw, *, cut: int, axis: int) -> Raw:
        before = (slice(None),) * axis
        return np.concatenate((x[*before, cut:], x[*before, :cut]), axis)

    def formula(self, x: Raw, *, cut: int, axis: int) -> Raw:
        spans = range(cut, x.shape[axis]), range(cut)
        return concatenate([along(x, axis, span) for span in spans], axis)

    def infer(self, x: Raw, *, cut: int, axis: int) -> Spec:
        return Spec(x.shape, x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, cut: int, axis: int) -> Raw:
        return self(x, cut=cut, axis=axis + 1)

    def transpose(self, cotangent: Raw, x: Spec, *, cut: int, axis: int) -> list[Raw]:
        return [roll(cotangent, cut, axis)]


_reshape = _Reshape("reshape")
_transpose = _Transpose("transpose")
_broadcast_to = _BroadcastTo("broadcast_to")
_sum = _Sum("sum")
mean = _Mean("mean")
_window = _Window("window")
_concatenate = _Concatenate("concatenate")
_stack = _Stack("stack")
_roll = _Roll("roll")
embed = _Embed("embed")


# A view of an array is made at once: it cannot warn, and `apply` would cost more than it does.


def reshape(x: Raw, shape: Shape) -> Raw:
    if x.shape == shape:
        return x
    if isinstance(x, Tracer):
        return _reshape.apply((x,), {"shape": shape})
    return x.reshape(shape) if shape else _reshape.evaluate(x, shape=shape)


def flatten(x: Raw) -> Raw:
    return x if len(x.shape) == 1 else reshape(x, (math.prod(x.shape),))


def transpose(x: Raw, axes: Sequence[int]) -> Raw:
    if list(axes) == sorted(axes):
        return x
    if isinstance(x, Tracer):
        return _transpose.apply((x,), {"axes": tuple(axes)})
    return x.transpose(axes)


def move_axis(x: Raw, source: int, destination: int) -> Raw:
    axes = [axis for axis in range(x.ndim) if axis != source]
    axes.insert(destination, source)
    return transpose(x, axes)


def swap_last(x: Raw) -> Raw:
    """Transpose the matrices in the last two axes."""
    if type(x) is np.ndarray:
        return x.mT
    rank = len(x.shape)
    axes = (1, 0) if rank == 2 else (*range(rank - 2), rank - 1, rank - 2)
    return _transpose.apply((x,), {"axes": axes})


def broadcast_to(x: Raw, shape: Shape) -> Raw:
    if x.shape == shape:
        return x
    if isinstance(x, Tracer):
        return _broadcast_to.apply((x,), {"shape": shape})
    return _broadcast_to.evaluate(x, shape=shape)


@functools.cache
def all_axes(rank: int) -> Shape:
    return tuple(range(rank))


def total(x: Raw, axes: Sequence[int] | None = None) -> Raw:
    """The sum over ascending `axes`, or over all. For booleans it says whether any is true."""
    axes = all_axes(len(x.shape)) if axes is None else tuple(axes)
    return _sum.apply((x,), {"axes": axes}) if axes else x


def restore_axes(reduced: Raw, shape: Shape, axes: Sequence[int]) -> Raw:
    """Make the result of a reduction broadcast against its operand of the given shape."""
    return reshape(reduced, _restored(shape, tuple(axes)))


def sum_to(x: Raw, shape: Shape) -> Raw:
    """Undo the broadcasting of `shape` to the shape of `x`."""
    wider = x.shape
    if wider == shape:
        return x
    return reshape(_sum.apply((x,), {"axes": _stretched_axes(shape, wider)}), shape)


@functools.lru_cache(maxsize=1024)
def _stretched_axes(shape: Shape, wider: Shape) -> Shape:
    extra = len(wider) - len(shape)
    return (*range(extra), *(axis for axis, n in enumerate(shape, extra) if n != wider[axis]))


def window(x: Raw, place: Window) -> Raw:
    return x if place == whole(x.shape) else _window.apply((x,), {"window": place})


@functools.lru_cache(maxsize=1024)
def whole(shape: Shape) -> Window:
    return tuple(map(range, shape))


def along(x: Raw, axis: int, span: range) -> Raw:
    """The slice of `x` at the positions `span` of one axis."""
    if len(span) == x.shape[axis] and span == range(len(span)):
        return x
    if len(x.shape) == 1:
        return _window.apply((x,), {"window": (span,)})
    place = [*whole(x.shape)]
    place[axis] = span
    return _window.apply((x,), {"window": tuple(place)})


def concatenate(pieces: Sequence[Raw], axis: int = 0) -> Raw:
    return pieces[0] if len(pieces) == 1 else _concatenate(*pieces, axis=axis)


def roll(x: Raw, shift: int, axis: int) -> Raw:
    cut = -shift % (x.shape[axis] or 1)
    return _roll.apply((x,), {"cut": cut, "axis": axis}) if cut else x


def stack(pieces: Sequence[Raw], axis: int = 0) -> Raw:
    return _stack.apply(pieces, {"axis": axis})


def pad_rank(x: Raw, rank: int) -> Raw:
    """Insert axes of size 1 after a batch axis, so that `rank` axes follow it."""
    return reshape(x, (x.shape[0], *(1,) * (rank + 1 - len(x.shape)), *x.shape[1:]))


def batch_all(size: int, batched: Sequence[bool], args: Sequence[Raw]) -> list[Any]:
    """Give a batch axis to those of `args` that lack one."""
    return [x if has else broadcast_to(x, (size, *x.shape)) for x, has in zip(args, batched)]
