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
from typegrad._ops.shaping import pad_rank, swap_last
from typegrad._ops.slicing import Placed, embed, stack
from typegrad._ops.tapes import Stored, store

Sparse = Placed | Scattered | Stored | Outer
SPARSE = frozenset([Placed, Scattered, Stored, Outer])
_LARGEST_FORMED = 256  # An outer product that costs less to form than to keep.


class Sums:
    """The cotangents gathered so far in one backward sweep, by the rank of their records.

    A *plain* sweep has no masks, and meets only NumPy's arrays and numbers.
    """

    __slots__ = ("by_rank", "careful", "is_plain")

    def __init__(self, careful: bool, is_plain: bool) -> None:
        self.careful = careful
        self.is_plain = is_plain
        self.by_rank: defaultdict[int, dict[Node, Tangent]] = defaultdict(dict)

    def add(self, node: Node, term: Tangent) -> None:
        totals, kind = self.by_rank[node.rank], type(term)
        if kind is np.ndarray and self.is_plain:
            totals[node] = totals[node] + term if node in totals else term
            return
        total = totals.get(node)
        if (type(term.value) if kind is Masked else kind) not in SPARSE:
            if total is not None:
                is_simple = self.is_plain or type(total) is Pile
                term = total + term if is_simple else plus_any(total, term)
            totals[node] = term
            return
        if kind is Outer and self.is_plain and term.value.size * term.row.size <= _LARGEST_FORMED:
            product = term.value[:, None] * term.row
            totals[node] = product if total is None else total + product
            return
        if type(total) is Pile:
            pile = total
        else:
            pile = totals[node] = Pile()
            pile.dense = total
        if self.is_plain and (kind is Placed or kind is Scattered):
            if pile.array is None:
                pile.array = np.zeros(node.shape, node.dtype)
            term.add_to(pile.array)
        elif pile.hold(term) > 4 * math.prod(node.shape):
            totals[node] = pile.summed(node.shape)

    def add_each(self, nodes: Sequence[Node | None], terms: Sequence[Tangent]) -> None:
        for node, term in zip(nodes, terms):
            if node is not None and term is not None:
                self.add(node, term)

    def take(self, node: Node) -> Tangent:
        """Remove and give the sum for `node`."""
        total = self.by_rank[node.rank].pop(node, None)
        return total.summed(node.shape) if type(total) is Pile else total


class Pile:
    """A sum that has sparse terms. Adding a dense term with `+` changes the pile itself."""

    dense: Tangent = None
    array: Raw = None  # Only this pile refers to it, so terms are added to it in place.
    _waiting: list[Sparse | Masked] | None = None
    _size = 0

    def __add__(self, term: Tangent) -> Pile:
        if self.array is None:
            self.dense = plus_any(self.dense, term)
        else:
            self.array += term
        return self

    def hold(self, term: Sparse | Masked) -> int:
        """Keep a sparse term for later, and say how many entries are waiting."""
        if self._waiting is None:
            self._waiting = []
        self._waiting.append(term)
        self._size += math.prod(value_of(term).value.shape)
        if type(term) is Outer:
            self._size += math.prod(term.row.shape)
        return self._size

    def summed(self, shape: Shape) -> Tangent:
        """The sum of all terms. It uses the pile up."""
        total = self.dense
        if self.array is not None:
            total = self.array if total is None else np.add(self.array, total, self.array)
        return _assembled(total, self._waiting, shape) if self._waiting else total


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
        if len(group) == 1:
            merged += group
        else:
            rank, columns = max(map(len, shapes)), zip(*(term.indices for term in group))
            indices = [pad_rank(stack(alike), rank) for alike in columns]
            merged.append(Scattered(stack([term.value for term in group], axis), indices, axis))
    return merged
