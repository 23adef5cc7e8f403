"""Arithmetic, comparisons and selection, entry by entry."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

import numpy as np

from typegrad._core.primitive import Composite, Elementwise, Multiple, Only, as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.tracing import DType, Raw, Spec, Tracer

_LARGEST_DOUBLED = 4096
_MULTIPLIED_EXPONENTS = frozenset([*range(-12, -1), *range(2, 13)])

add = Elementwise("add", operator.add, lambda z, x, y: 1.0, lambda z, x, y: 1.0, integers=True)
subtract = Elementwise(
    "subtract", operator.sub, lambda z, x, y: 1.0, lambda z, x, y: -1.0, integers=True
)
multiply = Elementwise(
    "multiply", operator.mul, lambda z, x, y: y, lambda z, x, y: x, integers=True
)
# The second partial goes through the quotient, because y * y overflows long before it does.
divide = Elementwise(
    "divide", operator.truediv, lambda z, x, y: ones_of(z) / y, lambda z, x, y: -z / y
)
negative = Elementwise("negative", operator.neg, lambda y, x: -1.0, integers=True)
floor_divide = Elementwise("floor_divide", operator.floordiv, None, None, integers=True)
remainder = Elementwise(
    "remainder",
    operator.mod,
    lambda z, x, y: 1.0,
    lambda z, x, y: -floor_divide(x, y),
    integers=True,
)
fmod = Elementwise("fmod", np.fmod, lambda z, x, y: 1.0, lambda z, x, y: rint((z - x) / y))

less = Elementwise("less", operator.lt, None, None, boolean=True)
less_equal = Elementwise("less_equal", operator.le, None, None, boolean=True)
equal = Elementwise("equal", operator.eq, None, None, boolean=True)
not_equal = Elementwise("not_equal", operator.ne, None, None, boolean=True)
logical_and = Elementwise("logical_and", operator.and_, None, None, boolean=True)
logical_or = Elementwise("logical_or", operator.or_, None, None, boolean=True)
logical_not = Elementwise("logical_not", operator.invert, None, boolean=True)
isnan = Elementwise("isnan", np.isnan, None, boolean=True)
isinf = Elementwise("isinf", np.isinf, None, boolean=True)
isfinite = Elementwise("isfinite", np.isfinite, None, boolean=True)


def ones_of(x: Raw) -> Raw:
    """The number 1 in the precision of `x`."""
    return x.dtype.type(1)


class _Where(Elementwise):
    def prepare(self, condition: Raw, a: Raw, b: Raw) -> Sequence[Raw]:
        return [condition, *super().prepare(a, b)]


def _select(condition: Raw, a: Raw, b: Raw) -> Raw:
    return np.asarray(np.where(condition, a, b))[()]


where = _Where(
    "where",
    _select,
    None,
    lambda z, condition, a, b: Only(condition),
    lambda z, condition, a, b: Only(~condition),
    integers=True,
)


def _share(beaten: Raw, z: Raw, x: Raw, y: Raw) -> Only:
    """The partial of a maximum or minimum: all for the winner, and half each in a tie."""
    tied = equal(x, y)
    if not isinstance(tied, Tracer) and not np.count_nonzero(tied):
        return Only(~beaten)
    return Only(~beaten, where(tied, 0.5, ones_of(z)))


maximum = Elementwise(
    "maximum",
    np.maximum,
    lambda z, x, y: _share(less(x, y), z, x, y),
    lambda z, x, y: _share(less(y, x), z, x, y),
    integers=True,
)
minimum = Elementwise(
    "minimum",
    np.minimum,
    lambda z, x, y: _share(less(y, x), z, x, y),
    lambda z, x, y: _share(less(x, y), z, x, y),
    integers=True,
)
sign = Elementwise("sign", np.sign, None, integers=True)
absolute = Elementwise("absolute", operator.abs, lambda y, x: sign(x), integers=True)
copysign: Elementwise = Elementwise(
    "copysign", np.copysign, lambda z, x, y: sign(x) * copysign(ones_of(z), y), None
)

floor = Elementwise("floor", np.floor, None)
ceil = Elementwise("ceil", np.ceil, None)
trunc = Elementwise("trunc", np.trunc, None)
rint: Elementwise = Elementwise("rint", np.rint, None)

exp = Elementwise("exp", np.exp, lambda y, x: y)
log = Elementwise("log", np.log, lambda y, x: 1.0 / x)
sqrt = Elementwise("sqrt", np.sqrt, lambda y, x: 0.5 / y)


def _power(x: Raw, y: Raw) -> Raw:
    # For these exponents, products are many times faster than NumPy's general power.
    is_float_array = type(x) is np.ndarray and x.dtype.kind == "f"
    if not is_float_array or type(y) is np.ndarray or y not in _MULTIPLIED_EXPONENTS:
        return x**y
    if y == 2:
        return x * x
    if y < 0:
        return 1 / _power(x, -y)
    even = _power(x * x, y // 2) if y > 3 else x * x
    return even * x if y % 2 else even


def _power_in_base(z: Raw, x: Raw, y: Raw) -> Raw:
    if type(y) is not float and (isinstance(y, Tracer) or np.ndim(y)):
        # At x = y = 0 the factor y is zero, but x ** -1 is not finite.
        return y * power(x, where(equal(y, 0.0) & equal(x, 0.0), ones_of(z), y - 1.0))
    if y == 2:
        if type(x) is np.ndarray and x.size <= _LARGEST_DOUBLED:
            return x + x  # NumPy takes as long again to make an array of a number.
        is_large = math.prod(x.shape) > _LARGEST_DOUBLED and current_stage() is None
        return Multiple(2.0, x) if is_large else y * x
    if y == 0:
        return None
    return 1.0 if y == 1 else y * power(x, y - 1.0)


def _times_logs(z: Raw, x: Raw, y: Raw, *, logs: int) -> Raw:
    # 0 ** y is constant for positive y, although log(0) is not finite.
    factor = log(where(equal(x, 0.0) & less(0.0, y), ones_of(z), x))
    return z * (factor if logs == 1 else power(factor, float(logs)))


def _power_logs_in_base(result: Raw, z: Raw, x: Raw, y: Raw, *, logs: int) -> Raw:
    lower = power(x, y - 1.0)
    fewer = lower if logs == 1 else _power_logs(lower, x, y - 1.0, logs=logs - 1)
    return y * _power_logs(lower, x, y - 1.0, logs=logs) + float(logs) * fewer


# Given z = x ** y, this is z * log(x) ** logs: the derivative of that order in the exponent.
_power_logs: Composite = Composite(
    "power_logs",
    _times_logs,
    None,
    _power_logs_in_base,
    lambda result, z, x, y, logs: _power_logs(z, x, y, logs=logs + 1),
)
power = Elementwise(
    "power",
    _power,
    _power_in_base,
    lambda z, x, y: _power_logs(z, as_dtype(x, z.dtype), y, logs=1),
    integers=True,
)


class _Cast(Elementwise):
    def infer(self, x: Raw, *, dtype: DType) -> Spec:
        return Spec(x.shape, dtype)


cast = _Cast(
    "cast",
    lambda x, dtype: x.astype(dtype),
    lambda y, x, dtype: 1.0 if dtype.kind == "f" else None,
    integers=True,
)


def _same(x: Raw) -> Raw:
    return x


stop_gradient = Elementwise("stop_gradient", _same, None, integers=True, least_shared=math.inf)
# The value leaves the engine here, which a differentiation must refuse.
read = Elementwise("read", _same, None, integers=True, least_shared=math.inf)
# Machine code gives up on a NaN here, in favour of a variant that carries masks.
expect_number = Elementwise("expect_number", _same, lambda y, x: 1.0, least_shared=math.inf)
# The entries that a direction moves. One that is itself being differentiated moves them all.
moves = Elementwise("moves", lambda x: x != 0, None, boolean=True)
