"""What `ravel` leaves out, and how `unravel` travels."""

import copy
import pickle
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pytest
from jit_helpers import printed

import typegrad as tg
from typegrad import CV, M, Scalar


class State(TypedDict):
    w: CV
    power: int
    b: Scalar


@dataclass(frozen=True)
class Model:
    m: M
    name: str
    state: State


STATE = State(w=CV([1, 2]), power=3, b=Scalar(4))


def loss(state: State) -> Scalar:
    return (state["w"] ** state["power"]).sum() + state["b"]


def test_an_int_field_of_a_typed_dict_passes_through():
    flat, unravel = tg.ravel([STATE, STATE])
    assert flat.numpy().tolist() == [1, 2, 4] * 2
    assert [(type(x["power"]), x["power"]) for x in unravel(2 * flat)] == [(int, 3)] * 2
    assert tg.ravel(tg.grad(loss)(STATE))[0].numpy().tolist() == [3, 12, 1]


def test_other_numbers_are_values():
    assert tg.ravel({"a": 1, "b": 2})[0].numpy().tolist() == [1, 2]
    assert tg.ravel({"w": CV([1]), "b": 2.0})[0].numpy().tolist() == [1, 2]


def test_both_directions_compile():
    def doubled(state):
        flat, unravel = tg.ravel(state)
        return loss(unravel(2 * flat))

    compiled = tg.jit(doubled, strict=True)
    assert [compiled({**STATE, "power": n}).item() for n in (3, 2, 1)] == [80, 28, 14]
    flat, unravel = tg.ravel(STATE)
    gradient = tg.grad(lambda theta: loss(unravel(theta)))
    assert tg.jit(gradient, strict=True)(flat).numpy().tolist() == [3, 12, 1]
    assert tg.jit(unravel, strict=True)(flat)["b"].item() == 4
    assert tg.derive(unravel)(flat)["b"].numpy().tolist() == [0, 0, 1]
    assert printed(tg.source(gradient, flat))(flat.numpy()).tolist() == [3, 12, 1]


@pytest.mark.parametrize(
    "travel", [lambda f: pickle.loads(pickle.dumps(f)), copy.copy, copy.deepcopy]
)
def test_unravel_can_be_pickled_and_copied(travel):
    _, unravel = tg.ravel(Model(M.ones(1, 2, dtype=np.float32), "first", STATE))
    model = travel(unravel)(np.arange(5.0))
    assert (model.name, model.state["power"], model.state["b"].item()) == ("first", 3, 4)
    assert model.m.dtype == np.float32
    assert model.m.numpy().tolist() == [[0, 1]]
    assert model.state["w"].numpy().tolist() == [2, 3]


def test_its_pickle_names_nothing_private():
    assert b"typegrad._" not in pickle.dumps(tg.ravel(Model(M.eye(2), "first", STATE))[1])
