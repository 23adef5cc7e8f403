"""Factor one small matrix by calling LAPACK directly, which starts far sooner than `np.linalg`.

Larger ones stay with NumPy, because SciPy's threads would compete with those of its products.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.tracing import FLOAT64, DType, Raw

_MOST_ENTRIES = 1024


@functools.cache
def function(name: str, dtype: DType = FLOAT64) -> Any:
    """A routine of LAPACK or BLAS. SciPy's slow import waits until one is needed."""
    from scipy.linalg import get_blas_funcs, get_lapack_funcs

    return (get_blas_funcs if name in ("trsm", "trsv") else get_lapack_funcs)(name, dtype=dtype)


def suits(arrays: Sequence[Raw]) -> bool:
    """Whether all are small matrices in float64, in which NumPy factors float32 too."""
    for x in arrays:
        if x.ndim != 2 or not 0 < x.size <= _MOST_ENTRIES or x.dtype != FLOAT64:
            return False
    return True


def cholesky(a: Raw) -> Raw:
    upper, failed = function("potrf")(a.T)  # LAPACK reads by columns.
    if failed:
        raise np.linalg.LinAlgError
    return upper.T


def solve(a: Raw, b: Raw) -> Raw:
    _, _, x, failed = function("gesv")(a, b)
    if failed:
        raise np.linalg.LinAlgError
    return x


def qr(a: Raw) -> tuple[Raw, Raw]:
    """For a matrix that is not wider than tall: Q, and a square whose upper triangle is R."""
    packed, scales, _, _ = function("geqrf")(a)
    return function("orgqr")(packed, scales)[0], packed[: len(scales)]
