"""`remat(*operands, body=)`: a call that reverse mode runs again in place of storing it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from typegrad._autodiff.higher_order import HigherOrder, Reversible
from typegrad._autodiff.tangents import Tangent
from typegrad._control.blocks import batch_block, marked, push_block, record_block
from typegrad._control.forms import WithTangents, flatten, form_of, unflatten
from typegrad._control.pruning import only, prune_alternatives
from typegrad._core.ir import Block, Step, Var, run_block
from typegrad._core.staging import Stage
from typegrad._core.tracing import Raw, Spec, spec_of


class _Remat(HigherOrder):
    def evaluate(self, *args: Raw, body: Block) -> list[Raw]:
        return run_block(body, args)

    def infer(self, *args: Raw, body: Block) -> list[Spec]:
        return [spec_of(output) for output in body.outputs]

    def push(
        self, args: Sequence[Raw], tangents: Sequence[Tangent], *, body: Block
    ) -> WithTangents:
        return _with_tangents(self.infer(body=body), lambda _: push_block(body, args, tangents))

    def record(self, args: Sequence[Raw], active: Sequence[bool], *, body: Block) -> Reversible:
        def pullback(cotangents: Sequence[Tangent], totals: Sequence[Tangent]) -> Sequence[Tangent]:
            def backward(stage: Stage) -> WithTangents:
                return [], record_block(body, args, active).pull(cotangents, stage.careful, totals)

            # Staying inside a call keeps the recomputation from being merged with the first run.
            return _with_tangents([var.spec for var in body.inputs], backward)[1]

        outputs = self(*args, body=body)
        return Reversible(outputs, [x.dtype.kind == "f" for x in outputs], pullback, args)

    def batch(self, size: int, batched: Sequence[bool], *args: Raw, body: Block) -> list[Raw]:
        with Stage.nested() as stage:
            outputs, has = batch_block(body, size, args, batched)
        return marked(apply_remat(stage, outputs), has)

    def prune(self, step: Step, wanted: set[Var]) -> Step:
        (body,), inputs, outputs = prune_alternatives(step, wanted)
        return Step(self, only(step.inputs, inputs), {"body": body}, only(step.outputs, outputs))


remat = _Remat("remat")


def apply_remat(stage: Stage, outputs: Sequence[Raw]) -> list[Raw]:
    block, captured = stage.finish(outputs)
    return list(remat(*captured, body=block))


def _with_tangents(specs: Sequence[Spec], call: Callable[[Stage], WithTangents]) -> WithTangents:
    with Stage.nested() as stage:
        values, tangents = call(stage)
    forms = [form_of(tangent) for tangent in tangents]
    flat = apply_remat(stage, [*values, *flatten(tangents, forms, specs)])
    return flat[: len(values)], unflatten(flat[len(values) :], forms)
