"""Control flow that one variant cannot hold is guarded, and still runs as machine code."""

import math

import pytest
from jit_helpers import LISTED, POINTS, WEIGHTS, agree, assert_same, runs_compiled

import typegrad as tg
from typegrad import CV, Scalar


def power(x, n):
    return 1.0 if n == 0 else x * power(x, n - 1)


def halvings(x):
    return x if abs(x) < 0.5 else 1 + halvings(x / 2)


def changes_shape(x):
    v = CV([x])
    while v.sum() < 5 and len(v) < 9:
        v = tg.concatenate([v, abs(v)])
    return v.mean()


def picks_a_function(x):
    f = tg.sin if x > 0 else tg.exp
    return f(x)


def keeps_a_list_of_run_time_length(x):
    parts = [x]
    while abs(parts[-1]) > 0.5:
        parts.append(parts[-1] / 2)
    return CV(parts).prod()


def writes_through_an_alias(x):
    a, b = [x], [2 * x]
    chosen = a if x > 0 else b
    chosen[0] = x * x
    return a[0] - 3 * b[0]


def keeps_an_alias_on_one_path(x):
    best, parts = None, [x]
    if x > 0:
        parts.append(x * x)
        best = parts
    parts.append(3 * x)
    return x if best is None else sum(best)


def changes_what_it_has_appended(x):
    state, history = [x], []
    for _ in range(12):
        history.append(state)
        state[0] = state[0] * 0.9
    return sum(entry[0] for entry in history)


def fills_a_table(x):
    cost = [[0.0] * 10 for _ in range(10)]
    for i in range(1, 10):
        for j in range(1, 10):
            cost[i][j] = min(cost[i - 1][j], cost[i][j - 1]) + abs(x * i - j)
    return cost[-1][-1]


def catches_its_own_error(x):
    try:
        if x < 0:
            raise ValueError("negative")
        return tg.sqrt(x)
    except ValueError:
        return -x


def needs_its_counter(x):
    return sum(x**k / math.factorial(k) for k in range(25)) + WEIGHTS[: len(LISTED) // 10].sum()


def returns_none_on_one_path(x):
    def root(y):
        if y >= 0:
            return tg.sqrt(y)

    return x if root(x) is None else root(x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: power(x, 20),
        halvings,
        changes_shape,
        picks_a_function,
        keeps_a_list_of_run_time_length,
        writes_through_an_alias,
        keeps_an_alias_on_one_path,
        changes_what_it_has_appended,
        fills_a_table,
        catches_its_own_error,
        needs_its_counter,
        returns_none_on_one_path,
    ],
)
def test_what_cannot_be_staged_is_guarded(function):
    for transformed in (function, tg.derive(function)):
        compiled = agree(transformed, *POINTS, *POINTS)
        assert all(runs_compiled(compiled, x) for x in POINTS)


def test_integers_do_not_overflow():
    def series(x):
        total, factorial = 0.0, 1
        for k in range(1, 30):
            factorial *= k
            total += x**k / factorial
        return total

    compiled = tg.jit(series, strict=True)
    assert_same(compiled(Scalar(1.5)), Scalar(math.expm1(1.5)))
    assert all(runs_compiled(compiled, Scalar(x)) for x in (1.5, 2))
