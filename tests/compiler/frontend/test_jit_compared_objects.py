"""Objects that Python's own code compares or hashes: in sorting, searching, dicts and sets."""

import dataclasses
from typing import NamedTuple

import pytest
from jit_helpers import agree, variants

import typegrad as tg


class Body:
    stiffness = 2.0

    def __init__(self, mass):
        self.mass = mass


class Event:
    def __init__(self, time):
        self.time = time

    def __lt__(self, other):
        return self.time < other.time

    def __eq__(self, other):
        return self.time == other.time

    def __hash__(self):
        return hash(self.time)


@dataclasses.dataclass(frozen=True)
class Level:
    energy: float


class Bond(NamedTuple):
    first: Body
    second: Body


def counts(items):
    found = {}
    for item in items:
        found[item] = found.get(item, 0) + 1
    return max(found.values())


SEARCHES = [
    counts,
    lambda items: len(set(items)),
    lambda items: len({Bond(item, item) for item in items}),
    lambda items: items.count(items[1]),
    lambda items: items.index(items[1]),
    lambda items: items.index(items[1], 1),
    lambda items: items[:1] == items[1:],
    lambda items: (1, items[0]) in [(1, items[1])],
    lambda items: items[0] in frozenset(items[1:]),
]


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("kind", [Body, Event, Level])
def test_each_call_finds_which_objects_are_equal(kind, search):
    a, b = kind(1.0), kind(2.0)
    agree(search, ([a, b],), ([a, a],), ([b, kind(2.0)],), ([b, a],))


def test_one_typed_value_twice_is_one_key():
    x, y = tg.CV([1]), tg.CV([1])
    agree(counts, ([x, y],), ([x, x],), ([y, x],))


def test_new_keys_compile_nothing():
    assert variants(agree(counts, *[([Body(1.0), Body(2.0)],) for _ in range(3)])) == 1


def test_a_key_of_the_functions_own_meets_the_callers():
    agree(lambda levels: Level(2.0) in set(levels), ([Level(1.0)],), ([Level(2.0)],))


def test_sorting_asks_the_objects_in_each_call():
    calls = [([Event(time) for time in times],) for times in ([1.0, 2.0, 3.0], [9.0, 3.0, 4.0])]
    agree(lambda events: [event.time for event in sorted(events)], *calls)


@pytest.mark.parametrize("count", [3, 40])
def test_pairs_of_items_are_found_in_a_list(count):
    bodies = [Body(1.0 + k) for k in range(count)]

    def bonded(bodies, bonds):
        return sum(body.mass for body in bodies if (bodies[0], body) in bonds)

    agree(bonded, *[(bodies, [(bodies[0], other)]) for other in bodies[1:3]])


@pytest.mark.parametrize("keys_of", [lambda d: d, lambda d: d.keys(), dict, set])
def test_the_keys_of_an_outside_dict_are_read_again(keys_of):
    a, b = Body(1.0), Body(2.0)
    masses = {a: 1, b: 2}
    compiled = agree(lambda masses: sum(body.mass for body in keys_of(masses)), (masses,))
    a.mass = 10.0
    assert compiled(masses) == 12


def test_a_returned_dict_has_the_keys_of_its_own_call():
    calls = [([Body(1.0), Body(2.0)],) for _ in range(2)]
    agree(lambda bodies: {body: 2 * body.mass for body in bodies}, *calls)


def test_an_attribute_that_comes_later_is_seen():
    bodies = [Body(1.0) for _ in range(40)]
    compiled = agree(lambda bodies: sum(body.stiffness for body in bodies), (bodies,))
    bodies[1].stiffness = 100.0
    assert compiled(bodies) == 39 * 2 + 100


@dataclasses.dataclass(frozen=True)
class Transition:
    upper: Level
    lower: Level


def test_records_of_records_are_keys_in_and_out():
    def rates(x, known):
        table = {Transition(Level(2.0), Level(1.0)): x, Transition(Level(3.0), Level(1.0)): 2 * x}
        return table, table.get(Transition(known, Level(1.0)), -x)

    agree(rates, (1.0, Level(3.0)), (2.0, Level(2.0)), (3.0, Level(4.0)))


def test_dicts_of_objects_compare():
    a, b = Body(1.0), Body(1.0)
    agree(lambda d, e: (d == e, d != {}), ({0: a}, {0: a}), ({0: a}, {0: b}), ({0: a}, {1: a}))


def test_names_sort_their_objects_without_a_loop():
    bodies = {f"w{7 * k % 40}": Body(float(k)) for k in range(40)}

    def masses(bodies):
        return [body.mass for _, body in sorted(bodies.items())]

    agree(masses, bodies)
    steps = tg.jit(masses).dispatcher.trace((bodies,), {}).block.walk()
    assert not any(step.blocks for step in steps)


@dataclasses.dataclass(order=True)
class Bid:
    price: float
    size: float
    note: float = dataclasses.field(compare=False)


@pytest.mark.parametrize("count", [4, 40])
def test_ordered_records_are_sorted_by_one_variant(count):
    def weighted(bids):
        return sum(place * bid.note for place, bid in enumerate(sorted(bids)))

    calls = [
        [Bid(float(k % 2), float(step * k % 3), float(k)) for k in range(count)] for step in (1, 2)
    ]
    assert variants(agree(weighted, *calls)) == 1


def test_a_short_list_is_unrolled_after_all_if_its_items_are_needed_themselves():
    def function(x, levels, weights):
        for level in levels:
            for _ in range(8):
                x = tg.sin(x * level.energy + 1) * tg.cos(x - 1) + 0.1 * x
            x = x * weights[level]
        return x

    levels = [Level(0.1 * k) for k in range(20)]
    agree(function, (tg.Scalar(1), levels, dict.fromkeys(levels, 0.9)))
