"""Transpose a long derivative rule once per shape, and replay the steps on small arrays.

There, recording what a rule does to a tangent costs several times the arithmetic.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from typegrad._autodiff.linearize import linearize
from typegrad._autodiff.records import Map, Node, in_falling_rank, input_node
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.sweeps import sweep_backward, sweep_forward
from typegrad._autodiff.tangents import Tangent
from typegrad._core.primitive import OPEN_STAGES, Primitive
from typegrad._core.straight import LARGEST_STRAIGHT, straight_line
from typegrad._core.tracing import DType, Params, Raw, Shape, Spec, Tracer

_SIZE, _SHAPE, _DTYPE = map(operator.attrgetter, ("size", "shape", "dtype"))


def suits_replay(args: Sequence[Raw], result: Raw) -> bool:
    if isinstance(result, Tracer) or OPEN_STAGES:
        return False
    return bool(max(result.size, *map(_SIZE, args)) <= LARGEST_STRAIGHT)


class Replay(Map):
    """The derivative of a primitive with one output, in the operands at the `active` positions."""

    __slots__ = ("active", "args", "params", "primitive", "result")

    def __init__(
        self,
        primitive: Primitive,
        args: Sequence[Raw],
        active: Sequence[int],
        parents: Sequence[Node],
        result: Raw,
        params: Params,
    ) -> None:
        self.primitive = primitive
        self.args = args
        self.active = tuple(active)
        self.result = result
        self.params = params
        self.follow(parents, result.shape, result.dtype)

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        inputs = [*map(input_node, self.parents)]
        outputs = linearize(
            self.primitive, self.args, self.active, inputs, self.result, self.params
        )
        seeds = dict(zip(inputs, tangents))
        return sweep_forward(in_falling_rank(outputs), seeds, outputs, careful)[0]

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        primitive, active, args = self.primitive, self.active, self.args
        if sums.is_plain:
            shapes, dtypes = tuple(map(_SHAPE, args)), tuple(map(_DTYPE, args))
            transposed = _transposed(primitive, active, shapes, dtypes, **self.params)
            shares = transposed(cotangent, self.result, *args)
        else:
            values = (cotangent, self.result, *args)
            shares = _swept(primitive, active, values, self.params, sums.careful)
        sums.add_each(self.parents, shares)

    def saved(self) -> Iterable[Raw]:
        return (self.result, *self.args)


def _swept(
    primitive: Primitive,
    active: Sequence[int],
    values: Sequence[Raw],
    params: Params,
    careful: bool,
) -> list[Tangent]:
    """From `(cotangent, result, *args)` to the active operands' cotangents, by way of records."""
    cotangent, result, *args = values
    inputs, sums = [input_node(args[at]) for at in active], Sums(careful, is_plain=False)
    outputs = linearize(primitive, args, active, inputs, result, params)
    sums.add_each(outputs, [cotangent])
    sweep_backward(in_falling_rank(outputs), sums)
    return [sums.take(node) for node in inputs]


@functools.lru_cache(maxsize=256)
def _transposed(
    primitive: Primitive,
    active: tuple[int, ...],
    shapes: tuple[Shape, ...],
    dtypes: tuple[DType, ...],
    /,
    **params: Any,
) -> Callable[..., list[Raw]]:
    """`_swept` as a function of `(cotangent, result, *args)`, for arrays like these `args`."""
    specs = [Spec(shape, dtype) for shape, dtype in zip(shapes, dtypes)]
    result = primitive.infer(*specs, **params)
    return straight_line(
        lambda *values: _swept(primitive, active, values, params, False), [result, result, *specs]
    )
