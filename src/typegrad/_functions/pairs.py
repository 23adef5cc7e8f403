"""Products, differences and distances of all pairs of elements or rows."""

# Overloads run from the most precise to the most general, so they overlap.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, cast, overload

from typegrad._core.tracing import Raw
from typegrad._functions.arguments import matrices, mismatch, vectors, with_axes
from typegrad._functions.contraction import einsum
from typegrad._ops import elementwise as ops
from typegrad._ops import products
from typegrad._ops.cyclic import cross_product
from typegrad._ops.distances import squared_distances
from typegrad._ops.matrices import as_columns
from typegrad._ops.shaping import reshape
from typegrad._values.base import wrap
from typegrad._values.kinds import CV, RV, M, Scalar, Tensor
from typegrad._values.operands import by_rank, operands, promoted, raw_of
from typegrad._values.typevars import C, K, N, R, WithAxesT

__all__ = ["cross", "dot", "kron", "matmul", "outer", "sqdist", "subtract_outer"]


def dot(a: CV[N] | RV[N], b: CV[N] | RV[N]) -> Scalar:
    """The inner product of two vectors, whichever way they stand."""
    left, right = vectors("dot", a, b)
    if left.shape != right.shape:
        raise mismatch("dot", "vectors of one length", a, b)
    return cast(Scalar, wrap(Scalar, products.matmul(left, right)))


@overload
def matmul(a: M[R, N], b: M[N, C]) -> M[R, C]: ...
@overload
def matmul(a: M[R, N], b: CV[N]) -> CV[R]: ...
@overload
def matmul(a: RV[N], b: CV[N]) -> Scalar: ...
@overload
def matmul(a: CV[R], b: RV[C]) -> M[R, C]: ...
@overload
def matmul(a: RV[N], b: M[N, C]) -> RV[C]: ...
@overload
def matmul(a: Tensor[K, R, N] | M[R, N], b: Tensor[K, N, C] | M[N, C]) -> Tensor[K, R, C]: ...
@overload
def matmul(a: Tensor | M[Any, Any], b: Tensor | M[Any, Any]) -> Tensor: ...
def matmul(a: Any, b: Any) -> Any:
    """`a @ b`, where either may also be a stack of matrices in the last two axes of a `Tensor`."""
    if not isinstance(a, Tensor) and not isinstance(b, Tensor):
        with_axes(a, "matmul")
        return a @ b
    left, right = matrices(a, "matmul"), matrices(b, "matmul")
    stacks = {left.shape[:-2], right.shape[:-2]} - {()}
    if left.shape[-1] != right.shape[-2] or len(stacks) > 1:
        raise mismatch("matmul", "stacks of one size whose columns and rows match", a, b)
    if len(left.shape) == len(right.shape):
        return wrap(Tensor, products.matmul(*promoted([left, right])))
    return einsum("...ij,...jk->...ik", a, b)


def outer(a: CV[N] | RV[N], b: CV[K] | RV[K]) -> M[N, K]:
    """The matrix of all products `a[i] * b[j]`."""
    return cast("M[N, K]", wrap(M, products.outer(*vectors("outer", a, b))))


def subtract_outer(a: CV[N] | RV[N], b: CV[K] | RV[K]) -> M[N, K]:
    """The matrix of all differences `a[i] - b[j]`."""
    left, right = vectors("subtract_outer", a, b)
    return cast("M[N, K]", wrap(M, ops.subtract(as_columns(left), right)))


@overload
def sqdist(x: M[N, C], y: M[K, C]) -> M[N, K]: ...
@overload
def sqdist(x: CV[N] | RV[N], y: CV[K] | RV[K]) -> M[N, K]: ...
def sqdist(x: Any, y: Any) -> Any:
    """The squared distance from each row of `x` to each row of `y`, or between their elements.

    It is never negative, zero for equal points, and accurate for points far from the origin.
    """
    left, right = promoted([raw_of(x, "sqdist", CV, RV, M), raw_of(y, "sqdist", CV, RV, M)])
    if left.shape[1:] != right.shape[1:]:
        raise mismatch("sqdist", "two vectors, or two matrices with as many columns", x, y)
    if left.ndim == 1:
        return subtract_outer(x, y) ** 2
    return wrap(M, squared_distances(left, right))


@overload
def kron(a: CV[Any], b: CV[Any]) -> CV[Any]: ...
@overload
def kron(a: RV[Any], b: RV[Any]) -> RV[Any]: ...
@overload
def kron(a: M[Any, Any] | CV[Any] | RV[Any], b: M[Any, Any] | CV[Any] | RV[Any]) -> M[Any, Any]: ...
@overload
def kron(a: Tensor, b: Tensor) -> Tensor: ...
def kron(a: Any, b: Any) -> Any:
    """The Kronecker product. Beside another kind, a vector is a matrix of one column or row."""
    left, right = promoted([with_axes(x, "kron") for x in (a, b)])
    if type(a) is not type(b):
        left, right = (_as_matrix(raw, type(x)) for raw, x in ((left, a), (right, b)))
    if left.ndim != right.ndim:
        raise mismatch("kron", "the same number of axes", a, b)
    coarse = reshape(left, tuple(size for n in left.shape for size in (n, 1)))
    fine = reshape(right, tuple(size for n in right.shape for size in (1, n)))
    shape = tuple(n * k for n, k in zip(left.shape, right.shape))
    return by_rank(reshape(ops.multiply(coarse, fine), shape), type(a))


def _as_matrix(raw: Raw, kind: type) -> Raw:
    return as_columns(raw) if kind is CV else reshape(raw, (1, *raw.shape)) if kind is RV else raw


@overload
def cross(a: M[N, C], b: RV[C]) -> M[N, C]: ...
@overload
def cross(a: RV[C], b: M[N, C]) -> M[N, C]: ...
@overload
def cross(a: WithAxesT, b: WithAxesT) -> WithAxesT: ...
def cross(a: Any, b: Any) -> Any:
    """The cross product of two vectors of length 3, or of such rows, one by one."""
    kind, raws = operands("cross", a, b)
    if not raws[0].shape[-1:] == raws[1].shape[-1:] == (3,):
        raise mismatch("cross", "vectors or rows of length 3", a, b)
    return wrap(kind, cross_product(*raws))
