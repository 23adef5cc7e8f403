"""Without the plugin, pyright knows the common derivatives and raises no false errors."""

from harness import pyright

SOURCE = """\
from dataclasses import dataclass
from typing import assert_type

import numpy as np
import typegrad as tg
from typegrad import CV, RV, M, Real, Scalar, Tensor, derive

class N(tg.Dim): ...
class K(tg.Dim): ...

@dataclass
class Params:
    w: CV[N]

s, v, m = Scalar(1), CV[N]([1, 2]), M[K, N].ones(3, 2)

def norm(w: CV[N], scale: float = 1.0) -> Scalar: return w.sum()
def predict(w: CV[N]) -> CV[K]: return m @ w
def path(t: Scalar) -> RV[N]: return v.T * t
def rows(a: M[K, N]) -> CV[K]: return a @ v
def loss(p: Params, x: M[K, N]) -> Scalar: return (x @ p.w).sum()
def real(t: Real) -> Real: return t * t

assert_type(derive(norm)(v), CV[N])
assert_type(derive(norm, mode="forward")(w=np.ones(2), scale=2.0), CV[N])
assert_type(derive(predict)(v), M[N, K])
assert_type(derive(path)(1.0), RV[N])
assert_type(derive(rows)(m), Tensor[K, N, K])
assert_type(tg.jacobian(predict)(v), M[K, N])
assert_type(tg.hessian(norm)(v), M[N, N])
assert_type(tg.jit(tg.grad(loss))(Params(v), m), tuple[Params, M[K, N]])
assert_type(tg.value_and_grad(norm)(v), tuple[Scalar, CV[N]])
assert_type(tg.ravel(Params(v))[1](np.ones(2)), Params)
tg.grad(norm)(v).w  # wrong

derive(derive(norm))(v) @ v
derive(derive(loss, wrt="p"), wrt="p")(Params(v), x=m).w.w @ v
derive(loss, wrt="p")(Params(v), m).w
derive(real)(1.0).item()
derive(lambda w: (w * w).sum())(v).T
derive(lambda w: m @ w)(v).T
derive(lambda a, b: a * b)(1.0, 2.0)[0].item()
tg.grad(lambda w: norm(w))(v).T
derive(lambda w: predict(w))(v).T
tg.hessian(lambda a: rows(a).sum())(m)
tg.jacobian(lambda t: path(t))(s).T
derive(lambda w: (norm(w), w.T))(v)[0].T
tg.vmap(norm)(m, scale=2.0).T
tg.plain(loss, x=m)
tg.jvp(predict, (v,), (v,))[1].T
tg.tree_map(lambda p, g: p - 0.1 * g, Params(v), Params(v)).w

@tg.jit(strict=True)
@tg.grad(wrt="a")
def decorated(a: Scalar, n: int) -> Scalar: return a**n
decorated(1.0, n=2)
"""


def test_pyright_reports_only_the_mistake(tmp_path):
    path = tmp_path / "transforms.py"
    path.write_text(SOURCE)
    lines = SOURCE.splitlines()
    errors = {lines[error.line - 1]: error.text for error in pyright([path])}
    assert list(errors) == ["tg.grad(norm)(v).w  # wrong"], "\n".join(map(str, errors.items()))
