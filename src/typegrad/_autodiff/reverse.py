"""Reverse mode: each value carries a record, and the records are swept afterwards."""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from typegrad._autodiff.higher_order import BlockMap, HigherOrder
from typegrad._autodiff.linearize import Differentiation, Recorded, linearize
from typegrad._autodiff.records import (
    Node,
    Sums,
    in_falling_rank,
    output_nodes,
    sweep_backward,
    sweep_forward,
)
from typegrad._autodiff.replay import Replay, suits_replay
from typegrad._autodiff.tangents import Tangent, name_tangent
from typegrad._core.primitive import IEEE, Primitive, quietly
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Params, Raw, Tracer

_node_of = operator.attrgetter("node")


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

    def input(self, value: Raw) -> Recorded:
        return self._recorded(value, Node(value.shape, value.dtype))

    def _recorded(self, value: Raw, node: Node) -> Recorded:
        if isinstance(value, Tracer):
            self.is_nested = True
            if self.staged is not None:
                self.staged[node] = value
        return Recorded(self, value, node)

    def split(self, args: Sequence[Raw]) -> tuple[list[Raw], list[Node | None]]:
        """The values, and the records of those that belong to this trace."""
        values: list[Raw] = []
        nodes: list[Node | None] = []
        for x in args:
            is_own = type(x) is Recorded and x.trace is self
            values.append(x.value if is_own else x)
            nodes.append(x.node if is_own else None)
        return values, nodes

    def join(self, values: Sequence[Raw], nodes: Sequence[Node | None]) -> list[Raw]:
        return [self._recorded(x, node) if node else x for x, node in zip(values, nodes)]

    def scaled(self, result: Raw, active: Sequence[Any], partials: Sequence[Raw]) -> Raw:
        parents = tuple(map(_node_of, active))
        return self._recorded(result, Node(result.shape, result.dtype, parents, partials))

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if primitive.partials is not None:
            return self.elementwise(primitive, args, params)
        values, nodes = self.split(args)
        if isinstance(primitive, HigherOrder):
            active = [node is not None for node in nodes]
            map = quietly(BlockMap, primitive, values, active, params)
            outputs, reached, _, _ = map.reversible
            return self.join(outputs, output_nodes(map, [*filter(None, nodes)], outputs, reached))
        result = primitive.apply(values, params)
        if primitive.replays and suits_replay(values, result):
            replay = Replay(primitive, values, nodes, result, params)
            parents = [*filter(None, nodes)]
            return self._recorded(result, Node(result.shape, result.dtype, parents, (), replay))
        records = IEEE.copy().run(linearize, primitive, values, nodes, result, params)
        if primitive.several_outputs:
            return self.join(result, records)
        return result if records[0] is None else self._recorded(result, records[0])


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
