"""The common mistakes with values, inside functions, each followed by its correct twin."""

import math

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Scalar


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


class Hidden(tg.Dim): ...


def mistaken_layer(x: M[Row, Feature], w: M[Feature, Hidden]) -> M[Row, Hidden]:
    return tg.relu(w @ x)  # error: [tg-dimension] are Hidden, but the rows of "x" are Row


def layer(x: M[Row, Feature], w: M[Feature, Hidden]) -> M[Row, Hidden]:
    return tg.relu(x @ w)


def mistaken_squared_error(prediction: CV[Row], target: RV[Row]) -> Scalar:
    return ((prediction - target) ** 2).mean()  # error: [tg-kind] does not broadcast them


def squared_error(prediction: CV[Row], target: RV[Row]) -> Scalar:
    return ((prediction - target.T) ** 2).mean()


def mistaken_penalty(w: CV[Feature]) -> Scalar:
    return w @ w  # error: [tg-kind] Both sides are a ColumnVector[Feature]


def penalty(w: CV[Feature]) -> Scalar:
    return w.T @ w


def mistaken_swing(angle: Scalar) -> Scalar:
    return math.sin(angle)  # error: [tg-foreign] use tg.sin


def swing(angle: Scalar) -> Scalar:
    return tg.sin(angle)


def mistaken_rates(w: CV[Feature]) -> CV[Feature]:
    return np.exp(w)  # error: [tg-foreign] use tg.exp


def rates(w: CV[Feature]) -> CV[Feature]:
    return tg.exp(w)


w = CV[Feature]([0, 0])
assert layer(M.ones(3, 2), M.ones(2, 4)).shape == (3, 4)
assert squared_error(CV([1, 2]), RV([1, 4])).item() == 2
assert penalty(rates(w)).item() == 2
assert swing(Scalar(0)).item() == 0
