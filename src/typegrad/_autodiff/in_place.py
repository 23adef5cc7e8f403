"""Scale and add large cotangents without new arrays, in a sweep that has only plain arrays.

NumPy writes a result over a large operand if nothing else refers to it. So the operands here
have no names: each is popped from a list of one, and whatever is still shared is left alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Final

import numpy as np

from typegrad._autodiff.tangents import Tangent, factors_of, plus, reduced, scale
from typegrad._core.tracing import FLOAT64, Raw

LEAST_REUSED_BYTES: Final = 256 * 1024  # NumPy reuses no smaller operand.


def pull_in_place(
    held: list[Raw], parents: Sequence[Any], partials: Sequence[Raw], totals: dict[Any, Tangent]
) -> None:
    """Add the one cotangent in `held`, times each partial, to the total of that parent."""
    for count, (parent, partial) in enumerate(zip(parents, partials), start=1):
        term = held if count == len(parents) else held.copy()
        if not parent.shape and suit_dot(term[0], partial):
            term.append(np.vdot(term.pop(), partial))
        else:
            for factor in factors_of(partial):
                _multiply(term, factor)
        term.append(reduced(term.pop(), parent.shape, parent.dtype))
        if type(totals.get(parent)) is np.ndarray:
            totals[parent] = totals.pop(parent) + term.pop()
        else:
            totals[parent] = plus(totals.get(parent), term.pop())


def _multiply(held: list[Raw], factor: Raw) -> None:
    needs_no_pass = (type(factor) is float and factor == 1.0) or not any(held[0].strides)
    held.append(scale(held.pop(), factor, False) if needs_no_pass else held.pop() * factor)


def suit_dot(a: Raw, b: Raw) -> bool:
    """Whether BLAS can sum the products in one pass. In float32 it would lose digits."""
    is_alike = type(b) is np.ndarray and a.shape == b.shape and a.dtype == b.dtype == FLOAT64
    return bool(is_alike and a.flags.c_contiguous and b.flags.c_contiguous)
