"""How a whole primitive is applied: by one of the runtime's routines, or else by NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from typegrad._compiler.native import runtime
from typegrad._compiler.native.runtime import Module, Routine
from typegrad._compiler.native.statements import Call
from typegrad._core.quiet import quietly

# For each primitive: its routine, the axes of one operand of a batch, and the routine's sizes.
_ROUTINES: dict[str, tuple[Callable[..., Routine | None], int, Callable[..., Sequence[int]]]] = {
    "cholesky": (runtime.cholesky, 2, lambda a: a[:1]),
    "det": (runtime.det, 2, lambda a: a[:1]),
    "eigh": (runtime.eigh, 2, lambda a: a[:1]),
    "lu": (runtime.lu, 2, lambda a: a[:1]),
    "qr": (runtime.qr, 2, lambda a: a),
    "slogdet": (runtime.slogdet, 2, lambda a: a[:1]),
    "solve": (runtime.solve, 2, lambda a, b: b),
    "solve_triangular": (runtime.solve_triangular, 2, lambda a, b: b),
    "sqdist": (runtime.squared_distances, 2, lambda x, y: (x[0], *y)),
    "svd": (runtime.svd, 2, lambda a: a),
    "convolve": (runtime.convolve, 1, lambda a, b: (*a, *b)),
}


def library_routine(module: Module, call: Call) -> Routine | None:
    """The routine for stacks of matrices or vectors with the same leading axes, if any."""
    name = call.primitive.name
    if name not in _ROUTINES:
        return None
    make, rank, sizes = _ROUTINES[name]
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
