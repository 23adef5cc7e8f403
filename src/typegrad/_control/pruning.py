"""Remove the steps that neither a wanted output nor a check depends on."""

from __future__ import annotations

from collections.abc import Sequence

from typegrad._autodiff.higher_order import HigherOrder
from typegrad._core.ir import Atom, Block, Step, Var, variables


def prune_step(step: Step, wanted: set[Var]) -> Step:
    return step.primitive.prune(step, wanted) if isinstance(step.primitive, HigherOrder) else step


def prune_block(block: Block, outputs: Sequence[Atom]) -> tuple[Block, set[Var]]:
    """The block that computes only `outputs`, with all its inputs, and the variables it reads."""
    live = set(variables(outputs))
    steps = []
    for step in reversed(block.steps):
        if not live.isdisjoint(step.outputs) or step.may_raise:
            steps.append(prune_step(step, live))
            live.update(variables(steps[-1].inputs))
    return Block(block.inputs, steps[::-1], outputs), live


def only(items: Sequence[Atom], keep: Sequence[bool]) -> tuple[Atom, ...]:
    return tuple(item for item, is_kept in zip(items, keep, strict=True) if is_kept)


def prune_alternatives(step: Step, wanted: set[Var]) -> tuple[list[Block], list[bool], list[bool]]:
    """Prune blocks that share a signature. Also say which inputs and outputs remain."""
    outputs = [var in wanted for var in step.outputs]
    pruned = [prune_block(block, only(block.outputs, outputs)) for block in step.blocks]
    inputs = [*map(any, zip(*([var in live for var in block.inputs] for block, live in pruned)))]
    blocks = [Block(only(block.inputs, inputs), block.steps, block.outputs) for block, _ in pruned]
    return blocks, inputs, outputs
