"""Turn a loop that adds up one outer product per iteration into one matrix product after it."""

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

_SHORTEST_SIDE = 6  # Below this the sum stays in registers.
_MOST_ELEMENTS = 2**24


class _Term(NamedTuple):
    """`step` adds `column * row` to `rest`, on the way to the carry at `position`."""

    position: int
    step: Step
    rest: Var
    column: Atom
    row: Atom


def _terms(body: Block, count: int) -> list[_Term]:
    producers = {var: step for step in body.steps for var in step.outputs}
    uses = Counter(variables([*body.outputs, *(x for step in body.steps for x in step.inputs)]))

    def factors(x: Atom) -> tuple[Atom, Atom] | None:
        step = producers.get(x) if isinstance(x, Var) and uses[x] == 1 else None
        if step is not None and step.primitive is ops.multiply:
            for column, row in (step.inputs, step.inputs[::-1]):
                if column.shape == (x.shape[0], 1) and row.shape in (x.shape[1:], (1, x.shape[1])):
                    return column, row
        return None

    terms = []
    for position, (start, end) in enumerate(zip(body.inputs[1:], body.outputs[1:])):
        if start.ndim != 2 or min(start.shape) < _SHORTEST_SIDE:
            continue
        chain = []
        while isinstance(end, Var) and uses[end] == 1 and (step := producers.get(end)):
            if step.primitive is not ops.add or not (pair := factors(step.inputs[1])):
                break
            end = step.inputs[0]
            chain.append(_Term(position, step, end, *pair))
        if end is start and uses[start] == 1:
            terms += chain
    size = count * sum(sum(term.rest.shape) for term in terms)
    return terms if size <= _MOST_ELEMENTS else []


def defer_products(
    count: Raw, carry: Sequence[Raw], constants: Sequence[Raw], body: Block, reverse: bool
) -> list[Raw] | None:
    """The loop's results, or None if there is no such sum in it."""
    is_counted = not isinstance(count, Tracer) and body.outputs[0] is np.True_
    terms = _terms(body, int(count)) if is_counted else []
    if not terms:
        return None
    summed = {term.position for term in terms}
    outputs = [body.inputs[1 + p] if p in summed else x for p, x in enumerate(body.outputs[1:])]
    factors = [x for term in terms for x in (term.column, term.row)]
    steps = [step for step in body.steps if all(step is not term.step for term in terms)]
    collecting = Block(body.inputs, steps, [*outputs, *factors])
    stacks = [filled((int(count), n), t.rest.dtype, 0) for t in terms for n in t.rest.shape]

    def iteration(i: Raw, state: list[Raw]) -> tuple[bool, list[Raw]]:
        results = run_block(collecting, [i, *state[: len(carry)], *constants])
        filled_in = [
            set_at(stack, reshape(x, stack.shape[1:]), i, axis=0)
            for stack, x in zip(state[len(carry) :], results[len(carry) :])
        ]
        return True, [*results[: len(carry)], *filled_in]

    trips, ends = stage_loop(count, [*carry, *stacks], iteration, reverse=reverse)
    results, stacks = ends[: len(carry)], ends[len(carry) :]
    for term, columns, rows in zip(terms, stacks[::2], stacks[1::2]):
        results[term.position] = ops.add(results[term.position], matmul(swap_last(columns), rows))
    return [trips, *results]
