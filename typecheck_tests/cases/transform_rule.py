"""The type rule: ScalaGrad's Table I, each pair of kinds, and the relatives of `derive`."""

from typing import Literal, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Real, Scalar, Tensor, derive


class N(tg.Dim): ...


K = Literal[3]
s, v, m = Scalar(2), CV[N]([1, 2]), M[N, K].ones(2, 3)


def table_1a(a: Scalar, b: Scalar) -> M[N, K]:
    return m * a * b


def table_1b(a: Scalar, b: Scalar) -> tuple[Scalar, Scalar]:
    return a + b, a * b


def table_1c(a: Scalar, b: CV[N]) -> tuple[Scalar, RV[K]]:
    return a * b.sum(), a * (b.T @ m)


assert_type(derive(table_1a)(s, s), tuple[M[N, K], M[N, K]])
assert_type(derive(table_1b)(s, s), tuple[tuple[Scalar, Scalar], tuple[Scalar, Scalar]])
assert_type(derive(table_1c)(s, v), tuple[tuple[Scalar, RV[K]], tuple[CV[N], M[N, K]]])
assert_type(tg.jacobian(table_1c)(s, v), tuple[tuple[Scalar, CV[N]], tuple[RV[K], M[K, N]]])


def total(row: RV[N]) -> Real:
    return (row**3).sum()


def spread(row: RV[N]) -> M[N, K]:
    return m * row.T


def square(matrix: M[N, K]) -> M[N, K]:
    return matrix * matrix


assert_type(derive(total)(v.T), RV[N])
assert_type(derive(derive(total))(v.T), M[N, N])
assert_type(derive(derive(derive(total)))(v.T), Tensor[N, N, N])
assert_type(tg.hessian(total)(v.T), M[N, N])
assert_type(tg.block_matrix(tg.hessian(total)(v.T)), M[N, N])
assert_type(derive(spread)(v.T), Tensor[N, N, K])
assert_type(tg.jacobian(spread)(v.T), Tensor[N, K, N])
assert_type(derive(square)(m), Tensor[N, K, N, K])

# Numbers and arrays stand in for values, but one kind does not for another.
assert_type(derive(table_1a)(1, np.float32(2.5)), tuple[M[N, K], M[N, K]])
assert_type(derive(total)(np.ones(2)), RV[N])
derive(total)(v)  # error: [arg-type] expected "RowVector[N] | NumPyArray"


def options(a: Scalar, b: CV[N], scale: float = 1.0, *, shift: Scalar = s) -> Scalar:
    return a * b.sum() * scale + shift


assert_type(derive(options)(s, v, 2.0, shift=s), tuple[Scalar, CV[N]])
assert_type(derive(options, wrt=1)(s, v), CV[N])
assert_type(derive(options, wrt=("b",))(s, v), tuple[CV[N]])
assert_type(derive(options, wrt=("b", 0))(s, v), tuple[CV[N], Scalar])
assert_type(derive(options, wrt="shift", mode="forward")(s, v, shift=1.0), Scalar)
derive(options, wrt=3)  # error: [tg-wrt] wrt=3 is out of range
derive(options, wrt=-1)  # error: [tg-wrt] out of range
derive(options, wrt=("a", 0))  # error: [tg-wrt] twice
derive(options, wrt="shfit")  # error: [tg-wrt] did you mean "shift"?
derive(options, wrt="scale")  # error: [tg-input] "scale" of type "float"
derive(options, wrt=str(1))  # error: [tg-unknown] write it as a literal
derive(options, mode="backward")  # error: [arg-type] mode must be


def with_report(b: CV[N]) -> tuple[Scalar, dict[str, int]]:
    return b.sum(), {"calls": 1}


assert_type(tg.grad(with_report, has_aux=True)(v), tuple[CV[N], dict[str, int]])
both = tg.value_and_grad(with_report, has_aux=True)(v)
assert_type(both, tuple[tuple[Scalar, dict[str, int]], CV[N]])
tg.grad(with_report)  # error: [tg-output] pass has_aux=True
tg.grad(total, has_aux=True)  # error: [tg-output] needs a pair
tg.hessian(spread)  # error: [tg-output] hessian needs a Scalar output

assert_type(tg.jvp(table_1a, (s, 1.0), (1.0, s)), tuple[M[N, K], M[N, K]])
assert_type(tg.hvp(options, (s, v), (s, v)), tuple[Scalar, CV[N]])
output, pullback = tg.vjp(table_1c, 1.0, v)
assert_type(output, tuple[Scalar, RV[K]])
assert_type(pullback((1.0, output[1])), tuple[Scalar, CV[N]])
pullback(v)  # error: [arg-type] Argument 1
tg.jvp(table_1a, (s, s), (s,))  # error: [tg-input] one tangent per primal
tg.jvp(table_1a, (s, v), (s, v))  # error: [arg-type] Argument 2
tg.jvp(total, v.T, (v.T,))  # error: [arg-type] expected "tuple[object, ...]"
tg.hvp(square, (m,), (m,))  # error: [tg-output] hvp needs a Scalar output

assert_type(tg.jit(derive(total))(np.ones(2)), RV[N])
assert_type(derive(tg.checkpoint(total))(v.T), RV[N])
