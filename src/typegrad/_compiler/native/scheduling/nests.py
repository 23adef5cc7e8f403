"""The loop nest of a kernel: which axes merge, their order, and which one runs in vectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from typegrad._compiler.native.costs import (
    LONG_INTERIOR,
    TINY_EXTENT,
    arithmetic_cost,
    axis_cost,
    is_scattered,
    is_tiny,
    native_lanes,
    power_of_two,
)
from typegrad._compiler.native.expressions import Inside, Load, Position, along
from typegrad._compiler.native.runtime import host
from typegrad._compiler.native.statements import Store

_MAX_BODY_COST = 96  # The most code that wide vectors and unrolling may make of a loop's body.
_LATENCY_VECTORS = 4  # Accumulators per reduction that hide the latency of an addition.
_CACHED_SIZE = 1 << 12  # Elements that stay in the first cache.
_FEW_ROWS = 32  # So many rows can be read side by side without a loss.
_FAR_STRIDE = 64
_STREAM_BYTES = 1 << 20


@dataclass(eq=False)
class Loop:
    """A loop that moves by the strides of `axis`, over that axis and those merged around it."""

    axis: int
    extent: int
    per_row: int = 0  # If not 0, it runs over a tile of rows, with this many indices in each.
    lanes: int = 1
    unrolled: bool = False
    masked: bool = False  # Every iteration has a mask, which saves a second body for the tail.
    interior: range | None = None  # Vectors within these indices get a body without masks.


def plan_nest(stores: Sequence[Store], tile: int) -> list[Loop]:
    """The loops from the outermost to the innermost. `tile` is the rows in a tile, if tiled."""
    first = stores[0]
    loops = [
        Loop(axis, extent, per_row=int(axis == first.rows), unrolled=is_tiny(first.shape))
        for axis, extent in enumerate(first.shape)
        if extent > 1
    ]
    if is_tiny(first.shape):
        return sorted(loops, key=lambda loop: sum(store.reduces(loop.axis) for store in stores))
    return _Planner(stores, tile).plan(loops)


def streams(stores: Sequence[Store], loops: Sequence[Loop]) -> list[Load]:
    """One access for each large input, or growing tape, that the vectors run through in order."""
    if not loops or loops[-1].lanes == 1:
        return []
    axis, written = loops[-1].axis, {store.target.buffer for store in stores}
    tapes = [store.target for store in stores if store.target.buffer.is_tape]
    inputs = [
        load
        for store in stores
        for load in store.loads
        if load.buffer.nbytes >= _STREAM_BYTES and load.buffer not in written
    ]
    return list({a.buffer: a for a in (*inputs, *tapes) if _is_consecutive(a, axis)}.values())


def _is_consecutive(access: Load, axis: int) -> bool:
    return access.position.strides[axis] == 1 and not is_scattered(access, axis)


class _Planner:
    def __init__(self, stores: Sequence[Store], tile: int) -> None:
        self._stores = stores
        self._tile = tile
        self._scan = stores[0].scan
        self._body = [node for store in stores for node in (store.target, *store.nodes)]
        self._accesses = list(dict.fromkeys(node for node in self._body if isinstance(node, Load)))
        self._native = native_lanes(self._body)

    def plan(self, loops: list[Loop]) -> list[Loop]:
        stores = self._stores
        loops.sort(key=lambda loop: -sum(store.stride_weight(loop.axis) for store in stores))
        self._merge(loops)
        vector = min(loops[::-1], key=lambda loop: axis_cost(stores, loop.axis, self._length(loop)))
        if vector.axis == self._scan:
            return loops
        loops = self._ordered([loop for loop in loops if loop is not vector], vector)
        inner = loops[loops.index(vector) + 1 :]
        cost = arithmetic_cost(self._body) + len(self._accesses)
        vector.lanes = self._lanes(vector, inner, cost)
        cost *= math.ceil(vector.lanes / self._native)
        for loop in reversed(inner):
            if loop.per_row or loop.extent > TINY_EXTENT or cost * loop.extent > _MAX_BODY_COST:
                break
            loop.unrolled, cost = True, cost * loop.extent
        if self._can_mask(vector):
            vector.interior = self._interior(vector)
            vector.masked = host().has_avx512 and 2 * cost > _MAX_BODY_COST
        return loops

    def _length(self, *loops: Loop) -> int:
        """The indices that loops run through each time they are entered."""
        return math.prod(min(x.extent, x.per_row * self._tile or x.extent) for x in loops)

    def _merge(self, loops: list[Loop]) -> None:
        """Join two loops wherever the outer one just carries on where the inner one ends."""
        strides = {access.position.strides for access in self._accesses}
        strides |= {node.strides for node in self._body if isinstance(node, Position)}
        for outer, inner in permutations(loops, 2):
            fills_vectors = outer.per_row * inner.extent * self._tile % self._native == 0
            if inner.per_row or self._scan in (outer.axis, inner.axis) or not fills_vectors:
                continue
            if all(s[outer.axis] == s[inner.axis] * inner.extent for s in strides):
                inner.per_row = outer.per_row * inner.extent
                inner.extent *= outer.extent
                loops.remove(outer)
                self._merge(loops)
                return

    def _ordered(self, others: list[Loop], vector: Loop) -> list[Loop]:
        """Memory order with the vectors innermost, unless a reduction can stay in registers."""
        reducing = [store for store in self._stores if not store.is_one_to_one]
        if not reducing:
            return self._ordered_for_transposes(others, vector)
        summed = [loop for loop in others if all(store.reduces(loop.axis) for store in reducing)]
        kept = [loop for loop in others if loop not in summed]
        is_cached = (
            self._length(*summed) <= _FEW_ROWS or self._length(*summed, vector) <= _CACHED_SIZE
        )
        fits = len(reducing) * self._length(vector) <= _spare_registers() * self._native
        if not (is_cached or fits or self._scan is not None):
            return [*others, vector]
        if all(store.reduces(vector.axis) for store in reducing):
            return [*kept, *summed, vector]
        return [*kept, vector, *summed]

    def _ordered_for_transposes(self, others: list[Loop], vector: Loop) -> list[Loop]:
        """If an access has its lanes far apart, let each run through its cache line at once."""
        for access in self._accesses:
            strides = access.position.strides
            consecutive = [loop for loop in others if strides[loop.axis] == 1]
            if consecutive and abs(strides[vector.axis]) >= _FAR_STRIDE:
                outer = [loop for loop in others if loop is not consecutive[0]]
                return [*outer, vector, consecutive[0]]
        return [*others, vector]

    def _lanes(self, vector: Loop, inner: Sequence[Loop], cost: int) -> int:
        """One machine vector, or for a reduction several, each with its own accumulator."""
        vectors = 1
        if any(store.reduces([vector, *inner][-1].axis) for store in self._stores):
            # A sum over many rows takes whole rows at a time, to read them in memory order.
            takes_rows = self._length(*inner) > _FEW_ROWS and not vector.per_row
            most = _spare_registers() if takes_rows else _LATENCY_VECTORS
            vectors = power_of_two(max(1, min(most, _MAX_BODY_COST // cost)))
        lanes = min(self._native * vectors, power_of_two(2 * vector.extent - 1))
        return math.gcd(lanes, vector.per_row * self._tile)

    def _can_mask(self, vector: Loop) -> bool:
        axis = vector.axis
        return (
            host().has_masked_loads
            and vector.lanes > 1
            and not any(is_scattered(access, axis) for access in self._accesses)
            and all(s.reduces(axis) or _is_consecutive(s.target, axis) for s in self._stores)
        )

    def _interior(self, vector: Loop) -> range | None:
        """The indices between the edges at which masked pieces begin and end, if they are many."""
        edges = {
            edge - node.position.offset
            for node in self._body
            if isinstance(node, Inside)
            and node.position.strides == along(vector.axis, self._stores[0].shape).strides
            for edge in (0, node.extent)
        }
        start = max([0, *(edge for edge in edges if 2 * edge < vector.extent)])
        stop = min([vector.extent, *(edge for edge in edges if 2 * edge >= vector.extent)])
        is_long = stop - start >= LONG_INTERIOR * vector.lanes
        return range(start, stop) if edges and is_long else None


def _spare_registers() -> int:
    return host().registers // 2
