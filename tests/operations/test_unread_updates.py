"""A loop's last update adds nothing to a derivative if nothing reads it, even if it overflows."""

import mpmath
import pytest
from every_path import on_every_path

import typegrad as tg
from typegrad import CV


def on_vectors(x):
    total, size = CV.zeros(2), CV([x, x])
    for _ in range(3):
        total, size = total + size, tg.exp(size)
    return total.mean()


def until_large(x):
    total, size, last = 0.0, x, x
    while last < 100:
        total, last, size = total + size, size, tg.exp(size)
    return total


def nested(x):
    total = 0.0
    for _ in range(2):
        size = x
        for _ in range(3):
            total, size = total + size / 2, tg.exp(size)
    return total


def in_a_list(x):
    sizes = [x]
    for _ in range(3):
        sizes.append(tg.exp(sizes[-1]))
    return sum(sizes[:-1])


def in_one_vector(x):
    state = CV([0.0, x])
    for _ in range(3):
        state = CV([state[0] + state[1], tg.exp(state[1])])
    return state[0]


@on_every_path
@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("function", [on_vectors, until_large, nested, in_a_list, in_one_vector])
def test_it_adds_nothing(function, order, call, mode):
    for _ in range(order):
        function = tg.grad(function, mode=mode)
    with mpmath.workdps(40):
        expected = mpmath.diff(lambda x: x + mpmath.exp(x) + mpmath.exp(mpmath.exp(x)), 3, order)
    assert call(function, tg.Scalar(3)) == pytest.approx(float(expected), 1e-13)
