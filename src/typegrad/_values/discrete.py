"""`Index` and `Mask`: the kinds that are never differentiated."""

from __future__ import annotations

from collections.abc import Callable
from operator import add, mul, sub
from typing import Any

import numpy as np

from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import BOOL, FLOAT64, Raw
from typegrad._ops import elementwise as ops
from typegrad._ops.shaping import total
from typegrad._values import kinds
from typegrad._values.access import Access
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad._values.convert import integer_data
from typegrad._values.operands import after_reducing, axes_of, broadcast_kind, kind_of_rank, refusal
from typegrad._values.standins import Number, python_number
from typegrad.errors import KindError, ShapeError


def _comparison(compare: Callable[[Raw, Raw], Raw]) -> Callable[[Any, Any], Any]:
    def operator(self: Any, other: Any) -> Any:
        if not isinstance(other, Value | Number | int | np.integer):
            return NotImplemented
        raw = integer_data(other, "a comparison with an Index")
        if raw.shape not in ((), self.shape):
            raise ShapeError(f"cannot compare {describe(self)} with {describe(other)}")
        return as_mask(kinds.CV, compare(self._raw, raw))

    return operator


class Index(Access):
    """`N` integers, such as labels or groups. Never differentiated: `Index[Row]([0, 2, 1])`."""

    __slots__ = ()
    __module__ = "typegrad"
    _short = "Index"

    def __new__(cls, data: Any) -> Any:
        return wrap(cls, _one_axis(integer_data(data, "Index")))

    def _part(self, raw: Raw, axis: int) -> Any:
        return wrap(Index, _one_axis(raw)) if raw.shape else python_number(raw)

    def _refuse(self, other: object) -> Any:
        raise refusal(self, "arithmetic")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = _refuse
    __lt__ = _comparison(ops.less)
    __le__ = _comparison(ops.less_equal)
    __gt__ = _comparison(lambda a, b: ops.less(b, a))
    __ge__ = _comparison(lambda a, b: ops.less_equal(b, a))
    __eq__ = _comparison(ops.equal)
    __ne__ = _comparison(ops.not_equal)
    __hash__ = object.__hash__


def _one_axis(raw: Raw) -> Raw:
    if raw.ndim != 1:
        raise ShapeError(f"an Index has one axis, but the data have the shape {raw.shape}")
    return raw


def mask_from(x: Any, what: str) -> Any:
    """A mask, or a truth value as a mask without axes."""
    if isinstance(x, Mask):
        return x
    if isinstance(x, bool | np.bool_):
        return as_mask(kinds.Scalar, np.bool_(x))
    if isinstance(x, Number) and x.python_type is bool:
        return as_mask(kinds.Scalar, x._raw)
    raise KindError(
        f"{what} takes the result of a comparison, not {describe(x)}; "
        "for data that are true or false, write tg.Mask(data)"
    )


def _logic(symbol: str, combine: Callable[[Raw, Raw], Raw]) -> Callable[[Any, Any], Any]:
    def operator(self: Any, other: Any) -> Any:
        kind, raws = broadcast_kind(symbol, [self, mask_from(other, symbol)])
        return as_mask(kind, combine(*raws))

    return operator


def _counting(combine: Callable[[Any, Any], Any]) -> tuple[Callable[[Any, Any], Any], ...]:
    return (
        lambda self, other: combine(self._truth(), other),
        lambda self, other: combine(other, self._truth()),
    )


class Mask(Value):
    """What a comparison gives: one truth value per element, for `tg.where`."""

    __slots__ = ("_kind",)
    __module__ = "typegrad"
    _short = "Mask"
    _kind: Kind

    def __new__(cls, data: Any, vector: Kind = None) -> Any:
        array = np.array(data, BOOL)
        return as_mask(kind_of_rank(array.ndim, vector), array[()])

    def __reduce__(self) -> tuple[Any, ...]:
        return Mask, (self.numpy(), self._kind)

    def __bool__(self) -> bool:
        if self._kind is not kinds.Scalar:
            raise KindError(
                f"{describe(self)} is neither true nor false; use .any(), .all() or tg.where"
            )
        return bool(self._raw)

    def _truth(self) -> Any:
        """The comparison of two scalars counts as 0 or 1, as a bool does."""
        if self.shape:
            raise refusal(self, "arithmetic")
        return python_number(self._raw)

    def __int__(self) -> int:
        return int(self._truth())

    def __float__(self) -> float:
        return float(self._truth())

    __add__, __radd__ = _counting(add)
    __sub__, __rsub__ = _counting(sub)
    __mul__, __rmul__ = _counting(mul)

    def __invert__(self) -> Any:
        return as_mask(self._kind, ops.logical_not(self._raw))

    __and__ = __rand__ = _logic("&", ops.logical_and)
    __or__ = __ror__ = _logic("|", ops.logical_or)
    __xor__ = __rxor__ = _logic("^", ops.not_equal)
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> Any:
        return ~(self ^ other) if isinstance(other, Mask | bool | np.bool_) else NotImplemented

    def __ne__(self, other: object) -> Any:
        return self ^ other if isinstance(other, Mask | bool | np.bool_) else NotImplemented

    def any(self, axis: Any = None) -> Any:
        """Whether at least one element is true, in all or along `axis`."""
        counted = wrap(self._kind, self._raw)
        axes = axes_of(counted, axis, "any")
        found = after_reducing(counted, axes, total(self._raw, axes))
        return as_mask(type(found), found._raw)

    def all(self, axis: Any = None) -> Any:
        """Whether every element is true, in all or along `axis`."""
        return ~(~self).any(axis)

    def sum(self, axis: Any = None) -> Any:
        """How many elements are true, in all or along `axis`."""
        return self._ones().sum(axis)

    def mean(self, axis: Any = None) -> Any:
        """The fraction of elements that are true, in all or along `axis`."""
        return self._ones().mean(axis)

    def _ones(self) -> Any:
        return wrap(self._kind, as_dtype(self._raw, FLOAT64))
