"""Loops of different lengths under `map` and `vmap`, compiled, against closed forms."""

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, Scalar


def root(x: Scalar) -> Scalar:
    guess = x
    while abs(guess * guess - x) > 1e-13 * x:
        guess = (guess + x / guess) / 2
    return guess


def halved_below_one(x: Scalar) -> Scalar:
    """Further iterations would take the logarithm of a negative number."""
    total = Scalar(0)
    while x >= 1:
        total += tg.log(x - 0.9)
        x = x / 2
    return total


@pytest.mark.parametrize("size", [5, 300])
def test_roots_and_their_derivatives(size):
    x = np.geomspace(2, 1e6, size)

    def everything(x: CV):
        first = tg.grad(lambda v: v.map(root).sum())(x)
        return x.map(root), first, x.map(tg.grad(root)), x.map(tg.grad(tg.grad(root)))

    expected = [x**0.5, 0.5 * x**-0.5, 0.5 * x**-0.5, -0.25 * x**-1.5]
    np.testing.assert_allclose(tg.jit(everything, strict=True)(CV(x)), expected, rtol=1e-5)


@pytest.mark.parametrize("size", [5, 300])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_finished_elements_contribute_nothing(size, mode):
    x = np.linspace(0.45, 40, size)
    scales = 0.5 ** np.arange(8)[:, None]
    terms = np.where(x * scales >= 1, x * scales - 0.9, np.nan)

    both = tg.value_and_grad(lambda v: v.map(halved_below_one).sum(), mode=mode)
    value, gradient = tg.jit(both, strict=True)(CV(x))
    np.testing.assert_allclose(value, np.nansum(np.log(terms)))
    np.testing.assert_allclose(gradient, np.nansum(scales / terms, axis=0))


def test_an_error_is_raised_only_for_iterations_that_happen():
    def countdown(x: Scalar) -> Scalar:
        while x > 1:
            assert x > 1
            x = x - 1
        return x

    x = np.linspace(0.5, 9.25, 200)
    result = tg.jit(lambda v: v.map(countdown), strict=True)(CV(x))
    np.testing.assert_allclose(result, x - np.ceil(x) + 1)
