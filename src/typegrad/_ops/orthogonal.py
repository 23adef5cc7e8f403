"""The QR factorisation, and the completion of orthonormal columns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._core.primitive import Discrete
from typegrad._core.tracing import Raw, Spec
from typegrad._ops import lapack
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.matrices import as_rows, block, identity, is_wide, tril, triu
from typegrad._ops.products import matmul
from typegrad._ops.shaping import swap_last
from typegrad._ops.slicing import concatenate
from typegrad._ops.solving import solve, solve_triangular


class _Qr(LibraryRoutine):
    """`(q, r)` in reduced form, of matrices that are not wider than tall."""

    several_outputs = True
    may_raise = False

    @staticmethod
    def routine(a: Raw) -> list[Raw]:
        return list(np.linalg.qr(a))

    @staticmethod
    def small(a: Raw) -> list[Raw]:
        q, packed = lapack.qr(a)
        return [q, triu(packed)]

    def infer(self, a: Raw) -> list[Spec]:
        return [Spec(a.shape, a.dtype), Spec((*a.shape[:-2], a.shape[-1], a.shape[-1]), a.dtype)]

    def jvp(self, tangents: Sequence[Raw], result: Sequence[Raw], a: Raw) -> list[Raw]:
        q, r = result
        x = swap_last(solve_triangular(r, swap_last(tangents[0]), lower=False, transposed=True))
        turned = matmul(swap_last(q), x)
        upper = triu(turned) + swap_last(tril(turned, -1))
        return [x - matmul(q, upper), triu(matmul(upper, r))]


class _ReflectorSigns(LibraryRoutine, Discrete):
    """The signs that make orthonormal columns those of a product of Householder reflections."""

    may_raise = False

    @staticmethod
    def routine(q: Raw) -> Raw:
        packed, scales = np.linalg.qr(q, mode="raw")
        signs = np.sign(packed.diagonal(0, -2, -1))
        # LAPACK skips the reflection of a column that is already in place.
        return np.where(scales == 0, -signs, signs)

    def infer(self, q: Raw) -> Spec:
        return Spec((*q.shape[:-2], q.shape[-1]), q.dtype)


_qr = _Qr("qr")
_reflector_signs = _ReflectorSigns("reflector_signs")


def qr(a: Raw) -> Sequence[Raw]:
    """The reduced QR factorisation."""
    if not is_wide(a):
        factors: list[Raw] = _qr(a)
        return factors
    m, n = a.shape[-2:]
    q, r = _qr(block(a, range(m), range(m)))
    return q, concatenate([r, matmul(swap_last(q), block(a, range(m), range(m, n)))], a.ndim - 1)


def completed(q: Raw) -> Raw:
    """Orthonormal columns, extended to a square orthogonal matrix as Householder's method does.

    The new columns are a formula in the old ones, so their derivative is that of what is computed.
    """
    *stack, m, n = q.shape
    if m == n:
        return q
    eye = identity(Spec((*stack, m, m), q.dtype))
    y = block(eye, range(m), range(n)) - q * as_rows(_reflector_signs(q))
    top, rest = (swap_last(block(y, rows, range(n))) for rows in (range(n), range(n, m)))
    others = block(eye, range(m), range(n, m)) - matmul(y, solve(top, rest))
    return concatenate([q, others], q.ndim - 1)
