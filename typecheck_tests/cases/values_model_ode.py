"""Fitting the rates of a predator and its prey through a Runge-Kutta solver."""

from collections.abc import Callable
from typing import Literal, TypeVar, assert_type

import typegrad as tg
from typegrad import CV, M, Scalar


class Time(tg.Dim): ...


class Species(tg.Dim): ...


Rates = CV[Literal[4]]
N = TypeVar("N")


def runge_kutta(slope: Callable[[CV[N]], CV[N]], y: CV[N], dt: float) -> CV[N]:
    k1 = slope(y)
    k2 = slope(y + dt / 2 * k1)
    k3 = slope(y + dt / 2 * k2)
    k4 = slope(y + dt * k3)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def misfit(rates: Rates, observed: M[Time, Species]) -> Scalar:
    birth, hunting, feeding, death = rates

    def slope(y: CV[Species]) -> CV[Species]:
        prey, predators = y
        rates * y  # error: [tg-dimension] The length of "rates" is Literal[4]
        return y * CV([birth - hunting * predators, feeding * prey - death])

    path = [observed[0].T]
    while len(path) < len(observed):
        path.append(runge_kutta(slope, path[-1], 0.1))
    tg.stack_columns(path) - observed  # error: [tg-dimension] the rows of "observed" are Time
    return ((tg.stack(path) - observed) ** 2).mean()


assert_type(tg.grad(misfit, wrt="rates")(CV([1, 0.5, 0.2, 1]), M.ones(4, 2)), Rates)
