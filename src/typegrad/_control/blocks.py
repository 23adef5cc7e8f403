"""Run a block under each of the three transforms."""

from __future__ import annotations

from collections.abc import Sequence

from typegrad._autodiff.batching import BatchTrace
from typegrad._autodiff.forward import ForwardTrace
from typegrad._autodiff.records import input_node
from typegrad._autodiff.reverse import Recording, ReverseTrace
from typegrad._autodiff.safeguard import is_careful
from typegrad._autodiff.tangents import Tangent
from typegrad._core.ir import Block, run_block
from typegrad._core.primitive import Unbatched
from typegrad._core.tracing import Raw


def push_block(
    block: Block, args: Sequence[Raw], tangents: Sequence[Tangent]
) -> tuple[list[Raw], list[Tangent]]:
    with ForwardTrace("a derivative", is_careful()) as trace:
        return trace.split(run_block(block, trace.join(args, tangents)))


def record_block(block: Block, args: Sequence[Raw], active: Sequence[bool]) -> Recording:
    with ReverseTrace("a derivative") as trace:
        nodes = [input_node(x) if is_active else None for x, is_active in zip(args, active)]
        return Recording(trace, nodes, run_block(block, trace.join(args, nodes)))


def batch_block(
    block: Block, size: int, args: Sequence[Raw], batched: Sequence[bool]
) -> tuple[list[Raw], list[bool]]:
    with BatchTrace("a batch", size) as trace:
        return trace.split(run_block(block, trace.join(args, batched)))


def marked(results: Sequence[Raw], batched: Sequence[bool]) -> list[Raw]:
    """Results in the form that a batching rule returns."""
    return [x if has else Unbatched(x) for x, has in zip(results, batched)]
