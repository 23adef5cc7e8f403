"""Emitting a tiled region as a task that the thread pool runs once per chunk."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typegrad._compiler.native.emission.evaluation import Addresses, Point
from typegrad._compiler.native.emission.functions import call_kernel
from typegrad._compiler.native.emission.kernels import Tile
from typegrad._compiler.native.emission.products import call_product, product_routine
from typegrad._compiler.native.expressions import Buffer
from typegrad._compiler.native.runtime import (
    Function,
    Value,
    host,
    in_parallel,
    llvm_type,
    round_up,
)
from typegrad._compiler.native.statements import Kernel, Product, Tiled


def emit_tiled(f: Function, address: Addresses, tiled: Tiled, scratch: Value) -> int:
    """Emit a region, and give the bytes of scratch memory that its products need."""
    needs = [
        product_routine(f.module, statement, rows).scratch
        for statement in tiled.body
        if isinstance(statement, Product)
        for rows in tiled.tile_sizes
    ]
    per_thread = round_up(max(needs, default=0))

    def emit(task: Function, shared: Sequence[Value], chunk: Value, worker: Value) -> None:
        own_scratch = shared[0].offset(worker * per_thread)
        _emit_chunk(task, tiled, [own_scratch, *shared[1:]], chunk, worker)

    shared = [scratch, *map(address, tiled.buffers)]
    f.leave_on(in_parallel(f, tiled.chunks, None if tiled.chunks > 1 else 1, shared, emit))
    return per_thread * host().threads


def _emit_chunk(
    f: Function, tiled: Tiled, shared: Sequence[Value], chunk: Value, worker: Value
) -> None:
    scratch, *pointers = shared
    addresses = dict(zip(tiled.buffers, pointers))

    def move(buffer: Buffer, count: Value) -> None:
        addresses[buffer] = addresses[buffer].offset(count, llvm_type(buffer.dtype))

    for buffer, stride in tiled.partials.items():
        move(buffer, chunk * stride)
    for kernel in tiled.prologue:
        call_kernel(f, addresses.__getitem__, kernel)

    tiles = math.ceil(tiled.rows / tiled.tile)
    first, last = (number * tiles // tiled.chunks * tiled.tile for number in (chunk, chunk + 1))
    with f.loop(last, first, tiled.tile) as start:
        tile = Tile(tiled.tile, start, f.intrinsic("smin", start + tiled.tile, tiled.rows))
        # Statements index by row, so a private buffer is placed as if earlier rows came before it.
        for buffer, stride in tiled.private.items():
            move(buffer, worker * (buffer.size // host().threads) - start * stride)
        for statement in tiled.body:
            if isinstance(statement, Kernel):
                call_kernel(f, addresses.__getitem__, statement, tile)
                continue
            assert isinstance(statement, Product) and statement.rows is not None
            for rows in tiled.tile_sizes:
                with f.when((tile.stop - start).equals(rows)):
                    point = Point(f, addresses.__getitem__, {statement.rows: start})
                    call_product(
                        point, statement, product_routine(f.module, statement, rows), scratch
                    )
