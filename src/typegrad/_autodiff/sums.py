"""The running sums of a backward sweep.

Reading k entries of a vector must not cost k dense cotangents, so the terms of partial reads are
sparse, and are summed in a single pass.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._autodiff.records import Node
from typegrad._autodiff.tangents import Masked, Tangent, masked, plus_any, value_of
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Raw, Shape, Tape, filled
from typegrad._ops.indexing import Scattered, add_at
from typegrad._ops.products import Outer, matmul, outer
from typegrad._ops.shaping import Placed, embed, stack, swap_last
from typegrad._ops.tapes import Stored, store

Sparse = Placed | Scattered | Stored | Outer
SPARSE = frozenset([Placed, Scattered, Stored, Outer])


class Sums:
    """The cotangents gathered so far in one backward sweep.

    A *plain* sweep has no masks, and meets only NumPy's arrays and numbers.
    """

    __slots__ = ("careful", "is_plain", "piles", "totals")

    def __init__(self, careful: bool, is_plain: bool) -> None:
        self.careful = careful
        self.is_plain = is_plain
        self.totals: dict[Node, Tangent] = {}
        self.piles: dict[Node, _Pile] = {}

    def add(self, node: Node, term: Tangent) -> None:
        totals, kind = self.totals, type(term)
        if kind is np.ndarray and self.is_plain:
            totals[node] = totals[node] + term if node in totals else term
        elif (type(term.value) if kind is Masked else kind) not in SPARSE:
            totals[node] = plus_any(totals[node], term) if node in totals else term
        else:
            pile = self.piles.get(node)
            if pile is None:
                pile = self.piles[node] = _Pile()
            if self.is_plain and (kind is Placed or (kind is Scattered and term.is_quick)):
                if pile.array is None:
                    pile.array = np.zeros(node.shape, node.dtype)
                term.add_to(pile.array)
            elif pile.hold(term) > 4 * math.prod(node.shape):
                totals[node] = self.take(node)

    def add_each(self, nodes: Sequence[Node | None], terms: Sequence[Tangent]) -> None:
        for node, term in zip(nodes, terms):
            if node is not None and term is not None:
                self.add(node, term)

    def take(self, node: Node) -> Tangent:
        """Remove and give the sum for `node`."""
        total, pile = self.totals.pop(node, None), self.piles.pop(node, None)
        if pile is None:
            return total
        if pile.array is not None:
            total = pile.array if total is None else np.add(pile.array, total, pile.array)
        return _assembled(total, pile.waiting, node.shape) if pile.waiting else total


class _Pile:
    """The sparse terms of one cotangent."""

    array: Raw = None  # Only this pile refers to it, so terms are added to it in place.
    waiting: Sequence[Sparse | Masked] = ()
    _size = 0

    def hold(self, term: Sparse | Masked) -> int:
        """Keep a term for later, and say how many entries are waiting."""
        if not isinstance(self.waiting, list):
            self.waiting = []
        self.waiting.append(term)
        self._size += math.prod(value_of(term).value.shape)
        return self._size


def _assembled(total: Tangent, terms: Sequence[Any], shape: Shape) -> Tangent:
    """Add sparse terms, which may be masked, to a total of that shape."""
    value = _added(value_of(total), list(map(value_of, terms)), shape)
    if set(map(type, terms if total is None else [total, *terms])) != {Masked}:
        return value
    touched = None if total is None else total.touched
    return masked(value, _added(touched, [term.touched for term in terms], shape))


def _added(total: Raw | None, terms: Sequence[Sparse], shape: Shape) -> Raw:
    dtype = terms[0].value.dtype
    placed = [term for term in terms if type(term) is Placed]
    if placed:
        pieces, windows = zip(*placed)
        dense = embed(*pieces, windows=windows, shape=shape)
        total = dense if total is None else total + dense
        if len(placed) == len(terms):
            return total
    if products := [term for term in terms if type(term) is Outer]:
        dense = _sum_of_products(products)
        total = dense if total is None else total + dense
    for term in terms:
        if isinstance(term, Stored):
            total = store(Tape(shape, dtype) if total is None else total, term.slot, term.value)
    for value, indices, axis in _merged([term for term in terms if isinstance(term, Scattered)]):
        total = filled(shape, dtype, 0) if total is None else total
        total = add_at(total, value, *indices, axis=axis)
    return total


def _sum_of_products(terms: Sequence[Outer]) -> Raw:
    if len(terms) == 1:
        return outer(*terms[0])
    columns, rows = zip(*terms)
    return matmul(swap_last(stack(columns)), stack(rows))


def _merged(terms: list[Scattered]) -> list[Scattered]:
    """Stack like scatters into one, since each costs NumPy a copy. Machine code needs none."""
    if len(terms) < 2 or current_stage() is not None:
        return terms
    groups: dict[tuple[Any, ...], list[Scattered]] = defaultdict(list)
    for term in terms:
        groups[term.axis, *(index.shape for index in term.indices)].append(term)
    merged = []
    for (axis, *shapes), group in groups.items():
        if len(group) == 1 or len(set(map(len, shapes))) > 1:
            merged += group
        else:
            indices = [stack(alike) for alike in zip(*(term.indices for term in group))]
            merged.append(Scattered(stack([term.value for term in group], axis), indices, axis))
    return merged
