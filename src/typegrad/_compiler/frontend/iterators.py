"""The built-in ranges and iterators, as sources that a staged loop can run over."""

import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from typegrad._compiler.frontend import attributes, control, lookahead, numeric, prelude
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.iteration import Cursor, Indexed, Stream, counting
from typegrad._compiler.frontend.layouts import LONG
from typegrad._compiler.frontend.objects import LONGEST
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._values.standins import Number


def range_of(session: Session, *args: Any) -> Any:
    if not any(isinstance(arg, Number) for arg in args):
        return range(*(operator.index(numeric.concrete(session, arg)) for arg in args))
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    start, stop = (x if is_staged_int(x) else operator.index(x) for x in (start, stop))
    return counting(session, start, stop, range(0, 1, step).step)


def is_staged_int(x: Any) -> bool:
    return isinstance(x, Number) and x.python_type is int


def iterator(session: Session, x: Any) -> Cursor:
    return x if isinstance(x, Cursor) else Cursor(session, seq.iterate(session, x))


def advance(session: Session, cursor: Any, *default: Any) -> Any:
    if not isinstance(cursor, Cursor):
        raise Refusal(f"advances a {type(cursor).__name__} that it did not make itself")
    source = cursor.source
    if isinstance(source, Stream):
        return session.run(prelude.first, cursor, *default)
    offset = cursor.offset()
    source.verify()
    if default and not offset < source.length:
        return default[0]
    control.require(offset < source.length, StopIteration, "")
    session.heap.write(cursor.position, offset + 1)
    return source.item(offset)


def enumerated(session: Session, iterable: Any, start: Any = 0) -> Any:
    items = seq.iterate(session, iterable)
    if isinstance(items, Stream):
        return session.run(prelude.numbered, Cursor(session, items), start)
    numbers = counting(session, start, start, 1)
    return Cursor(
        session, dataclasses.replace(items, item=lambda i: (numbers.item(i), items.item(i)))
    )


def backwards(session: Session, x: Any) -> Any:
    if method := attributes.special(session, x, "__reversed__"):
        return session.run(method)
    items = seq.iterate(session, x)
    if isinstance(x, Cursor | set | frozenset) or isinstance(items, Stream):
        raise TypeError("the argument of reversed is no sequence")
    last = items.length - 1
    return Cursor(session, dataclasses.replace(items, item=lambda i: items.item(last - i)))


def zipped(session: Session, *iterables: Any, strict: bool = False) -> Any:
    sources, verify = _with_positions(session, iterables, lambda stream: stream.is_finite)
    parts = [source for source in sources if isinstance(source, Indexed)]
    count = parts[0].length if parts else LONGEST if sources else 0
    for part in parts[1:]:
        if strict:
            control.require(part.length == count, ValueError, "zip() got unequal lengths")
        else:
            count = session.run(min, count, part.length)

    def seems_uniform() -> bool:
        return all(part.is_uniform or part.seems_uniform() for part in parts)

    def row(i: Any) -> tuple[Any, ...]:
        return tuple(part.item(i) for part in parts)

    rows = Indexed(count, row, all(part.is_uniform for part in parts), verify, seems_uniform)
    streams = [place for place, source in enumerate(sources) if isinstance(source, Stream)]
    if not streams:
        return Cursor(session, rows)
    if len(streams) > 1 or strict:
        raise Refusal("zips generator functions strictly or with each other")
    (place,) = streams
    return session.run(prelude.zipped, Cursor(session, sources[place]), place, rows, count)


def zipped_longest(session: Session, *iterables: Any, fillvalue: Any = None) -> Cursor:
    sources, verify = _with_positions(session, iterables, lambda stream: True)
    parts = [source for source in sources if isinstance(source, Indexed)]
    if len(parts) < len(sources):
        raise Refusal("changes what a generator in zip_longest has yet to read")
    lengths = [operator.index(part.length) for part in parts]

    def row(i: int) -> tuple[Any, ...]:
        return tuple(part.item(i) if i < n else fillvalue for part, n in zip(parts, lengths))

    return Cursor(session, Indexed(max(lengths, default=0), row, False, verify))


def _with_positions(
    session: Session, iterables: Sequence[Any], ends: Callable[[Stream], bool]
) -> tuple[list[Indexed | Stream], Callable[[], None]]:
    """The sources, with lists for the generators that end if that is allowed, and their check."""
    sources = [seq.iterate(session, x) for x in iterables]
    may_look_ahead = session.may_take_copies
    with lookahead.watched(session) as verify_streams:
        for place, source in enumerate(sources):
            if isinstance(source, Stream) and ends(source) and may_look_ahead:
                sources[place] = seq.iterate(session, seq.collect(session, source, (zip, place)))
            elif isinstance(source, Stream) and source.is_finite:
                sources[place] = source.by_position or source

    def verify() -> None:
        verify_streams()
        for source in sources:
            if isinstance(source, Indexed):
                source.verify()

    return sources, verify


def pairwise(session: Session, iterable: Any, /) -> Any:
    if not session.may_take_copies:
        return session.run(prelude.pairwise, iterable)
    with lookahead.watched(session) as verify:
        items = seq.collect(session, seq.iterate(session, iterable), pairwise)
    places = counting(session, 1, seq.length(session, items), 1)

    def pair(i: Any) -> tuple[Any, Any]:
        return seq.get_item(session, items, i), seq.get_item(session, items, places.item(i))

    return Cursor(session, Indexed(places.length, pair, verify=verify))


def count_from(session: Session, start: Any = 0, step: Any = 1) -> Cursor:
    return Cursor(session, Indexed(LONGEST, lambda i: start + i * step))


def repeated(session: Session, item: Any, times: Any = LONGEST) -> Cursor:
    return Cursor(session, Indexed(counting(session, 0, times, 1).length, lambda _: item))


def arranged(function: Any, session: Session, items: Any, *counts: Any) -> Cursor:
    arrangements = function(seq.elements(session, items), *counts)
    return Cursor(session, seq.listed(session.drained(arrangements)))


def combinations(session: Session, items: Any, r: Any) -> Any:
    pool, size = items if isinstance(items, range) else session.run(list, items), operator.index(r)
    count = seq.length(session, pool)
    if size > 0 and (isinstance(count, Number) or math.comb(count, size) > LONG):
        return session.run(prelude.combinations, pool, size)
    return arranged(itertools.combinations, session, pool, size)
