"""The reducing methods of the differentiable kinds."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typegrad._core.primitive import Primitive
from typegrad._core.tracing import Raw, Shape, filled
from typegrad._ops import elementwise as ops
from typegrad._ops import reductions
from typegrad._ops.norms import root_of_squares
from typegrad._ops.shaping import (
    flatten,
    mean,
    reshape,
    restore_axes,
    total,
    transpose,
    without_axes,
)
from typegrad._ops.slicing import along
from typegrad._values import kinds
from typegrad._values.base import Value, describe, wrap
from typegrad._values.operands import after_reducing, axes_of, axis_of
from typegrad._values.standins import python_number
from typegrad.errors import ShapeError


def _count(x: Raw, axes: Sequence[int]) -> int:
    shape, count = x.shape, 1
    for axis in axes:
        count *= shape[axis]
    return count


def _mean(x: Raw, axes: Shape, ddof: int = 0) -> Raw:
    divisor = float(_count(x, axes) - ddof)
    if axes and divisor > 0:
        return mean.apply((x,), {"axes": axes, "divisor": divisor})
    return ops.divide(total(x, axes), max(divisor, 0.0))


def _product(x: Raw, axes: Sequence[int]) -> Raw:
    """Multiply halves together until one is left, so that no derivative needs a division."""
    shape = without_axes(x.shape, axes)
    others = [axis for axis in range(x.ndim) if axis not in axes]
    x = reshape(transpose(x, [*axes, *others]), (_count(x, axes), *shape))
    odd = []
    while (half := x.shape[0] // 2) > 0:
        if x.shape[0] % 2:
            odd.append(along(x, 0, range(2 * half, 2 * half + 1)))
        x = ops.multiply(along(x, 0, range(half)), along(x, 0, range(half, 2 * half)))
    for factor in odd:
        x = ops.multiply(x, factor)
    return reshape(x, shape) if x.shape[0] else filled(shape, x.dtype, 1)


class Reducing(Value):
    """On a `Matrix[R, C]`, `axis=0` gives an `RV[C]` and `axis=1` a `CV[R]`."""

    __slots__ = ()

    def sum(self, axis: Any = None) -> Any:
        """The sum of all elements, or along `axis`."""
        if axis is None:
            return wrap(kinds.Scalar, total(self._raw))
        axes = axes_of(self, axis, "sum")
        return after_reducing(self, axes, total(self._raw, axes))

    def mean(self, axis: Any = None) -> Any:
        """The mean of all elements, or along `axis`."""
        axes = axes_of(self, axis, "mean")
        return after_reducing(self, axes, _mean(self._raw, axes))

    def prod(self, axis: Any = None) -> Any:
        """The product of all elements, or along `axis`."""
        axes = axes_of(self, axis, "prod")
        return after_reducing(self, axes, _product(self._raw, axes))

    def var(self, axis: Any = None, *, ddof: int = 0) -> Any:
        """The variance, overall or along `axis`. The divisor is the count minus `ddof`."""
        axes, x = axes_of(self, axis, "var"), self._raw
        deviation = ops.subtract(x, restore_axes(_mean(x, axes), x.shape, axes))
        return after_reducing(self, axes, _mean(ops.power(deviation, 2.0), axes, int(ddof)))

    def std(self, axis: Any = None, *, ddof: int = 0) -> Any:
        """The standard deviation, overall or along `axis`: the square root of `var`."""
        variance = self.var(axis, ddof=ddof)
        return wrap(type(variance), root_of_squares(variance._raw))

    def max(self, axis: Any = None) -> Any:
        """The largest element, overall or along `axis`. Ties share the derivative equally."""
        return self._extreme(reductions.greatest, axis)

    def min(self, axis: Any = None) -> Any:
        """The smallest element, overall or along `axis`. Ties share the derivative equally."""
        return self._extreme(reductions.least, axis)

    def argmax(self, axis: Any = None) -> Any:
        """The position of the first largest element, counting row by row, or along `axis`."""
        return self._position(reductions.argmax, axis)

    def argmin(self, axis: Any = None) -> Any:
        """The position of the first smallest element, counting row by row, or along `axis`."""
        return self._position(reductions.argmin, axis)

    def _occupied_axes(self, axis: Any, what: str) -> tuple[int, ...]:
        axes = axes_of(self, axis, what)
        if not _count(self._raw, axes):
            raise ShapeError(f"{what} needs at least one element, but got {describe(self)}")
        return axes

    def _extreme(self, primitive: Primitive, axis: Any) -> Any:
        axes = self._occupied_axes(axis, primitive.name)
        return after_reducing(self, axes, primitive(self._raw, axes=axes)) if axes else self

    def _position(self, primitive: Primitive, axis: Any) -> Any:
        self._occupied_axes(axis, primitive.name)
        if axis is None:
            return python_number(primitive(flatten(self._raw), axis=0))
        if self.ndim > 2:
            raise ShapeError(
                f"{primitive.name} along an axis of a Tensor would need an Index with several "
                "axes; reshape it to a Matrix first"
            )
        found = primitive(self._raw, axis=axis_of(self, axis, primitive.name))
        return wrap(kinds.Index, found) if found.shape else python_number(found)
