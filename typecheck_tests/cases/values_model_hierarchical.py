"""The log posterior of a Poisson regression with an effect for each group."""

from typing import NamedTuple, TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, Index, M, Real, Scalar


class Case(tg.Dim): ...


class Group(tg.Dim): ...


class Feature(tg.Dim): ...


N = TypeVar("N")


class Unknowns(NamedTuple):
    slopes: CV[Feature]
    effects: CV[Group]
    log_spread: Scalar


def log_normal(x: CV[N], spread: Real) -> Scalar:
    return (-0.5 * (x / spread) ** 2 - tg.log(spread) - 0.5 * np.log(2 * np.pi)).sum()


def log_posterior(u: Unknowns, x: M[Case, Feature], group: Index[Case], counts: CV[Case]) -> Scalar:
    x @ u.slopes + u.effects  # error: [tg-dimension] the length of "u.effects" is Group
    log_rate = x @ u.slopes + u.effects[group]
    tg.special.xlogy(counts, u.effects)  # error: [tg-dimension] "counts" is Case
    tg.segment_sum(u.effects, group, 2)  # error: [tg-dimension] the length of "group" is Case
    fit = counts * log_rate - tg.exp(log_rate) - tg.special.gammaln(counts + 1)
    priors = [log_normal(u.slopes, 10.0), log_normal(u.effects, tg.exp(u.log_spread))]
    return fit.sum() + sum(priors) - max(u.log_spread, 0.0)


start = Unknowns(CV.zeros(2), CV.zeros(2), Scalar(0.5))
gradient = tg.grad(log_posterior, wrt="u")(start, M.ones(3, 2), Index([0, 1, 1]), CV([1, 0, 4]))
assert_type(gradient.effects, CV[Group])
