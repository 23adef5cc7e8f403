"""Slices whose length changes from one iteration to the next."""

import numpy as np
import pytest
from jit_helpers import agree, printed, runs_compiled

import typegrad as tg
from typegrad import CV, M
from typegrad._compiler.frontend import Generality, Options, trace


def vectors(size, dtype=np.float64):
    return [CV(row) for row in np.random.default_rng(size).normal(size=(2, size)).astype(dtype)]


def summed(term):
    def function(x):
        total = 0.0
        for i in range(1, len(x)):
            total = 0.9 * total + term(x, i)
        return total

    return function


STAGED = {
    "sum": lambda x, i: x[:i].sum(),
    "mean": lambda x, i: (x[i:] ** 2).mean(),
    "extremes": lambda x, i: x[-i:].max() * x[:-i].min(),
    "prod": lambda x, i: tg.tanh(x[:i]).prod(),
    "crossed bounds": lambda x, i: x[i : 7 - i].sum() + x[2 * i - 30 : 3 * i].sum(),
    "products": lambda x, i: tg.dot(x[:i], x[:i]) + x[i + 1 :].T @ -x[1 + i :],
    "norms": lambda x, i: tg.linalg.norm(x[:i]) + tg.logsumexp(x[i:]),
    "not finite outside": lambda x, i: tg.sqrt(x[:i].max() + 0.1 - x[:i]).sum(),
    "where": lambda x, i: tg.where(x[:i] > 0, x[:i], 0.5).sum(),
    "iteration": lambda x, i: sum(t * t for t in x[i:]) / len(x[i:]),
    "class": lambda x, i: x[i] * isinstance(x[:i], CV),
}
UNROLLED = {
    "other bounds": lambda x, i: (x[:i] * x[-i:]).sum(),
    "other function": lambda x, i: tg.softmax(x[:i])[0],
    "other method": lambda x, i: x[:i].var(),
    "subscript": lambda x, i: x[:i][-1],
    "outer product": lambda x, i: (x[:i] @ x[:i].T).sum(),
    "in a list": lambda x, i: tg.concatenate([x[:i], x]).mean(),
    "mask": lambda x, i: (x[:i] > 0).sum() * x[i],
    "keyword": lambda x, i: tg.linalg.norm(x[:i], ord=1),
}


@pytest.mark.parametrize("name", STAGED)
def test_loops_over_growing_slices_stay_loops(name):
    function = summed(STAGED[name])
    assert "unrolled" not in tg.explain(function, vectors(40)[0])
    agree(function, *vectors(12, np.float32))
    assert runs_compiled(agree(tg.grad(function), *vectors(12)), vectors(12)[0])


@pytest.mark.parametrize("name", UNROLLED)
def test_other_uses_of_growing_slices_are_unrolled(name):
    function = summed(UNROLLED[name])
    assert "unrolled" in tg.explain(function, vectors(11)[0])
    agree(function, *vectors(11))


def test_a_slice_may_outlive_its_loop():
    def last_prefix(x):
        for i in range(len(x)):
            prefix = x[:i]
        return prefix

    agree(last_prefix, *vectors(12))


def test_the_maximum_of_an_empty_slice_raises():
    with pytest.raises(tg.ShapeError, match="at least one element"):
        tg.jit(summed(lambda x, i: x[: 5 - i].max()), strict=True)(vectors(12)[0])


def test_a_hand_written_cholesky_factorisation():
    def factor(a):
        low = tg.zeros_like(a)
        for i in range(len(a)):
            for j in range(i + 1):
                rest = a[i, j] - low[i, :j] @ low[j, :j].T
                low = low.at[i, j].set(tg.sqrt(rest) if i == j else rest / low[j, j])
        return low

    a = np.cov(np.random.default_rng(0).normal(size=(110, 400)))
    np.testing.assert_allclose(tg.jit(factor, strict=True)(M(a)), np.linalg.cholesky(a), atol=1e-12)
    small = a[:6, :6]
    by_source = printed(tg.source(factor, M.eye(6)))
    np.testing.assert_allclose(by_source(small), np.linalg.cholesky(small), atol=1e-12)


def by_steps(x):
    w = 1.0
    for start in range(0, len(x), 4):
        w = tg.sin(w + x[start : start + 4].std())
    return w


def by_numbers(x):
    losses = []
    for _ in range(9):
        for batch in range(-(-len(x) // 4)):
            losses.append(x[4 * batch : 4 * (batch + 1)].mean() ** 2)
    return CV(losses).sum()


def by_windows(x):
    total = 0.0
    for i in range(len(x)):
        if x[i] > 2.5:
            break
        total += x[i : i + 3].max()
    return total


@pytest.mark.parametrize("function", [by_steps, by_numbers, by_windows])
def test_slices_that_the_end_cuts_short_stay_compiled(function):
    x = vectors(1002)[0]
    for each in (function, tg.grad(function)):
        compiled = agree(each, x, tg.tanh(x))
        assert compiled.dispatcher.repeated_calls == 0
    np.testing.assert_allclose(printed(tg.source(function, x))(x.numpy()), function(x).item())


@pytest.mark.parametrize(
    ("reduce", "infinity"),
    [(lambda v: v.max(), -np.inf), (lambda v: v.min(), np.inf), (tg.logsumexp, -np.inf)],
)
def test_only_the_entries_of_a_slice_share_an_infinite_extreme(reduce, infinity):
    def of_first_three(x):
        result = x[0]
        for i in range(1, len(x)):
            result = tg.where(i == 3, reduce(x[:i]), result)
        return result

    x = CV([infinity] * 3 + [1.0] * 9)
    value, gradient = tg.jit(tg.value_and_grad(of_first_three), strict=True)(x)
    assert value.item() == infinity
    np.testing.assert_allclose(gradient, [1 / 3] * 3 + [0] * 9)


def test_a_slice_has_only_the_attributes_of_a_vector():
    agree(summed(lambda x, i: getattr(x[:i], "length", x[i])), *vectors(12))


def test_a_long_moving_slice_is_not_gathered():
    function = summed(lambda x, i: tg.sin(x[(start := i % 10) : start + 64]).sum())
    agree(tg.grad(function), *vectors(80))
    block = trace(function, vectors(80)[:1], {}, Generality(), Options()).block
    assert max(np.prod(var.shape) for step in block.walk() for var in step.outputs) <= 80
