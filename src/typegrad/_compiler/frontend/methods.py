"""The methods of built-in objects: lists, dicts, sets, strings, numbers and arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import lists, numeric, objects, operators, prelude, sequences
from typegrad._compiler.frontend.keys import is_data, is_only_itself, key_of
from typegrad._compiler.frontend.layouts import rows_in
from typegrad._compiler.frontend.library import snapshot
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal

_MUTATING = (
    *("append", "extend", "insert", "pop", "remove", "clear", "reverse", "sort"),
    *("update", "setdefault", "popitem", "move_to_end", "add", "discard"),
    *("difference_update", "intersection_update", "symmetric_difference_update"),
    *("fill", "put", "partition"),
)


def call_method(
    session: Session, receiver: Any, name: str, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    if isinstance(receiver, list | tuple | dict | set):
        if name.startswith("__"):
            raise Refusal(f"calls {name} of a {type(receiver).__name__} by its name")
        if name in _MUTATING:
            session.heap.will_change(receiver)
        return _of_container(session, receiver, name, args, keywords)
    method = getattr(type(receiver), name)
    if isinstance(receiver, np.ndarray) and name in _MUTATING:
        numeric.will_change(session, receiver)
        return method(receiver, *numeric.concrete(session, args), **keywords)
    if not objects.is_plain(receiver) and not numeric.is_pure(method):
        raise Refusal(f"calls {type(receiver).__name__}.{name}, which may have effects or a state")
    given = [operators.shallow(session, x) for x in args]
    return numeric.evaluate(session, method, [receiver, *given], keywords)


def _of_container(
    session: Session, receiver: Any, name: str, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    match receiver, name:
        case list(), "append":
            return lists.append(session, receiver, *args)
        case list(), "extend":
            items = session.run(list, receiver) if args[0] is receiver else args[0]
            return session.run(prelude.extend, receiver, items)
        case list(), "pop" | "insert" if rows_in(receiver) or session.is_moving(tuple(args[:1])):
            key = args[0] if args else -1
            if name == "pop" and type(key) is int and key in (0, -1):
                return lists.pop_end(session, receiver, key)
            return session.run(getattr(prelude, name), receiver, *args)
        case list(), "copy":
            return session.run(list, receiver)
        case list(), "sort":
            return _refill(session, receiver, session.apply(sorted, [receiver], keywords))
        case list(), "reverse" if rows_in(receiver):
            return _refill(session, receiver, session.run(list, session.run(reversed, receiver)))
        case list() | tuple(), "index" | "count":
            if is_data(session, (receiver, args)) and not session.is_moving((*args, *receiver)):
                return getattr(snapshot(session, receiver), name)(*snapshot(session, args))
            if len(args) == 1 and all(is_only_itself(session, x) for x in (*receiver, *args)):
                wanted, *items = key_of(session, (*args, *session.items(receiver)))
                return getattr(items, name)(wanted)
            return session.run(getattr(prelude, name), receiver, *args)
        case list(), "remove":
            return sequences.delete_item(session, receiver, session.run(receiver.index, *args))
        case dict(), "get":
            key, default = (*args, None)[:2]
            is_there = operators.contains(session, receiver, key)
            return sequences.get_item(session, receiver, key) if is_there else default
        case dict(), "update":
            return receiver.update(session.apply(dict, args, keywords))
        case (dict(), "pop" | "setdefault") | (set(), "add" | "discard" | "remove"):
            return getattr(receiver, name)(key_of(session, args[0]), *args[1:])
        case set(), _:
            args = [session.run(set, x) for x in args]
    if rows_in(receiver):
        lists.expand(session, receiver)
    result = getattr(operators.shallow(session, receiver), name)(*args, **keywords)
    return session.received(result)


def _refill(session: Session, receiver: list[Any], items: list[Any]) -> None:
    if session.is_table(receiver) or session.is_table(items):
        raise session.hints.conflict(None)
    receiver[:] = items
