"""Length, iteration and subscripts of containers, arrays and typed values."""

import math
import operator
from collections import defaultdict
from collections.abc import ItemsView, Iterator, KeysView, Sequence, Sized, ValuesView
from typing import Any

import numpy as np

from typegrad._compiler.frontend import identity, lists, lookahead, numeric, objects, spans
from typegrad._compiler.frontend.attributes import special
from typegrad._compiler.frontend.iteration import (
    Cursor,
    Indexed,
    Stream,
    counting,
    for_each,
    leave_out_short_slices,
    may_be_cut_short,
)
from typegrad._compiler.frontend.keys import key_of
from typegrad._compiler.frontend.layouts import LONG, Size, raw_index, rows_in
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Shape
from typegrad._trees.blocks import Blocks
from typegrad._trees.tree import kinds_of, typed_parts
from typegrad._values.access import At
from typegrad._values.base import Value
from typegrad._values.selection import Selection, moving_length
from typegrad._values.standins import Number, StagedArray, python_number

_LARGEST_COPIED = 10_000  # Numbers in an item.


def length(session: Session, x: Any) -> Any:
    if method := special(session, x, "__len__"):
        return session.run(method)
    if rows := rows_in(x):
        return rows.size.value
    if isinstance(x, Indexed | spans.Span):
        return x.length
    if isinstance(array := session.outside.with_checked_shape(x), StagedArray):
        return array.shape[0]
    if session.outside.source(x) and not isinstance(x, objects.HOLDERS):
        return session.outside.ask(len, x)
    return len(x)


def iterate(session: Session, x: Any) -> Indexed | Stream:
    """What a `for` loop over `x` runs over."""
    if isinstance(x, Cursor):
        return x.consume()
    if isinstance(x, Indexed):
        return x
    if method := special(session, x, "__iter__"):
        iterator = session.run(method)
        if iterator is x:
            raise Refusal(f"loops over a {type(x).__name__}, which is an iterator with a state")
        return iterate(session, iterator)
    if isinstance(x, spans.Span):
        return Indexed(x.length, x.at_position)
    if isinstance(x, range):
        return counting(session, x.start, x.stop, x.step)
    if isinstance(x, list | tuple):
        return _over_list(session, x)
    if isinstance(x, Value | StagedArray | np.ndarray):
        is_numeric = x.dtype.kind in "biuf" and not isinstance(x, np.ma.MaskedArray)
        return Indexed(length(session, x), lambda i: get_item(session, x, i), is_numeric)
    if objects.package_of(x) == "pandas" and hasattr(type(x), "tolist"):
        return iterate(session, numeric.evaluate(session, type(x).tolist, [x]))
    return _over_collection(session, x)


def listed(items: Sequence[Any]) -> Indexed:
    return Indexed(len(items), items.__getitem__, is_uniform=False)


def _over_collection(session: Session, x: Any) -> Indexed:
    """A dict, a view of one, a set, or anything else that has no positions."""
    items = tuple(_contents(session, x))
    for key in objects.instances_in(items):
        session.entered(key)  # The keys of an outside dict come as they are.
    source = _over_list(session, items)
    is_own = isinstance(x, Sized) and not session.outside.source(x)
    return lookahead.over_collection(session, x, items, source) if is_own else source


def _contents(session: Session, x: Any) -> Any:
    """The items of an iterable that has no positions."""
    if not session.outside.source(x):
        return session.drained(iter(x))
    if isinstance(x, Iterator):
        numeric.take_over(session, x)
        raise Refusal(f"advances a {type(x).__name__} that it did not make itself")
    if isinstance(x, dict):
        return session.outside.ask(tuple, x)
    if isinstance(x, Blocks | KeysView | ValuesView | ItemsView | set | Sequence):
        return numeric.evaluate(session, tuple, [x])
    raise Refusal(f"loops over a {type(x).__name__}")


def _over_list(session: Session, x: Sequence[Any]) -> Indexed:
    count, rows = length(session, x), rows_in(x)
    is_frozen = isinstance(x, tuple) and count > LONG and not session.hints.tells_items_apart
    frozen = lists.stacked(session, x) if is_frozen else None
    size = rows.size if rows else Size(None, count)

    def verify() -> None:
        now = rows_in(x)
        if (now.size if now else Size(None, len(x))) != size:
            raise Refusal("changes the length of a list while it loops over it")

    def item(i: Any) -> Any:
        session.note_read(x)
        now = [frozen] if frozen and isinstance(i, Number) else x
        return session.item(now, raw_index(i)) if rows_in(now) else lists.get(session, x, i)

    is_uniform = rows is not None or count > LONG
    return Indexed(count, item, is_uniform, verify, lambda: _are_small_and_alike(x))


def _are_small_and_alike(items: Sequence[Any]) -> bool:
    """Whether only their numbers tell the items apart. It is a guess, so nothing is guarded."""
    found: list[Any] = []
    try:
        trees = [typed_parts(item, found, (Value, Number, float)) for item in items]
    except RecursionError:  # They refer to each other, as the nodes of a graph do.
        return False
    shapes = [getattr(x, "shape", ()) for x in found]
    if not found or sum(map(math.prod, shapes)) > _LARGEST_COPIED * len(items):
        return False
    each = len(found) // len(items)
    return shapes == shapes[:each] * len(items) and len({(*kinds_of(t),) for t in trees}) == 1


def get_item(session: Session, x: Any, key: Any) -> Any:
    if method := special(session, x, "__getitem__"):
        return session.run(method, key)
    if isinstance(x, type) or type(x).__module__ == "typing":
        return x[key]
    if isinstance(x, list | tuple):
        return lists.get(session, x, key)
    if isinstance(x, Indexed) or (isinstance(x, range) and isinstance(key, Number)):
        items = iterate(session, x)
        assert isinstance(items, Indexed)
        return items.item(python_number(lists.position(key, items.length)))
    if isinstance(x, Value | StagedArray | np.ndarray | At):
        return _of_array(session, x, key)
    is_outside = session.outside.source(x) is not None
    if isinstance(x, dict) and not is_outside:
        key = key_of(session, key)
        if key not in x and (factory := getattr(x, "default_factory", None)):
            set_item(session, x, key, session.run(factory))
        return x[key]
    if objects.is_library(x) or (isinstance(x, Blocks) and not is_outside):
        return x[_index_of(session, key)]
    identity.insist_on_original(session, key)
    has_factory = isinstance(x, defaultdict) and x.default_factory
    if has_factory and not numeric.evaluate(session, operator.contains, [x, key]):
        raise Refusal("adds a key to a defaultdict that it did not make itself")
    return numeric.evaluate(session, operator.getitem, [x, key])


def set_item(session: Session, x: Any, key: Any, value: Any) -> None:
    if method := special(session, x, "__setitem__"):
        session.run(method, key, value)
        return
    if isinstance(x, StagedArray):
        raise Refusal("changes an array whose contents are staged")
    if isinstance(x, Value | tuple):
        x[key] = value  # type: ignore[index]
    is_staged = rows_in(x) or (isinstance(x, list) and isinstance(key, Number))
    if is_staged and not isinstance(key, slice):
        lists.put(session, x, key, value)
        return
    numeric.will_change(session, x)
    if isinstance(x, dict):
        x[key_of(session, key)] = value
    elif not isinstance(x, list):
        x[numeric.concrete(session, key)] = numeric.concrete(session, value)
    elif isinstance(key, slice):
        lists.expand(session, x)
        x[numeric.concrete(session, key)] = elements(session, value)
    else:
        x[key] = value


def delete_item(session: Session, x: Any, key: Any) -> None:
    if isinstance(x, list) and not isinstance(key, slice):
        session.run(x.pop, key)
        return
    session.heap.will_change(x)
    lists.expand(session, x)
    del x[key_of(session, key) if isinstance(x, dict) else numeric.concrete(session, key)]


def elements(session: Session, x: Any) -> list[Any]:
    """The items of any iterable, one by one."""
    if type(x) in (list, tuple):
        return session.items(x)
    if isinstance(x, range):
        return session.drained(iter(x))
    source = iterate(session, x)
    if isinstance(source, Stream):
        return session.items(collect(session, source, "elements"))
    source.verify()
    return [source.item(i) for i in range(source.length)]


def collect(session: Session, source: Indexed | Stream, position: Any) -> list[Any]:
    """A new list of what `source` gives, built by a loop that may be staged."""
    made: list[Any] = session.heap.own([])
    for_each(
        session, (session.path, position), source, lambda x: lists.append(session, made, x), []
    )
    return made


def _slices(key: Any, shape: Shape) -> list[tuple[slice, int]]:
    """The slices in a subscript, each with the size of its axis."""
    parts = key if isinstance(key, tuple) else (key,)
    dots = next((i for i, part in enumerate(parts) if part is Ellipsis), len(parts))
    pairs = [*zip(parts[:dots], shape), *zip(parts[:dots:-1], shape[::-1])]
    return [(part, size) for part, size in pairs if isinstance(part, slice)]


def _of_array(session: Session, x: Any, key: Any) -> Any:
    """`x[key]`, for a typed value, its `at`, or an array."""
    options, stage = session.options, current_stage()
    session.note_read(x)
    slices = _slices(key, (x._value if isinstance(x, At) else x).shape)
    for cut, size in slices:
        leave_out_short_slices(session, cut, size)
    # Otherwise `x[i : i + 3]` is taken to have three elements, and a check ends other runs.
    is_loose = (options.thorough or options.readable) and any(
        may_be_cut_short(session, cut, size) for cut, size in slices
    )
    is_typed = isinstance(x, Value | At)
    if is_typed and len(slices) == 1 and (is_loose or not moving_length(slices[0][0])):
        cut = slices[0][0]
        if options.readable:
            cannot_guard = any(map(objects.is_symbolic, (cut.start, cut.stop)))
        else:
            cannot_guard = stage is not None and stage.is_nested and session.is_moving(cut)
        is_free = bool(session.hints.frees_spans)
        if cannot_guard and (span := spans.sliced(x, key, is_free=is_free)) is not None:
            return span
    if is_loose:
        parts = key if isinstance(key, tuple) else (key,)
        key = tuple(numeric.concrete(session, p) if isinstance(p, slice) else p for p in parts)
    if objects.is_library(x) and not isinstance(x, StagedArray):
        return x[_index_of(session, key)]
    if isinstance(x, np.ndarray) and not session.is_moving(key):
        return numeric.evaluate(session, operator.getitem, [x, key])
    raw = session.staged_array(x)
    part = Selection(raw.shape, _index_of(session, key)).get(raw)
    if part.shape and session.heap.owns(x) and not numeric.rely_on(session, [x]):
        return numeric.evaluate(session, operator.getitem, [x, numeric.concrete(session, key)])
    return StagedArray(part) if part.shape else python_number(part)


def _index_of(session: Session, key: Any) -> Any:
    """A subscript for a typed value, with outside arrays and lists as inputs."""
    if type(key) is tuple:
        return tuple(_index_of(session, part) for part in key)
    if isinstance(key, list):
        return [_index_of(session, part) for part in session.items(key)]
    if objects.is_array(key) and session.outside.source(key):
        return StagedArray(session.staged_array(key))
    return elements(session, key) if isinstance(key, Indexed) else key
