"""A Gaussian mixture with full covariances, written with a loop and with `einsum`."""

import math
from dataclasses import dataclass
from typing import assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Scalar, Tensor


class Point(tg.Dim): ...


class Component(tg.Dim): ...


class Feature(tg.Dim): ...


@dataclass(frozen=True)
class Mixture:
    logits: RV[Component]
    means: M[Component, Feature]
    roots: Tensor[Component, Feature, Feature]


def log_normal(x: M[Point, Feature], mean: RV[Feature], root: M[Feature, Feature]) -> CV[Point]:
    lower = tg.linalg.cholesky(root @ root.T)
    tg.linalg.solve(lower, x - mean)  # error: [tg-dimension] the rows of "x - mean" are Point
    whitened = tg.linalg.solve_triangular(lower, (x - mean).T, lower=True)
    constant = tg.log(tg.diag(lower)).sum() + 0.5 * len(mean) * np.log(2 * np.pi)
    return -0.5 * (whitened**2).sum(axis=0).T - constant


def by_loop(model: Mixture, x: M[Point, Feature]) -> Scalar:
    columns = [log_normal(x, model.means[k], model.roots[k]) for k in range(len(model.means))]
    log_normal(x, model.means[:, 0].T, model.roots[0])  # error: [arg-type] RowVector[Component]
    joint = tg.stack_columns(columns) + tg.log_softmax(model.logits)
    assert_type(joint, M[Point, Component])
    assert_type(tg.logsumexp(joint, axis=1), CV[Point])
    return tg.logsumexp(joint, axis=1).sum()


def by_einsum(model: Mixture, x: M[Point, Feature]) -> Scalar:
    inverses = Tensor[Component, Feature, Feature]([tg.linalg.inv(root) for root in model.roots])
    tg.einsum("kij,nk->nki", inverses, x)  # error: [tg-dimension] "inverses" is Component
    points = tg.einsum("kij,nj->nki", inverses, x)
    centres = tg.einsum("kij,kj->ki", inverses, model.means)
    assert_type(points, Tensor[Point, Component, Feature])
    cross = tg.einsum("nki,ki->nk", points, centres)
    distances = (points**2).sum(axis=2) - 2 * cross + (centres**2).sum(axis=1).T
    (points**2).sum(axis=1) - cross  # error: [tg-dimension] are Feature, but the columns of "cross"
    volumes = RV[Component]([tg.linalg.slogdet(root)[1] for root in model.roots])
    joint = tg.log_softmax(model.logits) - volumes - 0.5 * distances
    return (tg.logsumexp(joint, axis=1) - 0.5 * x.shape[1] * math.log(2 * math.pi)).sum()


random = np.random.default_rng(0)
x = M[Point, Feature](random.normal(size=(5, 2)))
roots = np.eye(2) + 0.1 * random.normal(size=(3, 2, 2))
model = Mixture(RV([0.1, 0.2, 0.3]), M(random.normal(size=(3, 2))), Tensor(roots))
assert math.isclose(by_loop(model, x), by_einsum(model, x))
assert_type(tg.grad(by_loop, wrt="model")(model, x).roots, Tensor[Component, Feature, Feature])
