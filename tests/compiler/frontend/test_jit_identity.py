"""`is`, and keys that are hashed by identity, on items of long lists and on what paths join."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
from jit_helpers import agree, variants

import typegrad as tg
from typegrad import CV


@dataclasses.dataclass(eq=False)
class Body:
    at: CV


class Point(NamedTuple):
    at: CV


def place(body):
    return body if isinstance(body, CV) else body.at


def bodies(kind, count=36, seed=0):
    return [kind(CV(row)) for row in np.random.default_rng(seed).normal(size=(count, 3))]


KINDS = [Body, Point, CV]


def energy(items):
    total = 0.0
    for a in items:
        for b in items:
            if a is not b:
                total += 1 / tg.linalg.norm(place(a) - place(b))
    return total


@pytest.mark.parametrize("sequence", [list, tuple])
@pytest.mark.parametrize("kind", KINDS)
def test_pairs_of_different_items_stay_a_loop(kind, sequence):
    items, others = sequence(bodies(kind)), sequence(bodies(kind, seed=1))
    assert "unrolled" not in tg.explain(energy, items)
    assert variants(agree(energy, (items,), (others,))) == 1
    agree(tg.grad(energy), (items,))


def all_but(items, skipped):
    return sum(place(item).sum() for item in items if item is not skipped)


@pytest.mark.parametrize("count", [3, 36])
@pytest.mark.parametrize("kind", KINDS)
def test_an_argument_may_be_any_of_the_items_or_none(kind, count):
    items, (stranger,) = bodies(kind, count), bodies(kind, 1)
    calls = [(items, items[0]), (items, items[2]), (items, stranger)]
    agree(all_but, *calls, ([items[1], *items[1:]], items[1]))


def last_is_special(items):
    return sum(place(item).sum() * (10 if item is items[-1] else 1) for item in items)


def by_a_field(items):
    return sum(item.at.sum() for item in items if item.at is not items[3].at)


def by_equality(items):
    return sum(item.at.sum() for item in items if item != items[3])


def in_a_set(items):
    chosen = {items[1], items[5]}
    return sum(item.at.sum() for item in items if item in chosen)


def in_a_dict(items):
    weights = {items[1]: 5.0}
    return sum(item.at.sum() * weights.get(item, 1.0) for item in items)


def in_a_list(items):
    return sum(item.at.sum() for item in items if item in items[:3])


def in_a_new_list(items):
    moved = [Body(2 * item.at) for item in items]
    return sum(item.at.sum() for item in moved if item is not moved[0])


def the_highest(items):
    best = items[0]
    for item in items:
        if item.at[0] > best.at[0]:
            best = item
    return all_but(items, best)


def one_of_two(items):
    chosen = items[0] if items[0].at[0] > 0 else items[1]
    return chosen.at.sum() + (chosen is items[0])


PROGRAMS = [last_is_special, by_a_field, by_equality, in_a_set, in_a_dict, in_a_list]


@pytest.mark.parametrize("function", [*PROGRAMS, in_a_new_list, the_highest, one_of_two])
def test_identity_is_that_of_python(function):
    calls = [(bodies(Body, seed=seed),) for seed in (0, 4)]
    agree(function, *calls)
    agree(tg.grad(function), calls[0])


def test_a_value_that_a_branch_may_have_left_alone():
    def clipped(x):
        y = x / 2 if x.sum() > 1 else x
        return y.sum() + (y is x)

    agree(clipped, CV([1, 2]), CV([0, 0.5]))


def test_numbers_in_a_long_list_and_small_counters():
    def charges(items):
        return sum(a * b for a in items for b in items if a is not b)

    def counters(x):
        return sum(x * i for i in range(12) for j in range(12) if i is not j)

    agree(charges, (np.linspace(1, 2, 40).tolist(),))
    agree(counters, 1.0)


@dataclasses.dataclass(eq=False)
class Node:
    mass: float
    neighbours: list


@pytest.mark.parametrize("repeats", [1, 8])
def test_a_short_list_of_items_that_refer_to_each_other(repeats):
    def around(x, nodes):
        for node in nodes:
            for _ in range(repeats):
                x = tg.sin(x * node.mass + 1) * tg.cos(x - 1) + 0.1 * x * node.neighbours[0].mass
        return x

    ring = [Node(0.1 * k, []) for k in range(20)]
    for node, following in zip(ring, [*ring[1:], ring[0]]):
        node.neighbours.append(following)
    agree(around, (tg.Scalar(1), ring))
