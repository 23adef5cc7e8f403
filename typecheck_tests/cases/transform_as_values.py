"""Transforms that are passed around, and arrays whose type gives no number of axes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ParamSpec, TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Scalar, Tensor, derive, grad


class N(tg.Dim): ...


class K(tg.Dim): ...


A = TypeVar("A")
B = TypeVar("B")
P = ParamSpec("P")
s, v, m = Scalar(2), CV[N]([1, 2]), M[K, N].ones(3, 2)
OfScalars = Callable[[Scalar], Scalar]


def predict(w: CV[N]) -> CV[K]:
    return m @ w


def loss(w: CV[A], x: M[B, A]) -> Scalar:
    return (x @ w).sum()


def norm(w: CV[N]) -> Scalar:
    return (w * w).sum()


def apply(transform: Callable[[A], B], f: A) -> B:
    return transform(f)


def call(transform: Callable[P, B], *args: P.args, **kwargs: P.kwargs) -> B:
    return transform(*args, **kwargs)


def at_two(transform: Callable[[OfScalars], OfScalars]) -> Scalar:
    return transform(tg.sin)(s)


class Runner:
    def apply(self, transform: Callable[[A], B], f: A) -> B:
        return transform(f)


assert_type(apply(derive, predict)(v), M[N, K])
assert_type(apply(derive(wrt="x"), loss)(v, m), M[K, N])
assert_type(apply(tg.vmap, norm)(m), CV[K])
assert_type(apply(tg.plain, norm)(np.ones(2)), float)
assert_type(call(grad, loss, wrt="w")(v, m), CV[N])
assert_type(Runner().apply(derive, predict)(v), M[N, K])
assert_type(at_two(derive), Scalar)
assert_type([each(v) for each in map(grad, [norm, norm])], list[CV[N]])
assert_type([each(norm)(v) for each in (grad, tg.hessian)], list[CV[N] | M[N, N]])
assert_type(partial(grad, wrt="x")(loss)(v, m), M[K, N])
assert_type(partial(grad, wrt="x")(loss, wrt="w")(v, m), CV[N])
apply(grad, predict)  # error: [tg-output] grad needs a Scalar output
partial(grad, wrt="q")(loss)  # error: [tg-wrt] has no parameter "q"
partial(grad, colour="x")  # error: [call-arg] "colour"
partial(tg.jvp, predict)  # error: [tg-unknown] what jvp returns where other code calls it
map(tg.ravel, [v])  # error: [tg-unknown] what ravel returns
with ThreadPoolExecutor(1) as pool:
    slope = pool.submit(derive, predict).result()
slope(v)  # error: [tg-unknown] what derive returns
tg.jit(slope)  # error: [tg-unknown] what derive returns
[each(norm) for each in [grad, tg.hessian]]  # error: [tg-unknown] which transform this is
[each(norm) for each in [derive, tg.hessian]]  # error: [tg-unknown] which transform this is

# An array of unknown rank may become any kind that the function has a meaning for.
vector, matrix = np.array([1.0, 2.0]), np.array([[1.0, 2.0], [3.0, 4.0]])
Unranked = CV[Any] | M[Any, Any] | Tensor

assert_type(grad(lambda w: (w * w).sum())(matrix), Unranked)
assert_type(grad(lambda w: (w * w).sum())(np.ones((2, 2))), M[Any, Any])
assert_type(grad(lambda w: (w * w).sum())(np.array([-1.0, 2.0])), CV[Any])
assert_type(grad(lambda w: (w * w).sum())(np.array([[1, 2]])), M[Any, Any])
assert_type(grad(lambda w: w[0] * w[1])(vector), CV[Any])
assert_type(tg.jit(grad(lambda w: (m @ w).sum()))(matrix), CV[Any] | M[Any, Any])
assert_type(grad(lambda a, b: (a @ b).sum())(matrix, vector)[1], CV[Any] | M[Any, Any])
assert_type(tg.vmap(lambda row: row.sum())(matrix), CV[Any])
assert_type(tg.jvp(lambda w: w * w, (matrix,), (matrix,))[1], Unranked)
assert_type(tg.ravel(matrix)[1](np.ones(4)), Unranked)
assert_type(tg.tree_map(lambda a, b: a - b, v, vector), CV[N])
assert_type(grad(tg.logsumexp)(matrix), Unranked)

of_any_kind = grad(lambda w: (w * w).sum())
assert_type(of_any_kind(1.0), Scalar)
assert_type(of_any_kind(v.T), RV[N])
assert_type(of_any_kind(m), M[K, N])
assert_type(of_any_kind(matrix), Unranked)

of_two = grad(lambda a, b: a.sum() * b.sum())
assert_type(of_two(v, m @ v), tuple[CV[N], CV[K]])
of_three = grad(lambda w, x, b: ((x @ w + b) ** 2).mean())
assert_type(of_three(v, m, 1.0)[2], Scalar)
assert_type(of_three(vector, matrix, s)[2], Scalar)

# The plugin leaves mypy's own knowledge of these in place.
assert_type(2**30, int)
partial(predict, 1)  # error: [arg-type] "int"
