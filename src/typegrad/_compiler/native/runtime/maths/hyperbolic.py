"""The hyperbolic functions and their inverses, beside `tanh`."""

from ..values import Value
from . import scalar
from .exponential import exp, expm1, log1p, nears_overflow
from .floats import fma, sqrt, with_sign

_LARGEST_SQUARED = 1e18


def sinh(x: Value) -> Value:
    """The hyperbolic sine."""
    grown = expm1(abs(x))
    result = with_sign((grown + grown / (grown + 1)) * 0.5, x)
    return scalar.patch(result, nears_overflow(x), "sinh", x)


def cosh(x: Value) -> Value:
    """The hyperbolic cosine."""
    grown = exp(abs(x))
    return scalar.patch(fma(grown, 0.5, 0.5 / grown), nears_overflow(x), "cosh", x)


def arcsinh(x: Value) -> Value:
    """The inverse hyperbolic sine."""
    size = abs(x)
    result = with_sign(log1p(size + x * x / (sqrt(fma(x, x, 1)) + 1)), x)
    return scalar.patch(result, size > _LARGEST_SQUARED, "arcsinh", x)


def arccosh(x: Value) -> Value:
    """The inverse hyperbolic cosine."""
    excess = x - 1
    result = log1p(excess + sqrt(excess * (x + 1)))
    return scalar.patch(result, (x < 1) | (x > _LARGEST_SQUARED), "arccosh", x)


def arctanh(x: Value) -> Value:
    """The inverse hyperbolic tangent."""
    size = abs(x)
    return with_sign(log1p(size / (1 - size) * 2) * 0.5, x)
