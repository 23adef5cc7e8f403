"""Forward mode: each value carries its tangent, and nothing is stored."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typegrad._autodiff.differentiation import Differentiation, Dual
from typegrad._autodiff.higher_order import HigherOrder
from typegrad._autodiff.linearize import linearize
from typegrad._autodiff.maps import linear_map
from typegrad._autodiff.records import in_falling_rank, input_node
from typegrad._autodiff.sweeps import pushed_through, sweep_forward
from typegrad._autodiff.tangents import Masked, Tangent, combine
from typegrad._core.primitive import Linear, Primitive, Product
from typegrad._core.quiet import IEEE
from typegrad._core.tracing import Params, Raw


class ForwardTrace(Differentiation):
    """Several directions at once are tangents that are batched."""

    def __init__(self, name: str, careful: bool) -> None:
        super().__init__(name)
        self.careful = careful
        self.widest = 1  # The number of elements in the largest value so far.

    def dual(self, value: Raw, tangent: Tangent) -> Dual:
        """A tangent may be absent, yet the value still counts as being differentiated."""
        dual = Dual()
        dual.trace = self
        dual.value = value
        dual.shape = shape = value.shape
        dual.dtype = value.dtype
        dual.tangent = tangent
        if shape and (size := math.prod(shape)) > self.widest:
            self.widest = size
        return dual

    def scaled(
        self,
        result: Raw,
        first: Tangent,
        by_first: Raw,
        second: Tangent = None,
        by_second: Raw = None,
    ) -> Dual:
        dual = self.dual(result, None)
        dual.tangent = combine(dual, self.careful, first, by_first, second, by_second)
        return dual

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if primitive.partials is not None:
            return IEEE.copy().run(self.elementwise, primitive, args, params)
        return IEEE.copy().run(self._push, primitive, args, params)

    def _push(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if isinstance(primitive, HigherOrder):
            return self.join(*primitive.push(*self.split(args), **params))
        values, active, tangents = self.unpacked(args)
        result = primitive.apply(values, params)
        is_dense = tangents[0] is not None and type(tangents[0]) is not Masked
        is_move = primitive.takes_indices or len(args) == 1
        if is_dense and is_move and isinstance(primitive, Linear) and not primitive.pads:
            values[0] = tangents[0]
            return self.dual(result, primitive.apply(values, params))
        nodes = [input_node(args[at]) for at in active]
        if isinstance(primitive, (Linear, Product)):
            map = linear_map(primitive, values, active, nodes, params, result)
            return self.dual(result, pushed_through(map, tangents, self.careful))
        records = linearize(primitive, values, active, nodes, result, params)
        seeds = dict(zip(nodes, tangents))
        pushed = sweep_forward(in_falling_rank(records), seeds, records, self.careful)
        outputs = result if primitive.several_outputs else [result]
        duals = [self.dual(x, t) if node else x for x, t, node in zip(outputs, pushed, records)]
        return duals if primitive.several_outputs else duals[0]
