"""Length, iteration and subscripts of containers, arrays and typed values."""

import dataclasses
import operator
from collections.abc import ItemsView, Iterator, KeysView, Sequence, ValuesView
from typing import Any

import numpy as np

from typegrad._compiler.frontend import control, numeric, objects, spans
from typegrad._compiler.frontend.attributes import special
from typegrad._compiler.frontend.iteration import (
    Cursor,
    Indexed,
    Stream,
    counting,
    for_each,
    leave_out_short_slices,
)
from typegrad._compiler.frontend.layouts import Leaf, Lost, Rows, Size, Tree, rows_in
from typegrad._compiler.frontend.merging import raw_of
from typegrad._compiler.frontend.outside import as_array
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.tracing import INT, Raw, Spec
from typegrad._ops.elementwise import less, where
from typegrad._ops.indexing import set_at
from typegrad._ops.shaping import along
from typegrad._trees.blocks import Blocks
from typegrad._trees.containers import Shell
from typegrad._values.base import Value
from typegrad._values.selection import Selection
from typegrad._values.standins import Number, StagedArray, python_number

LONG = 32  # A loop over a longer list of like items is staged.
_OUT_OF_RANGE = "list index out of range"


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
    return listed(_contents(session, x))


def listed(items: Sequence[Any]) -> Indexed:
    return Indexed(len(items), items.__getitem__, is_uniform=False)


def _contents(session: Session, x: Any) -> Any:
    """The items of an iterable that has no positions."""
    if not session.outside.source(x):
        return session.drained(iter(x))
    if isinstance(x, Iterator):
        raise Refusal(f"advances a {type(x).__name__} that it did not make itself")
    if isinstance(x, dict):
        return session.outside.ask(tuple, x)
    if isinstance(x, Blocks | KeysView | ValuesView | ItemsView | set | Sequence):
        return numeric.evaluate(session, tuple, [x])
    raise Refusal(f"loops over a {type(x).__name__}")


def _over_list(session: Session, x: Sequence[Any]) -> Indexed:
    count, rows = length(session, x), rows_in(x)
    size = rows.size if rows else Size(None, count)

    def verify() -> None:
        now = rows_in(x)
        if (now.size if now else Size(None, len(x))) != size:
            raise Refusal("changes the length of a list while it loops over it")

    def item(i: Any) -> Any:
        now = rows_in(x)
        return session.row(now, _raw_index(i)) if now else _of_list(session, x, i)

    return Indexed(count, item, rows is not None or count > LONG, verify)


def get_item(session: Session, x: Any, key: Any) -> Any:
    if method := special(session, x, "__getitem__"):
        return session.run(method, key)
    if isinstance(x, type) or type(x).__module__ == "typing":
        return x[key]
    if isinstance(x, list | tuple):
        return _of_list(session, x, key)
    if isinstance(x, Indexed) or (isinstance(x, range) and isinstance(key, Number)):
        items = iterate(session, x)
        assert isinstance(items, Indexed)
        return items.item(python_number(_position(key, items.length)))
    if isinstance(x, Value | StagedArray | np.ndarray):
        for part, size in zip(key if isinstance(key, tuple) else (key,), x.shape):
            if isinstance(part, slice):
                leave_out_short_slices(session, part, size)
    is_outside = session.outside.source(x) is not None
    if isinstance(x, dict) and not is_outside:
        key = key_of(session, key)
        if key not in x and (factory := getattr(x, "default_factory", None)):
            set_item(session, x, key, session.run(factory))
        return x[key]
    if isinstance(x, StagedArray) or (isinstance(x, np.ndarray) and _is_moving(session, key)):
        raw = staged_array(session, x)
        part = Selection(raw.shape, _index_of(session, key)).get(raw)
        return StagedArray(part) if part.shape else python_number(part)
    if isinstance(x, Value) and _has_moving_bound(session, key):
        span = spans.sliced(x, key)
        if span is not None:
            return span
    if objects.is_library(x) or (isinstance(x, Blocks) and not is_outside):
        return x[_index_of(session, key)]
    return numeric.evaluate(session, operator.getitem, [x, key])


def set_item(session: Session, x: Any, key: Any, value: Any) -> None:
    if method := special(session, x, "__setitem__"):
        session.run(method, key, value)
        return
    if isinstance(x, StagedArray):
        raise Refusal("changes an array whose contents are staged")
    if isinstance(x, Value | tuple):
        x[key] = value  # type: ignore[index]
    numeric.will_change(session, x)
    if isinstance(x, dict):
        x[key_of(session, key)] = value
    elif not isinstance(x, list):
        x[numeric.concrete(session, key)] = numeric.concrete(session, value)
    elif isinstance(key, slice):
        expand(session, x)
        x[numeric.concrete(session, key)] = elements(session, value)
    elif rows_in(x) or isinstance(key, Number):
        _set_staged(session, x, key, value)
    else:
        x[key] = value


def delete_item(session: Session, x: Any, key: Any) -> None:
    session.heap.will_change(x)
    expand(session, x)
    del x[key_of(session, key) if isinstance(x, dict) else numeric.concrete(session, key)]


def key_of(session: Session, key: Any) -> Any:
    """A key for one of the program's own dicts or sets."""
    if type(key) is tuple:
        return tuple(key_of(session, part) for part in key)
    return numeric.concrete(session, key) if isinstance(key, Number) else key


def append(session: Session, x: list[Any], value: Any) -> None:
    session.heap.will_change(x)
    rows = rows_in(x)
    if rows and (longer := session.merger().appended(rows, value)):
        x[0] = longer
    else:
        expand(session, x)
        x.append(value)


def expand(session: Session, x: Any) -> None:
    """Give a list its items back, in place of the rows that stand for them."""
    if rows_in(x):
        x[:] = session.items(x)


def elements(session: Session, x: Any) -> list[Any]:
    """The items of any iterable, one by one."""
    if type(x) in (list, tuple):
        return session.items(x)
    if isinstance(x, range):
        return session.drained(iter(x))
    source = iterate(session, x)
    if isinstance(source, Stream):
        return session.items(collect(session, source, "elements"))
    return [source.item(i) for i in range(source.length)]


def collect(session: Session, source: Indexed | Stream, position: Any) -> list[Any]:
    """A new list of what `source` gives, built by a loop that may be staged."""
    made: list[Any] = session.heap.own([])
    for_each(session, (session.path, position), source, lambda x: append(session, made, x), [])
    return made


def staged_array(session: Session, x: Any) -> Raw:
    """The engine value of an array, be it staged, outside or the program's own."""
    if isinstance(x, StagedArray):
        return x._raw
    source = session.outside.source(x)
    return session.outside.array(source) if source else np.array(as_array(x))


def stacked(session: Session, x: Sequence[Any]) -> Rows | None:
    """The items of a list or tuple in arrays, if they have one layout."""
    merger, source = session.merger(), session.outside.source(x)
    if rows := rows_in(x):
        return merger.as_rows(x, rows.item, is_taped=False)
    if rows := outside_numbers(session, x):
        return rows
    items = session.items(x)
    item = merger.common([_looked_into(session, child) for child in items])
    if isinstance(item, Lost):
        return None
    if source is None:
        return merger.as_rows(items, item, is_taped=False)
    with session.outside.stage:
        return merger.as_rows(items, item, is_taped=False)


def outside_numbers(session: Session, x: Any) -> Rows | None:
    """A long outside list of numbers, or of tuples of them, as one input for each column."""
    source = session.outside.source(x)
    if source is None or type(x) is not list or len(x) <= LONG:
        return None
    has_tuples = type(x[0]) is tuple
    read = _columns if has_tuples else _numbers
    if read(x) is None:
        return None
    arrays = session.outside.apply(read, [source])
    raws = [staged_array(session, array) for array in (arrays if has_tuples else [arrays])]
    leaves = tuple(Leaf(Number, Spec((), raw.dtype)) for raw in raws)
    item = Tree(Shell(tuple, range(len(raws))), leaves) if has_tuples else leaves[0]
    return Rows(item, Size(None, len(x)), raws, False)


def _columns(items: Sequence[Any]) -> Any:
    """An array for each place in the items, if all are tuples of numbers of the same types."""
    if set(map(type, items)) != {tuple} or len(set(map(len, items))) > 1 or not items[0]:
        return None
    columns = tuple(map(_numbers, zip(*items)))
    return None if any(column is None for column in columns) else columns


def _looked_into(session: Session, x: Any) -> Any:
    """An outside record or list as a local one, so that its fields count as its contents."""
    contents = session.outside.parts(x)
    if contents is None:
        return x
    return contents[0].build([_looked_into(session, child) for child in contents[1]])


def _numbers(items: Sequence[Any]) -> Any:
    """An array of the items, if all are floats or all are ints."""
    classes = set(map(type, items))
    if classes <= {float, np.float64} or (classes == {int} and max(map(abs, items)) < 2**62):
        return np.array(items)
    return None


def _of_list(session: Session, x: Sequence[Any], key: Any) -> Any:
    rows, source = rows_in(x), session.outside.source(x)
    if isinstance(key, slice):
        key = numeric.concrete(session, key)
        if rows is None:
            part = session.items(x)[key] if source else x[key]
            return session.heap.own(part) if isinstance(part, list) else part
        return session.heap.own(_sliced(session, x, key))
    if source and not _is_moving(session, key):
        return numeric.evaluate(session, operator.getitem, [x, key])
    if rows is None and not isinstance(key, Number):
        return x[key]
    if rows is None:
        if (rows := stacked(session, x)) is None:
            return _of_list(session, x, operator.index(key))
        if len(x) > LONG and session.heap.owns(x) and any(map(objects.is_symbolic, x)):
            # As a write, this makes the enclosing loop stack the items once, before it starts.
            session.heap.will_change(x)
            x[:] = [rows]  # type: ignore[index]
    if rows.is_taped and isinstance(key, int) and key == -1:
        control.require(rows.size.extra > 0 or rows.size.value > 0, IndexError, _OUT_OF_RANGE)
        return session.row(rows, None)
    return session.row(rows, _position(key, rows.size.value))


def _sliced(session: Session, x: Sequence[Any], key: slice) -> list[Any]:
    rows = stacked(session, x)
    assert rows is not None
    span = range(rows.size.extra)[key]
    columns = [along(column, 0, span) for column in rows.columns]
    return [Rows(rows.item, Size(None, len(span)), columns, False)] if span else []


def _set_staged(session: Session, x: list[Any], key: Any, value: Any) -> None:
    merger, rows = session.merger(), rows_in(x)
    item = merger.common([value], rows.item) if rows else merger.common([*x, value])
    if isinstance(item, Lost):
        expand(session, x)
        x[key] = value
        return
    rows = merger.as_rows(x, item, is_taped=False)
    index, raws = _position(key, rows.size.extra), merger.flatten(item, value)
    columns = [set_at(column, raw, index, axis=0) for column, raw in zip(rows.columns, raws)]
    x[:] = [dataclasses.replace(rows, columns=columns)]


def _position(key: Any, count: Any) -> Raw:
    """An index into a list, checked and counted from the front."""
    if not isinstance(key, Number) or key.python_type not in (int, bool):
        key = operator.index(key)
    if isinstance(key, Number):
        is_inside = (key >= -count) & (key < count)
    else:
        is_inside = count > key if key >= 0 else count >= -key
    control.require(is_inside, IndexError, _OUT_OF_RANGE)
    if isinstance(key, int):
        return _raw_index(key if key >= 0 else count + key)
    index = _raw_index(key)
    return where(less(index, 0), index + _raw_index(count), index)


def _raw_index(i: Any) -> Raw:
    return as_dtype(raw_of(i), INT)


def _is_moving(session: Session, key: Any) -> bool:
    """Whether a subscript holds something that only a run will know."""
    if isinstance(key, slice):
        key = (key.start, key.stop, key.step)
    if isinstance(key, tuple):
        return any(_is_moving(session, part) for part in key)
    return objects.is_symbolic(key) and session.outside.source(key) is None


def _has_moving_bound(session: Session, key: Any) -> bool:
    """Whether a subscript in a staged block has a slice that only a run will know."""
    stage, parts = current_stage(), key if isinstance(key, tuple) else (key,)
    slices = tuple(part for part in parts if isinstance(part, slice))
    return stage is not None and stage.is_nested and _is_moving(session, slices)


def _index_of(session: Session, key: Any) -> Any:
    """A subscript for a typed value, with outside arrays and lists as inputs."""
    if type(key) is tuple:
        return tuple(_index_of(session, part) for part in key)
    if isinstance(key, list):
        return [_index_of(session, part) for part in session.items(key)]
    if objects.is_array(key) and session.outside.source(key):
        return StagedArray(staged_array(session, key))
    return elements(session, key) if isinstance(key, Indexed) else key
