"""The gamma function and its relatives.

A polygamma function is a sum of powers of 1 / (x + k) for the first few k, and then a series in
the next such reciprocal. Both are polynomials, so differences can be taken without cancelling.
"""

from __future__ import annotations

import functools
import math

from typegrad._core.primitive import Composite
from typegrad._core.tracing import FLOAT64, Raw
from typegrad._ops.elementwise import absolute, rint, where
from typegrad._ops.shortcuts import is_surely_false
from typegrad._ops.special import SciPy, from_scipy
from typegrad._ops.transcendental import log1p, polynomial, tan

_EVEN_BERNOULLI = [1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510]
_MOST_BY_ZETA = 256  # Entries. SciPy's function starts sooner than the formula, but is slower.


def polygamma(order: int, x: Raw) -> Raw:
    return _polygamma(x, order=order) if order else digamma(x)


@functools.cache
def _expansion(order: int) -> tuple[int, list[float], list[float]]:
    """How many first terms there are, their polynomial, and the series without its logarithm."""
    sign = -((-1.0) ** order)
    first = [0.0] * (order + 1) + [sign * math.factorial(order)]
    series = [0.0] * order + [sign * math.factorial(order - 1) if order else 0.0, first[-1] / 2]
    for k, bernoulli in enumerate(_EVEN_BERNOULLI, start=1):
        ratio = math.factorial(2 * k + order - 1) / math.factorial(2 * k)
        series += [sign * bernoulli * ratio, 0.0]
    return 10 + order, first, series[:-1]


def _cotangent_derivative(x: Raw, order: int) -> Raw:
    """A derivative of pi cot(pi x), which is a polynomial in the cotangent."""
    coefficients = [0.0, math.pi]
    for _ in range(order):
        slope = [-math.pi * k * c for k, c in enumerate(coefficients)][1:]
        coefficients = [a + b for a, b in zip([*slope, 0.0, 0.0], [0.0, 0.0, *slope])]
    return polynomial(1.0 / tan(math.pi * (x - rint(x))), coefficients)


def _polygamma_formula(x: Raw, *, order: int) -> Raw:
    count, first, series = _expansion(order)
    is_negative = x < 0.0
    needs_reflection = not is_surely_false(is_negative)
    if not needs_reflection and x.size <= _MOST_BY_ZETA and x.dtype == FLOAT64:
        return first[-1] * from_scipy("zeta")(order + 1, x)
    positive = where(is_negative, 1.0 - x, x) if needs_reflection else x
    result = polynomial(1.0 / (positive + float(count)), series)
    for k in reversed(range(count)):
        result = result + polynomial(1.0 / (positive + float(k)), first)
    if not needs_reflection:
        return result
    return where(is_negative, (-1.0) ** order * result - _cotangent_derivative(x, order), result)


_polygamma = Composite("polygamma", _polygamma_formula, lambda y, x, order: polygamma(order + 1, x))
digamma = SciPy("digamma", lambda y, x: polygamma(1, x))
gammaln = SciPy("gammaln", lambda y, x: digamma(x))
gamma = SciPy("gamma", lambda y, x: y * digamma(x))


def _polynomial_drop(x: Raw, step: Raw, coefficients: list[float]) -> Raw:
    """p(1 / x) - p(1 / (x + step)), by Horner's rule for the divided difference."""
    u, v = 1.0 / x, 1.0 / (x + step)
    at_v = slope = coefficients[-1]
    for coefficient in reversed(coefficients[1:-1]):
        at_v = at_v * v + coefficient if coefficient else at_v * v
        slope = slope * u + at_v
    return step * v * u * slope


def _polygamma_drop_formula(x: Raw, step: Raw, *, order: int) -> Raw:
    here = polygamma(order, x)
    plain = here - polygamma(order, x + step)
    cancels = (absolute(plain) < 0.02 * absolute(here)) & (x > 0.0) & (x + step > 0.0)
    if is_surely_false(cancels):
        return plain
    count, first, series = _expansion(order)
    drop = _polynomial_drop(x + float(count), step, series)
    if not order:
        drop = drop - log1p(step / (x + float(count)))
    for k in reversed(range(count)):
        drop = drop + _polynomial_drop(x + float(k), step, first)
    return where(cancels, drop, plain)


# polygamma(order, x) - polygamma(order, x + step)
_polygamma_drop: Composite = Composite(
    "polygamma_drop",
    _polygamma_drop_formula,
    lambda z, x, step, order: _polygamma_drop(x, step, order=order + 1),
    lambda z, x, step, order: -polygamma(order + 1, x + step),
)
betaln = SciPy(
    "betaln",
    lambda z, a, b: _polygamma_drop(a, b, order=0),
    lambda z, a, b: _polygamma_drop(b, a, order=0),
)
