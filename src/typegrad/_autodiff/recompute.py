"""Swap the records of a call for one that makes them anew when it is swept."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from typegrad._autodiff.records import Derived, Map, Node, clock, in_falling_rank, output_nodes
from typegrad._autodiff.reverse import ReverseTrace
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.sweeps import sweep_backward, sweep_forward
from typegrad._autodiff.tangents import Tangent
from typegrad._core.tracing import Raw, Tracer, innermost_value
from typegrad.errors import DifferentiationError


def call_and_forget(name: str, function: Callable[[], Sequence[Raw]]) -> Sequence[Raw]:
    """Call `function`, and let the innermost reverse mode keep only what it started from."""
    start = next(clock)
    outputs = function()
    traces = [x.trace for x in outputs if isinstance(x, Tracer)]
    recording = (trace for trace in traces if isinstance(trace, ReverseTrace))
    trace = max(recording, key=lambda trace: trace.level, default=None)
    if trace is None:
        return outputs
    values, nodes = trace.split(outputs)
    inner = in_falling_rank(nodes, since=start)
    used = [*filter(None, nodes), *(parent for node in inner for parent in node.parents)]
    parents = [node for node in dict.fromkeys(used) if node.born < start]
    map = _Recomputation(name, function, trace, start, values)
    return trace.join(values, output_nodes(map, parents, values, [bool(n) for n in nodes]))


class _Recomputation(Map):
    def __init__(
        self,
        name: str,
        function: Callable[[], Sequence[Raw]],
        trace: ReverseTrace,
        start: int,
        values: Sequence[Raw],
    ) -> None:
        self.name = name
        self.function = function
        self.trace = trace
        self.start = start
        self.values = values

    def _rerun(self) -> tuple[list[Node | None], list[Derived]]:
        with self.trace.reopened():
            values, nodes = self.trace.split(self.function())
        if len(values) != len(self.values) or not all(map(_same, values, self.values)):
            raise DifferentiationError(
                f"{self.name} gave another result when it was recomputed; it must not draw "
                "random numbers or read anything that changes before the reverse pass"
            )
        return nodes, in_falling_rank(nodes, since=self.start)

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        nodes, order = self._rerun()
        seeds = dict(zip(self.parents, tangents))
        return dict(enumerate(sweep_forward(order, seeds, nodes, careful)))

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        nodes, order = self._rerun()
        for position, term in cotangent.items():
            if (node := nodes[position]) is not None:
                sums.add(node, term)
        sweep_backward(order, sums)


def _same(again: Raw, first: Raw) -> bool:
    again, first = innermost_value(again), innermost_value(first)
    if not isinstance(again, np.ndarray | np.generic):
        return True
    # A batch that was split in the meantime has fewer elements, which cannot be compared.
    if again.ndim and again.ndim == first.ndim and again.shape < first.shape:
        return True
    return np.array_equal(again, first, equal_nan=True)
