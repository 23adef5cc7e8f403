"""The logarithm of the gamma function, and its derivative."""

import math
from fractions import Fraction

from ..values import Value
from . import polynomials, scalar
from .exponential import log
from .floats import evaluate, fma, format_of, split

_ASYMPTOTIC = 8  # Below this, the recurrence leads to the interval of a polynomial.
_DIGAMMA_ROOT = Fraction("1.461632144968362341262659542325721328468196204")


def gammaln(x: Value) -> Value:
    """`log |gamma(x)|`. Infinities stay, as in SciPy."""
    is_large, is_small = x >= _ASYMPTOTIC, x < 1.5
    shifted, product = x, x.like(1)
    for _ in range(_ASYMPTOTIC - 2):
        goes_on = shifted >= 2.5
        shifted = goes_on.select(shifted - 1, shifted)
        product = goes_on.select(product * shifted, product)
    t = (x < 0.5).select(x, is_small.select(x - 1, shifted - 2))
    product = (x < 0.5).select(fma(x, x, x), (is_small | is_large).select(x, product))
    logarithm = log(product)
    near = fma(t, evaluate(polynomials.GAMMALN, t), is_small.select(-logarithm, logarithm))

    inverse = 1 / x
    series = evaluate(polynomials.GAMMALN_FAR, inverse * inverse)
    far = fma(x - 0.5, logarithm - 1, fma(inverse, series, (math.log(2 * math.pi) - 1) / 2))
    result = scalar.patch(is_large.select(far, near), x < 0, "gammaln", x)
    return (abs(x) < math.inf).select(result, x)


def digamma(x: Value) -> Value:
    """The derivative of `gammaln`."""
    f, is_negative = x.function, x < 0
    result = f.variable(_positive_digamma(is_negative.select(1 - x, x)))
    with f.when(f.any(is_negative), rarely=True):
        fraction = x - f.intrinsic("rint", x)
        reflection = math.pi / scalar.call("tan", fraction * math.pi)
        reflected = fraction.equals(0).select(math.nan, result.value - reflection)
        result.value = is_negative.select(reflected, result.value)
    return result.value


def _positive_digamma(x: Value) -> Value:
    is_large, is_small = x >= _ASYMPTOTIC, x < 1
    shifted, numerator, denominator = x, x.like(0), x.like(1)  # A sum of reciprocals.
    for _ in range(_ASYMPTOTIC - 2):
        goes_on = shifted > 2
        shifted = goes_on.select(shifted - 1, shifted)
        numerator = goes_on.select(fma(numerator, shifted, denominator), numerator)
        denominator = goes_on.select(denominator * shifted, denominator)
    ends = is_large | is_small
    ratio = ends.select(-1, numerator) / ends.select(x, denominator)
    head, tail = split(_DIGAMMA_ROOT, format_of(x).fraction_bits + 1, 53)
    t = is_small.select(x - (head - 1), shifted - head) - tail
    near = fma(t, evaluate(polynomials.DIGAMMA, t), ratio)

    square = ratio * ratio
    far = log(x) + fma(square, evaluate(polynomials.DIGAMMA_FAR, square), ratio * 0.5)
    return is_large.select(far, near)
