"""Decide what the reverse of a block gets from storage, and what it computes again."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np

from typegrad._autodiff.records import saved_by
from typegrad._autodiff.reverse import Recording
from typegrad._core.ir import Step, Var, run_steps, variables
from typegrad._core.staging import Stage
from typegrad._core.structured import FOREVER
from typegrad._core.tracing import Raw, Tracer

# These cost no more than writing their result to memory and reading it back.
CHEAP = frozenset(
    [
        *("reshape", "transpose", "broadcast_to", "window", "take", "load", "in_range", "cast"),
        *("add", "subtract", "multiply", "negative", "absolute", "sign", "where"),
        *("less", "less_equal", "equal", "not_equal", "logical_and", "logical_or", "logical_not"),
    ]
)
_LIKELY_TRIPS = 128  # Of a loop whose count is known only at run time.


class Residuals:
    """The values of a forward `stage` that the sweep over `recording` reads.

    With a `counter` the stage is a loop body. What it captured is then at hand for nothing, and
    an inner loop is run again to fill its tapes, unless that would need more memory, or a tape that
    has since moved on.
    """

    def __init__(self, stage: Stage, recording: Recording, counter: Var | None = None) -> None:
        saved = [x for x in saved_by(recording.order) if isinstance(x, Tracer)]
        self._own = [x for x in saved if x.trace is stage]
        self._counter = counter
        self._replay: list[Step] = []
        stored: list[Var] = []
        free = set() if counter is None else _free(stage.steps, stage.captured.values(), counter)
        needed = {x.value for x in self._own}
        moving = _moving_tapes(stage)
        for step in reversed(stage.steps):
            wanted = [var for var in step.outputs if var in needed]
            if not wanted:
                continue
            nests = counter is not None and any(var.tape for var in wanted)
            if nests or free.issuperset(wanted) or _saves_memory(step, needed, free):
                step = step.primitive.prune(step, needed)
                is_dearer = nests and _outweighs_its_tapes(step, wanted, needed, free)
                if not is_dearer and moving.isdisjoint(variables(step.inputs)):
                    self._replay.append(step)
                    needed.update(variables(step.inputs))
                    continue
            stored += wanted
        self._replay.reverse()
        stored += [var for var in stage.inputs if var in needed and var is not counter]
        self.stored = [Tracer(stage, var) for var in reversed(stored)]
        self._captured = {var: x for x, var in stage.captured.items() if var in needed}
        # What the way back reads of the enclosing block.
        self.outer = [*(x for x in saved if x.trace is not stage), *self._captured.values()]

    def restore(self, stage: Stage, stored: Sequence[Raw], counter: Raw = None) -> None:
        """Make the forward values available in `stage`, given the contents of `self.stored`."""
        values = {**self._captured, **{x.value: y for x, y in zip(self.stored, stored)}}
        if self._counter is not None:
            values[self._counter] = counter
        run_steps(self._replay, values)
        stage.restored = {x: values[x.value] for x in self._own}


def _moving_tapes(stage: Stage) -> set[Var]:
    """The tapes that a loop carries, and those made from them."""
    moving = {var for var in stage.inputs if var.tape}
    for step in stage.steps if moving else ():
        if not moving.isdisjoint(variables(step.inputs)):
            moving.update(var for var in step.outputs if var.tape)
    return moving


def _free(steps: Iterable[Step], constants: Iterable[Var], counter: Var) -> set[Var]:
    """What is the same in every iteration, or follows cheaply from that and the counter."""
    invariant = set(constants)
    free = invariant | {counter}
    for step in steps:
        inputs = variables(step.inputs)
        if invariant.issuperset(inputs):
            invariant.update(step.outputs)
            free.update(step.outputs)
        elif step.primitive.name in CHEAP and free.issuperset(inputs):
            free.update(step.outputs)
    return free


def _saves_memory(step: Step, needed: set[Var], free: set[Var]) -> bool:
    if step.primitive.name not in CHEAP:
        return False
    extra = {var for var in variables(step.inputs) if var not in needed and var not in free}
    return not any(var.tape for var in extra) and _bytes(extra) <= _bytes(step.outputs)


def _outweighs_its_tapes(
    step: Step, wanted: Sequence[Var], needed: set[Var], free: set[Var]
) -> bool:
    """Whether an inner loop starts from much more than it stores, as when it fills a table."""
    count = step.inputs[0]
    trips = count if isinstance(count, np.integer) and count < FOREVER else _LIKELY_TRIPS
    start = {
        var for var in variables(step.inputs) if not (var.tape or var in needed or var in free)
    }
    return _bytes(start) > 4 * int(trips) * _bytes(var for var in wanted if var.tape)


def _bytes(values: Iterable[Var]) -> int:
    return sum(math.prod(var.shape) * var.dtype.itemsize for var in values)
