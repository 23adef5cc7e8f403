"""The part of `tg.linalg` that solves square systems, and determinants."""

# Overloads run from the most precise to the most general, so they overlap.
# mypy: disable-error-code="overload-overlap"

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

from typegrad._core.tracing import Raw
from typegrad._functions.arguments import mismatch, one_of, square
from typegrad._ops import determinants, solving
from typegrad._ops import elementwise as ops
from typegrad._ops.matrices import on_diagonal
from typegrad._ops.shaping import broadcast_to, swap_last
from typegrad._values.kinds import CV, M, Scalar, Tensor
from typegrad._values.operands import by_rank, promoted, raw_of
from typegrad._values.typevars import C, K, N

T = TypeVar("T")
Transposition = Literal[0, 1, 2, "N", "T", "C"]


def _system(what: str, a: Any, b: Any) -> tuple[Raw, Raw]:
    """Both sides, checked. For a stack of matrices, the right-hand side is such a stack too."""
    left, right = square(a, what), raw_of(b, what, CV, M, Tensor)
    if left.dtype is not right.dtype:
        left, right = promoted([left, right])
    stack, sides = left.shape[:-2], right.shape[-2:]
    if left.shape[-1] != sides[0]:
        raise mismatch(what, "as many rows on the right as in the matrix", a, b)
    if not stack:
        return left, right
    if right.shape[:-2] not in ((), stack):
        raise mismatch(what, "stacks of one size", a, b)
    return left, broadcast_to(right, (*stack, *sides))


@overload
def solve(a: M[N, N], b: CV[N]) -> CV[N]: ...
@overload
def solve(a: M[N, N], b: M[N, C]) -> M[N, C]: ...
@overload
def solve(a: Tensor[K, N, N], b: CV[N]) -> M[K, N]: ...
@overload
def solve(a: Tensor[K, N, N] | M[N, N], b: Tensor[K, N, C] | M[N, C]) -> Tensor[K, N, C]: ...
@overload
def solve(a: Tensor | M[Any, Any], b: Tensor | M[Any, Any] | CV[Any]) -> Tensor: ...
def solve(a: Any, b: Any) -> Any:
    """The `x` for which `a @ x = b`. Either side may be a stack of matrices.

    Raises `LinAlgError` if `a` is singular.
    """
    return by_rank(solving.solve.solution(*_system("solve", a, b)))


@overload
def solve_triangular(
    a: M[N, N], b: CV[N], trans: Transposition = 0, lower: bool = False, unit_diagonal: bool = False
) -> CV[N]: ...
@overload
def solve_triangular(
    a: M[N, N],
    b: M[N, C],
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> M[N, C]: ...
@overload
def solve_triangular(
    a: Tensor[K, N, N],
    b: CV[N],
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> M[K, N]: ...
@overload
def solve_triangular(
    a: Tensor[K, N, N] | M[N, N],
    b: Tensor[K, N, C] | M[N, C],
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> Tensor[K, N, C]: ...
@overload
def solve_triangular(
    a: Tensor | M[Any, Any],
    b: Tensor | M[Any, Any] | CV[Any],
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
) -> Tensor: ...
def solve_triangular(
    a: Any, b: Any, trans: Transposition = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    """Solve `a @ x = b`, or with `trans="T"` `a.T @ x = b`, reading one triangle of `a`.

    As in SciPy that is the upper one: pass `lower=True` for a factor from `cholesky`.
    """
    one_of(trans, "trans", 0, 1, 2, "N", "T", "C")
    left, right = _system("solve_triangular", a, b)
    if unit_diagonal:
        left = ops.where(on_diagonal(left.shape), 1.0, left)
    transposed = trans not in (0, "N")
    x = solving.solve_triangular.solution(left, right, lower=bool(lower), transposed=transposed)
    return by_rank(x)


@overload
def cho_solve(factor: M[N, N] | tuple[M[N, N], bool], b: CV[N]) -> CV[N]: ...
@overload
def cho_solve(factor: M[N, N] | tuple[M[N, N], bool], b: M[N, C]) -> M[N, C]: ...
@overload
def cho_solve(factor: Tensor[K, N, N] | tuple[Tensor[K, N, N], bool], b: CV[N]) -> M[K, N]: ...
@overload
def cho_solve(
    factor: Tensor[K, N, N] | M[N, N] | tuple[Tensor[K, N, N] | M[N, N], bool],
    b: Tensor[K, N, C] | M[N, C],
) -> Tensor[K, N, C]: ...
@overload
def cho_solve(
    factor: Tensor | M[Any, Any] | tuple[Tensor | M[Any, Any], bool],
    b: Tensor | M[Any, Any] | CV[Any],
) -> Tensor: ...
def cho_solve(factor: Any, b: Any) -> Any:
    """Solve `a @ x = b`, given `cholesky(a)`, or as in SciPy the pair `(factor, lower)`."""
    is_pair = isinstance(factor, tuple) and len(factor) == 2
    triangle, lower = (factor[0], bool(factor[1])) if is_pair else (factor, True)
    left, x = _system("cho_solve", triangle, b)
    for transposed in (not lower, lower):
        x = solving.solve_triangular.solution(left, x, lower=lower, transposed=transposed)
    return by_rank(x)


@overload
def cholesky(a: M[N, N], *, upper: bool = False) -> M[N, N]: ...
@overload
def cholesky(a: Tensor[K, N, N], *, upper: bool = False) -> Tensor[K, N, N]: ...
@overload
def cholesky(a: Tensor, *, upper: bool = False) -> Tensor: ...
def cholesky(a: Any, *, upper: bool = False) -> Any:
    """The lower triangular `L` for which `L @ L.T = a`, or with `upper` its transpose.

    Only that triangle of `a` is read, so the derivative is zero in the other. Raises
    `LinAlgError` unless `a` is positive definite.
    """
    raw = square(a, "cholesky")
    return by_rank(swap_last(solving.cholesky(swap_last(raw))) if upper else solving.cholesky(raw))


@overload
def inv(a: M[N, N]) -> M[N, N]: ...
@overload
def inv(a: Tensor[K, N, N]) -> Tensor[K, N, N]: ...
@overload
def inv(a: Tensor) -> Tensor: ...
def inv(a: Any) -> Any:
    """The inverse. Raises `LinAlgError` if `a` is singular."""
    return by_rank(solving.inverse(square(a, "inv")))


@overload
def det(a: M[N, N]) -> Scalar: ...
@overload
def det(a: Tensor[K, N, N]) -> CV[K]: ...
@overload
def det(a: Tensor) -> Any: ...
def det(a: Any) -> Any:
    """The determinant. Its derivatives are right at singular matrices too."""
    return by_rank(determinants.det(square(a, "det")))


class SlogdetResult(NamedTuple, Generic[T]):
    """What `slogdet` gives."""

    sign: T
    logabsdet: T


@overload
def slogdet(a: M[N, N]) -> SlogdetResult[Scalar]: ...
@overload
def slogdet(a: Tensor[K, N, N]) -> SlogdetResult[CV[K]]: ...
@overload
def slogdet(a: Tensor) -> SlogdetResult[Any]: ...
def slogdet(a: Any) -> Any:
    """The determinant's sign and the logarithm of its magnitude, which does not overflow.

    A singular matrix gives 0 and `-inf`, and differentiating there raises `LinAlgError`.
    """
    return SlogdetResult(*map(by_rank, determinants.slogdet(square(a, "slogdet"))))
