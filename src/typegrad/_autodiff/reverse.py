"""Reverse mode: each value carries a record, and the records are swept afterwards."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence

import numpy as np

from typegrad._autodiff.higher_order import BlockMap, HigherOrder
from typegrad._autodiff.linearize import Differentiation, Dual, linearize
from typegrad._autodiff.maps import linear_map
from typegrad._autodiff.records import (
    Map,
    Node,
    Sums,
    in_falling_rank,
    output_nodes,
    sweep_backward,
    sweep_forward,
)
from typegrad._autodiff.replay import Replay, suits_replay
from typegrad._autodiff.tangents import Tangent, name_tangent
from typegrad._core.primitive import IEEE, Linear, Primitive, Product, quietly
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Params, Raw, Tracer


class ReverseTrace(Differentiation):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        # Whether records hold another transform's values, in which no NaN can be looked for.
        self.is_nested = False
        self._lock = threading.RLock()
        # While code is being staged, each record's value is kept for the sake of its name.
        self.staged: dict[Node, Raw] | None = None if current_stage() is None else {}

    @contextlib.contextmanager
    def reopened(self) -> Iterator[None]:
        """Record once more, for a `checkpoint` that is swept after the call has ended."""
        with self._lock:
            was_closed, self.closed = self.closed, False
            try:
                yield
            finally:
                self.closed = was_closed

    def input(self, value: Raw) -> Raw:
        return self.scaled(value, (), ())

    def scaled(
        self, result: Raw, tangents: Sequence[Node], partials: Sequence[Raw], map: Map | None = None
    ) -> Raw:
        node = Node(result.shape, result.dtype, tangents, partials, map)
        if isinstance(result, Tracer):
            self._note_nested(result, node)
        return Dual(self, result, node)

    def _note_nested(self, value: Tracer, node: Node) -> None:
        self.is_nested = True
        if self.staged is not None:
            self.staged[node] = value

    def join(self, values: Sequence[Raw], nodes: Sequence[Node | None]) -> list[Raw]:
        for value, node in zip(values, nodes):
            if node and isinstance(value, Tracer):
                self._note_nested(value, node)
        return [Dual(self, x, node) if node else x for x, node in zip(values, nodes)]

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if primitive.partials is not None:
            return IEEE.copy().run(self.elementwise, primitive, args, params)
        values, active, parents = self.unpacked(args)
        if isinstance(primitive, HigherOrder):
            is_active = [position in active for position in range(len(args))]
            map = quietly(BlockMap, primitive, values, is_active, params)
            outputs, reached, _, _ = map.reversible
            return self.join(outputs, output_nodes(map, parents, outputs, reached))
        result = primitive.apply(values, params)
        if isinstance(primitive, (Linear, Product)):
            return self.scaled(result, parents, (), linear_map(primitive, values, active, params))
        if primitive.replays and suits_replay(values, result):
            replay = Replay(primitive, values, active, result, params)
            return self.scaled(result, parents, (), replay)
        records = quietly(linearize, primitive, values, active, parents, result, params)
        if primitive.several_outputs:
            return self.join(result, records)
        return self.join([result], records)[0]


class Recording:
    """The linear map of a whole function call, which can be swept in either direction."""

    def __init__(self, trace: ReverseTrace, inputs: Sequence[Raw], outputs: Sequence[Raw]) -> None:
        self.is_nested = trace.is_nested
        self._staged = trace.staged or {}
        self.inputs = trace.split(inputs)[1]
        self.values, self.outputs = trace.split(outputs)
        self.order = in_falling_rank(self.outputs)

    @np.errstate(all="ignore")
    def pull(
        self, cotangents: Sequence[Tangent], careful: bool, totals: Sequence[Tangent] = ()
    ) -> list[Tangent]:
        """The inputs' cotangents, added to `totals` if there are any."""
        sums = Sums(careful)
        for node, term in [*zip(self.inputs, totals), *zip(self.outputs, cotangents)]:
            if node is not None and term is not None:
                sums.add(node, term)
        sweep_backward(self.order, sums, self._staged)
        pulled = []
        for node in self.inputs:
            pulled.append(node and sums.take(node))
            if node in self._staged:
                name_tangent(pulled[-1], self._staged[node])
        return pulled

    @np.errstate(all="ignore")
    def push(self, tangents: Sequence[Tangent], careful: bool) -> list[Tangent]:
        seeds = {node: tangent for node, tangent in zip(self.inputs, tangents) if node}
        return sweep_forward(self.order, seeds, self.outputs, careful)
