"""Ways to spare work where values are at hand. Staged values get the full formula."""

from __future__ import annotations

import numpy as np

from typegrad._core.ir import Var
from typegrad._core.tracing import Raw, Tracer, innermost_value
from typegrad._ops.elementwise import stop_gradient, where


def constant(x: Raw) -> Raw:
    """`x` without its derivatives."""
    return stop_gradient.unary(x) if isinstance(x, Tracer) else x


def is_surely_false(mask: Raw) -> bool:
    """Whether a mask is at hand, and none of its entries is true."""
    return not isinstance(mask, Tracer) and not np.count_nonzero(mask)


def is_moderate(x: Raw, limit: float) -> bool:
    """Whether `x`, or its whole batch, is seen to lie between `limit` and its inverse."""
    value = innermost_value(x)
    if isinstance(value, Var):
        return False
    is_within = (value < limit) & (value > 1 / limit)
    return bool(np.count_nonzero(is_within) == value.size if value.ndim else is_within)


def where_rare(condition: Raw, special: Raw, usual: Raw) -> Raw:
    """`where`, for a condition that seldom holds. `usual` has the shape of the result."""
    return usual if is_surely_false(condition) else where(condition, special, usual)
