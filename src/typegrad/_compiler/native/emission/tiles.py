"""Emitting a tiled region as a task that the thread pool runs once per chunk."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from typegrad._compiler.native.emission.evaluation import Addresses, Point
from typegrad._compiler.native.emission.kernels import Tile
from typegrad._compiler.native.emission.routines import Routines
from typegrad._compiler.native.expressions import Buffer
from typegrad._compiler.native.runtime import Function, Value, host, llvm_type
from typegrad._compiler.native.runtime.threads import in_parallel
from typegrad._compiler.native.statements import Kernel, Product, Tiled


def emit_tiled(
    f: Function, address: Addresses, tiled: Tiled, routines: Routines, scratch: Value
) -> None:
    shared = [scratch, *map(address, tiled.buffers)]
    emit = functools.partial(_emit_chunk, tiled, routines)
    f.leave_on(in_parallel(f, tiled.chunks, tiled.chunks, shared, emit))


def _emit_chunk(
    tiled: Tiled,
    routines: Routines,
    f: Function,
    shared: Sequence[Value],
    chunk: Value,
    worker: Value,
) -> None:
    scratch, *pointers = shared
    addresses = dict(zip(tiled.buffers, pointers))

    def move(buffer: Buffer, count: Value) -> None:
        addresses[buffer] = addresses[buffer].offset(count, llvm_type(buffer.dtype))

    for buffer, stride in tiled.partials.items():
        move(buffer, chunk * stride)
    for kernel in tiled.prologue:
        routines.call_kernel(f, addresses.__getitem__, kernel, None)

    tiles = math.ceil(tiled.rows / tiled.tile)
    first, last = (number * tiles // tiled.chunks * tiled.tile for number in (chunk, chunk + 1))
    with f.loop(last, first, tiled.tile) as start:
        tile = Tile(tiled.tile, start, f.intrinsic("smin", start + tiled.tile, tiled.rows))
        # Statements index by row, so a private buffer is placed as if earlier rows came before it.
        for buffer, stride in tiled.private.items():
            move(buffer, worker * (buffer.size // host().threads) - start * stride)
        for statement in tiled.body:
            if isinstance(statement, Kernel):
                routines.call_kernel(f, addresses.__getitem__, statement, tile)
                continue
            assert isinstance(statement, Product) and statement.rows is not None
            for rows in dict.fromkeys([tiled.tile, tiled.rows % tiled.tile or tiled.tile]):
                shape = [rows if a == statement.rows else n for a, n in enumerate(statement.shape)]
                with f.when((tile.stop - start).equals(rows)):
                    point = Point(f, addresses.__getitem__, {statement.rows: start})
                    routines.call_product(point, statement, shape, scratch, worker)
