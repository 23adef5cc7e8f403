"""Eigenvalues, singular values and orthogonal factors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._core.primitive import Discrete, as_dtype
from typegrad._core.tracing import Raw, Spec
from typegrad._ops.elementwise import absolute, equal, stop_gradient, where
from typegrad._ops.matrices import (
    MatrixRoutine,
    as_columns,
    as_rows,
    block,
    diagonal,
    identity,
    mirrored,
    on_diagonal,
    row_sums,
    tril,
    triu,
)
from typegrad._ops.products import matmul
from typegrad._ops.reductions import greatest
from typegrad._ops.shaping import concatenate, swap_last
from typegrad._ops.solving import solve, solve_triangular

_UNRESOLVED_GAP = 16  # In rounding errors of the largest value.


def _shared(tangent: Raw, values: Raw) -> Raw:
    """Equal values share their tangents equally, and a NaN keeps its own."""
    is_tied = equal(as_columns(values), as_rows(values))
    is_tied = is_tied | on_diagonal(is_tied.shape)
    ties = row_sums(as_dtype(is_tied, values.dtype))
    return row_sums(where(is_tied, as_rows(tangent), 0.0)) / ties


def _over_gaps(x: Raw, values: Raw) -> Raw:
    """`x[i, j] / (values[j] - values[i])` off the diagonal. A gap within rounding gives NaN."""
    gaps = as_rows(values) - as_columns(values)
    largest = greatest(absolute(stop_gradient(values)), axes=(values.ndim - 1,))
    noise = as_columns(as_columns(largest)) * float(_UNRESOLVED_GAP * np.finfo(x.dtype).eps)
    is_own = on_diagonal(x.shape)
    # Adding NaN, where choosing it would do for the value, makes higher derivatives NaN too.
    gaps = gaps + where(absolute(gaps) <= noise, np.nan, x.dtype.type(0))
    return where(is_own, 0.0, x / where(is_own, 1.0, gaps))


class _Eigh(MatrixRoutine):
    """Ascending eigenvalues, and eigenvectors as columns. Only the lower triangle is read."""

    several_outputs = True

    @staticmethod
    def routine(a: Raw) -> list[Raw]:
        return list(np.linalg.eigh(a))

    def infer(self, a: Raw) -> list[Spec]:
        return [Spec(a.shape[:-1], a.dtype), Spec(a.shape, a.dtype)]

    def jvp(self, tangents: Sequence[Raw], result: Sequence[Raw], a: Raw) -> list[Raw]:
        if 0 in a.shape:
            return [None, None]
        values, vectors = result
        turned = matmul(swap_last(vectors), matmul(mirrored(tangents[0]), vectors))
        return [_shared(diagonal(turned), values), matmul(vectors, _over_gaps(turned, values))]


class _Svd(MatrixRoutine):
    """`(u, s, vh)` in reduced form, of matrices that are not wider than tall."""

    several_outputs = True

    @staticmethod
    def routine(a: Raw) -> list[Raw]:
        if not np.isfinite(a).all():
            raise np.linalg.LinAlgError("SVD did not converge")
        return list(np.linalg.svd(a, full_matrices=False))

    def infer(self, a: Raw) -> list[Spec]:
        stack, n = a.shape[:-2], a.shape[-1]
        return [Spec(shape, a.dtype) for shape in (a.shape, (*stack, n), (*stack, n, n))]

    def jvp(self, tangents: Sequence[Raw], result: Sequence[Raw], a: Raw) -> list[Raw]:
        if 0 in a.shape:
            return [None] * 3
        u, s, vh = result
        image = matmul(tangents[0], swap_last(vh))
        turned = matmul(swap_last(u), image)
        is_own = on_diagonal(turned.shape)
        sums = where(is_own, 1.0, as_rows(s) + as_columns(s))
        together = _over_gaps((turned + swap_last(turned)) * 0.5, s)
        opposed = where(is_own, 0.0, (turned - swap_last(turned)) * 0.5 / sums)
        du = matmul(u, together + opposed)
        if a.shape[-2] > a.shape[-1]:
            du = du + (image - matmul(u, turned)) / as_rows(s)
        return [du, _shared(diagonal(turned), s), matmul(swap_last(together - opposed), vh)]


class _Qr(MatrixRoutine):
    """`(q, r)` in reduced form, of matrices that are not wider than tall."""

    several_outputs = True
    may_raise = False

    @staticmethod
    def routine(a: Raw) -> list[Raw]:
        return list(np.linalg.qr(a))

    def infer(self, a: Raw) -> list[Spec]:
        return [Spec(a.shape, a.dtype), Spec((*a.shape[:-2], a.shape[-1], a.shape[-1]), a.dtype)]

    def jvp(self, tangents: Sequence[Raw], result: Sequence[Raw], a: Raw) -> list[Raw]:
        q, r = result
        x = swap_last(solve_triangular(r, swap_last(tangents[0]), lower=False, transposed=True))
        turned = matmul(swap_last(q), x)
        upper = triu(turned) + swap_last(tril(turned, -1))
        return [x - matmul(q, upper), triu(matmul(upper, r))]


class _ReflectorSigns(MatrixRoutine, Discrete):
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


class _PseudoInverse(MatrixRoutine):
    """`(a, p)`: the pseudo-inverse `p` of `a`, with its derivative at constant rank.

    That derivative exists at repeated singular values, where those of the factors do not.
    """

    may_raise = False

    @staticmethod
    def routine(a: Raw, p: Raw) -> Raw:
        return p

    formula = routine

    def infer(self, a: Raw, p: Raw) -> Spec:
        return Spec(p.shape, p.dtype)

    def jvp(self, tangents: Sequence[Raw], p: Raw, a: Raw, known: Raw) -> Raw:
        # The products are ordered for a tall `a`, so that none is square in its long side.
        da, gram = tangents[0], matmul(p, swap_last(p))
        left, right = matmul(gram, swap_last(da)), matmul(p, da)
        row_space = swap_last(right) - matmul(matmul(p, a), swap_last(right))
        return left + matmul(row_space - right - matmul(left, a), p)


eigh = _Eigh("eigh")
_svd = _Svd("svd")
_qr = _Qr("qr")
_reflector_signs = _ReflectorSigns("reflector_signs")
_pseudo_inverse = _PseudoInverse("pseudo_inverse")


def _is_wide(a: Raw) -> bool:
    return bool(a.shape[-2] < a.shape[-1])


def svd(a: Raw) -> tuple[Raw, Raw, Raw]:
    """The reduced singular value decomposition."""
    if _is_wide(a):
        v, s, ut = _svd(swap_last(a))
        return swap_last(ut), s, swap_last(v)
    u, s, vh = _svd(a)
    return u, s, vh


def qr(a: Raw) -> tuple[Raw, Raw]:
    """The reduced QR factorisation."""
    m, n = a.shape[-2:]
    q, r = _qr(block(a, range(m), range(min(m, n))))
    if _is_wide(a):
        r = concatenate([r, matmul(swap_last(q), block(a, range(m), range(m, n)))], a.ndim - 1)
    return q, r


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


def pseudo_inverse(a: Raw, tolerance: float | None) -> tuple[Raw, Raw, Raw]:
    """The pseudo-inverse, the singular values, and which exceed `tolerance` times the largest."""
    if _is_wide(a):
        p, s, kept = pseudo_inverse(swap_last(a), tolerance)
        return swap_last(p), s, kept
    u, s, vh = svd(a)
    sizes = stop_gradient(s)
    largest = as_columns(greatest(sizes, axes=(s.ndim - 1,))) if s.shape[-1] else sizes
    kept = above_rounding = sizes > largest * float(np.finfo(a.dtype).eps * a.shape[-2])
    if tolerance is not None:
        kept = sizes > largest * tolerance
        # What is cut off on purpose changes with `a` too.
        cut = above_rounding & ~kept
        parts = where(as_rows(cut), u * as_rows(s), 0.0), where(as_columns(cut), vh, 0.0)
        a = a - matmul(*parts)
    v = swap_last(stop_gradient(vh)) * as_rows(where(kept, 1.0 / sizes, 0.0))
    return _pseudo_inverse(a, matmul(v, swap_last(stop_gradient(u)))), s, kept
