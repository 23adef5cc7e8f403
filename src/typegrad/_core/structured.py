"""Stage branches and loops from Python functions. Outer values that they use are captured."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final

import numpy as np

from typegrad._core.ir import Block, Var, suggest_name, variable_name
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import Stage, Traced
from typegrad._core.tracing import BOOL, INT, PRIMITIVES, Raw, Spec, spec_of

FOREVER: Final = 2**62  # The trip count of a `while` loop.
COUNTER: Final = Spec((), INT)


def trace_block(function: Callable[..., Sequence[Raw]], specs: Sequence[Spec]) -> Traced:
    """The block that `function` computes from inputs of the given specs."""
    with Stage.nested() as stage:
        outputs = function(*(stage.input(spec) for spec in specs))
    return stage.finish(outputs)


def apply_cond(predicate: Raw, if_true: Traced, if_false: Traced) -> list[Raw]:
    """Join two traced branches that have no inputs of their own and outputs of equal specs."""
    operands = list(dict.fromkeys([*if_true.captured, *if_false.captured]))

    def on_all_operands(branch: Traced) -> Block:
        own = dict(zip(branch.captured, branch.block.inputs, strict=True))
        inputs = [own.get(x) or Var(*spec_of(x), name=variable_name(x)) for x in operands]
        return Block(inputs, branch.block.steps, branch.block.outputs)

    branches = (on_all_operands(if_true), on_all_operands(if_false))
    results = PRIMITIVES["cond"](as_dtype(predicate, BOOL), *operands, branches=branches)
    for result, first, second in zip(results, *(b.outputs for b in branches)):
        suggest_name(result, variable_name(first) or variable_name(second))
    return list(results)


def stage_cond(
    predicate: Raw, if_true: Callable[[], Sequence[Raw]], if_false: Callable[[], Sequence[Raw]]
) -> list[Raw]:
    return apply_cond(predicate, trace_block(if_true, []), trace_block(if_false, []))


def apply_loop(
    count: Raw, carry: Sequence[Raw], body: Traced, *, reverse: bool = False
) -> tuple[Raw, list[Raw]]:
    """Run a traced `(i, *carry) -> (go_on, *carry)`, giving the trip count and the last carry."""
    trips, *results = PRIMITIVES["loop"](
        as_dtype(count, INT), *carry, *body.captured, body=body.block, reverse=reverse
    )
    for result, var in zip(results, body.block.inputs[1:]):
        suggest_name(result, var.name)
    if body.block.outputs[0] is np.True_:
        trips = PRIMITIVES["maximum"](as_dtype(count, INT), np.int64(0))
    return trips, results


def stage_loop(
    count: Raw,
    carry: Sequence[Raw],
    body: Callable[[Raw, list[Raw]], tuple[Raw, Sequence[Raw]]],
    *,
    reverse: bool = False,
) -> tuple[Raw, list[Raw]]:
    """Loop over `body(i, carry) -> (go_on, carry)`, which must keep the carry's specs."""

    def flat_body(i: Raw, *state: Raw) -> list[Raw]:
        go_on, following = body(i, list(state))
        return [as_dtype(go_on, BOOL), *following]

    traced = trace_block(flat_body, [COUNTER, *map(spec_of, carry)])
    return apply_loop(count, carry, traced, reverse=reverse)
