"""The operators of the differentiable kinds."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from typegrad._core.primitive import Elementwise
from typegrad._core.tracing import Raw
from typegrad._ops import elementwise as ops
from typegrad._ops.products import matmul, outer
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad._values.convert import is_number
from typegrad._values.operands import broadcast_kind, operands, promoted, raw_of
from typegrad._values.standins import StagedArray
from typegrad.errors import KindError, ShapeError

Operator = Callable[[Any, Any], Any]

_NUMBERS = (float, int)


def _is_foreign(x: object) -> bool:
    """Whether `x` is of a class that we know nothing of, which may have its own operators."""
    known = (Value, StagedArray, list, tuple, str, bytes, complex, type(None))
    return not (is_number(x) or isinstance(x, known) or hasattr(x, "__array__"))


def as_mask(kind: Kind, raw: Raw) -> Any:
    mask = wrap(kinds.Mask, raw)
    mask._kind = kind
    return mask


def _operators(
    symbol: str, primitive: Elementwise, typed: Callable[[Kind, Raw], Any] = wrap
) -> tuple[Operator, Operator]:
    """An operator and its reflection. The first tests in each only save time."""
    apply = primitive.binary

    def general(a: Any, b: Any) -> Any:
        kind, raws = operands(symbol, a, b)
        return typed(kind, apply(*raws))

    def forward(self: Any, other: Any) -> Any:
        kind, a = type(self), self._raw
        if type(other) is kind:
            b = other._raw
            if a.dtype is b.dtype and a.shape == b.shape:
                return typed(kind, apply(a, b))
        elif isinstance(other, _NUMBERS):
            return typed(kind, apply(a, float(other)))
        elif isinstance(other, Arithmetic) and a.dtype is (b := other._raw).dtype:
            if not a.shape:
                return typed(type(other), apply(a, b))
            if not b.shape or (isinstance(other, kinds.RV) and a.shape[1:] == b.shape):
                return typed(kind, apply(a, b))
            kind, (a, b) = broadcast_kind(symbol, (self, other))
            return typed(kind, apply(a, b))
        elif not isinstance(other, Value) and _is_foreign(other):
            return NotImplemented
        return general(self, other)

    def reflected(self: Any, other: Any) -> Any:
        if isinstance(other, _NUMBERS):
            return typed(type(self), apply(float(other), self._raw))
        return NotImplemented if _is_foreign(other) else general(other, self)

    return forward, reflected


def _equality(symbol: str, primitive: Elementwise) -> Operator:
    compare, _ = _operators(symbol, primitive, as_mask)

    def operator(self: Any, other: Any) -> Any:
        return NotImplemented if isinstance(other, str | tuple | None) else compare(self, other)

    return operator


def _kind_of_product(a: Kind, b: Kind) -> Kind | None:
    """The kind of `a @ b`, if that sums over an axis."""
    if b is kinds.Matrix:
        return a if a in (kinds.RV, kinds.Matrix) else None
    return {kinds.RV: kinds.Scalar, kinds.Matrix: kinds.CV}.get(a) if b is kinds.CV else None


_product_kind: Callable[[Kind, Kind], Kind | None] = functools.lru_cache(64)(_kind_of_product)


def _product(a: Any, b: Any) -> Any:
    left, right = promoted([raw_of(a, "@"), raw_of(b, "@")])
    if type(a) is kinds.CV and type(b) is kinds.RV:
        return wrap(kinds.Matrix, outer(left, right))
    if (kind := _product_kind(type(a), type(b))) is None:
        fixes = {0: "use * to scale", 1: "transpose a vector with .T, or use tg.dot"}
        fix = "use tg.einsum" if max(a.ndim, b.ndim) > 2 else fixes[min(a.ndim, b.ndim)]
        raise KindError(f"@ cannot multiply {describe(a)} by {describe(b)}; {fix}")
    if left.shape[-1] != right.shape[0]:
        raise ShapeError(
            f"@ cannot multiply {describe(a)} by {describe(b)}, of shapes {a.shape} and {b.shape}: "
            "the left needs as many columns as the right has rows; is a .T missing?"
        )
    return wrap(kind, matmul(left, right))


class Arithmetic(Value):
    __slots__ = ()

    __add__, __radd__ = _operators("+", ops.add)
    __sub__, __rsub__ = _operators("-", ops.subtract)
    __mul__, __rmul__ = _operators("*", ops.multiply)
    __truediv__, __rtruediv__ = _operators("/", ops.divide)
    __floordiv__, __rfloordiv__ = _operators("//", ops.floor_divide)
    __mod__, __rmod__ = _operators("%", ops.remainder)
    __pow__, __rpow__ = _operators("**", ops.power)
    __lt__, __gt__ = _operators("a comparison", ops.less, as_mask)
    __le__, __ge__ = _operators("a comparison", ops.less_equal, as_mask)
    __eq__ = _equality("==", ops.equal)
    __ne__ = _equality("!=", ops.not_equal)
    __hash__ = object.__hash__

    def __matmul__(self, other: Any) -> Any:
        if kind := _product_kind(type(self), type(other)):
            a, b = self._raw, other._raw
            if a.dtype is b.dtype and a.shape[-1] == b.shape[0]:
                return wrap(kind, matmul.apply((a, b), {}))
        is_foreign = not isinstance(other, Value) and _is_foreign(other)
        return NotImplemented if is_foreign else _product(self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return NotImplemented if _is_foreign(other) else _product(other, self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __neg__(self) -> Any:
        return wrap(type(self), ops.negative.unary(self._raw))

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return wrap(type(self), ops.absolute.unary(self._raw))
