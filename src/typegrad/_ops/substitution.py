"""Solve triangular systems of arrays quickly.

SciPy has the routines, but its threads compete with NumPy's when calls alternate, which halves
the speed of both. So SciPy gets only pieces too small for its threads, and NumPy the products.
"""

from __future__ import annotations

import numpy as np

from typegrad._core.tracing import Raw
from typegrad._ops import lapack

_MOST_UNTHREADED = 1023  # Entries on the right-hand side, in OpenBLAS's trsm.
_BLOCK = 64
_WORST_INVERTED = 1e3  # The condition of a block.


def substitute(a: Raw, b: Raw, lower: bool) -> Raw:
    """Solve `a @ x = b` for stacks of matrices, where `a` has no zero on its diagonal."""
    n, columns = b.shape[-2:]
    if not b.size or (a.ndim > 2 and n * columns < 64):
        return _by_rows(a, b, lower)
    solve = _by_blas if columns < 8 or n * columns < 4096 else _by_blocks
    if a.ndim == 2:
        return solve(a, b, lower)
    x = np.empty(b.shape, b.dtype)
    for item in np.ndindex(a.shape[:-2]):
        x[item] = solve(a[item], b[item], lower)
    return x


def _by_blas(a: Raw, b: Raw, lower: bool) -> Raw:
    # BLAS reads a matrix by columns, so it is given whichever of a and a.T needs no copy.
    flip = not a.flags.f_contiguous
    stored, is_lower = (a.T, not lower) if flip else (a, lower)
    n, columns = b.shape
    width = _MOST_UNTHREADED // n
    # Options go by position, since keywords take longer than a small system does.
    if columns == 1:
        return lapack.function("trsv", a.dtype)(stored, b[:, 0], 1, 0, is_lower, flip)[:, None]
    if columns <= width:
        return lapack.function("trsm", a.dtype)(1.0, stored, b.T, 1, is_lower, not flip).T
    a, width = a if stored.flags.f_contiguous else a.copy(), max(width, 1)
    parts = [_by_blas(a, b[:, i : i + width], lower) for i in range(0, columns, width)]
    return np.concatenate(parts, 1)


def _remaining(a: Raw, b: Raw, x: Raw, rows: slice, lower: bool) -> Raw:
    """Some rows of the right-hand side, less the part of the unknowns that are solved."""
    done = slice(0, rows.start) if lower else slice(rows.stop, a.shape[-1])
    if done.start >= done.stop:
        return b[..., rows, :]
    return b[..., rows, :] - a[..., rows, done] @ x[..., done, :]


def _bands(n: int, height: int, lower: bool) -> list[slice]:
    return [slice(top, top + height) for top in range(0, n, height)[:: 1 if lower else -1]]


def _by_rows(a: Raw, b: Raw, lower: bool) -> Raw:
    """Many small systems advance together."""
    x = np.empty(b.shape, b.dtype)
    for row in _bands(a.shape[-1], 1, lower):
        x[..., row, :] = _remaining(a, b, x, row, lower) / a[..., row, row]
    return x


def _by_blocks(a: Raw, b: Raw, lower: bool) -> Raw:
    """Multiply by the inverses of diagonal blocks, where that is as accurate as substituting."""
    x = np.empty(b.shape, b.dtype)
    for rows in _bands(len(a), _BLOCK, lower):
        block = (np.tril if lower else np.triu)(a[rows, rows])
        rest = _remaining(a, b, x, rows, lower)
        inverse, _ = lapack.function("trtri", a.dtype)(block, lower=lower)
        np.matmul(inverse, rest, out=x[rows])
        # The inverse's zeros would spread an infinity over its column, the first row included.
        is_finite = np.isfinite(x[rows.start]).all()
        if not (is_finite and abs(inverse).max() * abs(block).max() < _WORST_INVERTED):
            x[rows] = _by_blas(block, rest, lower)
    return x
