"""Answers `a is b` where tracing holds only a copy: of a list's item, or of what paths have joined.

An item that a staged index picks is told by a number, which is picked with it. For any other copy,
the loop or branch that made it gives way to unrolling or to a guard.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Restart
from typegrad._core.staging import NeedsValue
from typegrad._core.tracing import INT, Raw
from typegrad._ops.elementwise import equal
from typegrad._ops.indexing import take
from typegrad._ops.slicing import stack
from typegrad._values.standins import python_number


def are_same(session: Session, a: Any, b: Any) -> Any:
    """`a is b`, for two objects of one class."""
    if id(a) in session.copies or id(b) in session.copies:
        return python_number(equal(_number_of(session, a), _number_of(session, b)))
    return session.outside.are_same(a, b)


def insist_on_original(session: Session, key: Any) -> None:
    """A dict or a set would not find a copy of a key that is hashed by its identity."""
    if id(key) in session.copies and getattr(type(key), "__hash__", None) is object.__hash__:
        raise _doubt(session, key)


def note_pick(session: Session, copy: Any, items: Sequence[Any], index: Raw) -> None:
    """Remember that `copy` stands for `items[index]`."""
    if id(copy) in session.copies and not session.options.readable:
        session.picks[id(copy)] = items if session.outside.source(items) else tuple(items), index


def _number_of(session: Session, x: Any) -> Raw:
    """Equal only for one object: its `id` in each call, or less than 0 if the function made it."""
    outside = session.outside
    if id(x) not in session.copies:
        if (source := outside.original(x)) is None:
            return np.int64(-id(x))
        return take(session.staged_array(outside.apply(_id_of, [source])), np.int64(0), axis=0)
    if id(x) not in session.picks:
        raise _doubt(session, x)
    items, index = session.picks[id(x)]
    if source := outside.source(items):
        return take(session.staged_array(outside.apply(_ids_in, [source])), index, axis=0)
    return take(stack([_number_of(session, item) for item in items]), index, axis=0)


def _doubt(session: Session, copy: Any) -> BaseException:
    if (position := session.copies[id(copy)][1]) is not None:
        return session.hints.conflict(position)
    if session.hints.joins_no_lists:
        return NeedsValue("it matters which object an item of a list is")
    session.hints.identity_conflicts += 1
    return Restart()


def _ids_in(items: Sequence[Any]) -> Any:
    return np.fromiter(map(id, items), INT)


def _id_of(x: Any) -> Any:
    return _ids_in([x])
