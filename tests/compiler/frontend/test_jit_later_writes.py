"""Writes that Python shows through an iterator or a view, and hides behind a copy."""

import copy
import itertools
import types

import numpy as np
import pytest
from jit_helpers import agree

import typegrad as tg


def through_items(x, count):
    amounts = dict.fromkeys(range(count), 0.0) | {0: x}
    for k, amount in amounts.items():
        if k + 1 in amounts:
            amounts[k + 1] += 0.9 * amount
    return amounts[count - 1]


def through_values(x, count):
    amounts, total = dict.fromkeys(range(count), x), 0.0
    for amount in amounts.values():
        total += amount
        amounts[count - 1] = total
    return total


def through_a_zipped_generator(x, count):
    for a, b in zip(range(count), (0.01 * x * k for k in range(count))):
        x = x + 0.1 * a + b
    return x


def through_map(x, count):
    scales = [x]
    for a, b in zip(range(count), map(lambda k: k * scales[0], range(count))):  # noqa: C417
        scales[0] = 0.5 * (a + tg.sin(b))
    return scales[0]


def through_pairs(x, count):
    terms = [x] * count
    for i, (a, b) in enumerate(itertools.pairwise(terms)):
        if i + 2 < count:
            terms[i + 2] = a + b
    return terms[-1]


def through_a_row(x, count):
    table = np.ones((count, 2))
    for row in table:
        x = x + row[1]
    table += 1
    return x * row[0]


PROGRAMS = [through_items, through_values, through_a_zipped_generator, through_map, through_pairs]


@pytest.mark.parametrize("count", [4, 36])
@pytest.mark.parametrize("function", [*PROGRAMS, through_a_row])
def test_a_loop_sees_its_own_writes(function, count):
    agree(function, (tg.Scalar(1), count), (tg.Scalar(2), count))


def test_a_view_follows_its_array_wherever_it_starts():
    def tail(start):
        array = np.zeros(4)
        view = array[start:]
        array[3] = 5
        return float(view.sum())

    agree(tail, 1, 2, 3)


def test_a_loop_that_leaves_its_generator_alone_stays_a_loop():
    def weighted(x):
        total = 0.0
        for a, b in zip(x, (2 * t for t in x)):
            total += a * b
        return total

    x = tg.linspace(0, 1, 50)
    agree(weighted, x)
    assert "unrolled" not in tg.explain(weighted, x)


def appended(x):
    items = [x]
    rest = iter(items)
    items.append(3 * x)
    return next(rest) + next(rest, -1.0)


def by_the_longest(x):
    items = [x, x]
    for a, _ in itertools.zip_longest(items, [0]):
        items[1] = 2 * a
    return items[1]


@pytest.mark.parametrize(("function", "expected"), [(appended, 4), (by_the_longest, 4)])
def test_what_cannot_be_followed_runs_uncompiled(function, expected):
    with pytest.warns(tg.CompileWarning, match="changes"):
        assert tg.jit(function)(1.0) == expected


def test_a_dict_that_grows_in_its_loop_raises():
    def grows(x):
        table = {0: x}
        for k in table:
            table[k + 1] = x

    with pytest.warns(tg.CompileWarning), pytest.raises(RuntimeError, match="changed size"):
        tg.jit(grows)(1.0)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_namespace_keeps_its_values(duplicate):
    def history(start):
        state, saved = duplicate(start), []
        for _ in range(3):
            state.mass *= 2
            saved.append(duplicate(state))
        return [each.mass for each in saved]

    agree(history, types.SimpleNamespace(mass=1.0), types.SimpleNamespace(mass=3.0))


def test_a_deep_copy_keeps_what_is_shared():
    def shared(x):
        first, second = copy.deepcopy([[x]] * 2)
        first[0] = 5 * x
        return second[0]

    agree(shared, 1.0)


def test_a_count_of_floats_rounds_as_in_python():
    def steps(end):
        for i, time in enumerate(itertools.count(0.0, 0.1)):
            if time >= end:
                return i

    agree(steps, 1.0, 2.0)
