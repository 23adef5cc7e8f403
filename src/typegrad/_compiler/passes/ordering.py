"""Sort short rows by counting, which runs in vectors and needs no call into Python."""

from __future__ import annotations

import math

import numpy as np

from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import INT, Raw, zeros
from typegrad._ops import elementwise as ops
from typegrad._ops.indexing import set_at
from typegrad._ops.matrices import as_columns, as_rows, row_sums
from typegrad._ops.ordering import sort
from typegrad._ops.shaping import broadcast_to, flatten, reshape

# What NumPy takes to start and for each entry, in comparisons.
_CALL_COST = 10_000
_ENTRY_COST = 20


@rule("sort", "argsort")
def sorted_by_rank(facts: Facts, made: Made) -> Raw | None:
    """An entry's place is the number of those that go before it. Ties keep their order."""
    (x,) = made.args
    *stack, n = x.shape
    if facts.readable or 0 in x.shape or (n - _ENTRY_COST) * math.prod(x.shape) > _CALL_COST:
        return None
    own, other, places = as_columns(x), as_rows(x), np.arange(n)
    is_earlier = places < places[:, None]
    goes_before = (other < own) | (ops.equal(other, own) & is_earlier)
    if x.dtype.kind == "f":
        goes_before = goes_before | (ops.isnan(own) & (~ops.isnan(other) | is_earlier))
    starts = n * np.arange(math.prod(stack)).reshape(*stack, 1)
    targets = flatten(row_sums(as_dtype(goes_before, INT)) + starts)
    moved = flatten(x if made.primitive is sort else broadcast_to(places, x.shape))
    return reshape(set_at(zeros(moved), moved, targets, axis=0), x.shape)
