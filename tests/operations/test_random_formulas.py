"""Seeded random formulas give the same derivatives forward, reverse and compiled."""

import random

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, special
from typegrad.testing import check_derivatives

SMOOTH = [
    lambda x, y: x * y,
    lambda x, y: x - y[::-1],
    lambda x, y: x / (1 + y * y),
    lambda x, y: tg.sin(x) + y.mean(),
    lambda x, y: tg.tanh(x) * y[1],
    lambda x, y: tg.softplus(x) ** tg.sigmoid(y),
    lambda x, y: tg.logaddexp(x, y),
    lambda x, y: tg.softmax(x) * tg.logsumexp(y),
    lambda x, y: tg.log_softmax(x @ y.T, axis=1) @ tg.cos(y),
    lambda x, y: tg.cumsum(x) + y[[2, 0, 0, 3]],
    lambda x, y: x.at[1:3].set(y[:2]),
    lambda x, y: x.at[[0, 0]].add(y.prod()),
    lambda x, y: special.erf(x) + tg.arcsinh(y),
]
# These have kinks, poles or ends, which arguments of 0 and 1 are likely to meet.
ROUGH = [
    lambda x, y: tg.sqrt(x) + y,
    lambda x, y: tg.log(x) * y,
    lambda x, y: x / y,
    lambda x, y: x**y,
    lambda x, y: tg.where(x > 0, x, y),
    lambda x, y: tg.where(x > 0, tg.log(x), 0),
    lambda x, y: tg.maximum(x, y),
    lambda x, y: tg.relu(x) * abs(y),
    lambda x, y: x.max() * y,
    lambda x, y: tg.hypot(x, y),
    lambda x, y: special.xlogy(x, y),
]


def random_formula(seed, operations, length):
    rng = random.Random(seed)
    steps = [(rng.choice(operations), rng.randrange(i + 2)) for i in range(length)]
    picked = rng.randrange(4)

    def formula(x):
        values = [x, x[::-1]]
        for operation, other in steps:
            values.append(operation(values[-1], values[other]))
        return values[-1][picked]

    return formula


def derivatives(formula, mode):
    return lambda x: (tg.grad(formula, mode=mode)(x), tg.hessian(formula, mode=mode)(x))


def joined(results):
    return np.concatenate([result.numpy().ravel() for result in results])


@pytest.mark.parametrize("seed", range(12))
def test_smooth_formulas(seed):
    formula = random_formula(seed, SMOOTH, 8)
    x = CV(np.random.default_rng(seed).normal(size=4))
    check_derivatives(formula, x)
    expected = joined(derivatives(formula, "forward")(x))
    compiled = tg.jit(derivatives(formula, "auto"), strict=True)
    for function in (derivatives(formula, "reverse"), compiled):
        np.testing.assert_allclose(joined(function(x)), expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_rough_formulas_at_their_edges(seed):
    formula = random_formula(seed, ROUGH + SMOOTH[:2] + SMOOTH[-4:-1], 3)
    compiled = tg.jit(derivatives(formula, "reverse"), strict=True)
    for point in np.random.default_rng(seed).choice([0, 0, 1, -1, 2], (8, 4)):
        x = CV(point)
        forward, reverse = (joined(derivatives(formula, m)(x)) for m in ("forward", "reverse"))
        np.testing.assert_allclose(joined(compiled(x)), reverse, rtol=1e-9, atol=1e-12)
        # One mode may meet 0 * inf where the other does not.
        both = np.isfinite(forward) & np.isfinite(reverse)
        np.testing.assert_allclose(forward[both], reverse[both], rtol=1e-9, atol=1e-12)
