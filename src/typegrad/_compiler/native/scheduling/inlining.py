"""Which kernels are written out in the main function, where their values stay in registers.

LLVM's time grows faster than the length of a function. So in a long program, tiny kernels are
called as the others are, and equal ones are compiled once.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from typegrad._compiler.native.costs import is_tiny
from typegrad._compiler.native.statements import Kernel, Repeat, Statement

_MOST_INLINED = 4000  # Operations, beside those of kernels that are no longer than their calls.
_CALL_LENGTH = 4  # For each buffer.


def inlined_kernels(statements: Sequence[Statement]) -> set[Kernel]:
    """Those in the innermost loops come first, and among them the shortest."""
    inlined, total = set(), 0
    for _, length, kernel in sorted(_tiny_kernels(statements, 0), key=lambda entry: entry[:2]):
        is_short = kernel.stores[0].size == 1 or length <= _CALL_LENGTH * len(kernel.buffers)
        total += 0 if is_short else length
        if is_short or total <= _MOST_INLINED:
            inlined.add(kernel)
    return inlined


def _tiny_kernels(
    statements: Sequence[Statement], height: int
) -> Iterator[tuple[int, int, Kernel]]:
    """Each with its height, which falls by one in each loop, and its number of operations."""
    for statement in statements:
        if isinstance(statement, Kernel) and is_tiny(statement.stores[0].shape):
            yield height, sum(s.size * len(s.nodes) for s in statement.stores), statement
        for body in statement.bodies:
            yield from _tiny_kernels(body, height - isinstance(statement, Repeat))
