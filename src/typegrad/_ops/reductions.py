"""Extremes along axes, and running sums."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._core.primitive import Discrete, Linear, Primitive, as_dtype
from typegrad._core.tracing import BOOL, INT, Raw, Shape, Spec
from typegrad._ops.elementwise import equal, isnan, where
from typegrad._ops.shaping import restore_axes, total, without_axes

_FEWEST_LINES = 256
_LONGEST_ROW = 64
_LINES_TOGETHER = 2048  # As many as stay in the cache from one step to the next.


class _Extreme(Primitive):
    replays = True

    def __init__(self, name: str, ufunc: np.ufunc) -> None:
        super().__init__(name)
        self._ufunc = ufunc

    def evaluate(self, x: Raw, *, axes: Shape) -> Raw:
        if axes == (1,) and x.ndim == 2 and x.shape[1] <= 16 <= x.shape[0]:
            # NumPy starts its loop anew for each row, which costs more than this copy.
            return self._ufunc.reduce(np.ascontiguousarray(x.T), 0)
        return self._ufunc.reduce(x, axes)

    def infer(self, x: Raw, *, axes: Shape) -> Spec:
        return Spec(without_axes(x.shape, axes), x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, axes: Shape) -> Raw:
        return self(x, axes=tuple(axis + 1 for axis in axes))

    def jvp(self, tangents: Sequence[Raw], result: Raw, x: Raw, *, axes: Shape) -> Raw:
        # Ties share equally, and a NaN is what its own result depends on.
        chosen = equal(x, restore_axes(result, x.shape, axes)) | isnan(x)
        ties = total(as_dtype(chosen, x.dtype), axes)
        return total(where(chosen, tangents[0], 0.0), axes) / ties


class _ArgExtreme(Discrete):
    def evaluate(self, x: Raw, *, axis: int) -> Raw:
        return getattr(x, self.name)(axis)

    def infer(self, x: Raw, *, axis: int) -> Spec:
        return Spec(without_axes(x.shape, [axis]), INT)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, axis: int) -> Raw:
        return self(x, axis=axis + 1)


def _accumulate_together(add: np.ufunc, x: Raw, sums: Raw) -> None:
    """Advance many running sums along the first axis at once. NumPy finishes each in turn."""
    step = max(1, _LINES_TOGETHER * x.shape[1] // x[0].size)
    for start in range(0, x.shape[1], step):
        terms, block = x[:, start : start + step], sums[:, start : start + step]
        block[0] = previous = terms[0]
        for term, target in zip(terms[1:], block[1:]):
            previous = add(previous, term, target)


class _Cumsum(Linear):
    def evaluate(self, x: Raw, *, axis: int, reverse: bool) -> Raw:
        add = np.logical_or if x.dtype == BOOL else np.add
        sums = target = np.empty(x.shape, x.dtype)
        if reverse:
            backwards = (*(slice(None),) * axis, slice(None, None, -1))
            x, target = x[backwards], sums[backwards]
        are_far_apart = axis == x.ndim - 1 and x.shape[axis] > _LONGEST_ROW
        if x.size > _FEWEST_LINES * x.shape[axis] and not are_far_apart:
            _accumulate_together(add, x.swapaxes(0, axis), target.swapaxes(0, axis))
        else:
            add.accumulate(x, axis, None, target)
        return sums

    def infer(self, x: Raw, *, axis: int, reverse: bool) -> Spec:
        return Spec(x.shape, x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, axis: int, reverse: bool) -> Raw:
        return self(x, axis=axis + 1, reverse=reverse)

    def transpose(self, cotangent: Raw, x: Spec, *, axis: int, reverse: bool) -> list[Raw]:
        return [self(cotangent, axis=axis, reverse=not reverse)]


greatest = _Extreme("max", np.maximum)
least = _Extreme("min", np.minimum)
argmax = _ArgExtreme("argmax")
argmin = _ArgExtreme("argmin")
cumsum = _Cumsum("cumsum")
