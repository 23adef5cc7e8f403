"""Long loops whose slices shrink, move against each other, or are written to."""

import math
from typing import NamedTuple

import numpy as np
import pytest
from jit_helpers import agree, printed, runs_compiled

import typegrad as tg
from typegrad import CV, M, Scalar


def vector(size, dtype=np.float64):
    return CV(np.random.default_rng(size).uniform(0.5, 1.5, size).astype(dtype))


def tree(v):
    for _ in range(len(v) - 1):
        v = tg.maximum(0.5 * (v[1:] + v[:-1]), 0.9)
    return v[0]


def until_short(v):
    while len(v) > 3:
        v = tg.sqrt(v[2:] * v[:-2]) + 0.01 * v[1:-1]
    return v[-1] + v.sum()


class Level(NamedTuple):
    prices: CV
    values: CV


def with_early_exercise(v):
    level = Level(v, tg.relu(1.2 - v))
    for i in range(len(v) - 1):
        prices, held = 1.001 * level.prices[:-1], 0.5 * (level.values[1:] + level.values[:-1])
        if i % 3 == 0:
            held = tg.maximum(held, 1.2 - prices)
        level = Level(prices, held)
    return level.values[0]


def in_place(v):
    for i in reversed(range(1, len(v))):
        v = v.at[:i].set(0.4 * v[1 : i + 1] + 0.6 * v[:i])
    return v[0] + v[7]


def autocovariances(x):
    return sum(tg.dot(x[k:], x[:-k]) ** 2 for k in range(1, len(x)))


def convolution(x):
    return sum(tg.sin((x[:i] * x[:i][::-1]).sum()) * x[:i][-1] for i in range(1, len(x)))


def elimination(x):
    a = M.eye(len(x), dtype=x.dtype) + 0.1 * x @ x.T
    for k in range(len(x)):
        for i in range(k + 1, len(x)):
            a = a.at[i, k:].add(-a[i, k] / a[k, k] * a[k, k:])
        a = a.at[k + 1 :, k].set(0)
    return tg.log(tg.diag(a)).sum()


def undefined_beyond_the_end(v):
    v += 3
    for _ in range(len(v) - 1):
        v = 2.5 + tg.sqrt(v[1:] + v[:-1] - 6)
    return v[0]


def now_and_then(x):
    v = x
    for i in range(len(x) - 1):
        if x[i] > 1:
            v = 0.5 * (v[1:] + v[:-1])
    return v[0]


STAGED = [
    now_and_then,
    tree,
    until_short,
    with_early_exercise,
    in_place,
    autocovariances,
    convolution,
    elimination,
    undefined_beyond_the_end,
]


@pytest.mark.parametrize("function", STAGED)
def test_the_loop_stays_a_loop(function):
    x = vector(80)
    assert "unrolled" not in tg.explain(function, x)
    for each in (function, tg.grad(function)):
        assert runs_compiled(agree(each, x, 1.1 * x), x)


@pytest.mark.parametrize("function", [tree, in_place])
def test_other_transforms_and_precisions(function):
    x = vector(40)
    agree(function, vector(40, np.float32))
    agree(lambda x: function(x.T), x)
    agree(tg.grad(function, mode="forward"), x)
    agree(lambda x: tg.hvp(lambda x: function(x * x), (x,), (x,)), x)
    agree(tg.vmap(tg.grad(function)), tg.stack([x, 2 * x]))
    by_source = printed(tg.source(tg.grad(function), x))
    np.testing.assert_allclose(by_source(x.numpy()), tg.grad(function)(x).numpy())


def test_a_loop_that_the_data_end_shrinks_under_vmap():
    def until_small(v):
        while len(v) > 1 and v.sum() > 3:
            v = 0.5 * (v[1:] + v[:-1])
        return v[0]

    agree(tg.vmap(until_small), tg.stack([vector(12), 0.5 * vector(12)]))


def test_a_binomial_tree_approaches_the_delta_of_black_and_scholes():
    steps, volatility = 2000, 0.2

    def call(spot: Scalar) -> Scalar:
        up = math.exp(volatility / math.sqrt(steps))
        chance = 1 / (1 + up)
        values = tg.relu(spot * up ** (2 * tg.arange(steps + 1) - steps) - 95)
        for _ in range(steps):
            values = chance * values[1:] + (1 - chance) * values[:-1]
        return values[0]

    distance = math.log(100 / 95) / volatility + volatility / 2
    delta = tg.jit(tg.grad(call), strict=True)(100.0).item()
    assert delta == pytest.approx((1 + math.erf(distance / math.sqrt(2))) / 2, abs=0.01)


def shrunk(v, count=36):
    for _ in range(count):
        v = v[1:] + v[:-1]
    return v


@pytest.mark.parametrize("use", [lambda v: v, tg.cumsum, lambda v: v.std()])
def test_a_use_that_needs_the_length_unrolls_the_loop(use):
    agree(lambda v: use(shrunk(v)), vector(40))


def test_errors_are_those_of_python():
    with pytest.raises(tg.errors.OutOfRangeError, match="index 4 is out of range"):
        tg.jit(lambda v: shrunk(v)[4], strict=True)(vector(40))
    with pytest.raises(tg.errors.ShapeError):
        tg.jit(lambda v: (shrunk(v) + shrunk(v, 37)).sum(), strict=True)(vector(40))
