"""Forward mode: each value carries its tangent, and nothing is stored."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typegrad._autodiff.higher_order import HigherOrder
from typegrad._autodiff.linearize import Differentiation, Dual, linearize
from typegrad._autodiff.maps import linear_map
from typegrad._autodiff.records import Node, apply_map, combine, in_falling_rank, sweep_forward
from typegrad._autodiff.tangents import Tangent
from typegrad._core.primitive import IEEE, Linear, Primitive, Product
from typegrad._core.tracing import Params, Raw


class ForwardTrace(Differentiation):
    """Several directions at once are tangents that are batched."""

    def __init__(self, name: str, careful: bool) -> None:
        super().__init__(name)
        self.careful = careful
        self.widest = 1  # The number of elements in the largest value so far.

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

    def scaled(self, result: Raw, tangents: Sequence[Tangent], partials: Sequence[Raw]) -> Raw:
        pushed = combine(tangents, partials, result.shape, result.dtype, self.careful)
        return self._dual(result, pushed)

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if primitive.partials is not None:
            return IEEE.copy().run(self.elementwise, primitive, args, params)
        return IEEE.copy().run(self._push, primitive, args, params)

    def _push(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if isinstance(primitive, HigherOrder):
            return self.join(*primitive.push(*self.split(args), **params))
        values, active, tangents = self.unpacked(args)
        result = primitive.apply(values, params)
        if isinstance(primitive, (Linear, Product)):
            map = linear_map(primitive, values, active, params)
            return self._dual(result, apply_map(map, tangents, self.careful))
        nodes = [Node(values[at].shape, values[at].dtype) for at in active]
        records = linearize(primitive, values, active, nodes, result, params)
        seeds = dict(zip(nodes, tangents))
        pushed = sweep_forward(in_falling_rank(records), seeds, records, self.careful)
        outputs = result if primitive.several_outputs else [result]
        duals = [self._dual(x, t) if node else x for x, t, node in zip(outputs, pushed, records)]
        return duals if primitive.several_outputs else duals[0]
