"""Squared distances between the rows of two matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from typegrad._core.staging import current_stage
from typegrad._core.tracing import Raw, Spec, Tracer
from typegrad._ops import elementwise as ops
from typegrad._ops.library import LibraryRoutine
from typegrad._ops.matrices import as_columns, as_rows, block, row_sums
from typegrad._ops.products import matmul
from typegrad._ops.shaping import flatten, reshape, swap_last, total

# Up to these sizes, forming the differences beats a matrix product.
_MOST_DIFFERENCES = 1 << 14
_MOST_COMPILED_COORDINATES = 8


def distances_of_many(x: Raw, y: Raw) -> Raw:
    """Squared distances between the rows of two large matrices, in float64."""
    if x.shape[1] <= 16 or min(len(x), len(y)) <= 16:
        from scipy.spatial.distance import cdist

        return cdist(x, y, "sqeuclidean")
    # Expand the square, then redo the pairs in which that cancels more than two digits.
    centre = np.median(x[:: len(x) // 16], 0).astype(np.float64)
    p, q = x - centre, y - centre
    sizes = (p * p).sum(1)[:, None] + (q * q).sum(1)
    result = (-2 * p) @ q.T
    result += sizes
    sizes *= 0.01
    doubtful = ~(result > sizes)
    for row in doubtful.any(1).nonzero()[0]:
        result[row, doubtful[row]] = np.square(x[row] - y[doubtful[row]]).sum(1)
    return result


class _SquaredDistances(LibraryRoutine):
    may_raise = False
    replays = True

    @staticmethod
    def routine(x: Raw, y: Raw) -> Raw:
        rows, coordinates = x.shape[-2:]
        if rows * y.shape[-2] * coordinates <= _MOST_DIFFERENCES:
            # NumPy is quickest if the last axis is a long one.
            if coordinates > 16:
                return np.square(x[..., None, :] - y[..., None, :, :]).sum(-1)
            differences = np.subtract(x.mT[..., None], y.mT[..., None, :], order="C")
            return np.add.reduce(np.square(differences, differences), -3)
        if x.ndim == 2:
            return distances_of_many(x, y).astype(x.dtype, copy=False)
        result = np.empty((*x.shape[:-1], y.shape[-2]), x.dtype)
        for item in np.ndindex(x.shape[:-2]):
            result[item] = distances_of_many(x[item], y[item])
        return result

    def infer(self, x: Raw, y: Raw) -> Spec:
        return Spec((*x.shape[:-1], y.shape[-2]), x.dtype)

    def jvp(self, tangents: Sequence[Raw], result: Raw, x: Raw, y: Raw) -> Raw:
        if _count(x, y) <= _MOST_DIFFERENCES:
            dx, dy = tangents
            if dx is None or dy is None:
                moved = as_columns(swap_last(dx)) if dy is None else as_rows(swap_last(-dy))
            else:
                moved = _differences(dx, dy)
            return total(
                moved * _differences(_by_columns(2.0 * x), _by_columns(2.0 * y)), [x.ndim - 2]
            )
        fixed_x, fixed_y = ops.stop_gradient(x), ops.stop_gradient(y)
        centre = _typical_row(fixed_x)
        # Coincident points are their own centre: their slope is exactly zero, however it is
        # magnified later, and yet it has a derivative.
        at_contact = 0.0
        if isinstance(x, Tracer) or isinstance(y, Tracer):
            at_contact = _slopes(x - fixed_x, y - fixed_y, *tangents)
        apart = _slopes(x - centre, y - centre, *tangents)
        return ops.where(ops.equal(result, 0.0), at_contact, apart)


def _count(x: Raw, y: Raw) -> int:
    return math.prod([*x.shape[-2:], y.shape[-2]])


def _by_columns(x: Raw) -> Raw:
    """`x` with each column in one piece of memory, so that NumPy's loops run along the points."""
    columns = swap_last(x)
    return swap_last(reshape(flatten(columns), columns.shape))


def _differences(x: Raw, y: Raw) -> Raw:
    """Indexed by coordinate, row of `x` and row of `y`."""
    return ops.subtract(as_columns(swap_last(x)), as_rows(swap_last(y)))


def _typical_row(x: Raw) -> Raw:
    """The median of three rows. Measured from there, the points lose few digits in products."""
    n, columns = x.shape[-2], range(x.shape[-1])
    a, b, c = (block(x, range(i, i + 1), columns) for i in (0, n // 2, n - 1))
    median = ops.maximum(ops.minimum(a, b), ops.minimum(ops.maximum(a, b), c))
    return ops.where(ops.isfinite(median), median, 0.0)


def _slopes(x: Raw, y: Raw, dx: Raw, dy: Raw) -> Raw:
    """`2 (x[i] - y[j]) . (dx[i] - dy[j])` for all pairs, without forming the differences."""
    x, y, terms = 2.0 * x, 2.0 * y, []
    if dx is not None:
        terms.append(as_columns(row_sums(dx * x)) + matmul(dx, swap_last(-y)))
    if dy is not None:
        terms.append(as_rows(row_sums(dy * y)) + matmul(-x, swap_last(dy)))
    return sum(terms[1:], terms[0])


_squared_distances = _SquaredDistances("sqdist")


def squared_distances(x: Raw, y: Raw) -> Raw:
    fuses = x.shape[1] <= _MOST_COMPILED_COORDINATES or _count(x, y) <= _MOST_DIFFERENCES
    if fuses and current_stage():
        return total(ops.power(_differences(x, y), 2.0), [0])
    return _squared_distances(x, y)
