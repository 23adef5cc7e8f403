"""Error functions, Bessel functions, and the terms of log-likelihoods."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from typegrad._core.primitive import Composite, Elementwise
from typegrad._core.threads import LEAST_SLOW
from typegrad._core.tracing import Raw
from typegrad._ops.elementwise import (
    absolute,
    divide,
    equal,
    exp,
    isnan,
    log,
    power,
    sign,
    sqrt,
    where,
)
from typegrad._ops.shortcuts import is_surely_false
from typegrad._ops.transcendental import log1p, polynomial


@functools.cache
def from_scipy(name: str) -> Callable[..., Raw]:
    from scipy import special

    function: Callable[..., Raw] = getattr(special, name)
    return function


def _call_scipy(name: str, *args: Raw) -> Raw:
    return from_scipy(name)(*args)


class SciPy(Elementwise):
    """A function of `scipy.special`, whose slow import waits until one is evaluated."""

    def __init__(self, name: str, *partials: Callable[..., Raw] | None) -> None:
        super().__init__(
            name, functools.partial(_call_scipy, name), *partials, least_shared=LEAST_SLOW
        )


_ERF_SCALE = 2 / math.sqrt(math.pi)
_ROOT_2 = math.sqrt(2)
_ROOT_TAU = math.sqrt(math.tau)

_bell = Composite(
    "bell", lambda x, rate: exp(-rate * x * x), lambda y, x, rate: -2 * rate * (x * y)
)
erf = SciPy("erf", lambda y, x: _ERF_SCALE * _bell(x, rate=1.0))
erfc = SciPy("erfc", lambda y, x: -_ERF_SCALE * _bell(x, rate=1.0))
erfinv = SciPy("erfinv", lambda y, x: _bell(y, rate=-1.0) / _ERF_SCALE)
erfcinv = SciPy("erfcinv", lambda y, x: _bell(y, rate=-1.0) / -_ERF_SCALE)
ndtr = SciPy("ndtr", lambda y, x: (1 / _ROOT_TAU) * _bell(x, rate=0.5))
ndtri = SciPy("ndtri", lambda y, x: _ROOT_TAU * _bell(y, rate=-0.5))


def _tail_ratio_formula(x: Raw, *, order: int) -> Raw:
    # The ratios obey 1 / r[n - 1] = 2 x + 2 n r[n], which for large x is stable only downwards.
    upwards = erfcx(x) / _ERF_SCALE
    for n in range(1, order + 1):
        upwards = (0.5 / upwards - x) / float(n)
    is_far = x > 4.0
    if is_surely_false(is_far):
        return upwards
    downwards = 0.0
    for n in range(18 + 2 * order, order, -1):
        downwards = 0.5 / (x + float(n) * downwards)
    return where(is_far, downwards, upwards)


def _tail_ratio_slope(ratio: Raw, x: Raw, *, order: int) -> Raw:
    return ratio * (2.0 * order * ratio - 2.0 * (order + 1) * _tail_ratio(x, order=order + 1))


# The ratio of a repeated integral of erfc to the one before it.
_tail_ratio = Composite("tail_ratio", _tail_ratio_formula, _tail_ratio_slope)
erfcx = SciPy("erfcx", lambda y, x: -2.0 * y * _tail_ratio(x, order=1))
_log_ndtr_slope = Composite(
    "log_ndtr_slope",
    lambda x: (2 / _ROOT_TAU) / erfcx(x * (-1 / _ROOT_2)),
    lambda s, x: s * (-_ROOT_2 * _tail_ratio(x * (-1 / _ROOT_2), order=1)),
)
log_ndtr = SciPy("log_ndtr", lambda y, x: _log_ndtr_slope(x))

logit = SciPy("logit", lambda y, x: 1.0 / (x * (1.0 - x)))


def _zero_or_quotient_formula(x: Raw, y: Raw, *, times: int) -> Raw:
    return where(equal(x, 0.0), 0.0, functools.reduce(divide, [y] * times, x))


# x / y ** times, where a zero x stays zero for every y.
_zero_or_quotient: Composite = Composite(
    "zero_or_quotient",
    _zero_or_quotient_formula,
    lambda z, x, y, times: power(y, -float(times)),
    lambda z, x, y, times: -float(times) * _zero_or_quotient(x, y, times=times + 1),
)


def _times_logarithm(name: str, logarithm: Elementwise, offset: float) -> Composite:
    return Composite(
        name,
        lambda x, y: where(equal(x, 0.0) & ~isnan(y), 0.0, x * logarithm(y)),
        lambda z, x, y: logarithm(y),
        lambda z, x, y: _zero_or_quotient(x, offset + y if offset else y, times=1),
    )


xlogy = _times_logarithm("xlogy", log, 0.0)
xlog1py = _times_logarithm("xlog1py", log1p, 1.0)


def _bessel_slope(y: Raw, x: Raw, *, degree: int) -> Raw:
    below = (i0, i1)[degree - 1](x) if degree < 3 else _bessel(x, degree=degree - 1)
    return 0.5 * below + 0.5 * _bessel(x, degree=degree + 1)


_iv = SciPy("iv", None, None)
_bessel = Composite("bessel", lambda x, degree: _iv(x.dtype.type(degree), x), _bessel_slope)
i1 = SciPy("i1", lambda y, x: _bessel_slope(y, x, degree=1))
i0 = SciPy("i0", lambda y, x: i1(x))


def _scaled_bessel_near(x: Raw, degree: int, order: int) -> Raw:
    """Differentiate the mean of exp(x (cos t - 1)) cos(degree t) over a half-turn."""
    count, result = 22 + order, 0.0
    for k in range(count):
        cosine = math.cos(math.pi * (k + 0.5) / count)
        result = result + (cosine - 1) ** order * cosine**degree / count * exp((cosine - 1) * x)
    return result


def _scaled_bessel_far(x: Raw, degree: int, order: int) -> Raw:
    """Differentiate the asymptotic series."""
    term, coefficients = 1 / _ROOT_TAU, []
    for k in range(24):
        coefficients.append(term * math.prod(-k - 0.5 - j for j in range(order)))
        term *= ((2 * k + 1) ** 2 - 4 * degree**2) / (8 * (k + 1))
    return polynomial(1.0 / x, [0.0] * order + coefficients) / sqrt(x)


def _scaled_bessel_formula(x: Raw, *, degree: int, order: int) -> Raw:
    # The textbook rules subtract nearly equal functions, and divide by x.
    size = absolute(x)
    is_far, result = size >= 20.0, _scaled_bessel_near(size, degree, order)
    if not is_surely_false(is_far):
        result = where(is_far, _scaled_bessel_far(size, degree, order), result)
    return sign(x) * result if (degree + order) % 2 else result


_scaled_bessel_derivative: Composite = Composite(
    "scaled_bessel_derivative",
    _scaled_bessel_formula,
    lambda y, x, degree, order: _scaled_bessel_derivative(x, degree=degree, order=order + 1),
)
i0e = SciPy("i0e", lambda y, x: _scaled_bessel_derivative(x, degree=0, order=1))
i1e = SciPy("i1e", lambda y, x: _scaled_bessel_derivative(x, degree=1, order=1))
