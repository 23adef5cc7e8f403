"""Take the work that does not depend on earlier iterations out of a loop, onto whole arrays.

This happens as the loop is staged, so its derivatives are array code too. A loop that only adds
up terms, as a likelihood does, disappears altogether.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from typegrad._control.blocks import batch_block
from typegrad._control.cond import widened
from typegrad._control.residuals import CHEAP
from typegrad._core.ir import Block, Step, Var, run_block, variables
from typegrad._core.primitive import Divergent
from typegrad._core.staging import Stage, Traced
from typegrad._core.structured import apply_loop
from typegrad._core.tracing import INT, Raw, Tracer, zeros
from typegrad._ops.elementwise import add
from typegrad._ops.indexing import take
from typegrad._ops.shaping import total

_FEWEST_TRIPS = 8
_LONG_SLICE = 64
_MOST_ELEMENTS = 2**22  # Of any one value, over all iterations.


def apply_split_loop(count: Raw, carry: Sequence[Raw], body: Traced) -> tuple[Raw, list[Raw]]:
    """`apply_loop`, with as much as possible done for all iterations at once."""
    stage = Stage.nested()
    is_counted = not isinstance(count, Tracer) and body.block.outputs[0] is np.True_
    if is_counted and count >= _FEWEST_TRIPS:
        try:
            plan = _Plan(body.block, int(count))
            if plan.sums or plan.handed_over:
                return _run(plan, stage, carry, body.captured)
        except Divergent:
            pass
    return apply_loop(count, carry, body)


def _dependents(steps: Iterable[Step], sources: Iterable[Var]) -> set[Var]:
    reached = set(sources)
    for step in steps:
        if not reached.isdisjoint(variables(step.inputs)):
            reached.update(step.outputs)
    return reached


def _is_sum(block: Block, start: Var, position: int) -> bool:
    """Whether output `position` is `start` plus something else, and nothing else reads `start`."""
    current = start
    for step in block.steps:
        places = [i for i, x in enumerate(step.inputs) if x is current]
        if not places:
            continue
        name = step.primitive.name
        if len(places) > 1 or any(current is x for x in block.outputs):
            return False
        if name == "cond" and places[0] > 0:
            fits = (
                var
                for p, var in enumerate(step.outputs)
                if all(_is_sum(b, b.inputs[places[0] - 1], p) for b in step.blocks)
            )
            following = next(fits, None)
        else:
            is_addend = name == "add" or (name == "subtract" and places == [0])
            following = step.outputs[0] if is_addend else None
        if following is None or sum(x is current for s in block.steps for x in s.inputs) > 1:
            return False
        current = following
    return [p for p, x in enumerate(block.outputs) if x is current] == [position]


class _Plan:
    """Which steps leave the loop, and which of their results the rest of it reads."""

    def __init__(self, body: Block, count: int) -> None:
        self.body, self.count = body, count
        self.carried = body.inputs[1 : len(body.outputs)]
        sums = [v for p, v in enumerate(self.carried, 1) if _is_sum(body, v, p) and not v.tape]
        per_iteration = _dependents(body.steps, [body.inputs[0], *self.carried])
        unfit = [
            var
            for step in body.steps
            for var in step.outputs
            if var in per_iteration and not self._fits(step)
        ]
        while True:
            serial = _dependents(body.steps, [*unfit, *(v for v in self.carried if v not in sums)])
            kept = [v for v in sums if self.end(v) not in serial and self.end(v) is not v]
            if kept == sums:
                break
            sums = kept
        self.sums = sums
        self.parallel = [
            step
            for step in body.steps
            if serial.isdisjoint(variables([*step.inputs, *step.outputs]))
        ]
        # Cheap work on the counter alone is better done again than stored.
        costly = [
            var
            for step in self.parallel
            for var in step.outputs
            if step.primitive.name not in CHEAP and var in per_iteration
        ]
        moved = _dependents(self.parallel, [*costly, *sums])
        gone = {
            s for s in self.parallel if not moved.isdisjoint(variables([*s.inputs, *s.outputs]))
        }
        self.remaining = [step for step in body.steps if step not in gone]
        ends = [x for x, var in zip(body.outputs[1:], self.carried) if var not in sums]
        read = variables([*ends, *(x for step in self.remaining for x in step.inputs)])
        self.handed_over = [var for var in dict.fromkeys(read) if var in moved]

    def end(self, carried: Var) -> Var:
        end: Var = self.body.outputs[1 + self.carried.index(carried)]
        return end

    def _fits(self, step: Step) -> bool:
        inner = [step, *(s for block in step.blocks for s in block.walk())]
        return all(
            s.primitive.name != "loop"
            and not any(getattr(x, "tape", False) for x in s.inputs)
            and all(self.count * math.prod(var.shape) <= _MOST_ELEMENTS for var in s.outputs)
            and not any(map(_are_many_positions, s.outputs))
            for s in inner
        )


def _are_many_positions(var: Var) -> bool:
    """A long slice that moves is read in order inside a loop, but would be gathered outside."""
    return var.dtype == INT and math.prod(var.shape) >= _LONG_SLICE


def _run(
    plan: _Plan, stage: Stage, carry: Sequence[Raw], constants: Sequence[Raw]
) -> tuple[Raw, list[Raw]]:
    body, count = plan.body, plan.count
    together = Block(body.inputs, plan.parallel, [*map(plan.end, plan.sums), *plan.handed_over])
    args = [np.arange(count), *map(zeros, plan.carried), *constants]
    outputs, has = batch_block(together, count, args, [True] + [False] * (len(args) - 1))
    arrays = widened(count, outputs, has, [True] * len(has))
    terms = dict(zip(plan.sums, arrays))

    ends = [var if var in terms else plan.end(var) for var in plan.carried]
    rest = Block([*body.inputs, *plan.handed_over], plan.remaining, [np.True_, *ends])
    with stage:
        inputs = [stage.input(var.spec) for var in body.inputs[: len(body.outputs)]]
        given = [take(array, inputs[0], axis=0) for array in arrays[len(terms) :]]
        outputs = run_block(rest, [*inputs, *constants, *given])
    if len(terms) < len(carry) or any(s.may_raise and s not in plan.parallel for s in rest.steps):
        _, carry = apply_loop(count, carry, stage.finish(outputs))
    totals = [
        add(x, total(terms[v], [0])) if v in terms else x for x, v in zip(carry, plan.carried)
    ]
    return np.int64(count), totals
