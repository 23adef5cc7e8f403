"""The coefficient tables are Chebyshev fits. This file defines them and fits them again."""

import mpmath as mp
import numpy as np
import pytest

from typegrad._compiler.native.runtime.maths import polynomials


def log_series(z):
    return 2 * (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def sin_series(z):
    return (mp.sinc(mp.sqrt(z)) - 1) / z


def cos_series(z):
    return (mp.cos(mp.sqrt(z)) - 1) / z


def scaled_erfc(t):
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * mp.erfc(x) * mp.exp(x * x) - 1


def digamma_over_root(t):
    return mp.digamma(mp.findroot(mp.digamma, 1.46) + t) / t


def stirling_series(z):
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_series(z):
    x = 1 / mp.sqrt(z)
    return (mp.digamma(x) - mp.log(x) + 0.5 / x) / z


def inverse_erf(t):
    x = mp.sqrt(-mp.expm1(-(t + 3.125)))
    return mp.erfinv(x) / x


def far_bessel(degree, t):
    x = 16 / (t + 1)
    return mp.besseli(degree, x) * mp.exp(-x) * mp.sqrt(x)


FITS = {
    "EXP": (lambda r: mp.hyp1f1(1, 3, r) / 2, (-0.3467, 0.3467)),
    "LOG": (log_series, (0, 0.02944)),
    "LOG_TAIL": (lambda z: (log_series(z) - mp.mpf(2) / 3) / z, (0, 0.02944)),
    "SIN": (sin_series, (0, 0.64)),
    "COS": (cos_series, (0, 0.64)),
    "WIDE_SIN": (sin_series, (0, 2.25)),
    "WIDE_COS": (cos_series, (0, 1.5625)),
    "ARCTAN": (lambda z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z, (0, 0.1716)),
    "ERF": (lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, (0, 1)),
    "ERFC": (scaled_erfc, (-1, 1 - 1e-12)),
    "ERFINV": (inverse_erf, (-3.125, 3.125)),
    "GAMMALN": (lambda t: mp.loggamma(2 + t) / t, (-0.5, 0.5)),
    "GAMMALN_FAR": (stirling_series, (0, 1 / 64)),
    "DIGAMMA": (digamma_over_root, (-0.462, 0.539)),
    "DIGAMMA_FAR": (digamma_series, (0, 1 / 64)),
    "I0": (lambda z: (mp.hyp0f1(1, z / 4) - 1) / z, (0, 64)),
    "I1": (lambda z: (mp.hyp0f1(2, z / 4) - 1) / z, (0, 64)),
    "I0_FAR": (lambda t: far_bessel(0, t), (-1, 1)),
    "I1_FAR": (lambda t: far_bessel(1, t), (-1, 1)),
}


def fit(name, terms):
    """The polynomial that meets the function at the Chebyshev nodes, lowest power first."""
    function, (low, high) = FITS[name]
    middle, radius = (high + low) / 2, (high - low) / 2
    # mp.chebyfit does the same, but no call of it suits both mpmath 1.3 and 1.4.
    with mp.workdps(60):
        nodes = [middle + radius * mp.cos(mp.pi * (k + 0.5) / terms) for k in range(terms)]
        powers = [[x**k for k in range(terms)] for x in nodes]
        return [float(c) for c in mp.lu_solve(powers, list(map(function, nodes)))]


@pytest.mark.parametrize("name", FITS)
def test_table_is_the_chebyshev_fit(name):
    table = getattr(polynomials, name)
    assert list(table.double) == fit(name, len(table.double))
    np.testing.assert_allclose(table.single, fit(name, len(table.single)), rtol=1e-9)
