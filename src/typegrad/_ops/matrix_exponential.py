"""The matrix exponential.

Its derivative at `a` along `e` is the upper right block of the exponential of `[[a, e], [0, a]]`.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._core.tracing import Raw, Spec
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.matrices import block, from_blocks
from typegrad._ops.shaping import swap_last


class _Expm(LibraryRoutine):
    may_raise = False
    replays = True

    @staticmethod
    def routine(a: Raw) -> Raw:
        from scipy.linalg import expm

        return expm(a) if a.size else a

    def infer(self, a: Raw) -> Spec:
        return Spec(a.shape, a.dtype)

    def jvp(self, tangents: Sequence[Raw], result: Raw, a: Raw) -> Raw:
        return _derivative(a, tangents[0])


class _Derivative(LibraryRoutine):
    """`(a, e)`: the derivative at `a` along `e`."""

    may_raise = False

    @staticmethod
    def routine(a: Raw, e: Raw) -> Raw:
        from scipy.linalg import expm, expm_frechet

        if not a.size:
            return e
        n = a.shape[-1]
        # A large direction would cause needless squarings, which lose accuracy.
        size = abs(e).max((-2, -1), keepdims=True)
        size[size == 0] = 1
        # SciPy's way takes half the time, but starts slowly and loses digits at large norms.
        if a.ndim == 2 and n >= 32 and abs(a).sum(0).max() < 1e3 and np.isfinite(size).all():
            slope: Raw = expm_frechet(a, e / size, compute_expm=False, check_finite=False)
            return slope.astype(a.dtype, copy=False) * size
        doubled = np.zeros((*a.shape[:-2], 2 * n, 2 * n), a.dtype)
        doubled[..., :n, :n] = doubled[..., n:, n:] = a
        doubled[..., :n, n:] = e / size / n
        return expm(doubled)[..., :n, n:] * n * size

    def infer(self, a: Raw, e: Raw) -> Spec:
        return Spec(a.shape, a.dtype)

    def jvp(self, tangents: Sequence[Raw], result: Raw, a: Raw, e: Raw) -> Raw:
        da, de = tangents
        terms = [] if de is None else [self(a, de)]
        if da is not None:
            n = a.shape[-1]
            shape, head, tail = (*a.shape[:-2], 2 * n, 2 * n), range(n), range(n, 2 * n)
            doubled = from_blocks(shape, (a, head, head), (e, head, tail), (a, tail, tail))
            moved = from_blocks(shape, (da, head, head), (da, tail, tail))
            terms.append(block(self(doubled, moved), head, tail))
        return sum(terms[1:], terms[0])

    def transpose(self, cotangent: Raw, a: Raw, e: Spec) -> list[Raw]:
        return [None, self(swap_last(a), cotangent)]


expm = _Expm("expm")
_derivative = _Derivative("expm_derivative")
