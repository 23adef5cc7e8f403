"""Forward mode: each value carries its tangent, and nothing is stored."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from typegrad._autodiff.higher_order import HigherOrder
from typegrad._autodiff.linearize import Differentiation, linearize
from typegrad._autodiff.maps import Rearrangement
from typegrad._autodiff.records import Node, combine, in_falling_rank, sweep_forward
from typegrad._autodiff.tangents import Tangent
from typegrad._core.primitive import IEEE, Linear, Primitive
from typegrad._core.tracing import Params, Raw, Trace, Tracer


class Dual(Tracer):
    __slots__ = ("tangent",)

    def __init__(self, trace: Trace, value: Raw, tangent: Tangent) -> None:
        self.trace = trace
        self.value = value
        self.shape = value.shape
        self.dtype = value.dtype
        self.tangent = tangent


class ForwardTrace(Differentiation):
    """Several directions at once are tangents that are batched."""

    def __init__(self, name: str, careful: bool) -> None:
        super().__init__(name)
        self.careful = careful
        self.widest = 1  # The number of elements in the largest value so far.

    def split(self, args: Sequence[Raw]) -> tuple[list[Raw], list[Tangent]]:
        own = [isinstance(x, Dual) and x.trace is self for x in args]
        values = [x.value if is_own else x for x, is_own in zip(args, own)]
        return values, [x.tangent if is_own else None for x, is_own in zip(args, own)]

    def inputs(self, values: Sequence[Raw], tangents: Sequence[Tangent]) -> list[Raw]:
        """Values that count as being differentiated, even where a tangent is absent."""
        return [Dual(self, x, tangent) for x, tangent in zip(values, tangents)]

    def join(self, values: Sequence[Raw], tangents: Sequence[Tangent]) -> list[Raw]:
        return [x if t is None else Dual(self, x, t) for x, t in zip(values, tangents)]

    def _dual(self, value: Raw, tangent: Tangent) -> Dual:
        """A tangent may be absent, yet the value still counts as being differentiated."""
        if value.shape:
            self.widest = max(self.widest, math.prod(value.shape))
        return Dual(self, value, tangent)

    def scaled(self, result: Raw, active: Sequence[Any], partials: Sequence[Raw]) -> Raw:
        tangents = [x.tangent for x in active]
        shape, dtype = result.shape, result.dtype
        pushed = IEEE.copy().run(combine, tangents, partials, shape, dtype, self.careful)
        return self._dual(result, pushed)

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if primitive.partials is not None:
            return self.elementwise(primitive, args, params)
        return IEEE.copy().run(self._push, primitive, args, params)

    def _push(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        values, tangents = self.split(args)
        if isinstance(primitive, HigherOrder):
            return self.join(*primitive.push(values, tangents, **params))
        result = primitive.apply(values, params)
        active = [at for at, tangent in enumerate(tangents) if tangent is not None]
        if isinstance(primitive, Linear) and active:
            map = Rearrangement(primitive, values, active, params)
            return self._dual(result, map.push([tangents[at] for at in active], self.careful))
        nodes = [None if x is y else Node(x.shape, x.dtype) for x, y in zip(values, args)]
        records = linearize(primitive, values, nodes, result, params)
        seeds = {node: tangent for node, tangent in zip(nodes, tangents) if node}
        pushed = sweep_forward(in_falling_rank(records), seeds, records, self.careful)
        outputs = result if primitive.several_outputs else [result]
        duals = [self._dual(x, t) if node else x for x, t, node in zip(outputs, pushed, records)]
        return duals if primitive.several_outputs else duals[0]
