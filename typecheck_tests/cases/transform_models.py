"""One generic optimiser fits nested records and a callable dataclass, with no cast."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, M, Scalar


class Hidden(tg.Dim): ...


class Input(tg.Dim): ...


class Step(tg.Dim): ...


In = TypeVar("In")
Out = TypeVar("Out")
Tree = TypeVar("Tree")


def descend(loss: Callable[[Tree], Scalar], start: Tree) -> Tree:
    value_and_grad, point = tg.value_and_grad(loss), start
    momentum = tg.tree_map(tg.zeros_like, start)
    for _ in range(5):
        _, gradient = value_and_grad(point)
        momentum = tg.tree_map(lambda m, g: 0.5 * m + g, momentum, gradient)
        point = tg.tree_map(lambda p, m: p - 0.01 * m, point, momentum)
    assert loss(point) < loss(start)
    return point


@dataclass(frozen=True)
class Gate(Generic[In, Out]):
    w: M[Out, In]
    u: M[Out, Out]
    b: CV[Out]

    def __call__(self, x: CV[In], h: CV[Out]) -> CV[Out]:
        return self.w @ x + self.u @ h + self.b


class Cell(NamedTuple):
    write: Gate[Input, Hidden]
    keep: Gate[Input, Hidden]
    show: Gate[Input, Hidden]
    propose: Gate[Input, Hidden]


def lstm_loss(cell: Cell, xs: M[Step, Input]) -> Scalar:
    h = c = CV[Hidden].zeros(3)
    for row in xs:
        x = row.T
        written = tg.sigmoid(cell.write(x, h)) * tg.tanh(cell.propose(x, h))
        c = tg.sigmoid(cell.keep(x, h)) * c + written
        h = tg.sigmoid(cell.show(x, h)) * tg.tanh(c)
    return (h**2).sum()


gate = Gate[Input, Hidden](M.ones(3, 2) / 5, M.eye(3), CV.zeros(3))
xs = M[Step, Input](np.random.default_rng(0).normal(size=(4, 2)))
trained = descend(lambda cell: lstm_loss(cell, xs), Cell(gate, gate, gate, gate))
assert_type(tg.grad(lstm_loss, wrt="cell.keep.w")(trained, xs), M[Hidden, Input])


@dataclass(frozen=True)
class Decay:
    rate: Scalar
    dt: float = field(default=0.25, metadata=tg.CONSTANT)

    def __call__(self, level: Scalar) -> CV[Step]:
        levels: list[Scalar] = []
        while len(levels) < 4:
            level -= self.dt * self.rate * level
            levels.append(level)
        return CV(levels)


y = CV[Step]([1, 2, 4, 5])
fit = descend(lambda model: ((model(Scalar(3)) - y) ** 2).mean(), Decay(Scalar(1)))
assert_type(tg.jacobian(fit, wrt="self")(3.0).rate, CV[Step])
