"""Eigenvalues and singular values, their vectors, and the pseudo-inverse.

A decomposition is computed once, without a derivative. Each factor that is wanted then gets its
own from a `_Known` primitive, so that no rule runs for the others.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from typegrad._core.primitive import Discrete, as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.tracing import Raw, Spec, Tracer, ones
from typegrad._ops.elementwise import absolute, equal, trunc, where
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.matrices import (
    as_columns,
    as_rows,
    column_sums,
    is_wide,
    mirrored,
    on_diagonal,
    row_sums,
)
from typegrad._ops.products import matmul
from typegrad._ops.reductions import greatest
from typegrad._ops.shaping import swap_last
from typegrad._ops.shortcuts import constant, is_moderate, is_surely_false
from typegrad._ops.slicing import along
from typegrad._ops.transcendental import exp2, log2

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
    largest = greatest(absolute(constant(values)), axes=(values.ndim - 1,))
    noise = as_columns(as_columns(largest)) * float(_UNRESOLVED_GAP * np.finfo(x.dtype).eps)
    is_own = on_diagonal(x.shape)
    # Adding NaN, where choosing it would do for the value, makes higher derivatives NaN too.
    gaps = gaps + where(absolute(gaps) <= noise, np.nan, x.dtype.type(0))
    return where(is_own, 0.0, x / where(is_own, 1.0, gaps))


class _Known(LibraryRoutine):
    """`(a, *known)`: of several results that were computed from `a`, the one at `position`."""

    position: ClassVar[int]
    may_raise = False
    replays = True

    def evaluate(self, a: Raw, *known: Raw) -> Raw:
        return known[self.position]

    formula = evaluate

    def infer(self, a: Raw, *known: Raw) -> Spec:
        return Spec(known[self.position].shape, a.dtype)

    def jvp(self, tangents: Sequence[Raw], result: Raw, a: Raw, *known: Raw) -> Raw:
        return None if 0 in a.shape else self.moved(tangents[0], result, a, *known)

    def moved(self, da: Raw, result: Raw, a: Raw, *known: Raw) -> Raw:
        """The result's tangent. The other results have derivatives only through their own steps."""
        raise NotImplementedError


class _Eigh(LibraryRoutine, Discrete):
    """Ascending eigenvalues, and eigenvectors as columns. Only the lower triangle is read."""

    several_outputs = True

    @staticmethod
    def routine(a: Raw) -> list[Raw]:
        return list(np.linalg.eigh(a))

    def infer(self, a: Raw) -> list[Spec]:
        return [Spec(a.shape[:-1], a.dtype), Spec(a.shape, a.dtype)]


class _Eigenvalues(_Known):
    position = 0

    def moved(self, da: Raw, values: Raw, a: Raw, *known: Raw) -> Raw:
        vectors = _eigenvectors(a, *known)
        return _shared(column_sums(vectors * matmul(mirrored(da), vectors)), values)


class _Eigenvectors(_Known):
    position = 1

    def moved(self, da: Raw, vectors: Raw, a: Raw, *known: Raw) -> Raw:
        turned = matmul(swap_last(vectors), matmul(mirrored(da), vectors))
        return matmul(vectors, _over_gaps(turned, _eigenvalues(a, *known)))


class _Svd(LibraryRoutine, Discrete):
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


def _rotations(turned: Raw, s: Raw) -> tuple[Raw, Raw]:
    """How left and right vectors turn together and against each other, given `u.T @ da @ v`."""
    half, is_own = 0.5 * turned, on_diagonal(turned.shape)
    mirror, sums = swap_last(half), where(is_own, 1.0, as_rows(s) + as_columns(s))
    return _over_gaps(half + mirror, s), where(is_own, 0.0, (half - mirror) / sums)


class _LeftVectors(_Known):
    position = 0

    def moved(self, da: Raw, u: Raw, a: Raw, *known: Raw) -> Raw:
        s, image = _singular_values(a, *known), matmul(da, swap_last(_right_vectors(a, *known)))
        turned = matmul(swap_last(u), image)
        together, opposed = _rotations(turned, s)
        du = matmul(u, together + opposed)
        return du + (image - matmul(u, turned)) / as_rows(s) if a.shape[-2] > a.shape[-1] else du


class _SingularValues(_Known):
    position = 1

    def moved(self, da: Raw, s: Raw, a: Raw, *known: Raw) -> Raw:
        u, vh = _left_vectors(a, *known), _right_vectors(a, *known)
        return _shared(row_sums(matmul(swap_last(u), da) * vh), s)


class _RightVectors(_Known):
    position = 2

    def moved(self, da: Raw, vh: Raw, a: Raw, *known: Raw) -> Raw:
        turned = matmul(matmul(swap_last(_left_vectors(a, *known)), da), swap_last(vh))
        together, opposed = _rotations(turned, _singular_values(a, *known))
        return matmul(swap_last(together - opposed), vh)


class _PseudoInverse(_Known):
    """Its derivative at constant rank exists at repeated singular values, unlike the vectors'."""

    position = 0

    def moved(self, da: Raw, p: Raw, a: Raw, *known: Raw) -> Raw:
        # The products are ordered for a tall `a`, so that none is square in its long side.
        gram = matmul(p, swap_last(p))
        left, right = matmul(gram, swap_last(da)), matmul(p, da)
        row_space = swap_last(right) - matmul(matmul(p, a), swap_last(right))
        return left + matmul(row_space - right - matmul(left, a), p)


_eigh = _Eigh("eigh")
_eigenvalues = _Eigenvalues("eigenvalues")
_eigenvectors = _Eigenvectors("eigenvectors")
_svd = _Svd("svd")
_left_vectors = _LeftVectors("left_singular_vectors")
_singular_values = _SingularValues("singular_values")
_right_vectors = _RightVectors("right_singular_vectors")
_pseudo_inverse = _PseudoInverse("pseudo_inverse")


def _needs_no_vectors(a: Raw) -> bool:
    """Whether no derivative can be asked for. Without vectors, LAPACK may overlook a NaN."""
    return not isinstance(a, Tracer) and np.count_nonzero(np.isfinite(a)) == a.size


def eigh(a: Raw) -> tuple[Raw, Raw]:
    known = _eigh(a)
    return _eigenvalues(a, *known), _eigenvectors(a, *known)


def eigenvalues(a: Raw) -> Raw:
    return quietly(np.linalg.eigvalsh, a) if _needs_no_vectors(a) else _eigenvalues(a, *_eigh(a))


def svd(a: Raw) -> tuple[Raw, Raw, Raw]:
    """The reduced singular value decomposition."""
    if is_wide(a):
        v, s, ut = svd(swap_last(a))
        return swap_last(ut), s, swap_last(v)
    known = _svd(a)
    return _left_vectors(a, *known), _singular_values(a, *known), _right_vectors(a, *known)


def singular_values(a: Raw) -> Raw:
    if _needs_no_vectors(a):
        return quietly(np.linalg.svdvals, a)
    tall = swap_last(a) if is_wide(a) else a
    return _singular_values(tall, *_svd(tall))


class Inversion(NamedTuple):
    """A pseudo-inverse `scaled / unit`. Dividing last keeps derivatives in range at any scale."""

    scaled: Raw
    unit: Raw  # In the shape of a matrix with one entry.
    singular_values: Raw
    kept: Raw  # Which of them count.


def _unit_near(size: Raw) -> Raw:
    """A power of two, so that dividing by it changes no digit."""
    if is_moderate(size, 1e6):
        return ones(size)
    # The logarithm of the very largest numbers would round up, out of range.
    return exp2(trunc(0.999 * log2(where(size > 0.0, size, 1.0))))


def pseudo_inverse(a: Raw, tolerance: float | None) -> Inversion:
    """Singular values up to `tolerance` times the largest count as zero."""
    if is_wide(a):
        scaled, *rest = pseudo_inverse(swap_last(a), tolerance)
        return Inversion(swap_last(scaled), *rest)
    known = u, sizes, vh = _svd(a)
    s = _singular_values(a, *known)
    largest = along(sizes, sizes.ndim - 1, range(1)) if a.shape[-1] else as_columns(row_sums(sizes))
    unit = _unit_near(largest)
    kept = above_rounding = sizes > largest * float(np.finfo(a.dtype).eps * a.shape[-2])
    if tolerance is not None:
        kept = sizes > largest * tolerance
        # What is cut off on purpose changes with `a` too.
        cut = above_rounding & ~kept
        if not is_surely_false(cut):
            left = where(as_rows(cut), _left_vectors(a, *known) * as_rows(s), 0.0)
            a = a - matmul(left, where(as_columns(cut), _right_vectors(a, *known), 0.0))
    scaled = matmul(swap_last(vh) * as_rows(where(kept, unit / sizes, 0.0)), swap_last(u))
    unit = as_columns(unit)
    return Inversion(_pseudo_inverse(a / unit, scaled), unit, s, kept)
