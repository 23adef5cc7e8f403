"""Scale and add large cotangents without new arrays, in a sweep that has only plain arrays.

NumPy writes a result over a large operand if nothing else refers to it. So the operands here
have no names: each is popped from a list of one, and whatever is still shared is left alone.
"""

from __future__ import annotations

from typing import Final

import numpy as np

from typegrad._autodiff.records import Scaling
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.tangents import factors_of, reduced, scale
from typegrad._core.tracing import FLOAT64, Raw

LEAST_REUSED_BYTES: Final = 256 * 1024  # NumPy reuses no smaller operand.


def pull_in_place(held: list[Raw], node: Scaling, sums: Sums) -> None:
    """Add the one cotangent in `held`, times each partial, to the total of that parent."""
    for count, (parent, partial) in enumerate(zip(node.parents, node.partials), start=1):
        term = held if count == len(node.parents) else held.copy()
        if not parent.shape and suit_dot(term[0], partial):
            term.append(np.vdot(term.pop(), partial))
        else:
            for factor in factors_of(partial):
                _multiply(term, factor)
        term.append(reduced(term.pop(), parent.shape, parent.dtype))
        totals = sums.by_rank[parent.rank]
        totals[parent] = totals.pop(parent) + term.pop() if parent in totals else term.pop()


def _multiply(held: list[Raw], factor: Raw) -> None:
    needs_no_pass = (type(factor) is float and factor == 1.0) or not any(held[0].strides)
    held.append(scale(held.pop(), factor, False) if needs_no_pass else held.pop() * factor)


def suit_dot(a: Raw, b: Raw) -> bool:
    """Whether BLAS can sum the products in one pass. In float32 it would lose digits."""
    if type(b) is not np.ndarray or a.shape != b.shape or not a.dtype is b.dtype is FLOAT64:
        return False
    return bool(a.size <= 1024 or (a.flags.c_contiguous and b.flags.c_contiguous))
