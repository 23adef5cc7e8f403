"""HIPS autograd."""

# mypy: disable-error-code="import-untyped"

import autograd
import autograd.numpy as anp
from autograd.scipy import linalg, special

from benchmarks.peers import Array, Function, Peer


def _jacobian(f: Function) -> Function:
    def columns(x: Array, *constants: Array) -> Array:
        push = autograd.make_jvp(f)(x, *constants)
        return anp.stack([push(direction)[1] for direction in anp.eye(len(x))], axis=1)

    return columns


class Autograd(Peer):
    xp = anp

    def __init__(self) -> None:
        self.array = anp.array
        self.relu = lambda x: x * (x > 0)
        self.sigmoid = special.expit
        self.softplus = lambda x: anp.logaddexp(0, x)
        self.logsumexp = special.logsumexp
        self.cholesky = anp.linalg.cholesky
        self.solve_lower = lambda a, b: linalg.solve_triangular(a, b, lower=True)
        self.cross, self.pad = anp.cross, lambda x: anp.pad(x, 1, "constant")
        self.grad, self.value_and_grad = autograd.grad, autograd.value_and_grad
        self.hessian, self.jacobian = autograd.hessian, _jacobian

    def hvp(self, f: Function) -> Function:
        return lambda x, direction: autograd.make_hvp(f)(x)[0](direction)

    def slope(self, f: Function) -> Function:
        derivative: Function = autograd.elementwise_grad(f)
        return derivative

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        chosen = logits[anp.arange(len(labels)), labels]
        return (self.logsumexp(logits, 1) - chosen).mean()
