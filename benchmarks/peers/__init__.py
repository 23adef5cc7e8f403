"""One interface to the other libraries, so that each workload is written once for all of them."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

Array = Any
Function = Callable[..., Any]


class Peer(ABC):
    """A library. Derivatives are in the first argument, an array or a tuple of arrays."""

    xp: Any  # The namespace with NumPy's names.
    compiles_loops = False

    array: Function
    relu: Function
    sigmoid: Function
    softplus: Function
    logsumexp: Function
    cholesky: Function
    solve_lower: Function
    cross: Function
    pad: Function  # A matrix in a border of zeros, one wide.

    grad: Function
    value_and_grad: Function
    hessian: Function
    jacobian: Function  # In forward mode, for many outputs of few inputs.

    @abstractmethod
    def hvp(self, f: Function) -> Function:
        """The function from a point and a direction to the Hessian-vector product."""

    @abstractmethod
    def slope(self, f: Function) -> Function:
        """The derivative of an elementwise function. It nests, and passes through `until`."""

    @abstractmethod
    def cross_entropy(self, logits: Array, labels: Array) -> Array:
        """The mean softmax cross-entropy of the rows."""

    def compile(self, f: Function) -> Function:
        return f

    def wait(self, result: Any) -> Any:
        """The result, once it has been computed."""
        return result

    def timed(self, f: Function, *arrays: Any) -> Callable[[], object]:
        """A call of `f` on NumPy arrays, or tuples of them, that are converted beforehand."""
        compiled, args = self.compile(f), self.convert(arrays)
        return lambda: self.wait(compiled(*args))

    def convert(self, tree: Any) -> Any:
        return tuple(map(self.convert, tree)) if isinstance(tree, tuple) else self.array(tree)

    def argument(self, x: Any) -> Array:
        """A NumPy array as an argument, converted in the cheapest way at each call."""
        return x

    def zip(self, *arrays: Array) -> Any:
        """Several arrays as the items of one `fold`."""
        return arrays if self.compiles_loops else zip(*arrays)

    def repeat(self, step: Function, state: Any, count: int) -> Any:
        """`state = step(state)`, `count` times."""
        for _ in range(count):
            state = step(state)
        return state

    def fold(self, step: Function, state: Any, items: Any) -> Any:
        """`state = step(state, item)` for each item along the first axis."""
        return functools.reduce(step, items, state)

    def until(self, is_done: Function, step: Function, state: Any) -> Any:
        """`state = step(state)` until `is_done(state)`."""
        while not is_done(state):
            state = step(state)
        return state
