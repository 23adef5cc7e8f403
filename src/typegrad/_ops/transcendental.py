"""Logarithms, roots, and trigonometric and hyperbolic functions.

Where differentiating a rule would cancel or overflow, the rule is a primitive of its own, a
*slope*, so that higher derivatives keep their relative accuracy too.
"""

from __future__ import annotations

import math

import numpy as np

from typegrad._core.primitive import Composite, Elementwise
from typegrad._core.threads import LEAST_SLOW
from typegrad._core.tracing import Raw
from typegrad._ops.elementwise import absolute, equal, exp, ones_of, rint, sqrt, where

LOG_2 = math.log(2)

exp2 = Elementwise("exp2", np.exp2, lambda y, x: LOG_2 * y)
expm1 = Elementwise("expm1", np.expm1, lambda y, x: exp(x))
log1p = Elementwise("log1p", np.log1p, lambda y, x: 1.0 / (1.0 + x))
log2 = Elementwise("log2", np.log2, lambda y, x: (1 / LOG_2) / x)
log10 = Elementwise("log10", np.log10, lambda y, x: (1 / math.log(10)) / x)
cbrt = Elementwise("cbrt", np.cbrt, lambda y, x: (1 / 3) / (y * y))

# Given the length z of (x, y), this is x / z. As for `norm`, it is 0 at the origin, and its
# derivative there is NaN.
_cosine: Composite = Composite(
    "direction_cosine",
    lambda z, x, y: x / where(equal(z, 0.0), 1.0, z),
    None,
    lambda c, z, x, y: _cosine(z, y, x) / z * _cosine(z, y, x),
    lambda c, z, x, y: -c / z * _cosine(z, y, x),
)
hypot = Elementwise(
    "hypot",
    np.hypot,
    lambda z, x, y: _cosine(z, x, y),
    lambda z, x, y: _cosine(z, y, x),
    least_shared=LEAST_SLOW,
)

_one_minus_square = Composite(
    "one_minus_square", lambda x: (1.0 - x) * (1.0 + x), lambda y, x: -2.0 * x
)
_arctan_slope = Composite(
    "arctan_slope", lambda x: 1.0 / (1.0 + x * x), lambda s, x: -2.0 * (x * s) * s
)


def _over_squared_length(numerator: Raw, x: Raw, y: Raw) -> Raw:
    length = hypot(x, y)
    return numerator / length / length


sin: Elementwise = Elementwise("sin", np.sin, lambda y, x: cos.unary(x), least_shared=LEAST_SLOW)
cos: Elementwise = Elementwise("cos", np.cos, lambda y, x: -sin.unary(x), least_shared=LEAST_SLOW)
tan = Elementwise("tan", np.tan, lambda y, x: 1.0 + y * y)
arcsin = Elementwise("arcsin", np.arcsin, lambda y, x: 1.0 / sqrt(_one_minus_square(x)))
arccos = Elementwise("arccos", np.arccos, lambda y, x: -1.0 / sqrt(_one_minus_square(x)))
arctan = Elementwise("arctan", np.arctan, lambda y, x: _arctan_slope(x))
arctan2 = Elementwise(
    "arctan2",
    np.arctan2,
    lambda z, y, x: _over_squared_length(x, x, y),
    lambda z, y, x: _over_squared_length(-y, x, y),
)


def _tanh_slope_formula(y: Raw, x: Raw) -> Raw:
    factor = 1.0 + absolute(y)
    return exp(-2.0 * absolute(x)) * factor * factor


def tanh_slope(y: Raw, x: Raw) -> Raw:
    """1 - tanh(x) ** 2, without the cancellation."""
    sech = np.reciprocal(np.cosh(x))
    return sech * sech


_tanh_slope = Composite(
    "tanh_slope", _tanh_slope_formula, None, lambda s, y, x: -2.0 * y * s, evaluate=tanh_slope
)

sinh: Elementwise = Elementwise("sinh", np.sinh, lambda y, x: cosh(x))
cosh: Elementwise = Elementwise("cosh", np.cosh, lambda y, x: sinh(x))
tanh = Elementwise("tanh", np.tanh, _tanh_slope.binary)
arcsinh = Elementwise("arcsinh", np.arcsinh, lambda y, x: 1.0 / hypot(x, ones_of(x)))
arccosh = Elementwise("arccosh", np.arccosh, lambda y, x: 1.0 / sqrt(x - 1.0) / sqrt(x + 1.0))
arctanh = Elementwise("arctanh", np.arctanh, lambda y, x: 1.0 / _one_minus_square(x))


def polynomial(x: Raw, coefficients: list[float]) -> Raw:
    """Horner's rule, for at least two coefficients that start with the constant term."""
    result = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        result = result * x + coefficient if coefficient else result * x
    return result


def _sinc_formula(x: Raw) -> Raw:
    angle = math.pi * x
    return where(equal(x, 0.0), 1.0, sin(angle) / angle)


def _sinc_derivative_formula(x: Raw, *, order: int) -> Raw:
    # Far from 0, differentiate x * sinc(x) = sin(pi x) / pi, with whole half-turns taken off.
    turns = rint(x)
    parity = 1.0 - 2.0 * absolute(turns - 2.0 * rint(0.5 * turns))
    angle = math.pi * (x - turns)
    waves = [parity * sin(angle), parity * cos(angle)]
    far = 0.0
    for n in range(order + 1):
        far = ((-1) ** (n // 2) * math.pi ** (n - 1) * waves[n % 2] - float(n) * far) / x
    # Near 0 that cancels, so differentiate the Taylor series.
    angle = math.pi * x
    coefficients = [
        math.pi**order * (-1) ** ((m + order) // 2) / ((m + order + 1) * math.factorial(m))
        for m in range(order % 2, 16 + 4 * order, 2)
    ]
    near = polynomial(angle * angle, coefficients)
    return where(absolute(angle) < float(order), near * angle if order % 2 else near, far)


_sinc_derivative: Composite = Composite(
    "sinc_derivative",
    _sinc_derivative_formula,
    lambda y, x, order: _sinc_derivative(x, order=order + 1),
)
sinc = Composite("sinc", _sinc_formula, lambda y, x: _sinc_derivative(x, order=1))
