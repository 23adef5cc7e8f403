"""The results of `plain` fit SciPy's own annotations."""

from typing import assert_type

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize, root

import typegrad as tg
from typegrad import CV, M, Scalar, plain


class Row(tg.Dim): ...


class N(tg.Dim): ...


x, y, start = M[Row, N]([[1, 0], [0, 1], [1, 1]]), CV[Row]([1, 2, 3]), np.zeros(2)


def residuals(w: CV[N], data: M[Row, N]) -> CV[Row]:
    return data @ w - y


def loss(w: CV[N]) -> Scalar:
    return (residuals(w, x) ** 2).sum()


def curvature(w: CV[N], direction: CV[N]) -> CV[N]:
    return tg.hvp(loss, (w,), (direction,))[0]


def decay(t: Scalar, state: CV[N]) -> CV[N]:
    return -state


f, jac, hess = plain(loss), plain(tg.grad(loss)), plain(tg.hessian(loss))
assert_type(f(start), float)
gradient: NDArray[np.float64] = jac(start.astype(np.float32))

fits = [
    minimize(f, start, jac=jac, hess=hess, method="trust-exact").x,
    minimize(f, start, jac=jac, hessp=plain(curvature), method="Newton-CG").x,
    minimize(plain(tg.value_and_grad(loss)), start, jac=True).x,
    minimize(plain(lambda w: ((x @ w - y) ** 2).sum()), start).x,
    root(jac, start, jac=hess).x,
    least_squares(
        plain(residuals, data=x), start, jac=plain(tg.jacobian(residuals, wrt="w"), data=x)
    ).x,
]
assert np.allclose(fits, [1, 2], atol=1e-4)

slopes = plain(tg.jacobian(decay, wrt="state"))
path = solve_ivp(plain(decay), (0, 1), np.ones(2), method="Radau", jac=slopes)
assert np.allclose(path.y[:, -1], np.exp(-1), atol=1e-3)

least_squares(plain(residuals, data=x), start, jac=f)  # error: [arg-type] "jac"
plain(residuals, date=x)  # error: [call-arg] no parameter "date"; did you mean "data"?
plain(residuals, data=x.T)  # error: [arg-type] Constant "data" is "Matrix[N, Row]"
