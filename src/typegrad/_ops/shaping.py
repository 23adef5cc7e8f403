"""Primitives that change a value's axes, and the sums that undo broadcasting."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Linear
from typegrad._core.tracing import DType, Raw, Shape, Spec, Tracer, filled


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


_reshape = _Reshape("reshape")
_transpose = _Transpose("transpose")
_broadcast_to = _BroadcastTo("broadcast_to")
_sum = _Sum("sum")
mean = _Mean("mean")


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


def pad_rank(x: Raw, rank: int) -> Raw:
    """Insert axes of size 1 after a batch axis, so that `rank` axes follow it."""
    return reshape(x, (x.shape[0], *(1,) * (rank + 1 - len(x.shape)), *x.shape[1:]))


def batch_all(size: int, batched: Sequence[bool], args: Sequence[Raw]) -> list[Any]:
    """Give a batch axis to those of `args` that lack one."""
    return [x if has else broadcast_to(x, (size, *x.shape)) for x, has in zip(args, batched)]
