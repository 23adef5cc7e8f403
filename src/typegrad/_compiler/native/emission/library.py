"""How a whole primitive is applied: by one of the runtime's kernels, or else by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from typegrad._compiler.native import runtime
from typegrad._compiler.native.runtime import Kernel, Module
from typegrad._compiler.native.statements import Call
from typegrad._core.primitive import quietly
from typegrad._core.tracing import PRIMITIVES

# For each primitive: its kernel, the axes of one operand of a batch, and the kernel's sizes.
_KERNELS: dict[str, tuple[Callable[..., Kernel | None], int, Callable[..., Sequence[int]]]] = {
    "cholesky": (runtime.cholesky, 2, lambda a: a[:1]),
    "det": (runtime.det, 2, lambda a: a[:1]),
    "slogdet": (runtime.slogdet, 2, lambda a: a[:1]),
    "solve": (runtime.solve, 2, lambda a, b: b),
    "solve_triangular": (runtime.solve_triangular, 2, lambda a, b: b),
    "sqdist": (runtime.squared_distances, 2, lambda x, y: (x[0], *y)),
    "convolve": (runtime.convolve, 1, lambda a, b: (*a, *b)),
}


def library_kernel(module: Module, call: Call) -> Kernel | None:
    """The kernel for stacks of matrices or vectors with the same leading axes, if any."""
    name = call.primitive.name
    if name not in _KERNELS or PRIMITIVES[name] is not call.primitive:
        return None
    make, rank, sizes = _KERNELS[name]
    batches = {operand.shape[:-rank] for operand in call.inputs}
    dtype = call.inputs[0].dtype
    if len(batches) > 1 or dtype.kind != "f":
        return None
    shapes = (operand.shape[-rank:] for operand in call.inputs)
    return make(module, dtype, math.prod(batches.pop()), *sizes(*shapes), **call.params)


def numpy_callback(module: Module, call: Call) -> str:
    primitive, params = call.primitive, call.params

    def evaluate(*arrays: Any) -> Sequence[Any]:
        results = quietly(primitive.evaluate, *arrays, **params)
        return results if primitive.several_outputs else [results]

    return runtime.callback(module, evaluate, call.inputs, call.outputs)
