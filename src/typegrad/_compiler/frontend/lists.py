"""Reads and changes lists whose items are held in `Rows`, or are picked by a staged index.

An item of such a list is a copy, and a write to it starts the trace again. A list of lists then
becomes a *table*: it takes over each list that is put into it, which from then on is a `View`.
"""

import dataclasses
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import control, identity, numeric, objects, prelude
from typegrad._compiler.frontend.layouts import (
    LONG,
    Layout,
    Leaf,
    Lost,
    Rows,
    Size,
    Table,
    Tree,
    located,
    raw_index,
    rows_in,
    view_in,
)
from typegrad._compiler.frontend.session import Session
from typegrad._core.tracing import Raw, Spec
from typegrad._ops.elementwise import less, where
from typegrad._ops.indexing import in_range, set_at
from typegrad._ops.slicing import along
from typegrad._trees.containers import Shell
from typegrad._values.base import python_type
from typegrad._values.standins import Number

_OUT_OF_RANGE = "list index out of range"


def get(session: Session, x: Sequence[Any], key: Any) -> Any:
    """`x[key]`, for a list or a tuple."""
    if isinstance(key, slice):
        if _is_staged_slice(session, x, key):
            return session.run(prelude.part, x, key.start, key.stop)
        return _sliced(session, x, numeric.concrete(session, key))
    rows, is_outside = rows_in(x), session.outside.source(x) is not None
    if is_outside and not session.is_moving(key):
        return numeric.evaluate(session, operator.getitem, [x, key])
    if rows is None:
        if not isinstance(key, Number):
            return x[key]
        if (rows := stacked(session, x)) is None:
            return get(session, x, operator.index(key))
        if session.hints.tells_items_apart:
            item = session.item([rows], index := position(key, rows.size.value))
            identity.note_pick(session, item, x, index)
            return item
        if (
            isinstance(x, list)
            and len(x) > LONG
            and session.heap.owns(x)
            and any(map(objects.is_symbolic, x))
        ):
            # As a write, this makes the enclosing loop stack the items once, before it starts.
            session.heap.rewrite(x, [rows])
        x = [rows]
    if rows.is_taped and isinstance(key, int) and key == -1 and not session.is_table(x):
        control.require(rows.size.extra > 0 or rows.size.value > 0, IndexError, _OUT_OF_RANGE)
        return session.copy_of(rows.item.build(iter(rows.last)))
    return session.item(x, position(key, rows.size.value))


def copied(session: Session, x: list[Any], *, is_deep: bool = False) -> list[Any]:
    """A copy of a list that holds rows."""
    is_table = session.is_table(x)
    made: list[Any] = session.heap.own(
        session.items(x) if is_table and not is_deep else [rows_in(x)]
    )
    if is_table and is_deep:
        session.tables[id(made)] = made
    return made


def _is_staged_slice(session: Session, x: Any, key: slice) -> bool:
    if type(x) is not list or key.step is not None or session.is_table(x):
        return False
    rows, ends = rows_in(x), [end for end in (key.start, key.stop) if end is not None]
    are_whole = all(python_type(end) is int for end in ends)
    return are_whole and session.is_moving((key, rows and rows.size.value))


def _sliced(session: Session, x: Sequence[Any], key: slice) -> Any:
    if rows_in(x) and not session.is_table(x):
        rows = stacked(session, x)
        assert rows is not None
        span = range(rows.size.extra)[key]
        columns = [along(column, 0, span) for column in rows.columns]
        part: Any = [Rows(rows.item, Size(None, len(span)), columns, False)] if span else []
    else:
        part = (session.items(x) if isinstance(x, list) else x)[key]
    return session.heap.own(part) if isinstance(part, list) else part


def put(session: Session, x: list[Any], key: Any, value: Any) -> None:
    """`x[key] = value`, where `x` holds rows or the key is staged."""
    root, path = located(x)
    session.heap.will_change(root)
    merger, rows, is_table = session.merger(), rows_in(x), session.is_table(x)
    stored = _as_row(session, value) if is_table else value
    item = merger.common([stored], rows.item) if rows else merger.common([*x, stored])
    if isinstance(item, Lost):
        expand(session, x)
        x[key] = value
        return
    index = position(key, rows.size.value if rows else len(x))
    if rows and not path and (rows.slots or session.is_moving(rows.size.value)):
        rows = merger.as_rows(x, item, is_taped=True)
        x[:] = [rows.replaced(index, merger.flatten(item, stored))]
    else:
        whole = merger.as_rows(root, _nested(item, x), is_taped=False)
        pairs = zip(whole.columns, merger.flatten(item, stored))
        columns = [set_at(column, raw, *path, index, axis=0) for column, raw in pairs]
        root[:] = [dataclasses.replace(whole, columns=columns)]
    if is_table:
        session.retire_views()
        _take_over(session, x, index, value)


def _nested(item: Layout, x: list[Any]) -> Layout:
    """The layout of the outermost table's items, if those of its row `x` have the given one."""
    while view := view_in(x):
        rows = rows_in(x)
        assert rows is not None
        item, x = Table(item, rows.size, is_taped=False), view.table
    return item


def append(session: Session, x: list[Any], value: Any) -> None:
    session.heap.will_change(x)
    if session.hints.makes_tables and not x and _is_free_list(session, value):
        session.tables[id(x)] = x
    merger, rows = session.merger(), rows_in(x)
    if session.is_table(x):
        row = _as_row(session, value)
        rows = rows or merger.as_rows([], merger.common([row]), is_taped=True)
        if (longer := merger.appended(rows, row)) is None:
            raise session.hints.conflict(None)
        x[:] = [longer]
        _take_over(session, x, raw_index(rows.size.value), value)
    elif rows and (longer := merger.appended(rows, value)):
        x[0] = longer
    else:
        expand(session, x)
        x.append(value)


def pop_end(session: Session, x: list[Any], key: int) -> Any:
    """`x.pop(0)` or `x.pop(-1)`, where `x` holds rows."""
    session.heap.will_change(x)
    if session.is_table(x):
        raise session.hints.conflict(None)
    item = get(session, x, key)
    rows = session.merger().as_rows(x, x[0].item, is_taped=True)
    x[:] = [rows.shortened(at_front=key == 0)]
    return item


def expand(session: Session, x: Any) -> None:
    """Give a list its items back, in place of the rows that stand for them."""
    if session.is_table(x) or view_in(x):
        raise session.hints.conflict(None)
    if rows_in(x):
        x[:] = session.items(x)


def _is_free_list(session: Session, x: Any) -> bool:
    return type(x) is list and bool(x) and session.heap.is_fresh(x)


def _as_row(session: Session, value: Any) -> list[Rows]:
    """What a table stores of a list. Lists inside it must be rows already, so none is shared."""
    rows = stacked(session, value) if _is_free_list(session, value) else None
    if rows is None:
        raise session.hints.conflict(None)
    is_list = isinstance(rows.item, Tree) and rows.item.shell.cls is list
    if (is_list or isinstance(rows.item, Table)) and not session.is_table(value):
        raise session.hints.conflict(None)
    return [rows]


def _take_over(session: Session, table: list[Any], index: Raw, value: list[Any]) -> None:
    value[:] = session.item(table, index)
    session.heap.tie(value, None)


def position(key: Any, count: Any) -> Raw:
    """An index into a list, checked and counted from the front."""
    if not isinstance(key, Number) or key.python_type not in (int, bool):
        key = operator.index(key)
    if isinstance(key, Number) and isinstance(count, int) and count > 0:
        return in_range(raw_index(key), size=count)
    if isinstance(key, Number):
        is_inside = (key >= -count) & (key < count)
    else:
        is_inside = count > key if key >= 0 else count >= -key
    control.require(is_inside, IndexError, _OUT_OF_RANGE)
    if isinstance(key, int):
        return raw_index(key if key >= 0 else count + key)
    index = raw_index(key)
    return where(less(index, 0), index + raw_index(count), index)


def stacked(session: Session, x: Sequence[Any]) -> Rows | None:
    """The items of a list or tuple in arrays, if they have one layout."""
    merger = session.merger()
    if rows := rows_in(x):
        return merger.as_rows([rows], rows.item, is_taped=False)
    if rows := outside_numbers(session, x):
        return rows
    items = [_looked_into(session, child) for child in session.items(x)]
    item = merger.common(items)
    if isinstance(item, Lost):
        return None
    if session.outside.source(x) is None:
        return merger.as_rows(items, item, is_taped=False)
    with session.outside.stage:
        return merger.as_rows(items, item, is_taped=False)


def _looked_into(session: Session, x: Any) -> Any:
    """An outside record or list as a local one, so that its fields count as its contents."""
    if view_in(x):
        return x
    session.heap.copied(x, None)
    if rows_in(x):
        return x
    if type(x) is list and len(x) > LONG and (rows := stacked(session, x)):
        return [rows]
    contents = session.outside.parts(x)
    if contents is None:
        return x
    return contents[0].build([_looked_into(session, child) for child in contents[1]])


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
    raws = [session.staged_array(array) for array in (arrays if has_tuples else [arrays])]
    leaves = tuple(Leaf(Number, Spec((), raw.dtype)) for raw in raws)
    item = Tree(Shell(tuple, range(len(raws))), leaves) if has_tuples else leaves[0]
    return Rows(item, Size(None, len(x)), raws, False)


def _columns(items: Sequence[Any]) -> Any:
    """An array for each place in the items, if all are tuples of numbers of the same types."""
    if set(map(type, items)) != {tuple} or len(set(map(len, items))) > 1 or not items[0]:
        return None
    columns = tuple(map(_numbers, zip(*items)))
    return None if any(column is None for column in columns) else columns


def _numbers(items: Sequence[Any]) -> Any:
    """An array of the items, if all are floats or all are ints."""
    classes = set(map(type, items))
    if classes <= {float, np.float64} or (classes == {int} and max(map(abs, items)) < 2**62):
        return np.array(items)
    return None
