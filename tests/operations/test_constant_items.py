"""A list that grows in a loop may hold items on which nothing depends."""

import pytest
from every_path import on_every_path

import typegrad as tg
from typegrad import CV, Scalar


def first(x):
    items = [Scalar(1)]
    for _ in range(40):
        items.append(items[-1] * x)
    return CV(items).sum()


def last(x):
    items, power = [], Scalar(1)
    for _ in range(40):
        power = power * x
        items.append(power)
    items.append(Scalar(1))
    return CV(items).sum()


def between(x):
    items, power = [], Scalar(1)
    for _ in range(40):
        power = power * x
        items.append(power)
        items.append(Scalar(1))
    return CV(items).sum()


@on_every_path
@pytest.mark.parametrize("function", [first, last, between])
def test_they_have_the_derivative_zero(function, call, mode):
    assert call(tg.grad(function, mode=mode), Scalar(1)) == sum(range(41))
