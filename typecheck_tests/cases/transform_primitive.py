"""An operation made with `primitive` takes and returns typed values."""

from typing import Any, TypeVar, assert_type

import numpy as np
import scipy.special
from numpy.typing import NDArray

import typegrad as tg
from typegrad import CV, M, Scalar


class N(tg.Dim): ...


D = TypeVar("D")
Array = NDArray[np.float64]
s, v, m = Scalar(2), CV[N]([1, 2]), M[N, N]([[2, 0], [1, 3]])

expm1 = tg.primitive(scipy.special.expm1, derivative=lambda y, x: y + 1)


@tg.primitive(derivative=lambda y, x, *, n=2: n * x ** (n - 1))
def power(x: Array, *, n: int = 2) -> Array:
    return x**n


@tg.primitive(derivative=lambda y, a, b: (b, a))
def times(a: Array, b: Array) -> Array:
    return a * b


@tg.primitive(derivative=lambda y, a, b, c: (b, a, 1.0))
def fused(a: Array, b: Array, c: Array) -> Array:
    return a * b + c


assert_type(expm1(m), M[N, N])
assert_type(tg.derive(expm1)(v), M[N, N])
assert_type(power(v, n=3), CV[N])
assert_type(times(s, v), CV[N])
assert_type(fused(s, v, 1.0), CV[N])
assert_type(fused(s, s, 1.0), Scalar)
power(v, n="3")  # error: [arg-type] "n"
times(v, v.T)  # error: [tg-kind]


def solve_rule(tangents: tuple[M[D, D], CV[D]], y: CV[D], a: M[D, D], b: CV[D]) -> CV[D]:
    return tg.linalg.solve(a, tangents[1] - tangents[0] @ y)


@tg.primitive(jvp=solve_rule)
def solve(a: Array, b: Array) -> Array:
    return np.asarray(np.linalg.solve(a, b))


@tg.primitive(jvp=lambda tangents, y, x: tangents[0].sum())
def total(x: Array) -> float:
    return float(x.sum())


@tg.primitive(transpose=lambda cotangent: cotangent[::-1])
def backwards(x: CV[D]) -> CV[D]:
    return CV(x.numpy()[::-1])


@tg.primitive(jvp=lambda tangents, y, x: tangents[0][:1])
def first(x: Array) -> np.ndarray[tuple[int], np.dtype[np.float64]]:
    return x[:1]


@tg.primitive(jvp=lambda tangents, y, x: tangents[0])  # error: [tg-unknown] annotate
def same(x: Array) -> Array:
    return x


assert_type(solve(m, v), CV[N])
assert_type(tg.jacobian(solve, wrt="b")(m, v), M[N, N])
assert_type(total(m), Scalar)
assert_type(backwards(v), CV[N])
assert_type(first(v), CV[Any])
solve(v, v)  # error: [arg-type] Argument 1
