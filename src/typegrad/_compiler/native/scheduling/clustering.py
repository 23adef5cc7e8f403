"""Gathering statements into groups, in an order that respects what they read and write."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from typegrad._compiler.native.expressions import Buffer
from typegrad._compiler.native.statements import Statement, Store

# Statements are moved only within a stretch of this length, which bounds both the time spent
# here and the number of arrays that reordering can keep alive.
_STRETCH = 400


class Group(Protocol):
    def accept(self, statement: Statement) -> bool:
        """Add a statement after those already in the group, if that is possible and pays."""

    def finish(self) -> Sequence[Statement]:
        """The statements that take the place of the group's members."""


def cluster(
    statements: Sequence[Statement], start: Callable[[Statement], Group | None]
) -> list[Statement]:
    """Let each statement for which `start` gives a group draw in all others that it can.

    Small statements go first, so that by the time a large one starts a group, as many of its
    siblings as possible are ready to join it.
    """
    result: list[Statement] = []
    for stretch in _stretches(statements):
        order = _Order(stretch)
        while order.ready:
            _, number = heapq.heappop(order.ready)
            group = start(stretch[number])
            freed = order.complete(number)
            if group is None:
                result.append(stretch[number])
                order.postpone(freed)
                continue
            candidates = sorted([*freed, *order.take_ready()])
            while candidates:
                number = heapq.heappop(candidates)
                if not group.accept(stretch[number]):
                    order.postpone([number])
                    continue
                for follower in order.complete(number):
                    heapq.heappush(candidates, follower)
            result.extend(group.finish())
    return result


def _stretches(statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    """Runs of straight-line statements. Nothing moves across a branch or a loop."""
    stretch: list[Statement] = []
    for statement in statements:
        if statement.bodies:
            yield from (stretch, [statement])
            stretch = []
        elif len(stretch) == _STRETCH:
            yield stretch
            stretch = [statement]
        else:
            stretch.append(statement)
    yield stretch


class _Order:
    """Which statements of a stretch have all that they wait for behind them."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self._statements = statements
        self._followers: list[list[int]] = [[] for _ in statements]
        self._waiting = []
        for number, earlier in enumerate(_dependencies(statements)):
            self._waiting.append(len(earlier))
            for other in earlier:
                self._followers[other].append(number)
        self.ready: list[tuple[int, int]] = []
        self.postpone([number for number, count in enumerate(self._waiting) if not count])

    def postpone(self, numbers: Sequence[int]) -> None:
        for number in numbers:
            statement = self._statements[number]
            size = statement.size if isinstance(statement, Store) else 0
            heapq.heappush(self.ready, (size, number))

    def take_ready(self) -> list[int]:
        numbers = [number for _, number in self.ready]
        self.ready.clear()
        return numbers

    def complete(self, number: int) -> list[int]:
        """Mark a statement as scheduled, and give those that waited only for it."""
        for follower in self._followers[number]:
            self._waiting[follower] -= 1
        return [follower for follower in self._followers[number] if not self._waiting[follower]]


def _dependencies(statements: Sequence[Statement]) -> Iterator[set[int]]:
    """For each statement, the earlier ones that must stay before it."""
    writers: defaultdict[Buffer, list[int]] = defaultdict(list)
    readers: defaultdict[Buffer, list[int]] = defaultdict(list)
    for number, statement in enumerate(statements):
        earlier = {other for buffer in statement.reads for other in writers[buffer]}
        for buffer in statement.reads:
            readers[buffer].append(number)
        for buffer in statement.writes:
            if isinstance(statement, Store) and statement.disjoint:
                writers[buffer].append(number)
            else:
                earlier.update(writers[buffer], readers.pop(buffer, ()))
                writers[buffer] = [number]
        yield earlier - {number}
