"""Replay a block through a stage that simplifies each step, shares it, and places it well."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from typegrad._autodiff.higher_order import HigherOrder
from typegrad._compiler.passes.patterns import RULES, Facts, Made
from typegrad._compiler.passes.products import defer_products
from typegrad._control.cond import cond
from typegrad._control.loop import carry_and_constants, loop
from typegrad._control.remat import remat
from typegrad._core.ir import Block, Step, Var, suggest_name
from typegrad._core.primitive import Primitive
from typegrad._core.staging import Stage
from typegrad._core.structured import apply_cond, apply_loop
from typegrad._core.tracing import Params, Raw, Tape, Tracer
from typegrad._ops.elementwise import expect_number

_LARGEST_COMPARED = 64


def _identity(x: Raw) -> Hashable:
    """A key that is equal for operands that are known to be equal."""
    if isinstance(x, np.ndarray) and x.size <= _LARGEST_COMPARED:
        return x.dtype, x.shape, x.tobytes()
    return (x.dtype, x.tobytes()) if isinstance(x, np.generic) else id(x)


class Rewriter(Stage):
    """The stage of one block. `parent` is that of the block around a branch or a loop's body."""

    def __init__(self, facts: Facts, parent: Rewriter | None, *, is_loop: bool = False) -> None:
        super().__init__()
        self.facts = facts
        self.parent = parent
        self.is_loop = is_loop
        self.is_nested = parent is not None
        self.shares = True  # Whether results of the enclosing blocks may be used again here.
        self._is_rebuilding = False  # The next cond or loop holds blocks that are already done.
        self._results: dict[Hashable, tuple[Raw, Sequence[Raw]]] = {}

    @staticmethod
    def rewrite(block: Block, *, readable: bool, is_last: bool) -> Block:
        with Rewriter(Facts(readable, is_last), None) as stage:
            inputs = [stage.input(var.spec, name=var.name) for var in block.inputs]
            return stage.finish(stage.replay(block, inputs)).block

    def replay(self, block: Block, args: Sequence[Raw]) -> list[Raw]:
        values = dict(zip(block.inputs, args))
        for step in block.steps:
            operands = [values[x] if isinstance(x, Var) else x for x in step.inputs]
            results = self._folded(step, operands)
            for var, x in zip(
                step.outputs, results if step.primitive.several_outputs else [results]
            ):
                values[var] = x
                suggest_name(x, var.name)
        return [values[x] if isinstance(x, Var) else x for x in block.outputs]

    def _folded(self, step: Step, operands: Sequence[Raw]) -> Raw:
        """Constants are computed now, unless that fails: the step may never be reached."""
        if not any(isinstance(x, Tracer) for x in operands):
            if step.primitive is expect_number and np.isnan(operands[0]).any():
                return self.process(step.primitive, operands, step.params)
            if step.primitive.may_raise:
                try:
                    return step.primitive(*operands, **step.params)
                except Exception:
                    return self.emit(step.primitive, operands, step.params)
        return step.primitive(*operands, **step.params)

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if isinstance(primitive, HigherOrder):
            if self._is_rebuilding or (primitive is remat and not self.facts.is_last):
                self._is_rebuilding = False
                return self.emit(primitive, args, params)
            rebuild: Any = {cond: self._cond, loop: self._loop, remat: self._inline}[primitive]
            return rebuild(args, **params)
        args = primitive.prepare(*args, **params)
        # A reader prefers a function's name to its formula, if NumPy has a way to compute it.
        is_named = (
            self.facts.readable
            and primitive.partials
            and primitive.evaluate is not primitive.formula
        )
        if primitive.formula is not None and not is_named:
            return primitive.formula(*args, **params)
        for rule in RULES[primitive.name] + (RULES["*"] if primitive.partials else []):
            if (result := rule(self.facts, Made(primitive, args, params))) is not None:
                return result
        key = (primitive, *map(_identity, args), *params.values())
        stage: Rewriter | None = self
        while stage is not None:
            if key in stage._results:
                return stage._results[key][0]
            stage = stage.parent if stage.shares else None
        home = self._home(primitive, args)
        result = home.emit(primitive, args, params)
        home._results[key] = result, args  # Holding the operands keeps their ids unique.
        if isinstance(result, Tracer):
            self.facts.learn(result, Made(primitive, args, params))
        return result

    def _home(self, primitive: Primitive, args: Sequence[Raw]) -> Rewriter:
        """Where a step goes: out of every loop that does not change its operands."""
        if primitive.may_raise or primitive is expect_number:
            return self
        if any(isinstance(x, Tape) for x in args):
            return self
        owners = {x.trace for x in args if isinstance(x, Tracer)}
        home = stage = self
        while stage.parent is not None and stage not in owners:
            home = stage.parent if stage.is_loop else home
            stage = stage.parent
        return home

    def _inline(self, args: Sequence[Raw], *, body: Block) -> list[Raw]:
        """A recomputation must not be shared with the first run, which would then be stored."""
        before, shares = self._results, self.shares
        self._results, self.shares = {}, False
        results = self.replay(body, args)
        self._results, self.shares = before, shares
        return results

    def _cond(self, args: Sequence[Raw], *, branches: Sequence[Block]) -> list[Raw]:
        stages, results = [Rewriter(self.facts, self) for _ in branches], []
        for stage, branch in zip(stages, branches):
            with stage:
                results.append(stage.replay(branch, args[1:]))
        # What both branches agree on does not have to pass through them.
        differs = [_identity(a) != _identity(b) for a, b in zip(*results)]
        first, second = (
            stage.finish([x for x, kept in zip(outputs, differs) if kept])
            for stage, outputs in zip(stages, results)
        )
        self._is_rebuilding = True
        merged = iter(apply_cond(args[0], first, second))
        return [next(merged) if kept else x for x, kept in zip(results[0], differs)]

    def _loop(self, args: Sequence[Raw], *, body: Block, reverse: bool) -> list[Any]:
        count, (carry, constants) = args[0], carry_and_constants(args, body)
        if not isinstance(count, Tracer) and count <= 0:
            return [np.int64(0), *carry]
        restructures = self.facts.is_last and not self.facts.readable
        if restructures and (results := defer_products(count, carry, constants, body, reverse)):
            return results
        changes = [
            new is not old and _identity(new) != _identity(start)
            for start, old, new in zip(carry, body.inputs[1:], body.outputs[1:])
        ]
        with Rewriter(self.facts, self, is_loop=True) as stage:
            inputs = [
                stage.input(var.spec, name=var.name) if is_variable else start
                for var, start, is_variable in zip(body.inputs, [count, *carry], [True, *changes])
            ]
            self.facts.count_to(inputs[0], count)
            outputs = stage.replay(body, [*inputs, *constants])
        traced = stage.finish([x for x, kept in zip(outputs, [True, *changes]) if kept])
        start = [x for x, kept in zip(carry, changes) if kept]
        self._is_rebuilding = True
        trips, ends = apply_loop(count, start, traced, reverse=reverse)
        rest = iter(ends)
        return [trips, *(next(rest) if kept else x for x, kept in zip(carry, changes))]
