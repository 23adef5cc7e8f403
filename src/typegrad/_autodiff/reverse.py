"""Reverse mode: each value carries a record, and the records are swept afterwards."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence

from typegrad._autodiff.differentiation import Recorder
from typegrad._autodiff.higher_order import BlockMap, HigherOrder
from typegrad._autodiff.linearize import linearize
from typegrad._autodiff.maps import linear_map, move
from typegrad._autodiff.records import Derived, Node, in_falling_rank, output_nodes
from typegrad._autodiff.replay import Replay, suits_replay
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.sweeps import sweep_backward, sweep_forward, sweep_plainly
from typegrad._autodiff.tangents import Masked, Tangent, name_tangent
from typegrad._core.primitive import OPEN_STAGES, Linear, Primitive, Product
from typegrad._core.quiet import IEEE, Silence, quietly
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Params, Raw, Tracer


class ReverseTrace(Recorder):
    @contextlib.contextmanager
    def reopened(self) -> Iterator[None]:
        """Record once more, for a `checkpoint` that is swept after the call has ended."""
        with vars(self).setdefault("_lock", threading.RLock()):
            was_closed, self.closed = self.closed, False
            try:
                yield
            finally:
                self.closed = was_closed

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if primitive.takes_indices or (len(args) == 1 and isinstance(primitive, Linear)):
            x, indices = args[0], tuple(args[1:])
            result = primitive.apply((x.value, *indices), params)
            return self.dual(result, move(primitive, x.tangent, indices, params, result))
        if primitive.partials is not None:
            return IEEE.copy().run(self.elementwise, primitive, args, params)
        values, active, parents = self.unpacked(args)
        if isinstance(primitive, (Linear, Product)):
            result = primitive.apply(values, params)
            return self.dual(result, linear_map(primitive, values, active, parents, params, result))
        if isinstance(primitive, HigherOrder):
            is_active = [position in active for position in range(len(args))]
            map = quietly(BlockMap, primitive, values, is_active, params)
            outputs, reached, _, _ = map.reversible
            return self.join(outputs, output_nodes(map, parents, outputs, reached))
        result = primitive.apply(values, params)
        if primitive.replays and suits_replay(values, result):
            return self.dual(result, Replay(primitive, values, active, parents, result, params))
        records = quietly(linearize, primitive, values, active, parents, result, params)
        if primitive.several_outputs:
            return self.join(result, records)
        return self.join([result], records)[0]


class Recording:
    """The linear map of a whole function call, which can be swept in either direction."""

    def __init__(
        self, trace: ReverseTrace, inputs: Sequence[Node | None], outputs: Sequence[Raw]
    ) -> None:
        self.is_nested = trace.is_nested
        self._staged = trace.staged
        self.inputs = inputs
        self.values, self.outputs = trace.split(outputs)

    @functools.cached_property
    def order(self) -> list[Derived]:
        return in_falling_rank(self.outputs)

    def pull(
        self, cotangents: Sequence[Tangent], careful: bool, totals: Sequence[Tangent] = ()
    ) -> list[Tangent]:
        """The inputs' cotangents, added to `totals` if there are any."""
        is_plain = not (careful or self.is_nested or (OPEN_STAGES and current_stage()))
        for cotangent in cotangents:
            is_plain = is_plain and not isinstance(cotangent, (Tracer, Masked))
        sums = Sums(careful, is_plain)
        with Silence():
            if totals:
                sums.add_each(self.inputs, totals)
            sums.add_each(self.outputs, cotangents)
            if is_plain:
                sweep_plainly(sums)
            else:
                sweep_backward(self.order, sums, self._staged)
            pulled = [node and sums.take(node) for node in self.inputs]
        for node, cotangent in zip(self.inputs, pulled) if self._staged else ():
            if node in self._staged:
                name_tangent(cotangent, self._staged[node])
        return pulled

    def push(self, tangents: Sequence[Tangent], careful: bool) -> list[Tangent]:
        seeds = {node: tangent for node, tangent in zip(self.inputs, tangents) if node}
        with Silence():
            return sweep_forward(self.order, seeds, self.outputs, careful)
