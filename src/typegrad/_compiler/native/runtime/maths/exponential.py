"""The exponential, the logarithm and their relatives."""

import math
from fractions import Fraction

from ..target import host
from ..values import Value
from . import polynomials, scalar
from .floats import (
    DOUBLE,
    as_bits,
    at_least,
    at_most,
    evaluate,
    exact_product,
    fma,
    format_of,
    from_bits,
    nearest_integer,
    ordered_sum,
    power_of_two,
    split,
    with_sign,
)

_LOG_2 = Fraction("0.6931471805599453094172321214581765680755")
_LOG_10 = Fraction("2.3025850929940456840179914546843642076011")
_SATURATED = 40.0  # exp(-40) is lost when added to 1.


def exp(x: Value, correction: Value | None = None) -> Value:
    """`exp(x + correction)`, where the correction is far below 1."""
    n, whole, high, low = _reduce(_clamp(x))
    r = fma(n, -low, high)
    if correction is not None:
        r += correction
    return _scale(_expm1_near_zero(r) + 1, n, whole)


def nears_overflow(x: Value) -> Value:
    """Whether `exp(|x|)` may overflow where a fraction of it does not."""
    return abs(x) > format_of(x).bias * 0.69


def exp2(x: Value) -> Value:
    """`2 ** x`."""
    limit = format_of(x).bias + format_of(x).fraction_bits + 2
    x = at_most(at_least(x, -limit), limit)
    n, whole = nearest_integer(x, 1)
    return _scale(_expm1_near_zero((x - n) * math.log(2)) + 1, n, whole)


def expm1(x: Value) -> Value:
    """`exp(x) - 1`."""
    format = format_of(x)
    n, whole, high, low = _reduce(
        at_most(at_least(x, -_SATURATED), (format.bias + 1.25) * math.log(2))
    )
    half = power_of_two(whole - 1)  # The whole power can overflow where the result does not.
    result = fma(half, _expm1_near_zero(fma(n, -low, high)), half - 0.5) * 2
    return (abs(x) < 2.0**-60).select(x, result)


def tanh(x: Value) -> Value:
    """The hyperbolic tangent."""
    n, whole, high, low = _reduce(at_most(abs(x) * 2, _SATURATED))
    scale = power_of_two(whole)
    grown = fma(scale, _expm1_near_zero(fma(n, -low, high)), scale - 1)
    return with_sign(grown / (grown + 2), x)


def log(x: Value) -> Value:
    """The natural logarithm."""
    return _log_edges(x, _log_from_parts(*_decompose_any(x)))


def log1p(x: Value) -> Value:
    """`log(1 + x)`."""
    exponent, _ = _decompose(x + 1)
    # (1 + x) / 2^exponent - 1, without the rounding of 1 + x. The last exponents need two steps.
    scale = power_of_two(2 - exponent) * 0.25
    result = _log_from_parts(_to_float(exponent), fma(x, scale, scale - 1))
    return x.equals(0).select(x, _log_edges(x + 1, result))


def log2(x: Value) -> Value:
    """The logarithm to base 2, exact at powers of two."""
    n, f = _decompose_any(x)
    return _log_edges(x, fma(_log1p_near_zero(f), 1 / math.log(2), n))


def log10(x: Value) -> Value:
    """The logarithm to base 10, exact at powers of ten."""
    head, tail = split(1 / _LOG_10, format_of(x).fraction_bits + 1, 53)
    logarithm, error = _long_log(x)
    result = fma(logarithm, head, fma(logarithm, tail, error * head))
    return scalar.patch(result, ~_is_positive_normal(x), "log10", x)


def logit(x: Value) -> Value:
    """`log(x / (1 - x))`, without the rounding of a quotient near 1."""
    excess, nearer_end = x * 2 - 1, (x < 0.5).select(x, 1 - x)
    result = with_sign(log1p(abs(excess) / nearer_end), excess)
    return scalar.patch(result, ~_is_positive_normal(nearer_end), "logit", x)


def _is_positive_normal(x: Value) -> Value:
    return (x >= format_of(x).smallest_normal) & (x < math.inf)


def power(x: Value, y: Value) -> Value:
    """`x ** y`, exact wherever the true result is a float."""
    ordinary = _is_positive_normal(x) & (abs(y) < 2.0**100)
    return scalar.patch(_positive_power(x, y), ~ordinary, "power", x, y)


def _positive_power(x: Value, y: Value) -> Value:
    """`exp(y log x)`, with each step carried as a float and its rounding error."""
    logarithm, logarithm_error = _long_log(x)
    exponent, exponent_error = exact_product(y, logarithm)
    clamped = _clamp(exponent)
    exponent_error = clamped.equals(exponent).select(fma(y, logarithm_error, exponent_error), 0)
    n, whole, high, low = _reduce(clamped)
    r, r_error = ordered_sum(high, fma(n, -low, exponent_error))
    head, head_error = ordered_sum(r.like(1), r)
    tail = fma(r * r, evaluate(polynomials.EXP, r), fma(r_error, head, head_error))
    return _scale(head + tail, n, whole)


def _long_log(x: Value) -> tuple[Value, Value]:
    """The logarithm of a normal number to a dozen more bits than it has, as a sum of two."""
    exponent, mantissa = _decompose(x)
    below = mantissa - 1
    above, above_error = ordered_sum(x.like(2), below)
    reciprocal = 1 / above
    s = below * reciprocal
    s_error = fma(-s, above_error, fma(-s, above, below)) * reciprocal

    square, square_error = exact_product(s, s)
    cube, cube_error = exact_product(square, s)
    two_thirds, two_thirds_error = split(Fraction(2, 3), format_of(x).fraction_bits + 1, 53)
    cubic, cubic_error = exact_product(cube, two_thirds)
    cubic_error = fma(fma(square_error, s, cube_error), two_thirds, cubic_error)
    rest = fma(square, evaluate(polynomials.LOG_TAIL, square), two_thirds_error)
    small = fma(s_error * 2, fma(square, square + 1, 1), fma(cube, rest, cubic_error))

    n, (high, low) = _to_float(exponent), _log_2_parts(x)
    series, series_error = ordered_sum(s * 2, cubic)
    total, total_error = ordered_sum(n * high, series)
    return ordered_sum(total, fma(n, low, total_error + series_error) + small)


def _clamp(x: Value) -> Value:
    """Bring `x` to where its exponential has only just overflowed, or has long vanished.

    At the lower end `_scale` multiplies by an exact zero, which is much faster than an underflow.
    """
    format = format_of(x)
    limit = (format.bias + format.fraction_bits + 2) * math.log(2)
    return at_most(at_least(x, -2 * format.bias * math.log(2)), limit)


def _log_2_parts(x: Value) -> list[float]:
    """log 2 as a head whose product with any exponent is exact, and a tail."""
    return split(_LOG_2, 42 if format_of(x) is DOUBLE else 16, 53)


def _reduce(x: Value) -> tuple[Value, Value, Value, float]:
    """`n` as a float and an integer, and `high` and `low`, with x = n log 2 + (high - n low)."""
    n, whole = nearest_integer(x, 1 / math.log(2))
    head, tail = _log_2_parts(x)
    return n, whole, fma(n, -head, x), tail


def _expm1_near_zero(r: Value) -> Value:
    return fma(r * r, evaluate(polynomials.EXP, r), r)


def _scale(x: Value, n: Value, whole: Value) -> Value:
    """`x * 2 ** n`, which may overflow or be subnormal."""
    f, format = x.function, format_of(x)
    if host().has_avx512 and x.type in ("<8 x double>", "<16 x float>"):
        name = f"llvm.x86.avx512.mask.scalef.{'pd' if format is DOUBLE else 'ps'}.512"
        every_lane, current_rounding = f.constant(f"i{x.lanes}", -1), f.constant("i32", 4)
        return f.external(x.type, name, x, n, x, every_lane, current_rounding)
    half = whole >> 1
    return x * power_of_two(half) * power_of_two(whole - half)


def _decompose(x: Value) -> tuple[Value, Value]:
    """The exponent of a normal number, and its mantissa between sqrt(1/2) and sqrt(2)."""
    bits, fraction_bits = as_bits(x), format_of(x).fraction_bits
    exponent = (bits - as_bits(x.like(math.sqrt(0.5)))) >> fraction_bits
    return exponent, from_bits(bits - (exponent << fraction_bits))


def _decompose_any(x: Value) -> tuple[Value, Value]:
    """Floats `n` and `f` with `x = 2 ** n * (1 + f)`, also for subnormal numbers."""
    is_subnormal = x < format_of(x).smallest_normal
    exponent, mantissa = _decompose(is_subnormal.select(x * 2.0**64, x))
    n = _to_float(exponent)
    return is_subnormal.select(n - 64, n), mantissa - 1


def _to_float(exponent: Value) -> Value:
    format = format_of(exponent)
    if format is DOUBLE and not host().has_avx512:  # Older vectors convert only 32-bit integers.
        exponent = exponent.convert("trunc", "i32")
    return exponent.convert("sitofp", format.element)


def _log1p_near_zero(f: Value) -> Value:
    s = f / (f + 2)
    square = s * s
    return fma(s, fma(square, evaluate(polynomials.LOG, square), -f), f)  # As 2 s = f - s f.


def _log_from_parts(n: Value, f: Value) -> Value:
    """`log(2 ** n * (1 + f))`."""
    head, tail = _log_2_parts(f)
    return fma(n, head, fma(n, tail, _log1p_near_zero(f)))


def _log_edges(x: Value, result: Value) -> Value:
    result = (x < math.inf).select(result, x)
    return x.equals(0).select(-math.inf, (x < 0).select(math.nan, result))
