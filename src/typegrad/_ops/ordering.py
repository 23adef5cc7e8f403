"""Sorting along the last axis, and searching what is sorted."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from typegrad._core.primitive import Discrete, as_dtype
from typegrad._core.tracing import BOOL, INT, Raw, Spec, Tracer, filled, ones, zeros
from typegrad._ops import elementwise as ops
from typegrad._ops.indexing import add_at, take
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.reductions import cumsum
from typegrad._ops.sequences import head, tail
from typegrad._ops.shaping import flatten, reshape, total
from typegrad._ops.shortcuts import constant, is_surely_false
from typegrad._ops.slicing import concatenate

_LEAST_RESORTED = 4096


class _Argsort(LibraryRoutine, Discrete):
    may_raise = False

    @staticmethod
    def routine(x: Raw, *, stable: bool) -> Raw:
        return x.argsort(kind="stable" if stable else None).astype(np.int64, copy=False)

    def evaluate(self, x: Raw, *, stable: bool) -> Raw:
        n = x.shape[-1]
        if not (stable and _LEAST_RESORTED <= n < 2**31):
            return self.routine(x, stable=stable)
        # Only NumPy's unstable sorts run in vectors. A second one puts ties in order.
        order = self.routine(x, stable=False)
        values = np.take_along_axis(x, order, -1)
        rises = (head(values) != tail(values)) & ~np.isnan(head(values))
        if rises.all():
            return order
        order[..., 1:] += n * rises.cumsum(-1)
        return np.sort(order) % n

    def infer(self, x: Raw, *, stable: bool) -> Spec:
        return Spec(x.shape, INT)


class _Sort(LibraryRoutine):
    """Of at least two entries."""

    may_raise = False

    @staticmethod
    def routine(x: Raw) -> Raw:
        return np.sort(x)

    def infer(self, x: Raw) -> Spec:
        return Spec(x.shape, x.dtype)

    def jvp(self, tangents: Sequence[Raw], y: Raw, x: Raw) -> Raw:
        stack, n = x.shape[:-1], x.shape[-1]
        order = argsort(x, stable=False)
        if stack:
            order = order + n * np.arange(math.prod(stack)).reshape(*stack, 1)
        moved = take(flatten(tangents[0]), flatten(order), axis=0)
        is_tied = ops.equal(head(y), tail(y))
        if not is_surely_false(is_tied):
            starts = concatenate([filled((*stack, 1), BOOL, True), ~is_tied], len(stack))
            runs = cumsum(as_dtype(flatten(starts), INT), axis=0, reverse=False) - 1
            moved = _run_sums(moved, runs) / _run_sums(ones(moved), runs)
        return reshape(moved, x.shape)


def _run_sums(x: Raw, runs: Raw) -> Raw:
    """In place of each entry, the sum of those with the same number in `runs`."""
    return take(add_at(zeros(x), x, runs, axis=0), runs, axis=0)


argsort = _Argsort("argsort")
sort = _Sort("sort")


def search(table: Raw, x: Raw, *, right: bool) -> Raw:
    """How many entries of an ascending vector lie below each of `x`, or with `right` not above."""
    table, x = constant(table), constant(x)
    if not isinstance(table, Tracer) and not isinstance(x, Tracer):
        return table.searchsorted(x, "right" if right else "left").astype(INT, copy=False)
    # A bisection whose steps are known in advance compiles, and works on batches.
    is_after = ops.less_equal if right else ops.less
    size = table.shape[0]
    low, length = filled(x.shape, INT, 0), size + 1
    while (half := length // 2) > 0:
        entry = take(table, low + (half - 1), axis=0)
        low = low + ops.where(is_after(entry, x), np.int64(half), np.int64(0))
        length -= half
    # A NaN is sorted last.
    of_nan = np.int64(size) if right else total(as_dtype(~ops.isnan(table), INT))
    return ops.where(ops.isnan(x), of_nan, low)
