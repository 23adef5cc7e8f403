"""What a primitive that contains blocks has to provide in place of a derivative rule."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from typegrad._autodiff.records import Map
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.tangents import Tangent
from typegrad._core.primitive import Primitive
from typegrad._core.staging import call_staged
from typegrad._core.tracing import Params, Raw


class Reversible(NamedTuple):
    """The outputs of a forward pass, and the way back.

    `pullback(cotangents, totals)` adds to the operands' running totals and gives the new ones.
    That lets a loop add to a large cotangent in place. It reads only the values in `saved`.
    """

    outputs: Sequence[Raw]
    active: Sequence[bool]
    pullback: Callable[[Sequence[Tangent], Sequence[Tangent]], Sequence[Tangent]]
    saved: Sequence[Raw]


class HigherOrder(Primitive):
    several_outputs = True

    def __call__(self, *args: Raw, **params: Any) -> Raw:
        return call_staged(self, *args, **params)

    def push(self, *args: Any, **params: Any) -> tuple[Sequence[Raw], Sequence[Tangent]]:
        """`push(operands, tangents)`: the outputs and their tangents."""
        raise NotImplementedError

    def record(self, *args: Any, **params: Any) -> Reversible:
        """`record(operands, active)`: run so that the active operands can be pulled back to."""
        raise NotImplementedError


class BlockMap(Map):
    """The linear map of a `HigherOrder` primitive."""

    def __init__(
        self,
        primitive: HigherOrder,
        operands: Sequence[Raw],
        active: Sequence[bool],
        params: Params,
    ) -> None:
        self.primitive = primitive
        self.operands = operands
        self.active = active
        self.params = params
        self.reversible = primitive.record(operands, active, **params)

    def _per_operand(self, of_parents: Iterable[Tangent]) -> list[Tangent]:
        given = iter(of_parents)
        return [next(given) if is_active else None for is_active in self.active]

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        _, pushed = self.primitive.push(self.operands, self._per_operand(tangents), **self.params)
        return dict(enumerate(pushed))

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        parents = self.parents
        cotangents = [cotangent.get(p) for p in range(len(self.reversible.outputs))]
        totals = self.reversible.pullback(cotangents, self._per_operand(map(sums.take, parents)))
        kept = (total for total, is_active in zip(totals, self.active) if is_active)
        for parent, total in zip(parents, kept):
            sums.add(parent, total)

    def saved(self) -> Iterable[Raw]:
        return self.reversible.saved
