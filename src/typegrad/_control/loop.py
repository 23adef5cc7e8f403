"""`loop(count, *carry, *constants, body=, reverse=) -> (trips, *carry)`.

`body(i, *carry, *constants) -> (go_on, *carry)` runs for each i below `count`, downwards if
`reverse`, and the loop ends early after an iteration whose `go_on` is false.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from typegrad._autodiff.higher_order import HigherOrder, Reversible
from typegrad._autodiff.tangents import Tangent, plus_any
from typegrad._control.blocks import batch_block, marked, push_block, record_block
from typegrad._control.cond import widened
from typegrad._control.forms import WithTangents, loop_with_tangents
from typegrad._control.history import History
from typegrad._control.lockstep import loop_in_lockstep
from typegrad._control.pruning import only
from typegrad._control.residuals import Residuals
from typegrad._core.ir import Block, Step, Var, prune_block, run_block, suggest_name
from typegrad._core.staging import Stage
from typegrad._core.structured import COUNTER, apply_loop
from typegrad._core.tracing import Raw, Spec, spec_of, zeros

T = TypeVar("T")


def carry_and_constants(per_operand: Sequence[T], body: Block) -> tuple[list[T], list[T]]:
    """Split what is given per operand of a loop, or per input of its body."""
    end = len(body.outputs)
    return list(per_operand[1:end]), list(per_operand[end:])


class _Loop(HigherOrder):
    def evaluate(self, *args: Raw, body: Block, reverse: bool) -> list[Raw]:
        carry, constants = carry_and_constants(args, body)
        trips = 0
        for i in reversed(range(args[0])) if reverse else range(args[0]):
            go_on, *carry = run_block(body, [np.int64(i), *carry, *constants])
            trips += 1
            if not go_on:
                break
        return [np.int64(trips), *carry]

    def infer(self, *args: Raw, body: Block, reverse: bool) -> list[Spec]:
        return [COUNTER, *(var.spec for var in carry_and_constants(body.inputs, body)[0])]

    def push(
        self, args: Sequence[Raw], tangents: Sequence[Tangent], *, body: Block, reverse: bool
    ) -> WithTangents:
        carry, constants = carry_and_constants(args, body)
        d_carry, d_constants = carry_and_constants(tangents, body)

        def step(stage: Stage, i: Raw, state: list[Raw], d_state: list[Tangent]) -> WithTangents:
            outputs, pushed = push_block(
                body, [i, *state, *constants], [None, *d_state, *d_constants]
            )
            return outputs, pushed[1:]

        carried = carry_and_constants(body.inputs, body)[0]
        outputs, pushed = loop_with_tangents(args[0], carry, d_carry, carried, step, reverse)
        return outputs, [None, *pushed]

    def record(
        self, args: Sequence[Raw], active: Sequence[bool], *, body: Block, reverse: bool
    ) -> Reversible:
        carry, constants = carry_and_constants(args, body)
        moving, active_constants = carry_and_constants(active, body)
        while True:
            with Stage.nested() as stage:
                inputs = [stage.input(var.spec) for var in body.inputs[: len(body.outputs)]]
                recording = record_block(
                    body, [*inputs, *constants], [False, *moving, *active_constants]
                )
            wider = [was or bool(node) for was, node in zip(moving, recording.outputs[1:])]
            if wider == moving:
                break
            moving = wider

        residuals = Residuals(stage, recording, counter=inputs[0].value)
        with stage:
            history = History(stage, inputs[0], residuals.stored)
        forward = stage.finish([*recording.values, *history.written])
        start = [*carry, *map(zeros, history.written)]
        trips, results = apply_loop(args[0], start, forward, reverse=reverse)
        tapes = results[len(carry) :]

        def backward(stage: Stage, i: Raw, _: list[Raw], state: list[Tangent]) -> WithTangents:
            suggest_name(i, body.inputs[0].name)
            residuals.restore(stage, history.read(tapes, i), counter=i)
            totals = [None] * len(body.outputs) + state[len(carry) :]
            return [np.True_], recording.pull([None, *state], stage.careful, totals)[1:]

        def pullback(cotangents: Sequence[Tangent], totals: Sequence[Tangent]) -> list[Tangent]:
            of_carry, of_constants = carry_and_constants(totals, body)
            start = [*cotangents[1:], *of_constants]
            _, end = loop_with_tangents(trips, [], start, body.inputs[1:], backward, not reverse)
            return [None, *map(plus_any, of_carry, end), *end[len(carry) :]]

        outputs = [trips, *results[: len(carry)]]
        return Reversible(outputs, [False, *moving], pullback, [trips, *tapes, *residuals.outer])

    def batch(
        self, size: int, batched: Sequence[bool], *args: Raw, body: Block, reverse: bool
    ) -> list[Raw]:
        if batched[0]:
            return loop_in_lockstep(size, batched, args, body, reverse)
        carry, constants = carry_and_constants(args, body)
        has, batched_constants = carry_and_constants(batched, body)
        while True:
            with Stage.nested() as stage:
                inputs = [stage.input(spec) for spec in (COUNTER, *map(spec_of, carry))]
                outputs, gets = batch_block(
                    body, size, [*inputs, *constants], [False, *has, *batched_constants]
                )
                wider = [a or b for a, b in zip(has, gets[1:])]
                outputs = widened(size, outputs, gets, [False, *wider])
            if gets[0]:
                return loop_in_lockstep(size, batched, args, body, reverse)
            if wider == has:
                break
            carry, has = widened(size, carry, has, wider), wider
        trips, results = apply_loop(args[0], carry, stage.finish(outputs), reverse=reverse)
        return marked([trips, *results], [False, *has])

    def prune(self, step: Step, wanted: set[Var]) -> Step:
        body: Block = step.params["body"]
        carried, constants = carry_and_constants(body.inputs, body)
        keep = [var in wanted for var in step.outputs[1:]]
        while True:
            pruned, live = prune_block(body, only(body.outputs, [True, *keep]))
            wider = [was or var in live for was, var in zip(keep, carried)]
            if wider == keep:
                break
            keep = wider
        inputs = [True, *keep, *(var in live for var in constants)]
        body = Block(only(body.inputs, inputs), pruned.steps, pruned.outputs)
        outputs = only(step.outputs, [True, *keep])
        return Step(self, only(step.inputs, inputs), {**step.params, "body": body}, outputs)


loop = _Loop("loop")
