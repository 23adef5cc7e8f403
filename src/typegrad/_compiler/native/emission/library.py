"""How a whole primitive is applied: by one of the runtime's factorisations, or else by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from typegrad._compiler.native import runtime
from typegrad._compiler.native.runtime import Kernel, Module
from typegrad._compiler.native.statements import Call
from typegrad._core.primitive import quietly
from typegrad._core.tracing import PRIMITIVES

_FACTORISATIONS: dict[str, Callable[..., Kernel | None]] = {
    "cholesky": runtime.cholesky,
    "solve": runtime.solve,
    "solve_triangular": runtime.solve_triangular,
}


def library_kernel(module: Module, call: Call) -> Kernel | None:
    """The kernel for a stack of square matrices, and maybe one of right-hand sides, if any."""
    name = call.primitive.name
    if name not in _FACTORISATIONS or PRIMITIVES[name] is not call.primitive:
        return None
    matrices, *sides = call.inputs
    *batch, _, n = matrices.shape
    if any(side.shape[:-1] != (*batch, n) for side in sides):
        return None
    columns = [side.shape[-1] for side in sides]
    make = _FACTORISATIONS[name]
    return make(module, matrices.dtype, math.prod(batch), n, *columns, **call.params)


def numpy_callback(module: Module, call: Call) -> str:
    primitive, params = call.primitive, call.params

    def evaluate(*arrays: Any) -> Sequence[Any]:
        results = quietly(primitive.evaluate, *arrays, **params)
        return results if primitive.several_outputs else [results]

    return runtime.callback(module, evaluate, call.inputs, call.outputs)
