"""Arithmetic, rounding and selection, entry by entry."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Protocol, TypeVar, cast, overload

import numpy as np

from typegrad._core.tracing import Raw
from typegrad._functions.arguments import scalar
from typegrad._ops import elementwise as ops
from typegrad._ops.shortcuts import is_surely_false
from typegrad._trees.tree import map_typed
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import outlived, wrap
from typegrad._values.convert import integer
from typegrad._values.discrete import mask_from
from typegrad._values.kinds import Differentiable, Mask, Scalar
from typegrad._values.operands import elementwise, operands, unary
from typegrad._values.standins import python_number
from typegrad._values.typevars import ElementsT, Number, ValueT, binary

__all__ = [
    "abs",
    "absolute",
    "ceil",
    "clip",
    "copysign",
    "fabs",
    "floor",
    "fmax",
    "fmin",
    "fmod",
    "heaviside",
    "isfinite",
    "isinf",
    "isnan",
    "maximum",
    "minimum",
    "mod",
    "nan_to_num",
    "negative",
    "pow",
    "power",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "sign",
    "square",
    "stop_gradient",
    "trunc",
    "where",
]


T = TypeVar("T")


def abs(x: ElementsT, /) -> ElementsT:
    """The absolute value. Its derivative at 0 is 0."""
    return unary("abs", ops.absolute, x)


def negative(x: ElementsT, /) -> ElementsT:
    """`-x`."""
    return unary("negative", ops.negative, x)


def sign(x: ElementsT, /) -> ElementsT:
    """-1, 0 or 1. Its derivative is 0."""
    return unary("sign", ops.sign, x)


@binary
def copysign(a: Any, b: Any, /) -> Any:
    """The magnitude of `a` with the sign of `b`."""
    return elementwise("copysign", ops.copysign, a, b)


def square(x: ElementsT, /) -> ElementsT:
    """`x * x`."""
    return unary("square", lambda x: ops.power(x, 2.0), x)


def reciprocal(x: ElementsT, /) -> ElementsT:
    """`1 / x`."""
    return unary("reciprocal", lambda x: 1.0 / x, x)


@binary
def power(a: Any, b: Any, /) -> Any:
    """`a ** b`, which is NaN, never complex, for a fraction of a negative base."""
    return elementwise("power", ops.power, a, b)


@binary
def remainder(a: Any, b: Any, /) -> Any:
    """`a % b`, which has the sign of `b`."""
    return elementwise("remainder", ops.remainder, a, b)


@binary
def fmod(a: Any, b: Any, /) -> Any:
    """The remainder that has the sign of `a`, as in C."""
    return elementwise("fmod", ops.fmod, a, b)


def floor(x: ElementsT, /) -> ElementsT:
    """Round down. Its derivative is 0."""
    return unary("floor", ops.floor, x)


def ceil(x: ElementsT, /) -> ElementsT:
    """Round up. Its derivative is 0."""
    return unary("ceil", ops.ceil, x)


def trunc(x: ElementsT, /) -> ElementsT:
    """Round towards 0. Its derivative is 0."""
    return unary("trunc", ops.trunc, x)


def rint(x: ElementsT, /) -> ElementsT:
    """Round to the nearest whole number, halves to even. Its derivative is 0."""
    return unary("rint", ops.rint, x)


def round(x: ElementsT, /, decimals: int = 0) -> ElementsT:
    """Round to that many decimal places, halves to even. Its derivative is 0."""
    places = integer(decimals, "the decimals of round")
    return unary("round", functools.partial(_rounded, places=places) if places else ops.rint, x)


def _rounded(x: Raw, places: int) -> Raw:
    scale = x.dtype.type(np.power(10.0, -places if places < 0 else places))
    count = ops.rint(x / scale if places < 0 else x * scale)
    rounded = count * scale if places < 0 else count / scale
    if is_surely_false(~ops.isfinite(rounded)):
        return rounded
    # Where the count overflows, `x` has no such digit. Where the scale does, 0 is still 0.
    rounded = ops.where(ops.equal(count, 0.0), count, rounded)
    return ops.where(ops.isfinite(count), rounded, ops.stop_gradient(x))


def _heaviside(x: Raw, at_zero: Raw) -> Raw:
    return ops.where(ops.equal(x, 0.0), at_zero, 0.5 * ops.sign(x) + 0.5)


@binary
def heaviside(x: Any, at_zero: Any, /) -> Any:
    """0 where `x` is negative, 1 where it is positive, and else `at_zero`."""
    return elementwise("heaviside", _heaviside, x, at_zero)


@binary
def maximum(a: Any, b: Any, /) -> Any:
    """The larger of the two, or NaN if one is. In a tie they share the derivative equally."""
    return elementwise("maximum", ops.maximum, a, b)


@binary
def minimum(a: Any, b: Any, /) -> Any:
    """The smaller of the two, or NaN if one is. In a tie they share the derivative equally."""
    return elementwise("minimum", ops.minimum, a, b)


def _skipping_nan(choose: Callable[[Raw, Raw], Raw]) -> Callable[[Raw, Raw], Raw]:
    def function(a: Raw, b: Raw) -> Raw:
        chosen = choose(a, b)
        if is_surely_false(ops.isnan(chosen)):
            return chosen
        return ops.where(ops.isnan(b), a, ops.where(ops.isnan(a), b, chosen))

    return function


@binary
def fmax(a: Any, b: Any, /) -> Any:
    """`maximum`, but a NaN gives way to the other operand."""
    return elementwise("fmax", _skipping_nan(ops.maximum), a, b)


@binary
def fmin(a: Any, b: Any, /) -> Any:
    """`minimum`, but a NaN gives way to the other operand."""
    return elementwise("fmin", _skipping_nan(ops.minimum), a, b)


@overload
def clip(x: ElementsT, /, min: Number | None = None, max: Number | None = None) -> ElementsT: ...
@overload
def clip(
    x: ValueT,
    /,
    min: ValueT | Scalar | Number | None = None,
    max: ValueT | Scalar | Number | None = None,
) -> ValueT: ...
@overload
def clip(
    x: Differentiable | Number,
    /,
    min: Differentiable | Number | None = None,
    max: Differentiable | Number | None = None,
) -> Any: ...
def clip(x: Any, /, min: Any = None, max: Any = None) -> Any:
    """`minimum(maximum(x, min), max)`, so at a bound `x` gets half of the derivative."""
    if min is not None and max is not None:
        return elementwise("clip", lambda x, a, b: ops.minimum(ops.maximum(x, a), b), x, min, max)
    if min is not None:
        return elementwise("clip", ops.maximum, x, min)
    if max is not None:
        return elementwise("clip", ops.minimum, x, max)
    return elementwise("clip", lambda x: x, x)


@overload
def where(
    condition: Mask[ValueT], a: ValueT | Scalar | Number, b: ValueT | Scalar | Number, /
) -> ValueT: ...
@overload
def where(
    condition: Mask[Any] | bool | np.bool_,
    a: Differentiable | Number,
    b: Differentiable | Number,
    /,
) -> Any: ...
def where(condition: Any, a: Any, b: Any, /) -> Any:
    """`a` where the condition holds, else `b`.

    What is not selected adds nothing to a derivative, even if it is NaN or infinite there.
    """
    kind, raws = operands("where", a, b, mask=mask_from(condition, "where"))
    return wrap(kind, ops.where(*raws))


def nan_to_num(
    x: ElementsT, /, *, nan: float = 0.0, posinf: float | None = None, neginf: float | None = None
) -> ElementsT:
    """Replace NaN by `nan`, and infinities by the given numbers or else the largest finite ones."""

    def replace(x: Raw) -> Raw:
        given = [n if n is None else scalar("nan_to_num", n, x.dtype) for n in (posinf, neginf)]
        for_nan = scalar("nan_to_num", nan, x.dtype)
        if is_surely_false(~ops.isfinite(x)):
            return x
        largest, result = np.finfo(x.dtype).max, ops.where(ops.isnan(x), for_nan, x)
        for direction, number in zip((1, -1), given):
            number = direction * largest if number is None else number
            result = ops.where(ops.equal(x, direction * np.inf), number, result)
        return result

    return unary("nan_to_num", replace, x)


class _Predicate(Protocol):
    @overload
    def __call__(self, x: Number, /) -> bool: ...
    @overload
    def __call__(self, x: ValueT, /) -> Mask[ValueT]: ...


def _predicate(function: Callable[[Any], Any]) -> _Predicate:
    return cast(_Predicate, function)


def _mask(what: str, test: Callable[[Raw], Raw], x: Any) -> Any:
    kind, (raw,) = operands(what, x)
    return python_number(test(raw)) if kind is None else as_mask(kind, test(raw))


@_predicate
def isnan(x: Any, /) -> Any:
    """The mask of the entries that are NaN."""
    return _mask("isnan", ops.isnan, x)


@_predicate
def isinf(x: Any, /) -> Any:
    """The mask of the entries that are infinite."""
    return _mask("isinf", ops.isinf, x)


@_predicate
def isfinite(x: Any, /) -> Any:
    """The mask of the entries that are neither infinite nor NaN."""
    return _mask("isfinite", ops.isfinite, x)


def stop_gradient(x: T, /) -> T:
    """A value, or a structure of values, as a constant to every enclosing differentiation."""

    def stopped(value: Any) -> Any:
        return wrap(type(value), ops.stop_gradient(outlived(value._raw)))

    return cast(T, map_typed(stopped, x, Differentiable))


# NumPy's other names for them.
absolute = abs
fabs = abs
mod = remainder
pow = power
