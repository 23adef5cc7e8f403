"""Every kind of callable that a transform takes."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, ParamSpec, TypeVar, assert_type, overload

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Scalar, derive


class N(tg.Dim): ...


class K(tg.Dim): ...


D = TypeVar("D")
E = TypeVar("E")
T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])
P = ParamSpec("P")
s, v, u, m = Scalar(2), CV[N]([1, 2]), CV[K]([1, 2, 3]), M[K, N].ones(3, 2)


def loss(w: CV[D], x: M[E, D], y: CV[E]) -> Scalar:
    return ((x @ w - y) ** 2).sum()


def norm(w: CV[N]) -> Scalar:
    return (w * w).sum()


# Generic functions stay generic.
assert_type(derive(loss, wrt="w")(v, m, u), CV[N])
assert_type(derive(loss, wrt="w")(u, m.T, v), CV[K])
assert_type(derive(loss, wrt="w")(np.ones(2), np.ones((3, 2)), u), CV[Any])
assert_type(tg.hessian(loss, wrt="y")(v, m, u), M[K, K])
assert_type(tg.vjp(loss, v, m, u)[1](1.0), tuple[CV[N], M[K, N], CV[K]])
assert_type(derive(tg.sin)(1.0), Scalar)
assert_type(derive(tg.sin)(v), M[N, N])
assert_type(tg.jvp(tg.sin, (1.0,), (1.0,)), tuple[Scalar, Scalar])
assert_type(tg.grad(tg.logsumexp)(m), M[K, N])
assert_type(tg.hessian(tg.logsumexp)(v), M[N, N])
assert_type(tg.grad(tg.dot)(v.T, v.T), tuple[RV[N], RV[N]])
assert_type(tg.grad(tg.grad(tg.tanh))(s), Scalar)


def descend(f: Callable[[T], Scalar], start: T) -> T:
    return tg.tree_map(lambda a, g: a - 0.1 * g, start, tg.grad(f)(start))


def compiled_like(f: Function) -> Function:
    return tg.jit(f)


def curvature(f: Callable[[T], Scalar]) -> None:
    tg.hessian(f)  # error: [tg-unknown] Cannot tell which axes "T" has


assert_type(descend(norm, v), CV[N])

# Other names, and options given ahead.
d = derive
BY: Final = "y"
assert_type(d(d(norm))(v), M[N, N])
assert_type(d(loss, wrt=BY)(v, m, u), CV[K])

# A lambda's parameter: from the call, the expected type, the function it is passed to, or Scalar.
assert_type(derive(lambda w: (w * w).sum())(v), CV[N])
assert_type(tg.jit(derive(derive(lambda w: (w**3).sum())))(v), M[N, N])
assert_type(derive(lambda a, n: a**n, wrt="a")(2.0, 3), Scalar)
assert_type(tg.jvp(lambda w: m @ w, (v,), (v,)), tuple[CV[K], CV[K]])
assert_type(tg.jvp(tg.grad(lambda w: (w * w).sum()), (v,), (v,)), tuple[CV[N], CV[N]])
expected: Callable[[CV[N]], M[N, K]] = derive(lambda w: m @ w)
passed_on = derive(lambda w: 2 * loss(w, m, u))
assert_type(passed_on(v), CV[N])
assert_type(derive(lambda p: p["a"][0] ** 2)({"a": [1.0]}), dict[str, list[Scalar]])
multiplied = derive(lambda w: (m @ w).sum())
assert_type(multiplied(v), CV[Any])
assert_type(multiplied(m.T), M[Any, Any])
bare = derive(lambda a, b, c=3: a * b**c)
assert_type(bare(1.0, 2.0), tuple[Scalar, Scalar])
bare(v, 2.0)  # error: [arg-type] expected "Scalar | float
assert_type(derive(lambda a: a * derive(lambda b: a * b)(a))(s), Scalar)
derive(lambda a: a.colour)  # error: [attr-defined] "Scalar" has no attribute "colour"


@dataclass(frozen=True)
class Model:
    w: CV[N]

    def __call__(self, x: RV[N]) -> Scalar:
        return x @ self.w

    def predict(self, x: M[K, N]) -> CV[K]:
        return x @ self.w

    @derive
    def slope(self, t: Scalar) -> CV[N]:
        return self.w * t

    @staticmethod
    @derive
    def cube(t: Scalar) -> Scalar:
        return t**3


model = Model(v)
assert_type(derive(model)(v.T), RV[N])
assert_type(derive(model, wrt="self")(v.T), Model)
assert_type(derive(model, wrt=("self.w", "x"))(v.T), tuple[CV[N], RV[N]])
assert_type(derive(model.predict, wrt="self")(m).w, M[N, K])
assert_type(derive(Model.predict, wrt=0)(model, m).w, M[N, K])
assert_type(model.slope(1.0), CV[N])
assert_type(Model.cube(1.0), Scalar)
derive(norm, wrt="self")  # error: [tg-wrt] needs a callable dataclass


@derive
@derive
def decorated(w: CV[N]) -> Scalar:
    return (w**3).sum()


@tg.jit(strict=False)
@tg.grad(wrt="b")
def configured(a: Scalar, b: CV[N]) -> Scalar:
    return (a * b).sum()


@functools.partial(tg.jit, strict=False)
def compiled(w: CV[N]) -> RV[N]:
    return w.T


assert_type(decorated(v), M[N, N])
assert_type(configured(1.0, v), CV[N])
assert_type(compiled(np.ones(2)), RV[N])


def logged(f: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(f)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return f(*args, **kwargs)

    derive(f)  # error: [tg-unknown] Cannot tell the parameters
    return wrapper


@functools.cache
def cached(w: CV[N]) -> Scalar:
    return w.sum()


def any_number(*terms: Scalar) -> CV[N]:
    return v * terms[0] * terms[-1]


assert_type(derive(logged(norm))(w=v), CV[N])
assert_type(derive(cached)(v), CV[N])
assert_type(derive(any_number)(s, 1.0, s), tuple[CV[N], ...])
assert_type(derive(any_number, wrt=2)(s, 1.0, s), CV[N])
assert_type(derive(functools.partial(loss, x=m, y=u))(v), CV[N])
assert_type(derive(functools.partial(loss, x=m))(v, y=u), CV[N])
assert_type(derive(functools.partial(loss, v, m))(u), CV[K])


@overload
def doubled(a: Scalar) -> Scalar: ...
@overload
def doubled(a: CV[N]) -> CV[N]: ...
def doubled(a: Scalar | CV[N]) -> Scalar | CV[N]:
    return 2 * a


assert_type(derive(doubled)(s), Scalar)
assert_type(derive(doubled)(v), M[N, N])


def untyped(a):  # type: ignore[no-untyped-def]
    return a


def vague(a: Scalar) -> Any:
    return a


def unknowable(anything: Any, loose: Callable[..., Scalar]) -> None:
    derive(anything)  # error: [tg-unknown] Cannot tell the signature
    derive(loose)  # error: [tg-unknown] Cannot tell the parameters
    derive(untyped)  # error: [tg-unknown] Cannot tell the type of "a" in "untyped"
    derive(vague)  # error: [tg-unknown] Cannot tell what "vague" returns
    derive(v)  # error: [arg-type] Expected a function


def before_its_definition() -> CV[N]:
    return derive(later)(v).sum(axis=1)


later = derive(norm)
