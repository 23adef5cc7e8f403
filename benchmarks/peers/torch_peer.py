"""PyTorch, as it is and under `torch.compile`."""

from typing import Any

import torch
from torch.nn import functional

from benchmarks.peers import Array, Function, Peer

# mypy: allow-untyped-calls


def _leaves(tree: Any) -> Any:
    if isinstance(tree, tuple):
        return tuple(x.detach().requires_grad_() for x in tree)
    return tree.detach().requires_grad_()


def _value_and_grad(f: Function) -> Function:
    def both(tree: Any, *constants: Any) -> tuple[Array, Any]:
        leaves = _leaves(tree)
        value = f(leaves, *constants)
        gradient = torch.autograd.grad(value, leaves)
        return value.detach(), gradient if isinstance(tree, tuple) else gradient[0]

    return both


def _solve_lower(a: Array, b: Array) -> Array:
    if b.ndim == 1:
        return _solve_lower(a, b[:, None])[:, 0]
    return torch.linalg.solve_triangular(a, b, upper=False)


class Torch(Peer):
    """Gradients use `torch.autograd`, which costs less per call than `torch.func`."""

    xp = torch

    def __init__(self) -> None:
        self.array = torch.tensor
        self.relu, self.sigmoid, self.softplus = torch.relu, torch.sigmoid, functional.softplus
        self.logsumexp = torch.logsumexp
        self.cholesky, self.solve_lower = torch.linalg.cholesky, _solve_lower
        self.cross, self.pad = torch.linalg.cross, lambda x: functional.pad(x, (1, 1, 1, 1))
        self.value_and_grad = _value_and_grad
        self.grad = lambda f: lambda *args: self.value_and_grad(f)(*args)[1]
        self.hessian, self.jacobian = torch.func.hessian, torch.func.jacfwd

    def hvp(self, f: Function) -> Function:
        return lambda x, direction: torch.autograd.functional.vhp(f, x, direction)[1]

    def slope(self, f: Function) -> Function:
        def derivative(x: Array) -> Array:
            # A node of its own, in case `f` also captures `x`.
            inner = x.view_as(x) if x.requires_grad else _leaves(x)
            return torch.autograd.grad(f(inner).sum(), inner, create_graph=x.requires_grad)[0]

        return derivative

    def argument(self, x: Any) -> Array:
        return torch.from_numpy(x)

    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        return functional.cross_entropy(logits, labels)


class CompiledTorch(Torch):
    """Gradients use `torch.func`, so that both passes compile into one graph."""

    def __init__(self) -> None:
        super().__init__()
        torch.compiler.reset()  # Rows share code objects, and each may recompile only so often.
        self.value_and_grad = lambda f: lambda *args: torch.func.grad_and_value(f)(*args)[::-1]

    def hvp(self, f: Function) -> Function:
        return lambda x, direction: torch.func.jvp(torch.func.grad(f), (x,), (direction,))[1]

    def slope(self, f: Function) -> Function:
        return torch.func.grad(lambda x: f(x).sum())

    def compile(self, f: Function) -> Function:
        return torch.compile(f, dynamic=False)
