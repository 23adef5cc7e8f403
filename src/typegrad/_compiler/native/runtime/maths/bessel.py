"""The modified Bessel functions of degree 0 and 1, plain and scaled by `exp(-|x|)`."""

from ..values import Value
from . import polynomials, scalar
from .exponential import exp, nears_overflow
from .floats import evaluate, fma, sqrt

_ASYMPTOTIC = 8


def i0(x: Value) -> Value:
    """Of degree 0."""
    return scalar.patch(_plain(abs(x), 0), nears_overflow(x), "i0", x)


def i1(x: Value) -> Value:
    """Of degree 1."""
    return scalar.patch(_odd(_plain(abs(x), 1), x), nears_overflow(x), "i1", x)


def i0e(x: Value) -> Value:
    """`i0(x) * exp(-|x|)`."""
    return _scaled(abs(x), 0)


def i1e(x: Value) -> Value:
    """`i1(x) * exp(-|x|)`."""
    return _odd(_scaled(abs(x), 1), x)


def _odd(size: Value, x: Value) -> Value:
    return (x < 0).select(-size, size)  # SciPy's are 0.0 at -0.0.


def _plain(x: Value, degree: int) -> Value:
    return (x < _ASYMPTOTIC).select(_near(x, degree), _far_scaled(x, degree) * exp(x))


def _scaled(x: Value, degree: int) -> Value:
    return (x < _ASYMPTOTIC).select(_near(x, degree) * exp(-x), _far_scaled(x, degree))


def _near(x: Value, degree: int) -> Value:
    series = fma(x * x, evaluate((polynomials.I0, polynomials.I1)[degree], x * x), 1)
    return series * (x * 0.5) if degree else series


def _far_scaled(x: Value, degree: int) -> Value:
    series = (polynomials.I0_FAR, polynomials.I1_FAR)[degree]
    return evaluate(series, 2 * _ASYMPTOTIC / x - 1) / sqrt(x)
