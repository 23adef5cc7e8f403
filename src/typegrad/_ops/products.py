"""The matrix product: of vectors and matrices, or of stacks of matrices of equal rank."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typegrad._core.primitive import Product, Unknown, as_dtype
from typegrad._core.tracing import DType, Raw, Shape, Spec
from typegrad._ops.elementwise import multiply
from typegrad._ops.shaping import reshape, sum_to, swap_last, total

_THIN = 64  # With no more columns, OpenBLAS's copy of the left factor costs as much as the product.
_LARGEST_DIRECT = 100**3  # Multiplications that it can do without that copy.


def _has_direct_kernel() -> bool:
    """Whether NumPy's BLAS multiplies small matrices in place, as OpenBLAS does with AVX-512."""
    config = np.show_config("dicts")
    blas = config.get("Build Dependencies", {}).get("blas", {}).get("name", "")
    found = config.get("SIMD Extensions", {}).get("found", ())
    return "openblas" in blas and ("X86_V4" in found or "AVX512_SKX" in found)


_USES_BANDS = _has_direct_kernel()  # Elsewhere they take up to twice as long.


def _as_matrices(a: Shape, b: Shape) -> tuple[Shape, Shape]:
    """The operands' shapes once a vector is a row on the left, or a column on the right."""
    return (a if len(a) > 1 else (1, *a)), (b if len(b) > 1 else (*b, 1))


class Outer(NamedTuple):
    """The outer product of `value` and `row`: a cotangent that waits to be summed with others."""

    value: Raw
    row: Raw


_identities: weakref.WeakValueDictionary[int, Raw] = weakref.WeakValueDictionary()


def identity(size: int, dtype: DType) -> Raw:
    """All directions of a vector. A batch of products with them is just the other factor."""
    matrix = np.eye(size, dtype=dtype)
    _identities[id(matrix)] = matrix
    return matrix


def is_identity(x: Raw) -> bool:
    return _identities.get(id(x)) is x


class _Matmul(Product):
    def evaluate(self, a: Raw, b: Raw) -> Raw:
        if a.shape[-1] == 1:
            return a * b if a.ndim > 1 and b.ndim > 1 else a @ b
        if a.ndim <= 2 and a.size + b.size < 4096:
            return a.dot(b)  # It starts sooner.
        if 0 in a.strides or 0 in b.strides:
            a, b = _blas_ready(a), _blas_ready(b)
        if _USES_BANDS and a.ndim == b.ndim == 2 and b.shape[1] <= _THIN:
            return _in_bands(a, b)
        return a @ b

    def prepare(self, a: Raw, b: Raw) -> list[Raw]:
        dtype = np.promote_types(a.dtype, b.dtype)
        return [as_dtype(a, dtype), as_dtype(b, dtype)]

    def infer(self, a: Raw, b: Raw) -> Spec:
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) if a.ndim > 2 else ()
        return Spec((*stack, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ())), a.dtype)

    def batch(self, size: int, batched: Sequence[bool], a: Raw, b: Raw) -> Raw:
        left, right = a.shape[batched[0] :], b.shape[batched[1] :]
        shape = (size, *self.infer(Spec(left, a.dtype), Spec(right, b.dtype)).shape)
        if batched[0] and not batched[1] and is_identity(a):
            return b
        if batched[1] and not batched[0] and is_identity(b):
            return swap_last(a) if a.ndim == 2 else a
        if not batched[1] and b.ndim <= 2:
            rows = reshape(a, (math.prod(a.shape[:-1]), a.shape[-1]))
            return reshape(self(rows, b), shape)
        if not batched[0] and len(right) == 1:
            return self(b, swap_last(a) if a.ndim == 2 else a)
        if len(left) == len(right) == 1:
            return total(multiply(a, b), [1])
        left, right = _as_matrices(left, right)
        a = reshape(a, (size if batched[0] else 1, *left))
        b = reshape(b, (size if batched[1] else 1, *right))
        return reshape(self(a, b), shape)

    def transpose(self, cotangent: Raw, a: Raw, b: Raw) -> list[Raw]:
        left, right = len(a.shape), len(b.shape)
        if left == right == 1:
            return [multiply.binary(cotangent, b if isinstance(a, Unknown) else a)] * 2
        if isinstance(a, Unknown):
            if right == 1:
                return [Outer(cotangent, b), None]
            share = self._of(b, cotangent) if left == 1 else self._of(cotangent, swap_last(b))
            return [share if left <= 2 else sum_to(share, a.shape), None]
        if left == 1:
            return [None, Outer(a, cotangent)]
        share = self._of(cotangent, a) if right == 1 else self._of(swap_last(a), cotangent)
        return [None, share if right <= 2 else sum_to(share, b.shape)]

    def _of(self, a: Raw, b: Raw) -> Raw:
        """`self(a, b)` during a sweep, where NumPy is silent already."""
        return self.evaluate(a, b) if type(a) is type(b) is np.ndarray else self.apply((a, b), {})

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Raw) -> Raw:
        a, b = args
        left, right = _as_matrices(a.shape, b.shape)
        # Each of the three matrices shares one of its two axes with each of the others.
        axes = ("ik", "kj", "ij")
        present = {"i": a.ndim > 1, "k": True, "j": b.ndim > 1}
        sizes = {"i": left[-2], "k": left[-1], "j": right[-1]}
        (shared,) = set(axes[source]) & set(axes[target])
        stack = mask.shape[:-2]
        mask = reshape(mask, (*stack, *(sizes[axis] for axis in axes[source])))
        marks = total(mask, [len(stack) + 1 - axes[source].index(shared)])
        shape = (sizes[axis] if axis == shared else 1 for axis in axes[target] if present[axis])
        marks = reshape(marks, (*stack, *shape))
        if not stack or target == -1:
            return marks
        own = (a, b)[target].shape[:-2]
        return sum_to(marks, (*map(min, zip(stack, own)), *marks.shape[-2:]))


def _in_bands(a: Raw, b: Raw) -> Raw:
    """A thin product, in a few bands of rows if BLAS can take each without copies or threads."""
    rows = a.shape[0]
    bands = math.ceil(rows * b.size / _LARGEST_DIRECT)
    if not (1 < bands <= 4 and rows >= 32 * bands and b.flags.c_contiguous and a.dtype is b.dtype):
        return a @ b
    product, height = np.empty((rows, b.shape[1]), a.dtype), math.ceil(rows / bands)
    for top in range(0, rows, height):
        np.matmul(a[top : top + height], b, product[top : top + height])
    return product


def _blas_ready(x: Raw) -> Raw:
    """NumPy multiplies broadcast operands in a slow loop of its own, so copy those."""
    return np.ascontiguousarray(x) if 0 in x.strides[-2:] else x


matmul = _Matmul("matmul")


def outer(a: Raw, b: Raw) -> Raw:
    return multiply(reshape(a, (*a.shape, 1)), b)
