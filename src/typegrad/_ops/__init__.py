"""The primitives by family, each with its evaluation, shape, batching and derivative rule."""

# The core finds these families' primitives by name.
from typegrad._ops import (
    checks,
    elementwise,
    indexing,
    products,
    reductions,
    shaping,
    slicing,
    tapes,
)

__all__ = [
    "checks",
    "elementwise",
    "indexing",
    "products",
    "reductions",
    "shaping",
    "slicing",
    "tapes",
]
