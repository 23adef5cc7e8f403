"""Transpose a long derivative rule once per shape, and replay the steps on small arrays.

There, recording what a rule does to a tangent costs several times the arithmetic.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from typegrad._autodiff.linearize import linearize
from typegrad._autodiff.records import (
    Map,
    Node,
    Sums,
    in_falling_rank,
    sweep_backward,
    sweep_forward,
)
from typegrad._autodiff.tangents import Masked, Tangent
from typegrad._core.ir import Block, Var
from typegrad._core.primitive import OPEN_STAGES, Primitive
from typegrad._core.staging import Stage
from typegrad._core.tracing import DType, Params, Raw, Shape, Spec, Tracer

_LARGEST_REPLAYED = 1 << 14  # A replay keeps all of its intermediate arrays until it ends.


def suits_replay(args: Sequence[Raw], result: Raw) -> bool:
    if isinstance(result, Tracer) or OPEN_STAGES or result.size > _LARGEST_REPLAYED:
        return False
    return all(x.size <= _LARGEST_REPLAYED for x in args)


class Replay(Map):
    """The derivative of a primitive with one output, in the operands at the `active` positions."""

    def __init__(
        self,
        primitive: Primitive,
        args: Sequence[Raw],
        active: Sequence[int],
        result: Raw,
        params: Params,
    ) -> None:
        self.primitive = primitive
        self.args = args
        self.active = tuple(active)
        self.result = result
        self.params = params

    def _records(self) -> tuple[list[Node], list[Node | None]]:
        nodes = [Node(self.args[at].shape, self.args[at].dtype) for at in self.active]
        outputs = linearize(self.primitive, self.args, self.active, nodes, self.result, self.params)
        return nodes, outputs

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        inputs, outputs = self._records()
        seeds = dict(zip(inputs, tangents))
        return sweep_forward(in_falling_rank(outputs), seeds, outputs, careful)[0]

    def swept(self, cotangent: Tangent, careful: bool) -> list[Tangent]:
        """The active operands' cotangents, by way of records."""
        (inputs, outputs), sums = self._records(), Sums(careful)
        for output in filter(None, outputs):
            sums.add(output, cotangent)
        sweep_backward(in_falling_rank(outputs), sums)
        return [sums.take(node) for node in inputs]

    def pull(self, cotangent: Tangent, parents: Sequence[Node], sums: Sums) -> None:
        if sums.careful or isinstance(cotangent, (Masked, Tracer)) or OPEN_STAGES:
            shares = self.swept(cotangent, sums.careful)
        else:
            values = (cotangent, self.result, *self.args)
            specs = tuple([(x.shape, x.dtype) for x in values])
            shares = _transposed(self.primitive, self.active, specs, **self.params)(values)
        for parent, share in zip(parents, shares):
            if share is not None:
                sums.add(parent, share)

    def saved(self) -> Iterable[Raw]:
        return (self.result, *self.args)


@functools.lru_cache(maxsize=256)
def _transposed(
    primitive: Primitive,
    active: tuple[int, ...],
    specs: tuple[tuple[Shape, DType], ...],
    /,
    **params: Any,
) -> Callable[[Sequence[Raw]], list[Raw]]:
    """The function from `(cotangent, result, *args)` to the active operands' cotangents."""
    with Stage() as stage:
        cotangent, result, *args = [stage.input(Spec(*spec)) for spec in specs]
        shares = Replay(primitive, args, active, result, params).swept(cotangent, False)
    return _on_arrays(stage.finish(shares).block)


def _on_arrays(block: Block) -> Callable[[Sequence[Raw]], list[Raw]]:
    """A fast way to run a block of plain steps. Those that read only constants run once, now."""
    places = {var: place for place, var in enumerate(block.inputs)}
    known: list[Raw] = [None] * len(places)
    calls = []

    def place_of(atom: Any) -> int:
        if isinstance(atom, Var):
            return places[atom]
        known.append(atom)
        return len(known) - 1

    for step in block.steps:
        evaluate = functools.partial(step.primitive.evaluate, **step.params)
        sources = [place_of(atom) for atom in step.inputs]
        (output,) = step.outputs
        if all(known[source] is not None for source in sources):
            places[output] = place_of(evaluate(*(known[source] for source in sources)))
        else:
            places[output] = place_of(None)
            calls.append((places[output], evaluate, sources))
    results = [place_of(atom) for atom in block.outputs]

    def run(args: Sequence[Raw]) -> list[Raw]:
        values = [*args, *known[len(args) :]]
        read = values.__getitem__
        for target, evaluate, sources in calls:
            values[target] = evaluate(*map(read, sources))
        return [*map(read, results)]

    return run
