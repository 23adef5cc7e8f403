"""The loop nest of a kernel: which axes merge, their order, and which one runs in vectors."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import permutations

from typegrad._compiler.native.costs import (
    TINY_EXTENT,
    arithmetic_cost,
    axis_cost,
    is_scattered,
    is_tiny,
    native_lanes,
)
from typegrad._compiler.native.expressions import Buffer, Expression, Inside, Load, Position, varies
from typegrad._compiler.native.runtime import host
from typegrad._compiler.native.statements import Store

_UNROLLED_COST = 96  # The most code that writing a loop body out several times may make.
_MAX_VECTORS = 4  # Accumulators per reduction: enough to hide the latency of an addition.
_CACHED_SIZE = 1 << 12
_FEW_STREAMS = 32
_FAR_STRIDE = 64
_LONG_INTERIOR = 12  # In vectors.
_STREAM_BYTES = 1 << 20


@dataclass
class Loop:
    """A loop that moves by the strides of `axis`, over that axis and those merged around it."""

    axis: int
    extent: int
    lanes: int = 1
    unrolled: bool = False
    masked: bool = False  # Every iteration has a mask, which saves a second body for the tail.
    interior: range | None = None  # Vectors within these indices get a body without masks.
    per_row: int = 0  # If not 0, it runs over a tile of rows, with this many indices in each.


def plan_nest(stores: Sequence[Store], tile: int) -> list[Loop]:
    """The loops from the outermost to the innermost. `tile` is the rows in a tile, if tiled."""
    first = stores[0]
    loops = [
        Loop(axis, extent, per_row=int(axis == first.rows))
        for axis, extent in enumerate(first.shape)
        if extent > 1
    ]
    if is_tiny(first.shape):
        for loop in loops:
            loop.unrolled = True
        return _reductions_inside(loops, stores)
    body = [node for store in stores for node in (store.target, *store.nodes)]
    loops.sort(key=lambda loop: -sum(store.stride_weight(loop.axis) for store in stores))
    _merge(loops, body, first.scan, tile)

    def length(loop: Loop) -> int:
        return min(loop.extent, loop.per_row * tile or loop.extent)

    vector = min(reversed(loops), key=lambda loop: axis_cost(stores, loop.axis, length(loop)))
    if vector.axis == first.scan:
        return loops
    loops = _ordered([loop for loop in loops if loop is not vector], vector, stores, length)
    cost = arithmetic_cost(body) + len({node for node in body if isinstance(node, Load)})
    accumulates = any(store.reduces(loops[-1].axis) for store in stores)
    # Across the summed loops a whole row can stay in registers; along them a few vectors suffice.
    most = _MAX_VECTORS if loops[-1] is vector or vector.per_row else host().registers // 2
    vectors = max(1, min(most, _UNROLLED_COST // cost)) if accumulates else 1
    cost *= _choose_lanes(vector, native_lanes(body), vectors, tile)
    for loop in reversed(loops[loops.index(vector) + 1 :]):
        if loop.per_row or loop.extent > TINY_EXTENT or cost * loop.extent > _UNROLLED_COST:
            break
        loop.unrolled, cost = True, cost * loop.extent
    scattered = any(isinstance(node, Load) and is_scattered(node, vector.axis) for node in body)
    contiguous = all(s.reduces(vector.axis) or _is_contiguous(s, vector.axis) for s in stores)
    is_long = cost > _UNROLLED_COST // 2
    if host().has_avx512 and vector.lanes > 1 and contiguous and not scattered:
        vector.interior = _interior(vector, body)
        vector.masked = is_long or vector.interior is not None
    return loops


def _interior(loop: Loop, body: Sequence[Expression]) -> range | None:
    """The indices between the two edges at which masked pieces begin and end, if they are many."""
    edges = {
        edge - node.position.offset
        for node in body
        if isinstance(node, Inside) and node.position.strides[loop.axis] == 1
        if sum(map(bool, node.position.strides)) == 1
        for edge in (0, node.extent)
    }
    start = max([0, *(edge for edge in edges if 2 * edge < loop.extent)])
    stop = min([loop.extent, *(edge for edge in edges if 2 * edge >= loop.extent)])
    return range(start, stop) if edges and stop - start >= _LONG_INTERIOR * loop.lanes else None


def streams(stores: Sequence[Store], loops: Sequence[Loop]) -> list[Load]:
    """One access for each large array, or growing tape, that the vectors run through in order."""
    if not loops or loops[-1].lanes == 1:
        return []
    axis = loops[-1].axis
    accesses = [load for store in stores for load in store.loads if _is_large(load.buffer)]
    targets = [store.target for store in stores]
    accesses += [target for target in targets if target.buffer.length is not None]
    consecutive = [
        a for a in accesses if a.position.strides[axis] == 1 and not varies(a.shift, axis)
    ]
    written = {target.buffer for target in targets if target.buffer.length is None}
    return list({a.buffer: a for a in consecutive if a.buffer not in written}.values())


def _is_large(buffer: Buffer) -> bool:
    return buffer.nbytes >= _STREAM_BYTES


def _is_contiguous(store: Store, axis: int) -> bool:
    return store.target.position.strides[axis] == 1


def _merge(loops: list[Loop], body: Sequence[Expression], scan: int | None, tile: int) -> None:
    """Join two loops wherever the outer one just carries on where the inner one ends."""
    strides = {node.position.strides for node in body if isinstance(node, Load)}
    strides |= {node.strides for node in body if isinstance(node, Position)}
    for outer, inner in permutations(loops, 2):
        fills_vectors = outer.per_row * inner.extent * tile % native_lanes(body) == 0
        if inner.per_row or scan in (outer.axis, inner.axis) or not fills_vectors:
            continue
        if all(s[outer.axis] == s[inner.axis] * inner.extent for s in strides):
            inner.per_row = outer.per_row * inner.extent
            inner.extent *= outer.extent
            loops.remove(outer)
            _merge(loops, body, scan, tile)
            return


def _reductions_inside(loops: list[Loop], stores: Sequence[Store]) -> list[Loop]:
    return sorted(loops, key=lambda loop: sum(store.reduces(loop.axis) for store in stores))


def _ordered(
    others: list[Loop], vector: Loop, stores: Sequence[Store], length: Callable[[Loop], int]
) -> list[Loop]:
    """Memory order with the vectors innermost, unless a reduction can stay in registers."""
    reducing = [store for store in stores if not store.is_one_to_one]
    summed = [loop for loop in others if reducing and all(s.reduces(loop.axis) for s in reducing)]
    kept = [loop for loop in others if loop not in summed]
    lanes = native_lanes([store.target for store in stores])
    streams = math.prod(map(length, summed))
    is_cached = streams <= _FEW_STREAMS or streams * length(vector) <= _CACHED_SIZE
    if not reducing and (across := _transposed_loop(others, vector, stores)):
        return [*(loop for loop in others if loop is not across), vector, across]
    is_short = len(reducing) * length(vector) <= host().registers // 2 * lanes
    if not summed or not (is_cached or is_short or stores[0].scan is not None):
        return [*others, vector]
    if all(store.reduces(vector.axis) for store in reducing):
        return [*kept, *summed, vector]
    return [*kept, vector, *summed]


def _transposed_loop(others: list[Loop], vector: Loop, stores: Sequence[Store]) -> Loop | None:
    """A loop along which the lanes of a far-strided access each run through their cache line."""
    accesses = [access for store in stores for access in (store.target, *store.loads)]
    for _, (_, strides), _ in accesses:
        if abs(strides[vector.axis]) >= _FAR_STRIDE:
            return next((loop for loop in others if strides[loop.axis] == 1), None)
    return None


def _choose_lanes(loop: Loop, native: int, vectors: int, tile: int) -> int:
    """Set the lanes of the vector loop, and give the number of machine vectors that they take."""
    loop.lanes = min(native << (vectors.bit_length() - 1), 1 << (loop.extent - 1).bit_length())
    while loop.per_row * tile % loop.lanes:
        loop.lanes //= 2
    return math.ceil(loop.lanes / native)
