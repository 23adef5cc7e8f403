"""Stand-ins for Python numbers and NumPy arrays whose contents `vmap` or `jit` holds back."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import BOOL, FLOAT32, FLOAT64, INT, DType, Raw, Shape, Tracer, concrete
from typegrad._ops import elementwise as ops
from typegrad._ops.checks import check

_INT_LIMIT = 2**62
# The messages of the checks that Python's own integers would get through.
TOO_WIDE, NO_INTEGER = "an integer outgrew 62 bits", "a power of -1 is no integer"
_TYPES: dict[DType, type] = {BOOL: bool, INT: int, FLOAT64: float, FLOAT32: np.float32}

# A sum of symbolic integers, each times a coefficient; the key None holds the constant.
Terms = dict[Tracer | None, int]


class StagedArray:
    """An `ndarray` that is an input of the machine code. The constructors accept it."""

    __slots__ = ("_raw",)
    python_type = np.ndarray

    def __init__(self, raw: Raw) -> None:
        self._raw = raw

    @property
    def shape(self) -> Shape:
        shape: Shape = self._raw.shape
        return shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        dtype: DType = self._raw.dtype
        return dtype


def python_number(raw: Raw) -> Any:
    """An engine value without axes as a bool, int or float, or as a stand-in for one."""
    if not isinstance(raw, Tracer):
        return raw.item()
    return Number(as_dtype(raw, FLOAT64) if raw.dtype.kind == "f" else raw)


def _binary(rule: Callable[[Any, Any], Any]) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def forward(self: Number, other: object) -> Any:
        return rule(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def reflected(self: Number, other: object) -> Any:
        return rule(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    return forward, reflected


def _dtype(x: Any) -> DType:
    if isinstance(x, Number):
        dtype: DType = x._raw.dtype
        return dtype
    return BOOL if isinstance(x, bool | np.bool_) else INT if hasattr(x, "__index__") else FLOAT64


def _raws(a: Any, b: Any, least: DType = INT) -> list[Raw]:
    dtype = np.result_type(_dtype(a), _dtype(b), least)
    return [as_dtype(x._raw if isinstance(x, Number) else x, dtype) for x in (a, b)]


def _bound(x: Any) -> int:
    return x.bound if isinstance(x, Number) else abs(int(x))


def terms_of(x: Any) -> Terms:
    return (x.terms or {x._raw: 1}) if isinstance(x, Number) else {None: int(x)}


def _arithmetic(primitive: Callable[..., Raw], a: Any, b: Any) -> Number:
    x, y = _raws(a, b)
    if x.dtype != INT:
        return Number(primitive(x, y))
    bound = _bound(a) * _bound(b) if primitive is ops.multiply else _bound(a) + _bound(b)
    # Counting in small steps cannot get from the limit to the end of int64.
    counts = primitive is not ops.multiply and min(_bound(a), _bound(b)) < 2**20
    if bound > _INT_LIMIT and not counts:
        fits = ops.absolute(primitive(*_raws(a, b, FLOAT64))) < float(_INT_LIMIT)
        check(fits, error=OverflowError, message=TOO_WIDE)
    return Number(primitive(x, y), min(bound, _INT_LIMIT), _combined(primitive, a, b))


def _combined(primitive: Callable[..., Raw], a: Any, b: Any) -> Terms | None:
    left, right = terms_of(a), terms_of(b)
    if primitive is ops.multiply:
        factor, terms = (right, left) if isinstance(a, Number) else (left, right)
        return {x: n * factor[None] for x, n in terms.items()} if factor.keys() == {None} else None
    sign = 1 if primitive is ops.add else -1
    merged = {x: left.get(x, 0) + sign * right.get(x, 0) for x in {**left, **right}}
    return merged if len(merged) < 8 else None


def _divided(primitive: Callable[..., Raw], a: Any, b: Any, least: DType = INT) -> Number:
    x, y = _raws(a, b, least)
    check(ops.not_equal(y, 0), error=ZeroDivisionError, message="division by zero")
    bound = _bound(b if primitive is ops.remainder else a) if x.dtype == INT else _INT_LIMIT
    return Number(primitive(x, y), bound)


def _power(a: Any, b: Any) -> Any:
    if FLOAT64 not in (_dtype(a), _dtype(b)):
        if type(b) is int and 1 <= b <= 4:
            return a * 1 if b == 1 else a * _power(a, b - 1)
        if not (isinstance(a, int) and a == -1):
            return operator.index(a) ** operator.index(b)
        check(_raws(a, b)[1] >= 0, error=ArithmeticError, message=NO_INTEGER)
        return 1 - b % 2 * 2
    x, y = _raws(a, b)
    result = ops.power(x, y)
    # Where floats give no finite real number, Python raises or turns to complex numbers.
    is_usual = ops.isfinite(result) | ~(ops.isfinite(x) & ops.isfinite(y))
    check(is_usual, error=ArithmeticError, message="a power is no finite real number")
    return Number(result)


def _compared(primitive: Callable[..., Raw]) -> Callable[[Any, Any], Number]:
    return lambda a, b: Number(primitive(*_raws(a, b, BOOL)))


def _bitwise(primitive: Callable[..., Raw], on_ints: Callable[..., int]) -> Callable[..., Any]:
    def rule(a: Any, b: Any) -> Any:
        if _dtype(a) == _dtype(b) == BOOL:
            return _compared(primitive)(a, b)
        return on_ints(operator.index(a), operator.index(b))

    return rule


class Number:
    """A bool, int or float, with Python's arithmetic. What needs its contents adds a guard.

    An integer knows a `bound` on its magnitude, which spares overflow checks, and its `terms`,
    which give the length of a slice such as `x[i : i + 3]`.
    """

    __slots__ = ("_raw", "bound", "terms")
    __array_ufunc__ = None

    def __init__(self, raw: Raw, bound: int = _INT_LIMIT, terms: Terms | None = None) -> None:
        self._raw = raw
        self.bound = 1 if raw.dtype == BOOL else bound
        self.terms = terms

    @property
    def python_type(self) -> type:
        return _TYPES[self._raw.dtype]

    def item(self) -> Any:
        return concrete(self._raw).item()

    def __bool__(self) -> bool:
        return bool(as_dtype(self._raw, BOOL))

    def __index__(self) -> int:
        return operator.index(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __hash__(self) -> int:
        return hash(self.item())

    def __repr__(self) -> str:
        return f"<a {self.python_type.__name__} that differs between calls or elements>"

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec)

    def __neg__(self) -> Any:
        return Number(-self._raw) if self._raw.dtype == FLOAT64 else 0 - self

    def __pos__(self) -> Any:
        return self + 0 if self._raw.dtype == BOOL else self

    def __abs__(self) -> Number:
        return Number(ops.absolute((+self)._raw), self.bound)

    __add__, __radd__ = _binary(lambda a, b: _arithmetic(ops.add, a, b))
    __sub__, __rsub__ = _binary(lambda a, b: _arithmetic(ops.subtract, a, b))
    __mul__, __rmul__ = _binary(lambda a, b: _arithmetic(ops.multiply, a, b))
    __truediv__, __rtruediv__ = _binary(lambda a, b: _divided(ops.divide, a, b, FLOAT64))
    __floordiv__, __rfloordiv__ = _binary(lambda a, b: _divided(ops.floor_divide, a, b))
    __mod__, __rmod__ = _binary(lambda a, b: _divided(ops.remainder, a, b))
    __pow__, __rpow__ = _binary(_power)
    __and__, __rand__ = _binary(_bitwise(ops.logical_and, operator.and_))
    __or__, __ror__ = _binary(_bitwise(ops.logical_or, operator.or_))
    __xor__, __rxor__ = _binary(_bitwise(ops.not_equal, operator.xor))
    __lt__, __gt__ = _binary(_compared(ops.less))
    __le__, __ge__ = _binary(_compared(ops.less_equal))
    __eq__ = _binary(_compared(ops.equal))[0]
    __ne__ = _binary(_compared(ops.not_equal))[0]


_OPERANDS = (Number, int, float, np.integer, np.floating, np.bool_)
