"""Tiling: large statements that treat rows independently run together, a tile of rows at a time.

Their inputs are then read from memory once, the arrays between them shrink to a tile that stays
in the cache, and the tiles can be shared among the cores. A sum over the rows is taken per chunk
of tiles and finished afterwards, in an order that does not depend on the threads' timing.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from typegrad._compiler.native.costs import power_of_two, work
from typegrad._compiler.native.expressions import (
    Buffer,
    Expression,
    Load,
    Position,
    identity_of,
    rebuild,
    varies,
)
from typegrad._compiler.native.runtime import host, round_up
from typegrad._compiler.native.scheduling.clustering import cluster
from typegrad._compiler.native.scheduling.fusion import fuse, used_only_by
from typegrad._compiler.native.statements import Kernel, Product, Statement, Store, Tiled

_MIN_WORK = 24_000  # Below this, waking a second core costs more than it saves.
_MIN_ROWS = 16
_MIN_SEED_SIZE = 512
_MAX_PRODUCT_PER_ROW = 1 << 15
_MIN_PRODUCT_ROWS = 16
_MIN_PRODUCT_DEPTH = 128
_TILE_BYTES = 128 << 10
_ROWS_FOR_VECTORS = 64
_MAX_CHUNKS = 16
# Each chunk's partial result is cleared and added up again, which its own terms must outweigh.
_MIN_TERMS = 6
_TERMS_PER_CHUNK = 48
_PADDING = 16  # Elements, so that two threads never write to one cache line.


def tile(statements: Sequence[Statement], users: Counter[Buffer]) -> list[Statement]:
    """Gather the large stores of a straight-line stretch into `Tiled` statements."""
    if work([statement for statement in statements if isinstance(statement, Store)]) < _MIN_WORK:
        return list(statements)

    def start(statement: Statement) -> _Region | None:
        if not isinstance(statement, Store) or statement.size < _MIN_SEED_SIZE:
            return None
        axes = _row_axes(statement)
        region = _Region(statement.shape[axes[0]], users) if axes else None
        return region if region and region.accept(statement) else None

    return cluster(statements, start)


def _row_axes(store: Store) -> list[int]:
    """The axes worth cutting, best first: long ones, and those that are outermost in memory."""
    least = max(_MIN_ROWS, max(store.shape, default=0) // 8)
    axes = [a for a, extent in enumerate(store.shape) if extent >= least and _can_cut(store, a)]
    return sorted(axes, key=store.stride_weight, reverse=True)


def _can_cut(store: Store, axis: int) -> bool:
    if axis == store.scan:
        return False
    cuts_matrices = isinstance(store, Product) and axis >= len(store.shape) - 3
    if cuts_matrices:
        per_row = math.prod(store.shape[-3:]) // store.shape[axis]
        least = _MIN_PRODUCT_DEPTH if store.reduces(axis) else 2 * _MIN_PRODUCT_ROWS
        if per_row > _MAX_PRODUCT_PER_ROW or store.shape[axis] < least:
            return False
    if not _crosses_rows(store, axis):
        return True
    is_tape = store.target.buffer.is_tape
    return store.combine is not None and not is_tape and _terms_per_result(store) >= _MIN_TERMS


def _terms_per_result(store: Store) -> int:
    return store.size // store.target.buffer.size


def _crosses_rows(store: Store, axis: int | None) -> bool:
    """Whether different rows may write to the same element."""
    assert axis is not None
    return not store.target.position.strides[axis] or varies(store.target.shift, axis)


def _row_stride(store: Store, access: Load) -> int | None:
    """The stride between rows, if the access touches just the row of its buffer that it is in."""
    assert store.rows is not None
    offset, strides = access.position
    stride = strides[store.rows]
    period = stride * store.shape[store.rows]
    if stride <= 0 or access.shift is not None or access.buffer.size % period:
        return None
    within = [0 if axis == store.rows or s % period == 0 else s for axis, s in enumerate(strides)]
    least, greatest = Position(offset % period, tuple(within)).span(store.shape)
    return stride if least >= 0 and greatest < stride else None


class _Region:
    def __init__(self, rows: int, users: Counter[Buffer]) -> None:
        self._rows = rows
        self._users = users
        self._members: list[Store] = []
        self._row_strides: defaultdict[Buffer, set[int | None]] = defaultdict(set)
        self._writers: dict[Buffer, Store] = {}

    def accept(self, statement: Statement) -> bool:
        if not isinstance(statement, Store) or self._rows not in statement.shape:
            return False
        axes = _row_axes(statement)
        fitting = [axis for axis in axes if statement.shape[axis] == self._rows]
        if not fitting or statement.shape[axes[0]] > self._rows:
            return False
        store = replace(statement, rows=fitting[0])
        strides = [(a.buffer, _row_stride(store, a)) for a in (store.target, *store.loads)]
        if not self._is_safe(store, strides):
            return False
        self._members.append(store)
        self._writers[store.target.buffer] = store
        for buffer, stride in strides:
            self._row_strides[buffer].add(stride)
        return True

    def _is_safe(self, store: Store, strides: list[tuple[Buffer, int | None]]) -> bool:
        """Whether no tile would touch what another one writes."""
        written = store.target.buffer
        for buffer, stride in strides:
            writer = self._writers.get(buffer)
            if buffer is written and writer and writer.disjoint and store.disjoint:
                continue
            conflicts = writer or (buffer is written and buffer in self._row_strides)
            if conflicts and (stride is None or self._row_strides[buffer] != {stride}):
                return False
        return True

    def finish(self) -> Sequence[Statement]:
        total = work(self._members)
        if total < _MIN_WORK or all(isinstance(member, Product) for member in self._members):
            return [replace(member, rows=None) for member in self._members]
        size = self._tile_size(total)
        summing = [member for member in self._members if _crosses_rows(member, member.rows)]
        affordable = [max(2, _terms_per_result(store) // _TERMS_PER_CHUNK) for store in summing]
        chunks = power_of_two(min(math.ceil(self._rows / size), _chunk_count(total), *affordable))
        tiled = Tiled(self._rows, size, chunks, prologue=[], body=[])
        closing: list[Statement] = []
        private = self._private_buffers(tiled)
        stores = []
        for member in self._members:
            if member in summing:
                member = _with_partial_result(member, tiled, closing)
            stores.append(_with_buffers(member, private, tiled))
        # A tile's own buffers have the same users as those that they stand for.
        self._users.update({new: self._users[old] for old, new in private.items()})
        tiled.body = fuse(stores, self._users)
        tiled.private = {b: tiled.private[b] for b in tiled.buffers if b in tiled.private}
        return [tiled, *closing]

    def _tile_size(self, total: int) -> int:
        """As many rows as fit the cache, but enough tiles to keep the cores evenly busy."""
        by_row = [buffer for buffer, strides in self._row_strides.items() if strides != {None}]
        row_bytes = max(8, sum(buffer.nbytes for buffer in by_row) // self._rows)
        size = _TILE_BYTES // row_bytes
        has_products = any(isinstance(member, Product) for member in self._members)
        if has_products or any(1 in strides for strides in self._row_strides.values()):
            size = max(size, _ROWS_FOR_VECTORS)
        least = _MIN_PRODUCT_ROWS if has_products else 1
        size = max(least, min(size, math.ceil(self._rows / _chunk_count(total))))
        if size >= _ROWS_FOR_VECTORS:
            return round_up(size, _ROWS_FOR_VECTORS)
        return power_of_two(size)

    def _private_buffers(self, tiled: Tiled) -> dict[Buffer, Buffer]:
        """A tile-sized stand-in, for each thread, of every array that only this region uses."""
        private = {}
        for buffer in used_only_by(self._members, self._users):
            stride, *others = self._row_strides[buffer]
            if stride is not None and not others:
                size = round_up(buffer.size // self._rows * tiled.tile, _PADDING)
                private[buffer] = Buffer(size * host().threads, buffer.dtype)
                tiled.private[private[buffer]] = stride
        return private


def _chunk_count(total_work: int) -> int:
    """A power of two, so that the chunks divide evenly among the usual numbers of cores."""
    return min(_MAX_CHUNKS, power_of_two(2 * total_work // _MIN_WORK))


def _with_partial_result(store: Store, tiled: Tiled, closing: list[Statement]) -> Store:
    """Make a store combine into its chunk's own copy of the target, and add what that takes."""
    assert store.combine is not None
    buffer = store.target.buffer
    stride = round_up(buffer.size, _PADDING)
    partial = Buffer(stride * tiled.chunks, buffer.dtype)
    tiled.partials[partial] = stride
    step = int(buffer.size > 1)
    start = Store(
        shape=(buffer.size,),
        target=Load(partial, Position(0, (step,))),
        value=identity_of(store.combine, buffer.dtype),
    )
    tiled.prologue.append(Kernel([start]))
    closing.append(
        Store(
            shape=(tiled.chunks, buffer.size),
            target=Load(buffer, Position(0, (0, step))),
            value=Load(partial, Position(0, (stride, step))),
            combine=store.combine,
            fresh=store.fresh,
        )
    )
    return replace(store, target=store.target._replace(buffer=partial), fresh=False)


def _with_buffers(store: Store, private: dict[Buffer, Buffer], tiled: Tiled) -> Store:
    """Make a store use tile-sized buffers, in which the axes outside the rows move closer."""

    def shrunk(access: Load) -> Load:
        if access.buffer not in private:
            return access
        buffer = private[access.buffer]
        period = tiled.private[buffer] * tiled.rows

        def closer(distance: int) -> int:
            return distance // tiled.rows * tiled.tile

        offset, strides = access.position
        offset = closer(offset - offset % period) + offset % period
        strides = tuple(s if s % period else closer(s) for s in strides)
        return Load(buffer, Position(offset, strides))

    def change(node: Expression) -> Expression:
        return shrunk(node) if isinstance(node, Load) else node

    target = rebuild(store.target, change)
    assert isinstance(target, Load)
    return replace(store, target=target, value=rebuild(store.value, change))
