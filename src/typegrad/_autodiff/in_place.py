"""Scale and add large cotangents without new arrays, in a sweep that has only plain arrays.

An array is overwritten only if nothing else refers to it. So the arrays here have no names: each
is the one item of a list, and its count of references tells whether it is shared.
"""

from __future__ import annotations

import sys
from typing import Final

import numpy as np

from typegrad._autodiff.records import Scaling
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.tangents import factors_of, reduced, scale
from typegrad._core.threads import in_pieces
from typegrad._core.tracing import FLOAT64, Raw

LEAST_REUSED_BYTES: Final = 256 * 1024


def pull_in_place(held: list[Raw], node: Scaling, sums: Sums) -> None:
    """Add the one cotangent in `held`, times each partial, to the total of that parent."""
    for count, (parent, partial) in enumerate(zip(node.parents, node.partials), start=1):
        term = held if count == len(node.parents) else held.copy()
        totals, combine = sums.by_rank[parent.rank], np.add
        is_added = type(totals.get(parent)) is np.ndarray
        if is_added and type(partial) is float and partial == -1.0:
            combine = np.subtract  # type: ignore[assignment]
        elif not parent.shape and suit_dot(term[0], partial):
            term[0] = np.vdot(term[0], partial)
        else:
            for factor in factors_of(partial):
                _multiply(term, factor)
        term[0] = reduced(term[0], parent.shape, parent.dtype)
        if is_added:
            total = [totals.pop(parent)]
            out = total[0] if _is_own(total) else term[0] if _is_own(term) else None
            totals[parent] = in_pieces(combine, total.pop(), term.pop(), out=out)
            del out
        else:
            sums.add(parent, term.pop())


def _references(held: list[Raw]) -> int:
    return sys.getrefcount(held[0])


_UNSHARED = _references([object()])


def _is_own(held: list[Raw]) -> bool:
    return _references(held) == _UNSHARED and held[0].flags.owndata and held[0].flags.writeable


def _multiply(held: list[Raw], factor: Raw) -> None:
    if (type(factor) is float and factor == 1.0) or 0 in held[0].strides:
        held[0] = scale(held[0], factor, False)
    else:
        is_reused = _is_own(held) and np.result_type(held[0], factor) == held[0].dtype
        held[0] = in_pieces(np.multiply, held[0], factor, out=held[0] if is_reused else None)


def suit_dot(a: Raw, b: Raw) -> bool:
    """Whether BLAS can sum the products in one pass. In float32 it would lose digits."""
    if type(b) is not np.ndarray or a.shape != b.shape or not a.dtype is b.dtype is FLOAT64:
        return False
    return bool(a.size <= 1024 or (a.flags.c_contiguous and b.flags.c_contiguous))
