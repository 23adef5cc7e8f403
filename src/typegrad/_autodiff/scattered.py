"""Sum the cotangents of many partial reads of one value in a single pass."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._autodiff.tangents import Masked, Tangent, masked, plus, value_of
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Raw, Shape, Tape, Tracer, filled
from typegrad._ops.indexing import Scattered, add_at
from typegrad._ops.products import Outer, matmul, outer
from typegrad._ops.shaping import Placed, embed, stack, swap_last
from typegrad._ops.tapes import Stored, store

Sparse = Placed | Scattered | Stored | Outer
SPARSE = frozenset([Placed, Scattered, Stored, Outer])


class Pile:
    """Sparse terms of one cotangent: reading k entries of a vector must not cost k dense ones."""

    __slots__ = ("_array", "_shape", "_waiting", "_waiting_size")

    def __init__(self, shape: Shape) -> None:
        self._shape = shape
        self._array: Raw = None  # Only this pile refers to it, so it is added to in place.
        self._waiting: list[Sparse | Masked] = []
        self._waiting_size = 0

    def add(self, term: Tangent) -> bool:
        """Take in a term, and say whether the pile now holds much more than its sum would."""
        if _adds_in_place(term, self._shape):
            if self._array is None:
                self._array = np.zeros(self._shape, term.value.dtype)
            term.add_to(self._array)
            return False
        self._waiting.append(term)
        self._waiting_size += math.prod(value_of(term).value.shape)
        return self._waiting_size > 4 * math.prod(self._shape)

    def added_to(self, total: Tangent) -> Tangent:
        """The sum of `total` and all terms. It uses the pile up."""
        if self._array is not None:
            if type(total) is np.ndarray:
                self._array += total
                total = None
            total = plus(total, self._array)
        return _assembled(total, self._waiting, self._shape) if self._waiting else total


def _adds_in_place(term: Tangent, shape: Shape) -> bool:
    """Whether a sparse term holds only arrays, and can go straight into an array of sums."""
    kind = type(term)
    if current_stage() or kind not in (Placed, Scattered) or isinstance(term.value, Tracer):
        return False
    for index in term.indices if kind is Scattered else ():
        # With several axes, an array of indices costs a whole pass, so such terms are merged.
        if isinstance(index, Tracer) or (index.ndim and len(shape) > 1):
            return False
    return True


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
