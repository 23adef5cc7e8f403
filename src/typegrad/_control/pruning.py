"""Remove the operands and outputs that the blocks of a step no longer need."""

from __future__ import annotations

from collections.abc import Sequence

from typegrad._core.ir import Atom, Block, Step, Var, prune_block


def only(items: Sequence[Atom], keep: Sequence[bool]) -> tuple[Atom, ...]:
    return tuple(item for item, is_kept in zip(items, keep, strict=True) if is_kept)


def prune_alternatives(step: Step, wanted: set[Var]) -> tuple[list[Block], list[bool], list[bool]]:
    """Prune blocks that share a signature. Also say which inputs and outputs remain."""
    outputs = [var in wanted for var in step.outputs]
    pruned = [prune_block(block, only(block.outputs, outputs)) for block in step.blocks]
    inputs = [*map(any, zip(*([var in live for var in block.inputs] for block, live in pruned)))]
    blocks = [Block(only(block.inputs, inputs), block.steps, block.outputs) for block, _ in pruned]
    return blocks, inputs, outputs
