"""The error function and the normal distribution."""

import math

from ..values import Value
from . import polynomials
from .exponential import exp
from .floats import at_most, evaluate, exact_product, fma, with_sign

_VANISHED = 28.0  # From here on, erfc rounds to zero.


def erf(x: Value) -> Value:
    """The error function."""
    return (abs(x) < 1).select(_erf_near_zero(x), with_sign(1 - _tail(x, 1), x))


def erfc(x: Value) -> Value:
    """`1 - erf(x)`."""
    return _erfc(x, 1)


def ndtr(x: Value) -> Value:
    """The standard normal distribution function."""
    return _erfc(-x, 0.5) * 0.5


def _erfc(x: Value, rate: float) -> Value:
    """`erfc(sqrt(rate) * x)`."""
    scaled, tail = x * math.sqrt(rate), _tail(x, rate)
    return (abs(scaled) < 0.5).select(1 - _erf_near_zero(scaled), (x < 0).select(2 - tail, tail))


def _erf_near_zero(x: Value) -> Value:
    return fma(x, evaluate(polynomials.ERF, x * x), x)


def _tail(x: Value, rate: float) -> Value:
    """`erfc(sqrt(rate) * |x|)`. The exponent comes from `x` itself, as it magnifies any error."""
    size = at_most(abs(x), _VANISHED / math.sqrt(rate))
    scaled = size * math.sqrt(rate)
    t = fma(scaled / (scaled + 4), 2, -1)
    factor = (evaluate(polynomials.ERFC, t) + 1) / fma(scaled, 2, 1)
    return exp(*exact_product(size * -rate, size)) * factor
