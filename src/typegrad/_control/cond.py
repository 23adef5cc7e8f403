"""`cond(predicate, *operands, branches=(if_true, if_false))`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typegrad._autodiff.higher_order import HigherOrder, Reversible
from typegrad._autodiff.tangents import Tangent
from typegrad._control.blocks import batch_block, marked, push_block, record_block
from typegrad._control.forms import WithTangents, cond_with_tangents
from typegrad._control.pruning import only, prune_alternatives
from typegrad._control.residuals import Residuals
from typegrad._core.ir import Block, Step, Var, run_block
from typegrad._core.primitive import Divergent
from typegrad._core.staging import Stage
from typegrad._core.structured import apply_cond
from typegrad._core.tracing import Raw, Spec, Tracer, spec_of, zeros
from typegrad._ops.elementwise import where
from typegrad._ops.shaping import pad_rank
from typegrad._ops.tapes import with_batch_axis

Branches = tuple[Block, Block]


class _Cond(HigherOrder):
    def __call__(self, *args: Raw, **params: Any) -> Raw:
        if isinstance(args[0], Tracer):
            return super().__call__(*args, **params)
        return run_block(params["branches"][0 if args[0] else 1], args[1:])

    def infer(self, *args: Raw, branches: Branches) -> list[Spec]:
        return [spec_of(output) for output in branches[0].outputs]

    def push(
        self, args: Sequence[Raw], tangents: Sequence[Tangent], *, branches: Branches
    ) -> WithTangents:
        return cond_with_tangents(
            args[0],
            self.infer(branches=branches),
            lambda which, _: push_block(branches[which], args[1:], tangents[1:]),
        )

    def record(
        self, args: Sequence[Raw], active: Sequence[bool], *, branches: Branches
    ) -> Reversible:
        predicate, *operands = args
        stages, recordings = [Stage.nested(), Stage.nested()], []
        for stage, branch in zip(stages, branches):
            with stage:
                recordings.append(record_block(branch, operands, active[1:]))
        residuals = [Residuals(stage, recording) for stage, recording in zip(stages, recordings)]
        first, second = (residual.stored for residual in residuals)
        results = apply_cond(
            predicate,
            stages[0].finish([*recordings[0].values, *first, *map(zeros, second)]),
            stages[1].finish([*recordings[1].values, *map(zeros, first), *second]),
        )
        count = len(branches[0].outputs)
        stored = results[count : count + len(first)], results[count + len(first) :]

        def pullback(cotangents: Sequence[Tangent], totals: Sequence[Tangent]) -> list[Tangent]:
            def backward(which: int, stage: Stage) -> WithTangents:
                residuals[which].restore(stage, stored[which])
                return [], recordings[which].pull(cotangents, stage.careful, totals[1:])

            specs = [var.spec for var in branches[0].inputs]
            return [None, *cond_with_tangents(predicate, specs, backward)[1]]

        reached = [bool(a or b) for a, b in zip(recordings[0].outputs, recordings[1].outputs)]
        saved = [predicate, *results[count:], *residuals[0].outer, *residuals[1].outer]
        return Reversible(results[:count], reached, pullback, saved)

    def batch(
        self, size: int, batched: Sequence[bool], predicate: Raw, *args: Raw, branches: Branches
    ) -> list[Raw]:
        if batched[0]:
            return _select(size, predicate, args, batched[1:], branches)
        stages, results = [Stage.nested(), Stage.nested()], []
        for stage, branch in zip(stages, branches):
            with stage:
                results.append(batch_block(branch, size, args, batched[1:]))
        either = [a or b for a, b in zip(results[0][1], results[1][1])]
        traced = []
        for stage, (outputs, has) in zip(stages, results):
            with stage:
                outputs = widened(size, outputs, has, either)
            traced.append(stage.finish(outputs))
        return marked(apply_cond(predicate, *traced), either)

    def prune(self, step: Step, wanted: set[Var]) -> Step:
        branches, inputs, outputs = prune_alternatives(step, wanted)
        operands = only(step.inputs, [True, *inputs])
        return Step(self, operands, {"branches": tuple(branches)}, only(step.outputs, outputs))


def widened(
    size: int, values: Sequence[Raw], has: Sequence[bool], needs: Sequence[bool]
) -> list[Raw]:
    """Give a batch axis to the values that need one and lack it."""
    return [
        with_batch_axis(x, size) if is_needed and not is_there else x
        for x, is_there, is_needed in zip(values, has, needs)
    ]


def can_speculate(block: Block) -> bool:
    """Whether running the block on elements that would not have entered it does no harm."""
    return not any(x.tape for x in map(spec_of, block.outputs)) and not any(
        step.primitive.may_raise or step.primitive.name == "loop" for step in block.walk()
    )


def _select(
    size: int, predicate: Raw, args: Sequence[Raw], batched: Sequence[bool], branches: Branches
) -> list[Raw]:
    """Run both branches on all elements, and pick."""
    if not all(map(can_speculate, branches)):
        raise Divergent
    if_true, if_false = (batch_block(branch, size, args, batched)[0] for branch in branches)
    ranks = (len(output.shape) for output in branches[0].outputs)
    return [where(pad_rank(predicate, n), a, b) for n, a, b in zip(ranks, if_true, if_false)]


cond = _Cond("cond")
