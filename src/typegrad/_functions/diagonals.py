"""Diagonals and triangles of a matrix, or of each matrix in the last two axes of a Tensor."""

from __future__ import annotations

from typing import Any, Literal, TypeVar, cast, overload

from typegrad._functions.arguments import matrices
from typegrad._ops import matrices as ops
from typegrad._ops.shaping import swap_last
from typegrad._values.base import wrap
from typegrad._values.convert import integer
from typegrad._values.kinds import CV, RV, M, Scalar, Tensor
from typegrad._values.operands import by_rank, raw_of
from typegrad._values.typevars import C, K, N, R

__all__ = ["diag", "diagonal", "matrix_transpose", "trace", "tril", "triu"]

MatricesT = TypeVar("MatricesT", bound="M[Any, Any] | Tensor")


@overload
def diag(x: CV[N] | RV[N], k: Literal[0] = 0) -> M[N, N]: ...
@overload
def diag(x: CV[N] | RV[N], k: int) -> M[Any, Any]: ...
@overload
def diag(x: M[R, C], k: Literal[0] = 0) -> CV[R]: ...
@overload
def diag(x: M[R, C], k: int) -> CV[Any]: ...
def diag(x: Any, k: int = 0) -> Any:
    """A matrix with a vector on diagonal `k`, or that diagonal of a matrix. Above is positive."""
    raw, k = raw_of(x, "diag", CV, RV, M), integer(k, "the diagonal k")
    return by_rank(ops.from_diagonal(raw, k) if raw.ndim == 1 else ops.diagonal(raw, k))


@overload
def diagonal(x: M[R, C], offset: Literal[0] = 0) -> CV[R]: ...
@overload
def diagonal(x: M[R, C], offset: int) -> CV[Any]: ...
@overload
def diagonal(x: Tensor[K, R, C], offset: Literal[0] = 0) -> M[K, R]: ...
@overload
def diagonal(x: Tensor, offset: int = 0) -> Any: ...
def diagonal(x: Any, offset: int = 0) -> Any:
    """A diagonal of a matrix, or of each matrix in the last two axes."""
    return by_rank(ops.diagonal(matrices(x, "diagonal"), integer(offset, "the offset")))


@overload
def trace(x: M[R, C], offset: int = 0) -> Scalar: ...
@overload
def trace(x: Tensor[K, R, C], offset: int = 0) -> CV[K]: ...
@overload
def trace(x: Tensor, offset: int = 0) -> Any: ...
def trace(x: Any, offset: int = 0) -> Any:
    """The sum of a diagonal of a matrix, or of each matrix in the last two axes."""
    entries = ops.diagonal(matrices(x, "trace"), integer(offset, "the offset"))
    return by_rank(ops.row_sums(entries))


def tril(x: MatricesT, k: int = 0) -> MatricesT:
    """`x` with zeros above diagonal `k`."""
    result = ops.tril(matrices(x, "tril"), integer(k, "the diagonal k"))
    return cast(MatricesT, wrap(type(x), result))


def triu(x: MatricesT, k: int = 0) -> MatricesT:
    """`x` with zeros below diagonal `k`."""
    result = ops.triu(matrices(x, "triu"), integer(k, "the diagonal k"))
    return cast(MatricesT, wrap(type(x), result))


@overload
def matrix_transpose(x: M[R, C]) -> M[C, R]: ...
@overload
def matrix_transpose(x: Tensor[K, R, C]) -> Tensor[K, C, R]: ...
@overload
def matrix_transpose(x: Tensor) -> Tensor: ...
def matrix_transpose(x: Any) -> Any:
    """The transpose of a matrix, or of each matrix in the last two axes."""
    return by_rank(swap_last(matrices(x, "matrix_transpose")))
