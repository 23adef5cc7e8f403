"""Long loops that join to a vector."""

import math

import numpy as np
import pytest
from jit_helpers import agree, printed, runs_compiled, variants

import typegrad as tg
from typegrad import CV, RV, M


def vector(size, dtype=np.float64):
    return CV(np.random.default_rng(size).uniform(0.5, 1.5, size).astype(dtype))


def appended(x):
    path = x[:1]
    for kick in x:
        path = tg.concatenate([path, CV([0.5 * path[-1] + kick * path.mean()])])
    return tg.cumsum(path).std()


def prepended_rows(x):
    history = RV.zeros(0, dtype=x.dtype)
    for i in range(len(x)):
        history = tg.concatenate((RV([x[i], x[i] ** 2]), 0.9 * history))
    return (history.reshape(-1, 2) @ x[:2]).max()


def reflections(x):
    a = CV.ones(1, dtype=x.dtype)
    for k in 0.1 * (x - 1):
        a = tg.concatenate([a, CV.zeros(1, dtype=x.dtype)])
        a = a + k * a[::-1]
    return tg.dot(a[1:], x)


def pascal(x):
    row = x[:2]
    for i in range(len(x)):
        row = tg.concatenate([row[:1], 0.5 * x[i] * (row[1:] + row[:-1]), row[-1:]])
    return tg.logsumexp(row) + row.shape[0]


def filtered(x):
    kept = x[:1]
    for item in x:
        if item > 1:
            kept = tg.concatenate([kept, CV([item * item])])
    return kept.mean() + kept[-1]


def stopped(x):
    path = x[:1]
    for item in x:
        path = tg.concatenate([path, CV([item])])
        if path.sum() > 0.7 * len(x):
            break
    return tg.linalg.norm(path)


def leave_one_out(x):
    return sum(tg.concatenate([x[:i], x[i + 1 :]]).mean() ** 3 * x[i] for i in range(len(x)))


def inside_another_loop(x):
    total = 0.0
    for scale in x[:20]:
        total += appended(0.2 * scale * x)
    return total


STAGED = [
    appended,
    prepended_rows,
    reflections,
    pascal,
    filtered,
    stopped,
    leave_one_out,
    inside_another_loop,
]


@pytest.mark.parametrize("function", STAGED)
def test_the_loop_stays_a_loop(function):
    x = vector(80)
    assert "unrolled" not in tg.explain(function, x)
    for each in (function, tg.grad(function)):
        compiled = agree(each, x, 0.9 * x)
        assert runs_compiled(compiled, x)
        assert variants(compiled) == 1


def test_other_transforms_and_precisions():
    x = vector(40)
    agree(reflections, vector(40, np.float32))
    agree(tg.grad(reflections, mode="forward"), x)
    agree(lambda x: tg.hvp(reflections, (x,), (x,)), x)
    agree(tg.vmap(tg.grad(reflections)), tg.stack([x, 1.1 * x]))
    by_source = printed(tg.source(reflections, x))
    assert by_source(x.numpy()) == pytest.approx(reflections(x).item())


def binomials(n):
    row, zero = CV([1]), CV([0])
    for _ in range(n):
        row = tg.concatenate([zero, row]) + tg.concatenate([row, zero])
    return row


def test_the_vector_comes_back_whole_for_each_count():
    compiled = tg.jit(binomials, strict=True)
    for n in (50, 45, 55):
        exact = [float(math.comb(n, k)) for k in range(n + 1)]
        assert compiled(n).numpy().tolist() == exact


def slower_later(x):
    v = x[:1]
    for _ in range(len(x)):
        v = tg.concatenate([v, x[:2]])[:50]
    return v


def faster_later(x):
    v = w = x[:1]
    for _ in range(len(x)):
        v, w = tg.concatenate([v, w]), tg.concatenate([w, x[:1]])
    return v


def joined_in_every_branch(x):
    v = x[:2]
    for i in range(len(x)):
        v = tg.concatenate([v[:2], x[:1]]) if i % 3 else v
        if x[i] > 1:
            v = tg.concatenate([v[-1:], v[::-1]])
    return v.sum()


def widened(x):
    v = CV([1], dtype=np.float32)
    for item in x:
        v = tg.concatenate([v, CV([item])])
    return v


def by_rows(x):
    m = M.zeros(1, 2)
    for item in x:
        m = tg.concatenate([m, M([[item, 1]])])
    return m


IRREGULAR = [slower_later, faster_later, joined_in_every_branch, widened, by_rows]


@pytest.mark.parametrize("function", IRREGULAR)
def test_any_other_growth_is_compiled_too(function):
    x = vector(36)
    assert runs_compiled(agree(function, x), x)


def test_errors_are_those_of_python():
    with pytest.raises(tg.errors.ShapeError):
        tg.jit(lambda x: binomials(40) + x, strict=True)(vector(40))
