"""State that a callable or a seeming constant holds, which each call must read again."""

import collections
import enum
import operator
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
import pytest
from jit_helpers import agree

import typegrad as tg


@pytest.mark.parametrize(
    ("first", "second", "argument"),
    [
        ({"a": 1.0}.get, {"a": 2.0}.get, "a"),
        (np.ones(2).dot, np.arange(2.0).dot, [1.0, 3.0]),
        (np.add.reduce, np.multiply.reduce, [2.0, 3.0]),
        (operator.itemgetter(0), operator.itemgetter(1), [2.0, 3.0]),
        (operator.attrgetter("real"), operator.attrgetter("imag"), 2 + 3j),
    ],
)
def test_another_built_in_callable(first, second, argument):
    agree(lambda function: float(function(argument)), first, second)


def test_the_rows_of_a_structured_array():
    table = np.array([(1.0, 2.0), (3.0, 4.0)], [("a", "f8"), ("b", "f8")])
    compiled = tg.jit(lambda table: sum(row["a"] for row in table), strict=True)
    assert compiled(table) == 4
    table["a"][0] = 10
    assert compiled(table) == 13


def test_the_default_of_a_named_tuple():
    shared = np.ones(2)

    class Model(NamedTuple):
        scale: float
        weights: np.ndarray = shared

    compiled = tg.jit(lambda x: Model(x).weights[0] + Model(x, weights=[x]).weights[0], strict=True)
    assert compiled(1.0) == 2
    shared[0] = 5
    assert compiled(1.0) == 6


class Measured(float):
    error = 0.0


class Pair(tuple):
    error = 0.0


def with_error(x, error):
    x.error = error
    return x


@pytest.mark.parametrize("make", [lambda: Measured(1), lambda: Pair((1, 2))])
def test_an_attribute_of_a_number_or_a_tuple(make):
    agree(lambda x: x.error, *[(with_error(make(), error),) for error in (0.5, 1.5)])


def test_an_attribute_of_a_member():
    steel = with_error(enum.Enum("Material", "STEEL").STEEL, 1.0)
    compiled = tg.jit(lambda material: material.error, strict=True)
    assert compiled(steel) == 1
    assert compiled(with_error(steel, 2.0)) == 2


@runtime_checkable
class Uncertain(Protocol):
    error: float


class Bare:
    def __iter__(self):
        return iter(self.error)


def test_a_protocol():
    agree(lambda x: isinstance(x, Uncertain), Bare(), with_error(Bare(), 1.0))


def test_a_collection_of_the_users_that_is_stacked():
    agree(lambda x: tg.stack(x), *[with_error(Bare(), [tg.CV([k, 1])]) for k in (2, 3)])


def test_the_callers_defaultdict_gains_its_key_once():
    def sizes(table):
        return len(table), table["b"], len(table)

    with pytest.warns(tg.CompileWarning, match="adds a key"):
        assert tg.jit(sizes)(collections.defaultdict(float, a=1.0)) == (1, 0, 2)


def test_the_factory_of_a_copied_defaultdict():
    calls = [collections.defaultdict(factory) for factory in (lambda: 1.0, lambda: 2.0)]
    agree(lambda table: table.copy()["b"], *calls)


def test_a_mapping_that_is_no_dict_matches():
    def scale(settings):
        match settings:
            case {"scale": value}:
                return value
        return 1.0

    with pytest.warns(tg.CompileWarning, match="ChainMap"):
        assert tg.jit(scale)(collections.ChainMap({"scale": 2.0})) == 2
