"""Mistakes in calls of the user's own generic functions."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, assert_type

import typegrad as tg
from typegrad import CV, M, Scalar


class N(tg.Dim): ...


class K(tg.Dim): ...


D = TypeVar("D")
E = TypeVar("E")
v, u, m = CV[N]([1, 2]), CV[K]([1, 2, 3]), M[K, N].ones(3, 2)


def loss(w: CV[D], x: M[E, D], y: CV[E]) -> Scalar:
    return ((x @ w - y) ** 2).sum()


@dataclass
class Layer(Generic[D, E]):
    w: M[D, E]
    b: CV[D]

    def fit(self, x: CV[E], y: CV[D]) -> Scalar:
        return (self.w @ x + self.b - y).sum()


def total(layer: Layer[D, E], x: CV[E]) -> Scalar:
    return layer.fit(x, layer.b)


# The mistake gets no second error for what is returned.
def wrong_slope(w: CV[N]) -> CV[N]:
    return tg.grad(loss, wrt="q")(w, m, u)  # error: [tg-wrt] no parameter "q"


layer = Layer(m, u)
loss(v, m, v)  # error: [misc] The dimension E of "loss" is K in "m", but N in "v"
1 + loss(v, m, v)  # error: [misc] The dimension E of "loss"
2 * loss(u, m, v)  # error: [arg-type] they would fit if swapped
tg.grad(loss)(v, m, y=v)  # error: [misc] The dimension E of "grad(loss)"
tg.vmap(loss)(m, x=m, y=v)  # error: [misc] The dimension E of "vmap(loss)"
Layer(m, v)  # error: [misc] The dimension D of "Layer"
total(layer, u)  # error: [misc] is N in "layer", but K in "u"
layer.fit(u, v)  # error: [arg-type] they would fit if swapped

# A generic function takes a batch of its generic record.
stacked = tg.tree_map(lambda each: tg.stack([each, each]), layer)
assert_type(tg.vmap(total)(stacked, x=v), CV[Any])
