"""Calls typegrad's own functions, which run as they are, on snapshots of their arguments."""

import math
from collections.abc import Mapping, Sequence
from types import GenericAlias
from typing import Any

import numpy as np

import typegrad
from typegrad._compiler.frontend import lists, objects, sequences, spans
from typegrad._compiler.frontend.iteration import Cursor, Indexed
from typegrad._compiler.frontend.layouts import LONG, Leaf, Rows, Size, Table, rows_in
from typegrad._compiler.frontend.outside import OutsideArray
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core.tracing import Spec
from typegrad._ops.shaping import reshape, swap_last
from typegrad._trees.containers import built_in_base, open_container
from typegrad._values import kinds
from typegrad._values.base import Value, wrap
from typegrad._values.standins import StagedArray

_JOINS = (typegrad.stack, typegrad.stack_columns, typegrad.concatenate)


def snapshot(session: Session, x: Any) -> Any:
    """`x` with staged values in place of everything that it holds from outside."""
    if isinstance(x, spans.Span):
        spans.needs_length()
    source = session.outside.source(x)
    if objects.is_array(x):
        return session.stands_for(OutsideArray(session.outside, source), x) if source else x
    if isinstance(x, Cursor | Indexed):
        return [snapshot(session, item) for item in sequences.elements(session, x)]
    if rows := rows_in(x) or lists.outside_numbers(session, x):
        return session.stands_for([snapshot(session, item) for item in session.items([rows])], x)
    if objects.is_library(x) or open_container(x) is None:
        if source and isinstance(x, list):
            raise Refusal(f"passes on a {type(x).__name__}, which is a subclass of list")
        return x
    cls: type = type(x)
    if base := built_in_base(cls):
        raise Refusal(f"passes on a {cls.__name__}, which is a dataclass and a {base.__name__}")
    contents = session.outside.parts(x)
    assert contents is not None
    shell, children = contents
    copies = [snapshot(session, child) for child in children]
    if source is None and all(copy is child for copy, child in zip(copies, children)):
        return x
    return session.stands_for(shell.build(copies), x)


def call_library(
    session: Session, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    if isinstance(function, GenericAlias):
        function = function.__origin__
    if _has_spans(args):
        return spans.call(function, args, keywords)
    if function is typegrad.concatenate and len(args) == 1 and not keywords and _has_spans(args[0]):
        return spans.concatenated(args[0])
    if function in (kinds.Matrix.rows, kinds.Matrix.columns):
        return session.heap.own(_vectors_of(args[0], is_rows=function is kinds.Matrix.rows))
    if args and (_is_constructor(function) or function in _JOINS) and objects.is_instance(args[0]):
        is_sequence = not objects.is_array(args[0])  # Its own methods must be traced.
        args = [session.run(list, args[0]) if is_sequence else args[0], *args[1:]]
    if args and (whole := _on_whole_list(session, function, args, keywords)) is not None:
        return whole
    given = [snapshot(session, x) for x in args]
    named = {name: snapshot(session, x) for name, x in keywords.items()}
    return session.received(function(*given, **named))


def _is_constructor(function: Any) -> bool:
    return isinstance(function, type) and issubclass(function, Value)


def _has_spans(items: Any) -> bool:
    return isinstance(items, list | tuple) and any(isinstance(x, spans.Span) for x in items)


def _vectors_of(matrix: Any, *, is_rows: bool) -> list[Any]:
    raw = matrix._raw if is_rows else swap_last(matrix._raw)
    item = Leaf(kinds.RV if is_rows else kinds.CV, Spec(raw.shape[1:], raw.dtype))
    return [Rows(item, Size(None, raw.shape[0]), [raw], False)] if raw.shape[0] else []


def _on_whole_list(
    session: Session, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Any:
    """Join a long list into one value, without a step for each item. None if it does not apply."""
    is_constructor = _is_constructor(function)
    if not is_constructor and (function not in _JOINS or len(args) > 1 or keywords):
        return None
    items = args[0]
    if isinstance(items, Cursor | Indexed):
        items = sequences.collect(session, sequences.iterate(session, items), function)
    is_long = isinstance(items, list) and len(items) > LONG
    is_outside = session.outside.source(items) is not None
    rows = lists.stacked(session, items) if rows_in(items) or (is_long and is_outside) else None
    item = rows and rows.item
    while is_constructor and isinstance(item, Table):
        item = item.item
    if rows is None or not isinstance(item, Leaf) or not rows.size.extra:
        is_used_up = items is not args[0]
        return function(snapshot(session, items), *args[1:], **keywords) if is_used_up else None
    (raw,) = rows.columns
    if is_constructor:
        return function(StagedArray(raw), *args[1:], **keywords)
    # One item shows the kind of the result, or raises what the whole list would.
    sample = function([rows.at(np.int64(0))])
    if raw.dtype != sample.dtype:
        return function(session.items([rows]))
    if function is typegrad.stack:
        return wrap(type(sample), raw)
    if function is typegrad.stack_columns:
        return wrap(type(sample), swap_last(raw))
    length = math.prod(raw.shape[:2])
    return wrap(type(sample), reshape(raw, (length, *raw.shape[2:])))
