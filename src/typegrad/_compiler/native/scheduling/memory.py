"""The memory plan: temporaries whose lives do not overlap share their place in the workspace."""

from __future__ import annotations

import bisect
import heapq
from collections.abc import Sequence
from typing import NamedTuple

from typegrad._compiler.native.expressions import Buffer
from typegrad._compiler.native.runtime import round_up
from typegrad._compiler.native.scheduling.inlining import inlined_kernels
from typegrad._compiler.native.statements import (
    Call,
    Kernel,
    Product,
    Repeat,
    Statement,
    Tiled,
    walk,
)

_MAX_LOCAL_SIZE = 64


class MemoryPlan(NamedTuple):
    """Byte offsets into the workspace. Temporaries that have none are local variables."""

    offsets: dict[Buffer, int]
    size: int
    inlined: set[Kernel]  # These take no buffer's address.


def plan_memory(statements: Sequence[Statement]) -> MemoryPlan:
    inlined = inlined_kernels(statements)
    addressed = {
        buffer
        for statement in walk(statements)
        if isinstance(statement, Kernel | Product | Tiled | Call) and statement not in inlined
        for buffer in statement.buffers
    }
    free = _FreeList()
    offsets: dict[Buffer, int] = {}
    live: list[tuple[int, int, int]] = []
    for buffer, (first, last) in _lifetimes(statements).items():
        if not (buffer.is_temporary and (buffer in addressed or buffer.size > _MAX_LOCAL_SIZE)):
            continue
        while live and live[0][0] < first:
            free.give_back(*heapq.heappop(live)[1:])
        size = round_up(buffer.nbytes)
        offsets[buffer] = free.take(size)
        heapq.heappush(live, (last, offsets[buffer], size))
    return MemoryPlan(offsets, free.peak, inlined)


def _lifetimes(statements: Sequence[Statement]) -> dict[Buffer, tuple[int, int]]:
    """The first and the last moment at which each buffer is needed, in the order of the first."""
    lives: dict[Buffer, tuple[int, int]] = {}
    clock = 0

    def visit(statement: Statement) -> set[Buffer]:
        nonlocal clock
        clock = start = clock + 1
        touched = statement.buffers
        for buffer in touched:
            lives[buffer] = (lives.get(buffer, (clock,))[0], clock)
        inside = set(touched).union(*(visit(s) for body in statement.bodies for s in body))
        if isinstance(statement, Repeat):
            # The next iteration needs again whatever came from before the loop.
            for buffer in inside:
                if lives[buffer][0] <= start:
                    lives[buffer] = (lives[buffer][0], clock)
        return inside

    for statement in statements:
        visit(statement)
    return lives


class _FreeList:
    """First-fit allocation in a workspace that grows at its end."""

    def __init__(self) -> None:
        self.peak = 0
        self._gaps: list[tuple[int, int]] = []  # Sorted (start, stop), never adjacent.

    def take(self, size: int) -> int:
        for number, (start, stop) in enumerate(self._gaps):
            if stop - start >= size or stop == self.peak:
                self._gaps[number : number + 1] = [(start + size, stop)] * (start + size < stop)
                break
        else:
            start = self.peak
        self.peak = max(self.peak, start + size)
        return start

    def give_back(self, start: int, size: int) -> None:
        if not size:
            return
        stop = start + size
        number = bisect.bisect(self._gaps, (start, stop))
        if number < len(self._gaps) and self._gaps[number][0] == stop:
            stop = self._gaps.pop(number)[1]
        if number and self._gaps[number - 1][1] == start:
            number -= 1
            start = self._gaps.pop(number)[0]
        self._gaps.insert(number, (start, stop))
