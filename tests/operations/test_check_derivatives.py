"""`testing.check_derivatives` finds wrong derivatives, and leaves right ones alone."""

from dataclasses import dataclass

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, Index, M, Scalar
from typegrad.errors import DerivativeCheckError, UsageError
from typegrad.testing import check_derivatives

X = CV([0.3, -1.2, 2.0])
LONG = CV(np.random.default_rng(0).normal(size=3000))


@dataclass(frozen=True)
class Model:
    w: CV
    b: Scalar
    labels: Index


MODEL = Model(X, Scalar(1e-3), Index([0, 2, 2]))

RIGHT = {
    "record": (lambda p: {"loss": tg.tanh(p.w[p.labels] * p.b).sum(), "w": p.w**2}, MODEL),
    "float32": (lambda x: tg.sin(x * x), CV(X, dtype=np.float32)),
    "float32 inside": (lambda x: tg.sin(CV(x, dtype=np.float32)), X),
    "float32 hidden": (lambda x: CV(tg.sin(CV(x, dtype=np.float32)), dtype=np.float64), X),
    "huge values": (lambda x: 1e200 * tg.exp(x), X),
    "tiny values": (lambda x: 1e-200 * tg.exp(x), X),
    "huge arguments": (lambda x: tg.log(abs(x)), X * 1e100),
    "tiny arguments": (lambda x: tg.log(abs(x)) + tg.exp(x), X * 1e-100),
    "mixed scales": (lambda x: tg.log(x).sum(), CV([1e-30, 1, 1e30])),
    "fast wave far out": (lambda x: tg.sin(x), 1e6),
    "steep at 0": (lambda x: tg.tanh(1e20 * x), 0),
    "steep at one 0 of several": (lambda x: tg.tanh(1e20 * x), CV([0, 1])),
    "large offset": (lambda x: 1e15 + tg.sin(x), X),
    "cancelling offset": (lambda x: (x + 1e12) - 1e12, X),
    "constant": (lambda x: tg.softmax(x).sum() - 1, X),
    "stationary": (lambda x: x**3 + tg.cos(x), 0),
    "near the domain's end": (lambda x: tg.sqrt(1 - x), 1 - 1e-6),
    "near a domain that raises": (lambda x: tg.linalg.cholesky(M([[1, x], [x, 1]])), 0.999),
    "near many kinks": (lambda x: tg.relu(x - 1) ** 2 + tg.relu(x - 0.5), LONG),
    "a long sum": (lambda x: tg.logsumexp(x) + x.var(), LONG),
    "an infinite entry": (lambda x: tg.logsumexp(x), CV([1, 2, -np.inf])),
    "nothing": (lambda x: x.sum(), CV([])),
}


@pytest.mark.parametrize("name", RIGHT)
def test_right_derivatives_pass(name):
    function, argument = RIGHT[name]
    assert check_derivatives(function, argument, order=3) is None


def sine(derivative):
    return tg.primitive(np.sin, derivative=derivative)


slightly_off = sine(lambda y, x: 1.0001 * tg.cos(x))
WRONG = {
    "sign": (sine(lambda y, x: -tg.cos(x)), X),
    "zero": (sine(lambda y, x: 0), X),
    "NaN": (sine(lambda y, x: tg.cos(x) * np.nan), X),
    "by a little": (slightly_off, X),
    "in float32": (slightly_off, CV(X, dtype=np.float32)),
    "tiny values": (lambda x: 1e-200 * slightly_off(x), X),
    "huge arguments": (lambda x: slightly_off(x / 1e100), X * 1e100),
    "tiny arguments": (lambda x: 1 + slightly_off(x), X * 1e-30),
    "one entry of many": (lambda x: (x.at[7].set(tg.stop_gradient(x[7])) ** 2).sum(), LONG),
    "a constant": (tg.primitive(np.floor, derivative=lambda y, x: 1), 0.3),
    "shortcut": (lambda x: 1 if x == 0 else 1 + 4 * x, 0),
    "shortcut to 0": (lambda x: 0 if x == 0 else (1 + 4 * x) - 1, 0),
    "kink": (lambda x: tg.relu(x), 0),
}


@pytest.mark.parametrize("name", WRONG)
def test_wrong_derivatives_are_found(name):
    function, argument = WRONG[name]
    with pytest.raises(DerivativeCheckError, match=r"order 1 .* finite differences"):
        check_derivatives(lambda x: function(x), argument, order=1)


def test_a_rule_that_is_wrong_only_at_second_order():
    function = sine(lambda y, x: tg.stop_gradient(tg.cos(x)))
    check_derivatives(lambda x: function(x), X, order=1)
    with pytest.raises(DerivativeCheckError, match="order 2"):
        check_derivatives(lambda x: function(x), X)


def test_a_wrong_transpose():
    running = tg.primitive(np.cumsum, transpose=lambda cotangent: tg.cumsum(cotangent))
    with pytest.raises(DerivativeCheckError, match="in reverse mode"):
        check_derivatives(lambda x: running(x), X)


def test_the_error_names_the_field_and_wrt_leaves_it_out():
    def loss(p, scale):
        return scale * (p.w.sum() + slightly_off(p.b))

    with pytest.raises(DerivativeCheckError, match=r"loss in p\.b"):
        check_derivatives(loss, MODEL, 2.0)
    check_derivatives(loss, MODEL, 2.0, wrt="p.w")


def test_the_order_is_at_least_one():
    with pytest.raises(UsageError, match="order"):
        check_derivatives(tg.exp, 1.0, order=0)
