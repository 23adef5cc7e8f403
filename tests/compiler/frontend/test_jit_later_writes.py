"""Writes that Python shows through an iterator or a view, and hides behind a copy."""

import copy
import dataclasses
import itertools
import pathlib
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


def through_the_generators_own_list(x, count):
    terms = [x] * count
    for i, term in zip(range(1, count), map(tg.sin, terms)):
        terms[i] = term
    return terms[-1]


def through_two_generators_and_an_array(x, count):
    scales = np.ones(count)
    for i, a, b in zip(range(1, count), (1.1 * s for s in scales), (x * s for s in scales)):
        scales[i] = a
        x = b / a + a
    return x


def through_a_cycle(x, count):
    terms, total = [x, 2 * x, 3 * x], 0.0
    for i, term in zip(range(count), itertools.cycle(terms)):
        terms[(i + 1) % 3] = 2 * term
        total += term
    return total


def through_the_longest(x, count):
    terms = [x] * count
    for a, b in itertools.zip_longest(terms, [1.0], fillvalue=0.5):
        terms[-1] = a + b
    return terms[-1]


def by_the_generator_itself(x, count):
    calls = 0

    def following():
        nonlocal calls
        calls += 1
        return calls

    return sum(a * b for a, b in zip([x, x], (following() for _ in range(count)))) * calls


def through_a_row(x, count):
    table = np.ones((count, 2))
    for row in table:
        x = x + row[1]
    table += 1
    return x * row[0]


PROGRAMS = [
    through_items,
    through_values,
    through_a_zipped_generator,
    through_map,
    through_pairs,
    through_the_generators_own_list,
    through_two_generators_and_an_array,
    through_a_cycle,
    through_the_longest,
    by_the_generator_itself,
    through_a_row,
]


@pytest.mark.parametrize("count", [4, 36])
@pytest.mark.parametrize("function", PROGRAMS)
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


def caught(x):
    table = np.ones((2, 2))
    try:
        np.fill_diagonal(table, 3)
    except ValueError:
        return 0.0
    return x * table[0, 0]


@pytest.mark.parametrize(("function", "expected"), [(appended, 4), (caught, 3)])
def test_what_cannot_be_followed_runs_uncompiled(function, expected):
    with pytest.warns(tg.CompileWarning, match="changes|may catch"):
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


def test_a_deep_copy_follows_what_each_call_shares():
    def first_changed(rows):
        rows = copy.deepcopy(rows)
        rows[0][0] = 5.0
        return rows[1][0]

    row = [1.0]
    agree(first_changed, [row, [1.0]], [row, row])


@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    rate: float
    folder: pathlib.Path


def test_a_deep_copy_passes_over_what_it_cannot_look_into():
    agree(lambda settings: 2 * copy.deepcopy(settings).rate, Settings(0.5, pathlib.Path("out")))
