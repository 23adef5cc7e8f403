"""The operators of the differentiable kinds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from typegrad._core.primitive import Elementwise
from typegrad._core.tracing import Raw
from typegrad._ops import elementwise as ops
from typegrad._ops.products import matmul, outer
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad._values.convert import is_number
from typegrad._values.operands import broadcast_kind, by_rank, operands, promoted, raw_of
from typegrad._values.standins import StagedArray
from typegrad.errors import KindError, ShapeError

Operator = Callable[[Any, Any], Any]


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
            if a.dtype is b.dtype and (kind is kinds.Scalar or a.shape == b.shape):
                return typed(kind, apply(a, b))
        elif isinstance(other, (float, int)):
            return typed(kind, apply(a, float(other)))
        elif isinstance(other, Arithmetic) and a.dtype is other._raw.dtype:
            if not other._raw.shape:
                return typed(kind, apply(a, other._raw))
            if kind is kinds.Scalar:
                return typed(type(other), apply(a, other._raw))
            kind, (a, b) = broadcast_kind(symbol, (self, other))
            return typed(kind, apply(a, b))
        elif not isinstance(other, Value) and _is_foreign(other):
            return NotImplemented
        return general(self, other)

    def reflected(self: Any, other: Any) -> Any:
        if isinstance(other, (float, int)):
            return typed(type(self), apply(float(other), self._raw))
        return NotImplemented if _is_foreign(other) else general(other, self)

    return forward, reflected


def _equality(symbol: str, primitive: Elementwise) -> Operator:
    compare, _ = _operators(symbol, primitive, as_mask)

    def operator(self: Any, other: Any) -> Any:
        return NotImplemented if isinstance(other, str | tuple | None) else compare(self, other)

    return operator


def _product(a: Any, b: Any) -> Any:
    left, right = raw_of(a, "@"), raw_of(b, "@")
    if left.dtype is not right.dtype:
        left, right = promoted([left, right])
    if type(a) is kinds.CV and type(b) is kinds.RV:
        return wrap(kinds.Matrix, outer(left, right))
    if type(a) not in (kinds.RV, kinds.Matrix) or type(b) not in (kinds.CV, kinds.Matrix):
        fixes = {0: "use * to scale", 1: "transpose a vector with .T, or use tg.dot"}
        fix = fixes.get(min(a.ndim, b.ndim), "use tg.einsum")
        raise KindError(f"@ cannot multiply {describe(a)} by {describe(b)}; {fix}")
    if left.shape[-1] != right.shape[0]:
        raise ShapeError(
            f"@ cannot multiply {describe(a)} by {describe(b)}, of shapes {a.shape} and {b.shape}: "
            "the left needs as many columns as the right has rows; is a .T missing?"
        )
    return by_rank(matmul.apply((left, right), {}), kinds.RV if type(a) is kinds.RV else kinds.CV)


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
