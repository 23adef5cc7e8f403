"""Determinants, whose derivatives of every order exist at singular matrices too."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Unknown
from typegrad._core.tracing import Raw, Spec
from typegrad._ops.cyclic import cross_product, turned
from typegrad._ops.indexing import take
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.matrices import matrix_sums, row_sums
from typegrad._ops.shaping import reshape, sum_to, swap_last
from typegrad._ops.solving import inverse


class _Slogdet(LibraryRoutine):
    several_outputs = True
    may_raise = False

    @staticmethod
    def routine(a: Raw) -> list[Raw]:
        return list(np.linalg.slogdet(a))

    def infer(self, a: Raw) -> list[Spec]:
        return [Spec(a.shape[:-2], a.dtype)] * 2

    def jvp(self, tangents: Sequence[Raw], result: Raw, a: Raw) -> list[Raw]:
        return [None, matrix_sums(tangents[0] * inverse(swap_last(a)))]


class _Det(LibraryRoutine):
    may_raise = False
    replays = True

    @staticmethod
    def routine(a: Raw) -> Raw:
        return np.linalg.det(a)

    def infer(self, a: Raw) -> Spec:
        return Spec(a.shape[:-2], a.dtype)

    def jvp(self, tangents: Sequence[Raw], result: Raw, a: Raw) -> Raw:
        return matrix_sums(tangents[0] * self.cofactors(a))

    def cofactors(self, a: Raw) -> Raw:
        return _cofactors(a)


class _SmallDet(_Det):
    """Of size 2 or 3, where the expansion compiles to a few multiplications."""

    def evaluate(self, a: Raw) -> Raw:
        first, *others = (take(a, np.int64(i), axis=a.ndim - 2) for i in range(a.shape[-1]))
        if len(others) == 2:
            return row_sums(first * cross_product(*others))
        return row_sums(first * (turned(others[0], -1) * np.array([1, -1], a.dtype)))

    formula = evaluate

    def cofactors(self, a: Raw) -> Raw:
        below = turned(a, -2)
        if a.shape[-1] == 3:
            return cross_product(below, turned(below, -2))
        return turned(below, -1) * np.array([[1, -1], [-1, 1]], a.dtype)


def products_of_others(s: Raw, count: int) -> Raw:
    """For each choice of `count` entries, the product of the rest; 0 if one is chosen twice."""
    picks = np.indices((s.shape[-1],) * count, sparse=True)

    def sum_of_others(x: Raw) -> Raw:
        everything = x.sum(-1).reshape(x.shape[:-1] + (1,) * count)
        return everything - sum(x[..., pick] for pick in picks)

    is_nonzero = sum_of_others(s == 0) == 0
    for first, second in itertools.combinations(picks, 2):
        is_nonzero = is_nonzero & (first != second)
    logs = np.log(np.where(s == 0, 1, s), dtype=np.float64)
    return np.where(is_nonzero, np.exp(sum_of_others(logs)), 0)


def cofactors_of_diagonal(s: Raw, directions: Sequence[Raw]) -> Raw:
    """Leibniz's formula over the rows that are differentiated: one, and one per direction."""
    rows = range(len(directions) + 1)
    weights, result = products_of_others(s, len(rows)), 0
    for columns in itertools.permutations(rows):
        operands: list[Any] = [weights, [..., *rows]]
        for row, direction in enumerate(directions, 1):
            operands += [direction, [..., row, columns[row]]]
        if columns[0]:
            term = np.einsum(*operands, [..., 0, columns[0]])
        else:
            term = np.einsum(*operands, [..., 0])[..., None] * np.eye(s.shape[-1])
        swaps = sum(i > j for i, j in itertools.combinations(columns, 2))
        result = result + (-1) ** swaps * term
    return result


class _Cofactors(LibraryRoutine):
    """`(a, *directions)`: the gradient of `det`, differentiated once along each direction.

    It is linear and symmetric in the directions and its own cotangent. Leading axes broadcast.
    """

    may_raise = False

    @staticmethod
    def routine(a: Raw, *directions: Raw) -> Raw:
        # Determinant and inverse must come from the same elimination, whose rounding then cancels.
        # A subnormal determinant has lost digits that the cofactors may still have.
        tiny = np.finfo(a.dtype).tiny
        if not directions and (abs(determinant := np.linalg.det(a)) >= tiny).all():
            plain = determinant[..., None, None] * np.linalg.inv(a).swapaxes(-1, -2)
            if np.isfinite(plain).all():
                return plain
        # In the basis of its singular vectors `a` is diagonal, where nothing need be inverted.
        is_finite = np.isfinite(a).all((-2, -1), keepdims=True)
        u, s, vt = np.linalg.svd(np.where(is_finite, a, 0))
        in_basis = [u.swapaxes(-1, -2) @ e @ vt.swapaxes(-1, -2) for e in directions]
        sign = np.sign(np.linalg.det(u @ vt))[..., None, None]
        result = sign * (u @ cofactors_of_diagonal(s, in_basis) @ vt)
        return np.where(is_finite, result, np.nan).astype(a.dtype)

    def infer(self, *args: Raw) -> Spec:
        return Spec(np.broadcast_shapes(*(x.shape for x in args)), args[0].dtype)

    def batch(self, size: int, batched: Sequence[bool], *args: Raw) -> Raw:
        return self(*(x if has else reshape(x, (1, *x.shape)) for x, has in zip(args, batched)))

    def jvp(self, tangents: Sequence[Raw], result: Raw, *args: Raw) -> Raw:
        # The tangent of `a` is one more direction, and that of a direction takes its place.
        terms = [
            self(*args[:at], tangent, *args[at + 1 :]) if at else self(*args, tangent)
            for at, tangent in enumerate(tangents)
            if tangent is not None
        ]
        return sum(terms[1:], terms[0])

    def transpose(self, cotangent: Raw, *args: Raw) -> list[Raw]:
        result = self(*(cotangent if isinstance(x, Unknown) else x for x in args))
        return [sum_to(result, x.shape) if isinstance(x, Unknown) else None for x in args]


slogdet = _Slogdet("slogdet")
_det = _Det("det")
_small_det = _SmallDet("small_det")
_cofactors = _Cofactors("cofactors")


def det(a: Raw) -> Raw:
    return (_small_det if a.shape[-1] in (2, 3) else _det)(a)
