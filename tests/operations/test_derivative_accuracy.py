"""Elementwise derivatives against mpmath, over the whole range of float64."""

import functools
import itertools
import math

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import typegrad as tg
from typegrad import CV, special

MAGNITUDES = [1e-300, 1e-160, 1e-70, 1e-17, 1e-9, 1e-4, 0.03, 0.31, 0.5, 0.77, 1 - 1e-3]
MAGNITUDES += [1.0, 1 + 1e-3, 1.9, 3.3, 4.6, 5.5, 9.1, 19.0, 21.3, 26.0, 37.0, 45.0, 300.0, 700.0]
MAGNITUDES += [1e4 + 0.3, 1e6, 1e9 + 0.3, 1e17, 1e70, 1e150, 1e200, 1.7e308]
EVERYWHERE = [0.0, *MAGNITUDES, *(-x for x in MAGNITUDES)]
POSITIVE = MAGNITUDES
UNIT = [x for x in EVERYWHERE if abs(x) < 1]
PROBABILITY = [x for x in UNIT if x > 0]
NO_POLE = [x for x in EVERYWHERE if x > 0 or (x % 1 and x > -1e5)]
NONZERO = EVERYWHERE[1:]
MODERATE = [x for x in EVERYWHERE if abs(x) < 1e3]  # Beyond, these are 0 or overflow.
PERIODIC = {tg.sin, tg.cos, tg.tan, tg.sinc}
WORST_CONDITION = 1500  # exp(-x * x) reaches 1400 before it underflows.


def exp(x):
    """Far beyond float64's range mpmath is slow, and the size no longer matters."""
    return mp.exp(max(min(x, 10**5), -(10**5)))


def expit(x):
    return 1 / (1 + exp(-x))


def density(x):
    return exp(-x * x / 2) / mp.sqrt(2 * mp.pi)


def erfcx(x):
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 50 else mp.exp(x * x) * mp.erfc(x)


def erfcinv(p):
    y = mp.mpf(scipy.special.erfcinv(float(p)))
    for _ in range(8):
        y += (mp.erfc(y) - p) * mp.exp(y * y) * mp.sqrt(mp.pi) / 2
    return y


def scaled_bessel(degree, x):
    return mp.besseli(degree, x) * mp.exp(-abs(x))


# The first derivative by the textbook, which needs no care at this precision.
UNARY = {
    tg.exp: (mp.exp, MODERATE),
    tg.exp2: (lambda x: 2**x * mp.ln2, MODERATE),
    tg.expm1: (mp.exp, MODERATE),
    tg.log: (lambda x: 1 / x, POSITIVE),
    tg.log2: (lambda x: 1 / x / mp.ln2, POSITIVE),
    tg.log10: (lambda x: 1 / x / mp.ln10, POSITIVE),
    tg.log1p: (lambda x: 1 / (1 + x), UNIT + POSITIVE),
    tg.sqrt: (lambda x: 0.5 / mp.sqrt(x), POSITIVE),
    tg.cbrt: (lambda x: 1 / mp.cbrt(x * x) / 3, NONZERO),
    tg.square: (lambda x: 2 * x, EVERYWHERE),
    tg.reciprocal: (lambda x: -1 / x**2, NONZERO),
    tg.sin: (mp.cos, EVERYWHERE),
    tg.cos: (lambda x: -mp.sin(x), EVERYWHERE),
    tg.tan: (lambda x: mp.sec(x) ** 2, EVERYWHERE),
    tg.arcsin: (lambda x: 1 / mp.sqrt(1 - x * x), UNIT),
    tg.arccos: (lambda x: -1 / mp.sqrt(1 - x * x), UNIT),
    tg.arctan: (lambda x: 1 / (1 + x * x), EVERYWHERE),
    tg.sinc: (lambda x: (mp.cospi(x) - mp.sincpi(x)) / x, NONZERO),
    tg.sinh: (mp.cosh, MODERATE),
    tg.cosh: (mp.sinh, MODERATE),
    tg.tanh: (lambda x: mp.sech(x) ** 2, EVERYWHERE),
    tg.arcsinh: (lambda x: 1 / mp.sqrt(1 + x * x), EVERYWHERE),
    tg.arccosh: (lambda x: 1 / mp.sqrt(x * x - 1), [x for x in POSITIVE if x > 1]),
    tg.arctanh: (lambda x: 1 / (1 - x * x), UNIT),
    tg.sigmoid: (lambda x: expit(x) * expit(-x), EVERYWHERE),
    tg.log_sigmoid: (lambda x: expit(-x), EVERYWHERE),
    tg.softplus: (expit, EVERYWHERE),
    tg.silu: (lambda x: expit(x) * (1 + x * expit(-x)), EVERYWHERE),
    tg.elu: (lambda x: mp.exp(min(x, 0)), NONZERO),
    tg.gelu: (lambda x: mp.ncdf(max(min(x, 99), -99)) + x * density(x), EVERYWHERE),
    special.gamma: (lambda x: mp.gamma(x) * mp.psi(0, x), [x for x in NO_POLE if abs(x) < 1e3]),
    special.gammaln: (lambda x: mp.psi(0, x), NO_POLE),
    special.digamma: (lambda x: mp.psi(1, x), [x for x in NO_POLE if x > -1e3]),
    special.erf: (lambda x: 2 * exp(-x * x) / mp.sqrt(mp.pi), EVERYWHERE),
    special.erfc: (lambda x: -2 * exp(-x * x) / mp.sqrt(mp.pi), EVERYWHERE),
    special.erfcx: (lambda x: 2 * x * erfcx(x) - 2 / mp.sqrt(mp.pi), MODERATE + POSITIVE),
    special.erfinv: (lambda x: mp.exp(mp.erfinv(x) ** 2) * mp.sqrt(mp.pi) / 2, UNIT),
    special.erfcinv: (lambda x: -mp.exp(erfcinv(x) ** 2) * mp.sqrt(mp.pi) / 2, PROBABILITY),
    special.ndtr: (density, EVERYWHERE),
    special.log_ndtr: (
        lambda x: mp.sqrt(2 / mp.pi) / erfcx(-min(x, 99) / mp.sqrt(2)),
        EVERYWHERE,
    ),
    special.ndtri: (lambda x: mp.exp(erfcinv(2 * x) ** 2) * mp.sqrt(2 * mp.pi), PROBABILITY),
    special.logit: (lambda x: 1 / (x * (1 - x)), PROBABILITY),
    special.i0: (lambda x: mp.besseli(1, x), MODERATE),
    special.i1: (lambda x: (mp.besseli(0, x) + mp.besseli(2, x)) / 2, MODERATE),
    special.i0e: (lambda x: scaled_bessel(1, x) - mp.sign(x) * scaled_bessel(0, x), NONZERO),
    special.i1e: (
        lambda x: scaled_bessel(0, x) - (mp.sign(x) + 1 / x) * scaled_bessel(1, x),
        NONZERO,
    ),
}

COARSE = [1e-300, 1e-180, 1e-20, 1e-5, 0.4, 1.0, 2.5, 40.0, 1e6, 1e20, 1e180, 1e300]
SIGNED = [*COARSE, *(-x for x in COARSE[1::2])]
EXPONENTS = [-3.0, -0.5, 1e-20, 0.1, 1.0, 1.5, 2.0, 40.0]
# Both partial derivatives, and the values of each operand.
BINARY = {
    "divide": (lambda x, y: x / y, lambda x, y: (1 / y, -x / y**2), SIGNED, SIGNED),
    "power": (tg.power, lambda x, y: (y * x ** (y - 1), x**y * mp.log(x)), COARSE, EXPONENTS),
    "hypot": (tg.hypot, lambda x, y: (x / mp.hypot(x, y), y / mp.hypot(x, y)), SIGNED, SIGNED),
    "arctan2": (
        tg.arctan2,
        lambda y, x: (x / (x * x + y * y), -y / (x * x + y * y)),
        SIGNED,
        SIGNED,
    ),
    "logaddexp": (tg.logaddexp, lambda x, y: (expit(x - y), expit(y - x)), SIGNED, SIGNED),
    "xlogy": (special.xlogy, lambda x, y: (mp.log(y), x / y), SIGNED, COARSE),
    "xlog1py": (special.xlog1py, lambda x, y: (mp.log1p(y), x / (1 + y)), SIGNED, COARSE),
    "betaln": (
        special.betaln,
        lambda a, b: (mp.psi(0, a) - mp.psi(0, a + b), mp.psi(0, b) - mp.psi(0, a + b)),
        COARSE[1:-1],
        COARSE[1:-1],
    ),
}


def decades(x):
    return int(abs(math.log10(abs(x)))) if x else 0


@functools.cache
def unary_references(function):
    """At each point, the first two derivatives, each with its condition number."""
    slope, points = UNARY[function]
    found = []
    for point in points:
        with mp.workdps(60 + 2 * decades(point)):
            x = mp.mpf(point)
            h = mp.mpf(1e-12) * ((min(abs(x), 1) if function in PERIODIC else abs(x)) or 1)
            before, first, after = slope(x - h), slope(x), slope(x + h)
            second, third = (after - before) / (2 * h), (after - 2 * first + before) / h**2
            found.append(
                [(first, condition(x * second, first)), (second, condition(x * third, second))]
            )
    return list(zip(*found))


def condition(change, value):
    return abs(change / value) if value else mp.inf


@functools.cache
def binary_references(name):
    _, partials, xs, ys = BINARY[name]
    found = []
    for point in itertools.product(xs, ys):
        with mp.workdps(50 + sum(map(decades, point))):
            (x, y), h = map(mp.mpf, point), mp.mpf(1e-15)
            here, right, above = partials(x, y), partials(x + h * x, y), partials(x, y + h * y)
            changes = [(abs(a - p) + abs(b - p)) / h for p, a, b in zip(here, right, above)]
            found.append([(p, condition(change, p)) for p, change in zip(here, changes)])
    return list(zip(*found))


def misses(points, results, references, tolerance):
    """The points at which a result is off, where it is well conditioned and can be represented."""
    return [
        (point, result, float(expected))
        for point, result, (expected, conditioning) in zip(points, results.numpy(), references)
        if (
            conditioning < WORST_CONDITION
            and abs(expected) < 1e307
            and not abs(result - float(expected)) <= tolerance * abs(expected) + 1e-306
        )
    ]


@pytest.mark.parametrize("function", UNARY, ids=lambda function: function.__name__)
def test_first_and_second_derivative(function, compiled_or_not):
    points = UNARY[function][1]

    def derivatives(x):
        return tg.jvp(tg.grad(lambda x: function(x).sum()), (x,), (CV.ones(len(x)),))

    first, second = compiled_or_not(derivatives)(CV(points))
    references = unary_references(function)
    assert misses(points, first, references[0], 1e-12) == []
    assert misses(points, second, references[1], 1e-11) == []


@pytest.mark.parametrize("name", BINARY)
def test_partial_derivatives(name, compiled_or_not):
    function, _, xs, ys = BINARY[name]
    points = list(itertools.product(xs, ys))
    gradient = compiled_or_not(tg.grad(lambda x, y: function(x, y).sum()))
    for result, references in zip(
        gradient(*map(CV, np.transpose(points))), binary_references(name)
    ):
        assert misses(points, result, references, 1e-12) == []
