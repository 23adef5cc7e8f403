"""Notices when a loop changes something from which its items were taken ahead of time.

Items in a list can be staged by position, but Python makes each one only when it is asked for.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.heap import Variable
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Restart


def is_allowed(session: Session) -> bool:
    """Whether the line at hand may take its items ahead, for all that earlier traces have seen."""
    return session.where not in session.hints.changed_later


@contextlib.contextmanager
def watched(session: Session, *given: Any) -> Iterator[Callable[[], None]]:
    """Gives a check that starts the trace again if `given`, or what the block read, has changed."""
    where, start, outer = session.where, session.heap.now(), session.read
    session.read = read = set[Variable]()

    def state() -> list[Any]:
        found: list[Any] = []
        for x in (*given, *(variable.get() for variable in read if variable.born < start)):
            _gather(session, x, found, set())
        return found

    def verify() -> None:
        if [*map(id, state())] != [*map(id, before)]:
            session.hints.changed_later.add(where)
            raise Restart

    try:
        yield verify
    finally:
        session.read = outer
    if outer is not None:
        outer |= read
    before = state()


def _gather(session: Session, x: Any, found: list[Any], seen: set[int]) -> None:
    """`x`, and all that the function may change in it."""
    found.append(x)
    if id(x) not in seen and not session.outside.source(x):
        seen.add(id(x))
        found.append(session.heap.last_change(x))
        for child in (objects.opened(x) or (None, ()))[1]:
            _gather(session, child, found, seen)
