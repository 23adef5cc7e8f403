"""Make a block cheaper and plainer, whichever printer reads it next."""

# These fill the table of rules.
from typegrad._compiler.passes import algebra, exponentials, layout, ordering, systems  # noqa: F401
from typegrad._compiler.passes.rewriter import Rewriter
from typegrad._core.ir import Block, prune_block

__all__ = ["optimize"]


def optimize(block: Block, *, readable: bool = False) -> Block:
    """An equivalent block with the same inputs. `readable` keeps loops as they were written."""
    # A second round finds what the first one's work on loops and branches has exposed.
    rounds = 2 if any(step.blocks for step in block.steps) else 1
    for remaining in reversed(range(rounds)):
        block = Rewriter.rewrite(_pruned(block), readable=readable, is_last=not remaining)
    return _pruned(block)


def _pruned(block: Block) -> Block:
    return prune_block(block, block.outputs)[0]
