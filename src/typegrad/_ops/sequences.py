"""Running products and convolutions along the last axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Product, Unknown, as_dtype
from typegrad._core.tracing import Raw, Spec, filled, ones
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.reductions import cumsum
from typegrad._ops.slicing import along, concatenate, embed, whole


def head(x: Raw) -> Raw:
    """All but the last entry."""
    return along(x, x.ndim - 1, range(x.shape[-1] - 1))


def tail(x: Raw) -> Raw:
    """All but the first entry."""
    return along(x, x.ndim - 1, range(1, x.shape[-1]))


def _backwards(x: Raw) -> Raw:
    return along(x, x.ndim - 1, range(x.shape[-1])[::-1])


class _Cumprod(LibraryRoutine):
    """Of at least two entries."""

    may_raise = False
    replays = True

    @staticmethod
    def routine(x: Raw) -> Raw:
        return x.cumprod(-1)

    def infer(self, x: Raw) -> Spec:
        return Spec(x.shape, x.dtype)

    def jvp(self, tangents: Sequence[Raw], y: Raw, x: Raw) -> Raw:
        earlier = concatenate([filled((*x.shape[:-1], 1), x.dtype, 1), head(y)], x.ndim - 1)
        return _recurrence(tail(x), tangents[0] * earlier, reverse=False)


class _Recurrence(LibraryRoutine):
    """`(links, b)`: `y[i] = b[i] + links[i - 1] * y[i - 1]`, or the same from the other end."""

    may_raise = False
    has_factors = True

    @staticmethod
    def routine(links: Raw, b: Raw, *, reverse: bool) -> Raw:
        from scipy.linalg import blas

        y, n = np.array(b, order="C"), b.shape[-1]
        if n * n <= y.size:
            for i in range(n - 1)[:: -1 if reverse else 1]:
                source, target = (i + 1, i) if reverse else (i, i + 1)
                y[..., target] += links[..., i] * y[..., source]
            return y
        # A long recurrence is a triangular system with one band beside a diagonal of ones.
        tbsv = blas.dtbsv if b.dtype == np.float64 else blas.stbsv
        bands = np.zeros((2, n), b.dtype, order="F")
        beside = bands[1, :-1] if reverse else bands[0, 1:]
        for item in np.ndindex(b.shape[:-1]):
            beside[:] = -links[item]
            y[item] = tbsv(1, bands, y[item], lower=reverse, trans=1, diag=1)
        return y

    def infer(self, links: Raw, b: Raw, *, reverse: bool) -> Spec:
        return Spec(b.shape, b.dtype)

    def jvp(self, tangents: Sequence[Raw], y: Raw, links: Raw, b: Raw, *, reverse: bool) -> Raw:
        d_links, db = tangents
        if d_links is not None:
            *stack, positions = whole(y.shape)
            passed = d_links * (tail(y) if reverse else head(y))
            place = (*stack, positions[:-1] if reverse else positions[1:])
            passed = embed(passed, windows=(place,), shape=y.shape)
            db = passed if db is None else db + passed
        return self(links, db, reverse=reverse)

    def transpose(self, cotangent: Raw, links: Raw, b: Spec, *, reverse: bool) -> list[Raw]:
        return [None, self(links, cotangent, reverse=not reverse)]

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        reverse = params["reverse"] != (source == -1)
        reached = cumsum(mask, axis=mask.ndim - 1, reverse=reverse)
        if target != 0:
            return reached
        return tail(reached) if reverse else head(reached)


class _Convolve(LibraryRoutine, Product):
    """`(a, b)`: all overlaps if `full`, or else those in which the shorter lies wholly."""

    may_raise = False

    @staticmethod
    def routine(a: Raw, b: Raw, *, full: bool) -> Raw:
        mode: Any = "full" if full else "valid"
        if a.ndim == 1:
            return np.convolve(a, b, mode)
        a, b = (a, b) if a.shape[-1] >= b.shape[-1] else (b, a)
        n, m = a.shape[-1], b.shape[-1]
        if not full:
            windows = np.lib.stride_tricks.sliding_window_view(a, m, -1)
            return np.einsum("...ij,...j->...i", windows, b[..., ::-1])
        result = np.zeros((*a.shape[:-1], n + m - 1), a.dtype)
        for j in range(m):
            result[..., j : j + n] += a * b[..., j, None]
        return result

    def infer(self, a: Raw, b: Raw, *, full: bool) -> Spec:
        n, m = a.shape[-1], b.shape[-1]
        return Spec((*a.shape[:-1], n + m - 1 if full else abs(n - m) + 1), a.dtype)

    def transpose(self, cotangent: Raw, a: Raw, b: Raw, *, full: bool) -> list[Raw]:
        unknown, other = (a, b) if isinstance(a, Unknown) else (b, a)
        return [self._adjoint(cotangent, unknown.shape[-1], other, full=full)] * 2

    def _adjoint(self, cotangent: Raw, length: int, other: Raw, *, full: bool) -> Raw:
        """The cotangent of the operand that has this length."""
        return self(cotangent, _backwards(other), full=not full and length >= other.shape[-1])

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        # Count the products that link each entry of the target to a marked one.
        roles = [ones(x) for x in (*args, self.infer(*args, **params))]
        roles[source] = as_dtype(mask, roles[source].dtype)
        a, b, result = roles
        if target == -1:
            return self(a, b, **params) > 0.0
        return self._adjoint(result, roles[target].shape[-1], (b, a)[target], **params) > 0.0


cumprod = _Cumprod("cumprod")
_recurrence = _Recurrence("recurrence")
convolve = _Convolve("convolve")
