"""Emitting the loop nest of a kernel."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import NamedTuple

from typegrad._compiler.native.emission.accesses import Access, Lanes
from typegrad._compiler.native.emission.evaluation import Addresses, Point
from typegrad._compiler.native.expressions import Apply, children, combined, identity_of
from typegrad._compiler.native.operations import across_lanes, operate
from typegrad._compiler.native.runtime import Function, Value, Variable
from typegrad._compiler.native.scheduling.nests import Loop, plan_nest, streams
from typegrad._compiler.native.statements import RECURRENCE, Kernel, Store


class Tile(NamedTuple):
    """The rows from `start` to `stop`: `size` of them, or fewer at the end of the array."""

    size: int
    start: Value
    stop: Value


def emit_nest(f: Function, address: Addresses, kernel: Kernel, tile: Tile | None = None) -> None:
    """Emit a kernel into a function that returns a status."""
    _Nest(kernel, tile).emit(Point(f, address), 0)


class _Nest:
    def __init__(self, kernel: Kernel, tile: Tile | None) -> None:
        self._kernel = kernel
        self._tile = tile
        self._loops = plan_nest(kernel.stores, tile.size if tile else 0)
        self._streams = streams(kernel.stores, self._loops)
        self._accumulators: dict[Store, Variable] = {}

    def emit(self, point: Point, depth: int) -> None:
        """Emit the loops from `depth` inwards."""
        if depth == len(self._loops):
            for load in self._streams:
                point.access(load).prefetch(point.lanes)
            for store in self._kernel.stores:
                self._store(point, store)
            return
        reductions = [
            store
            for store in self._kernel.stores
            if store not in self._accumulators
            and all(store.reduces(loop.axis) for loop in self._loops[depth:])
        ]
        lanes = max(point.lanes.count, *(loop.lanes for loop in self._loops[depth:]))
        for store in reductions:
            (start,) = point.widened(self._identity(point, store), lanes=lanes)
            self._accumulators[store] = point.function.variable(start)
        for inner in self._iterations(point, self._loops[depth]):
            self.emit(inner, depth + 1)
        for store in reductions:
            result = self._accumulators.pop(store).value
            if store.scan is None:
                self._combine(point, store, result)

    def _iterations(self, point: Point, loop: Loop) -> Iterator[Point]:
        """Open each version of a loop's body in turn, and give the point inside it."""
        f, axis, step = point.function, loop.axis, loop.lanes
        if loop.unrolled:
            yield from (point.at(axis, index) for index in range(loop.extent))
            return
        start: int | Value = 0
        stop: int | Value = loop.extent
        if self._tile and loop.per_row:
            start, stop = self._tile.start * loop.per_row, self._tile.stop * loop.per_row
        rest = loop.extent % step
        tail = loop.extent - rest
        if loop.interior or (loop.masked and rest and tail):
            with f.loop(stop, start, step) as index:
                yield from self._masked_iteration(point, loop, index)
            return
        lanes = Lanes(step, step) if step > 1 else None
        if tail == step and not loop.per_row:
            yield point.within(axis, 0, lanes)
        elif tail:
            last = f.intrinsic("smin", stop, tail) if isinstance(stop, Value) else tail
            with f.loop(last, start, step) as index:
                yield point.within(axis, index, lanes)
        if rest:
            is_reached = stop > tail if isinstance(stop, Value) else None
            with contextlib.nullcontext() if is_reached is None else f.when(is_reached):
                yield point.within(axis, tail, Lanes(step, rest))

    def _masked_iteration(self, point: Point, loop: Loop, index: Value) -> Iterator[Point]:
        f, step, interior = point.function, loop.lanes, loop.interior
        done = f.label()
        if interior:
            with f.when((index - interior.start).compare("", "ule", len(interior) - step)):
                yield point.within(loop.axis, index, Lanes(step, step, span=interior))
                f.jump(done)
        mask = f.first_lanes(loop.extent - index, step)
        yield point.within(loop.axis, index, Lanes(step, step, mask))
        f.place(done)

    def _store(self, point: Point, store: Store) -> None:
        if store in self._accumulators:
            self._accumulate(point, store)
        elif store.combine is None or (store.fresh and store.is_one_to_one):
            self._write(point, store, point.evaluate(store.value))
        elif store.is_one_to_one:
            updated = combined(store.combine, store.target, store.value)
            self._write(point, store, point.evaluate(updated))
        else:
            value = point.evaluate(store.value)
            if point.vector_axis is not None and store.reduces(point.vector_axis):
                value = self._where_active(point, value, self._identity(point, store))
            self._combine(point, store, value)

    def _accumulate(self, point: Point, store: Store) -> None:
        accumulator, term = self._accumulators[store], store.value
        old = accumulator.value
        name = term.name if isinstance(term, Apply) and term.dtype.kind == "f" else None
        if name == RECURRENCE or (name, store.combine) == ("multiply", "add"):
            first, second, old = point.widened(*map(point.evaluate, children(term)), old)
            operands = (first, old, second) if name == RECURRENCE else (first, second, old)
            new = point.function.intrinsic("fmuladd", *operands)
        else:
            new = self._combined(store, *point.widened(old, point.evaluate(term)))
        if point.vector_axis is not None and store.reduces(point.vector_axis):
            new = self._where_active(point, new, old)
        accumulator.value = new
        if store.scan is not None:
            self._write(point, store, new)

    def _combine(self, point: Point, store: Store, value: Value) -> None:
        """Bring a value, or the result of the inner loops, into the target of a reduction."""
        assert store.combine is not None
        access = point.access(store.target)
        lanes = point.lanes
        if point.vector_axis is None or store.reduces(point.vector_axis):
            value, lanes = across_lanes(store.combine, value, store.target.dtype), Lanes()
        elif access.spread is not None:
            (value,) = point.widened(value, lanes=lanes.count)
            self._scatter(store, access, value, lanes)
            point.remember(store.target, None)
            return
        is_first = self._is_first(point, store)
        if is_first is not True:
            old, value = point.widened(access.read(lanes), value)
            if is_first is not False:
                old = is_first.select(*point.widened(self._identity(point, store), old))
            value = self._combined(store, old, value)
        access.write(value, lanes)
        point.remember(store.target, None)

    def _scatter(self, store: Store, access: Access, value: Value, lanes: Lanes) -> None:
        """Lanes may share elements, so they take turns. With sorted indices they often all do."""
        assert store.combine is not None and access.spread is not None
        f, combine = value.function, functools.partial(self._combined, store)
        done = f.label()
        if lanes.used == lanes.count and access.stride == 0:
            first = access.spread.lane(0)
            with f.when(~f.any(access.spread.differs(first.splat(lanes.count)))):
                total = across_lanes(store.combine, value, access.dtype)
                access.update_in_turn(total, Lanes(), combine)
                f.jump(done)
        access.update_in_turn(value, lanes, combine)
        f.place(done)

    def _is_first(self, point: Point, store: Store) -> bool | Value:
        """Whether the target has yet to be written, and so holds nothing to combine with."""
        indices = [index for axis, index in point.indices.items() if store.reduces(axis)]
        if not store.fresh or any(isinstance(index, int) and index for index in indices):
            return False
        unknown = [index for index in indices if isinstance(index, Value)]
        return functools.reduce(Value.__or__, unknown).equals(0) if unknown else True

    def _write(self, point: Point, store: Store, value: Value) -> None:
        if store.target.buffer not in self._kernel.internal:
            point.access(store.target).write(value, point.lanes)
        point.remember(store.target, value if store.is_one_to_one else None)

    @staticmethod
    def _combined(store: Store, old: Value, value: Value) -> Value:
        assert store.combine is not None
        return operate(store.combine, [old, value], store.target.dtype)

    @staticmethod
    def _identity(point: Point, store: Store) -> Value:
        assert store.combine is not None
        return point.evaluate(identity_of(store.combine, store.target.dtype))

    @staticmethod
    def _where_active(point: Point, value: Value, otherwise: Value) -> Value:
        value, otherwise = point.widened(value, otherwise, lanes=point.lanes.count)
        mask = point.lanes.active(point.function)
        return value if mask is None else mask.select(value, otherwise)
