"""Notices when it matters that the items of a loop were taken ahead of time.

Items in a list can be staged by position, but Python makes each one only when it is asked for.
"""

import contextlib
import itertools
from collections.abc import Callable, ItemsView, Iterator, Sequence, Sized, ValuesView
from dataclasses import replace
from typing import Any, NoReturn

from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.heap import Variable
from typegrad._compiler.frontend.iteration import Indexed
from typegrad._compiler.frontend.session import Location, Session
from typegrad._compiler.frontend.signals import Refusal, Restart


def is_allowed(session: Session) -> bool:
    """Whether the line at hand may take its items ahead, for all that earlier traces have seen."""
    return session.where not in session.hints.changed_later


@contextlib.contextmanager
def watched(session: Session) -> Iterator[Callable[[], None]]:
    """Gives a check that starts the trace again if what the block has read is changed."""
    where, heap, outer = session.where, session.heap, session.read
    start, read = heap.now(), list[tuple[Variable | None, Any]]()
    reached: dict[int, Any] = {}

    def verify() -> None:
        variables = ((variable, x) for variable, x in read if variable and variable.born < start)
        is_assigned = any(variable.get() is not x for variable, x in variables)
        if is_assigned or any(heap.has_changed_since(x, start) for x in reached.values()):
            _forbid(session, where)

    session.read = read
    try:
        yield verify
    finally:
        session.read = outer
    if outer is not None:
        outer += read
    for _, x in read:
        _gather(session, x, reached)
    verify()


def over_collection(session: Session, x: Sized, before: Sequence[Any], ahead: Indexed) -> Indexed:
    """The items of the function's own dict, view or set. `ahead` has them as they were before."""
    where, may_look_ahead = session.where, is_allowed(session)

    def value_of(item: Any) -> Any:
        return item[1] if isinstance(x, ItemsView) else item

    def verify() -> None:
        if len(x) != len(before):
            raise Refusal("changes the size of a dict or a set while it loops over it")
        pairs = zip(x, before) if may_look_ahead and isinstance(x, ValuesView | ItemsView) else ()
        if any(value_of(now) is not value_of(then) for now, then in pairs):
            _forbid(session, where)

    if may_look_ahead or not isinstance(x, ValuesView | ItemsView):
        return replace(ahead, verify=verify)

    def live(i: int) -> Any:
        verify()
        return next(itertools.islice(x, i, None))

    return Indexed(len(before), live, False, verify)


def _forbid(session: Session, where: Location) -> NoReturn:
    session.hints.changed_later.add(where)
    raise Restart


def _gather(session: Session, x: Any, reached: dict[int, Any]) -> None:
    """Add `x`, and all in it that the function could change."""
    if id(x) not in reached and not session.outside.source(x):
        reached[id(x)] = x
        for child in (objects.opened(x) or (None, ()))[1]:
            _gather(session, child, reached)
