"""Notices when it matters that the items of a loop were taken ahead of time.

Items in a list can be staged by position, but Python makes each one only when it is asked for.
"""

import contextlib
import itertools
from collections.abc import Callable, Collection, ItemsView, Iterator, Sequence, ValuesView
from dataclasses import replace
from typing import Any

from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.heap import Variable
from typegrad._compiler.frontend.iteration import Indexed
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal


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
            raise session.hints.forbid_copies(where)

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


def over_collection(
    session: Session, x: Collection[Any], before: Sequence[Any], ahead: Indexed
) -> Indexed:
    """The items of the function's own dict, view or set. `ahead` has them as they were before."""
    where, may_look_ahead = session.where, session.may_take_copies
    has_values = isinstance(x, ValuesView | ItemsView)

    def value_of(item: Any) -> Any:
        return item[1] if isinstance(x, ItemsView) else item

    def verify() -> None:
        if len(x) != len(before):
            raise Refusal("changes the size of a dict or a set while it loops over it")
        pairs = zip(x, before) if may_look_ahead and has_values else ()
        if any(value_of(now) is not value_of(then) for now, then in pairs):
            raise session.hints.forbid_copies(where)

    if may_look_ahead or not has_values:
        return replace(ahead, verify=verify)

    def live(i: int) -> Any:
        verify()
        return next(itertools.islice(x, i, None))

    return Indexed(len(before), live, False, verify)


def _gather(session: Session, x: Any, reached: dict[int, Any]) -> None:
    """Add `x`, and all in it that the function could change."""
    if id(x) not in reached and not session.outside.source(x):
        reached[id(x)] = x
        for child in (objects.opened(x) or (None, ()))[1]:
            _gather(session, child, reached)
