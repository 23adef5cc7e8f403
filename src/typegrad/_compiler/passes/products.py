"""Turn a loop that adds up one thin product per iteration into one deep product after it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typegrad._core.ir import Atom, Block, Step, Var, run_block, variables
from typegrad._core.structured import stage_loop
from typegrad._core.tracing import Raw, Tracer, filled
from typegrad._ops import elementwise as ops
from typegrad._ops.indexing import set_at
from typegrad._ops.products import matmul
from typegrad._ops.shaping import reshape, swap_last

# How many times its depth a product's sides must be. A smaller sum stays in registers, and a deeper
# product is efficient as it is.
_SIDE_PER_DEPTH = 6
_MOST_ELEMENTS = 2**24


class _Product(NamedTuple):
    """`left @ right`, or its transpose. `right` may be a vector, for a depth of 1."""

    left: Atom
    right: Atom
    is_turned: bool = False

    @property
    def depth(self) -> int:
        depth: int = self.left.shape[1]
        return depth

    @property
    def sides(self) -> tuple[int, int]:
        return self.left.shape[0], self.right.shape[-1]


class _Term(NamedTuple):
    """`step` adds or subtracts a product on the way to the carry at `position`."""

    position: int
    step: Step
    product: _Product


class _Body:
    """A loop's body, seen backwards through the values that have one use."""

    def __init__(self, block: Block) -> None:
        self._block = block
        self._producers = {var: step for step in block.steps for var in step.outputs}
        self._uses = Counter(
            variables([*block.outputs, *(x for step in block.steps for x in step.inputs)])
        )

    def terms(self, position: int) -> list[_Term]:
        """The terms of a carried matrix, if it is nothing but a sum of thin products."""
        start, end = self._block.inputs[1 + position], self._block.outputs[1 + position]
        if start.ndim != 2 or self._uses[start] != 1:
            return []
        terms = []
        while (step := self._producer(end)) and step.primitive in (ops.add, ops.subtract):
            end, addend = step.inputs
            product = self._product(addend) if addend.shape == start.shape else None
            if product is None or not 0 < product.depth * _SIDE_PER_DEPTH <= min(start.shape):
                return []
            terms.append(_Term(position, step, product))
        return terms if end is start else []

    def _producer(self, x: Atom) -> Step | None:
        return self._producers.get(x) if isinstance(x, Var) and self._uses[x] == 1 else None

    def _product(self, x: Atom) -> _Product | None:
        if (step := self._producer(x)) is None:
            return None
        if step.primitive is matmul:
            return _Product(*step.inputs)
        if step.primitive.name == "transpose" and (inner := self._product(step.inputs[0])):
            return inner._replace(is_turned=not inner.is_turned)
        if step.primitive is ops.multiply:
            for column, row in (step.inputs, step.inputs[::-1]):
                if column.shape == (x.shape[0], 1) and row.shape in (x.shape[1:], (1, x.shape[1])):
                    return _Product(column, row)
        return None


def defer_products(
    count: Raw, carry: Sequence[Raw], constants: Sequence[Raw], body: Block, reverse: bool
) -> list[Raw] | None:
    """The loop's results, or None if there is no such sum in it."""
    if isinstance(count, Tracer) or body.outputs[0] is not np.True_:
        return None
    seen = _Body(body)
    terms = [term for position in range(len(carry)) for term in seen.terms(position)]
    products = [term.product for term in terms]
    if not terms or int(count) * sum(p.depth * sum(p.sides) for p in products) > _MOST_ELEMENTS:
        return None
    summed = {term.position for term in terms}
    outputs = [body.inputs[1 + p] if p in summed else x for p, x in enumerate(body.outputs[1:])]
    factors = [x for product in products for x in (product.left, product.right)]
    collecting = Block(body.inputs, body.steps, [*outputs, *factors])
    stacks = [filled((int(count), p.depth, n), p.left.dtype, 0) for p in products for n in p.sides]

    def iteration(i: Raw, state: list[Raw]) -> tuple[bool, list[Raw]]:
        results = run_block(collecting, [i, *state[: len(carry)], *constants])
        layers = results[len(carry) :]
        layers[::2] = map(swap_last, layers[::2])
        filled_in = [
            set_at(stack, reshape(layer, stack.shape[1:]), i, axis=0)
            for stack, layer in zip(state[len(carry) :], layers)
        ]
        return True, [*results[: len(carry)], *filled_in]

    trips, ends = stage_loop(count, [*carry, *stacks], iteration, reverse=reverse)
    results = ends[: len(carry)]
    deep = [reshape(x, (x.shape[0] * x.shape[1], x.shape[2])) for x in ends[len(carry) :]]
    for (position, step, product), left, right in zip(terms, deep[::2], deep[1::2]):
        if product.is_turned:
            left, right = right, left
        results[position] = step.primitive(results[position], matmul(swap_last(left), right))
    return [trips, *results]
