"""Cyclic shifts of very short axes, and the cross product that is made of them."""

import numpy as np

from typegrad._core.tracing import Raw
from typegrad._ops.elementwise import multiply, subtract
from typegrad._ops.indexing import take

_FOLLOWING = {2: np.array([1, 0]), 3: np.array([1, 2, 0])}


def turned(x: Raw, axis: int) -> Raw:
    """Each entry replaced by the next, cyclically, along a negative axis of size 2 or 3."""
    return take(x, _FOLLOWING[x.shape[axis]], axis=len(x.shape) + axis)


def cross_product(a: Raw, b: Raw) -> Raw:
    """Along the last axes, which have size 3."""
    return turned(subtract(multiply(a, turned(b, -1)), multiply(turned(a, -1), b)), -1)
