"""Arrays and iterators that NumPy makes from outside data, and that the function then changes."""

import numpy as np
import pytest
from jit_helpers import agree

import typegrad as tg
from typegrad import CV

X = CV([0.5, -1, 2, 0.7])


def normalised(x, data):
    weights = np.exp(data["w"])
    weights /= weights.sum()
    return tg.dot(x, CV(weights))


def through_another_name(x, data):
    weights, unchanged = data["w"] * 2, data["w"] * 2
    other = weights
    other[0] = 5
    weights.sort()
    return tg.dot(x, CV(other)) + tg.dot(x * x, CV(unchanged))


def through_a_view(x, data):
    weights = data["w"].copy()
    head = weights[:2]
    weights += 1
    return tg.dot(x[:2], CV(head))


def enumerated(x, data):
    return sum(x[i] * weight for (i,), weight in np.ndenumerate(data["w"]))


@pytest.mark.parametrize("function", [normalised, through_another_name, through_a_view, enumerated])
def test_new_data_give_new_results(function):
    first, second = ({"w": np.array([0.3, 0.1, 0.9, scale])} for scale in (0.5, 2))
    agree(function, (X, first), (X, second))
    assert first["w"].tolist() == [0.3, 0.1, 0.9, 0.5]


@pytest.mark.parametrize("hand_on", [np.asarray, np.ravel, lambda data: data[1:]])
def test_the_callers_own_array_is_still_refused(hand_on):
    def function(x, data):
        same = hand_on(data)
        same *= 2
        return x.sum()

    data = np.ones(4)
    with pytest.raises(tg.CompileError, match="did not make itself"):
        tg.jit(function, strict=True)(X, data)
    assert data.tolist() == [1, 1, 1, 1]


@pytest.mark.parametrize("hand_on", [lambda data: data["w"], lambda data: data.get("w")])
def test_and_so_is_one_in_the_callers_dict(hand_on):
    def function(x, data):
        same = hand_on(data)
        same *= 2
        return x.sum()

    with pytest.raises(tg.CompileError, match="did not make itself"):
        tg.jit(function, strict=True)(X, {"w": np.ones(4)})
