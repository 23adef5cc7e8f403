"""The error function and the normal distribution."""

import math

from ..values import Value
from . import polynomials, scalar
from .exponential import exp, log, log1p
from .floats import at_most, evaluate, exact_product, fma, format_of, with_sign

_OUT_OF_RANGE = 40.0  # The exponential of half its square overflows.
_CENTRE = 3.125  # Of the interval on which `polynomials.ERFINV` holds.


def erf(x: Value) -> Value:
    """The error function."""
    return (abs(x) < 1).select(_erf_near_zero(x), with_sign(1 - _tail(x, 1), x))


def erfc(x: Value) -> Value:
    """`1 - erf(x)`."""
    return _erfc(x, 1)


def ndtr(x: Value) -> Value:
    """The standard normal distribution function."""
    return _erfc(-x, 0.5) * 0.5


def log_ndtr(x: Value) -> Value:
    """The logarithm of `ndtr`."""
    # Beyond this size, the exponent alone decides the result.
    size = at_most(abs(x), 2.0 ** (format_of(x).fraction_bits // 2 + 4))
    half = _scaled_tail(size * math.sqrt(0.5)) * 0.5
    logarithm = log1p((x < 0).select(half - 1, -half * _bell(x, 0.5)))
    return (x < 0).select(fma(x * -0.5, x, logarithm), logarithm)


def erfcx(x: Value) -> Value:
    """`erfc(x) * exp(x * x)`."""
    scaled = _scaled_tail(abs(x))
    return (x < 0).select(fma(_bell(x, -1), 2, -scaled), scaled)


def erfinv(x: Value) -> Value:
    """The inverse of `erf`."""
    return _inverse(x + 0, (1 - x) * (1 + x), "erfinv", x)  # SciPy's is 0.0 at -0.0.


def erfcinv(x: Value) -> Value:
    """The inverse of `erfc`."""
    return _inverse(-(x - 1), x * (2 - x), "erfcinv", x)  # SciPy's is -0.0 at 1.


def ndtri(x: Value) -> Value:
    """The inverse of `ndtr`."""
    return _inverse((x - 0.5) * math.sqrt(8), x * (1 - x) * 4, "ndtri", x)


def _inverse(multiple: Value, gap: Value, name: str, x: Value) -> Value:
    """`multiple * erfinv(y) / y`, where `gap` is `1 - y * y`.

    The library takes the far tails, in which one of a thousand uniform numbers lies.
    """
    result = multiple * evaluate(polynomials.ERFINV, -_CENTRE - log(gap))
    return scalar.patch(result, gap < math.exp(-2 * _CENTRE), name, x)


def _erfc(x: Value, rate: float) -> Value:
    """`erfc(sqrt(rate) * x)`."""
    scaled, tail = x * math.sqrt(rate), _tail(x, rate)
    return (abs(scaled) < 0.5).select(1 - _erf_near_zero(scaled), (x < 0).select(2 - tail, tail))


def _erf_near_zero(x: Value) -> Value:
    return fma(x, evaluate(polynomials.ERF, x * x), x)


def _tail(x: Value, rate: float) -> Value:
    """`erfc(sqrt(rate) * |x|)`."""
    return _bell(x, rate) * _scaled_tail(abs(x) * math.sqrt(rate))


def _bell(x: Value, rate: float) -> Value:
    """`exp(-rate * x * x)`, without the rounding of the square, which it would magnify."""
    size = at_most(abs(x), _OUT_OF_RANGE)
    return exp(*exact_product(size * -rate, size))


def _scaled_tail(x: Value) -> Value:
    """`erfcx` of a number that is not negative."""
    finite = at_most(x, 1e30)
    t = fma(finite / (finite + 4), 2, -1)
    return (evaluate(polynomials.ERFC, t) + 1) * 0.5 / (x + 0.5)
