"""Run a loop on a batch whose elements need different numbers of iterations.

All elements go on until the last one is done, and those that are done keep their state. That
fills the processor's vectors, but wastes work and memory on a large batch, so it is kept narrow.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from typegrad._control.blocks import batch_block
from typegrad._control.cond import widened
from typegrad._core.ir import Block, Step, Var, run_steps
from typegrad._core.primitive import Divergent, as_dtype
from typegrad._core.structured import COUNTER, FOREVER, stage_loop, trace_block
from typegrad._core.tracing import BOOL, INT, Raw, Spec, filled
from typegrad._ops.elementwise import less, where
from typegrad._ops.reductions import greatest
from typegrad._ops.shaping import total
from typegrad._ops.tapes import store

WIDTH = 128
_LARGEST_STATE = 16  # An element with more numbers than this fills vectors by itself.


def loop_in_lockstep(
    size: int, batched: Sequence[bool], args: Sequence[Raw], body: Block, reverse: bool
) -> list[Raw]:
    """The batched results of `loop(*args)`. Raises `Divergent` where that is unsafe or wasteful."""
    if not (0 < size <= WIDTH and _may_run_on(body)):
        raise Divergent
    end = len(body.outputs)
    counts, *carry = widened(size, args[:end], batched[:end], [True] * end)

    def step(i: Raw, count: Raw, running: Raw, trips: Raw, *operands: Raw) -> list[Raw]:
        active = running & less(i, count)
        go_on, *state = _run_if(active, body, [i, *operands])
        running = running & (go_on | ~active) & less(0 if reverse else i + 1, count)
        return [running, trips + as_dtype(active, INT), *state]

    specs = [COUNTER, COUNTER, Spec((), BOOL), COUNTER, *(var.spec for var in body.inputs[1:])]
    block = trace_block(step, specs).block

    def all_step(i: Raw, state: list[Raw]) -> tuple[Raw, list[Raw]]:
        has = [False, *[True] * (1 + len(state)), *batched[end:]]
        outputs, gets = batch_block(block, size, [i, counts, *state, *args[end:]], has)
        return total(outputs[0]), widened(size, outputs, gets, [True] * len(gets))

    start = [less(0, counts), filled((size,), INT, 0), *carry]
    return stage_loop(greatest(counts, axes=(0,)), start, all_step, reverse=reverse)[1][1:]


def _run_if(active: Raw, body: Block, args: Sequence[Raw]) -> list[Raw]:
    """The body's outputs, with the carry unchanged unless `active`."""
    values = dict(zip(body.inputs, args))

    def read(atom: Raw) -> Raw:
        return values[atom] if isinstance(atom, Var) else atom

    for step in body.steps:
        if step.primitive is store:
            tape, slot, value = map(read, step.inputs)
            values[step.outputs[0]] = store(tape, slot, where(active, value, value.dtype.type(0)))
        else:
            run_steps([step], values)
    go_on, *carry = map(read, body.outputs)
    pairs = zip(body.inputs[1:], carry, args[1:])
    return [go_on, *(new if var.tape else where(active, new, old) for var, new, old in pairs)]


def _may_run_on(body: Block) -> bool:
    """Whether the state is small, and further iterations of a finished element are harmless."""
    written = {step.outputs[0]: step.inputs[0] for step in body.steps if step.primitive is store}
    for var, output in zip(body.inputs[1:], body.outputs[1:]):
        if math.prod(var.shape) > _LARGEST_STATE:
            return False
        if var.tape and written.get(output, output) is not var:
            return False
    return not body.may_raise and all(map(_surely_ends, body.walk()))


def _surely_ends(step: Step) -> bool:
    if step.primitive.name != "loop":
        return True
    return isinstance(step.inputs[0], np.integer) and bool(step.inputs[0] < FOREVER)
