"""`vmap` gives each positional argument and each result a new first axis."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor, vmap


class B(tg.Dim): ...


class N(tg.Dim): ...


@dataclass(frozen=True)
class Params:
    w: CV[N]
    b: Scalar


def loss(x: RV[N], y: Scalar, p: Params, scale: float = 1.0) -> Scalar:
    return scale * (x @ p.w + p.b - y) ** 2


def pick(x: CV[N], label: int) -> tuple[Scalar, M[N, N], int]:
    return x[label], x @ x.T, label


def length(p: Params) -> Scalar:
    return p.w.sum() + p.b


def is_large(a: Scalar) -> bool:
    return a > 2


def greet(name: str) -> Scalar:
    return Scalar(len(name))


xs, ys, p = M[B, N].ones(3, 2), CV[B]([1, 2, 3]), Params(CV([1, 2]), Scalar(0))

assert_type(vmap(loss)(xs, ys, p=p), CV[B])
assert_type(vmap(loss)(xs, y=1.0, p=p, scale=2.0), CV[B])
assert_type(vmap(loss)(np.ones((3, 2)), np.ones(3), p=p), CV[Any])
assert_type(vmap(pick)(xs, Index[B]([0, 1, 0])), tuple[CV[B], Tensor[B, N, N], Index[B]])
assert_type(vmap(lambda x: x.sum())(xs), CV[B])
assert_type(vmap(lambda y: 1 if y > 2 else 0)(ys), CV[B])
assert_type(vmap(is_large)(ys), tg.Mask[CV[B]])
assert_type(vmap(vmap(lambda a: a * a))(xs), M[B, N])
assert_type(vmap(tg.grad(lambda x: (x * x).sum()))(xs), M[B, N])
assert_type(tg.derive(vmap(tg.grad(tg.sin)))(ys), M[B, B])

gradients = vmap(tg.grad(loss, wrt="p"))(xs, ys, p=p)
assert_type((gradients.w, gradients.b), tuple[M[B, N], CV[B]])
assert_type(vmap(length)(gradients), CV[B])

vmap(loss)(xs.T, ys, p=p)  # error: [arg-type] Argument 1
vmap(greet)  # error: [tg-input] vmap cannot map "name" of type "str"

# A record that is the same for all goes by keyword. Only generic fields can hold a batch.
Value = TypeVar("Value")


@dataclass(frozen=True)
class Reading(Generic[Value]):
    level: Value


def doubled(reading: Reading[Scalar]) -> Scalar:
    return 2 * reading.level


assert_type(vmap(doubled)(Reading(ys)), CV[B])
vmap(loss)(xs, ys, p)  # error: [call-overload] "Params"
