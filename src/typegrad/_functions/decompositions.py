"""The part of `tg.linalg` that rests on orthogonal factors, and functions of a matrix."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, TypeVar, overload

from typegrad._core.primitive import as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.tracing import INT, Raw
from typegrad._functions.arguments import matrices, mismatch, one_of, square
from typegrad._ops import elementwise as ops
from typegrad._ops import matrix_exponential, orthogonal, solving, spectral
from typegrad._ops.matrices import from_blocks, identity
from typegrad._ops.products import matmul
from typegrad._ops.shaping import flatten, swap_last, total
from typegrad._ops.shortcuts import constant, is_moderate
from typegrad._values.base import describe
from typegrad._values.convert import integer, is_number
from typegrad._values.kinds import CV, M, Scalar, Tensor
from typegrad._values.operands import by_rank, promoted, raw_of
from typegrad._values.standins import python_number
from typegrad._values.typevars import C, K, N, R
from typegrad.errors import KindError

A = TypeVar("A")
B = TypeVar("B")
D = TypeVar("D")
Triangle = Literal["L", "U"]


class EighResult(NamedTuple, Generic[A, B]):
    """What `eigh` gives."""

    eigenvalues: A
    eigenvectors: B


class QRResult(NamedTuple, Generic[A, B]):
    """What `qr` gives."""

    Q: A
    R: B


class SVDResult(NamedTuple, Generic[A, B, D]):
    """What `svd` gives."""

    U: A
    S: B
    Vh: D


class LstsqResult(NamedTuple, Generic[A, B]):
    """What `lstsq` gives."""

    x: A
    residuals: B
    rank: int
    s: CV[Any]


def _in_lower_triangle(a: Any, triangle: Triangle, what: str) -> Raw:
    one_of(triangle, "UPLO", "L", "U")
    raw = square(a, what)
    return raw if triangle == "L" else swap_last(raw)


@overload
def eigh(a: M[N, N], UPLO: Triangle = "L") -> EighResult[CV[N], M[N, N]]: ...
@overload
def eigh(a: Tensor[K, N, N], UPLO: Triangle = "L") -> EighResult[M[K, N], Tensor[K, N, N]]: ...
@overload
def eigh(a: Tensor, UPLO: Triangle = "L") -> EighResult[Any, Tensor]: ...
def eigh(a: Any, UPLO: Triangle = "L") -> Any:
    """The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.

    Only the triangle `UPLO` is read. Equal eigenvalues share their derivative, and that of their
    eigenvectors is NaN.
    """
    return EighResult(*map(by_rank, spectral.eigh(_in_lower_triangle(a, UPLO, "eigh"))))


@overload
def eigvalsh(a: M[N, N], UPLO: Triangle = "L") -> CV[N]: ...
@overload
def eigvalsh(a: Tensor[K, N, N], UPLO: Triangle = "L") -> M[K, N]: ...
@overload
def eigvalsh(a: Tensor, UPLO: Triangle = "L") -> Any: ...
def eigvalsh(a: Any, UPLO: Triangle = "L") -> Any:
    """The ascending eigenvalues of a symmetric matrix, of which the triangle `UPLO` is read."""
    return by_rank(spectral.eigenvalues(_in_lower_triangle(a, UPLO, "eigvalsh")))


@overload
def qr(a: M[R, C], mode: Literal["reduced"] = "reduced") -> QRResult[M[R, Any], M[Any, C]]: ...
@overload
def qr(a: M[R, C], mode: Literal["complete"]) -> QRResult[M[R, R], M[R, C]]: ...
@overload
def qr(a: M[R, C], mode: Literal["r"]) -> M[Any, C]: ...
@overload
def qr(a: Tensor, mode: Literal["reduced", "complete"] = "reduced") -> QRResult[Tensor, Tensor]: ...
@overload
def qr(a: Tensor, mode: Literal["r"]) -> Tensor: ...
def qr(a: Any, mode: str = "reduced") -> Any:
    """Orthonormal columns `Q` and an upper triangular `R` for which `Q @ R = a`.

    The derivative needs the leading columns of `a` to be independent.
    """
    one_of(mode, "the mode of qr", "reduced", "complete", "r")
    raw = matrices(a, "qr")
    q, r = orthogonal.qr(raw)
    if mode == "complete" and r.shape != raw.shape:
        q = quietly(orthogonal.completed, q)
        r = from_blocks(raw.shape, (r, range(r.shape[-2]), range(r.shape[-1])))
    return by_rank(r) if mode == "r" else QRResult(by_rank(q), by_rank(r))


@overload
def svd(
    a: M[R, C], full_matrices: Literal[True] = True, compute_uv: Literal[True] = True
) -> SVDResult[M[R, R], CV[Any], M[C, C]]: ...
@overload
def svd(
    a: M[R, C], full_matrices: bool, compute_uv: Literal[True] = True
) -> SVDResult[M[R, Any], CV[Any], M[Any, C]]: ...
@overload
def svd(a: M[R, C], full_matrices: bool = True, *, compute_uv: Literal[False]) -> CV[Any]: ...
@overload
def svd(
    a: Tensor, full_matrices: bool = True, compute_uv: Literal[True] = True
) -> SVDResult[Tensor, Any, Tensor]: ...
@overload
def svd(a: M[Any, Any] | Tensor, full_matrices: bool = True, compute_uv: bool = True) -> Any: ...
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    """`U`, the descending singular values `S`, and `Vh`; without `compute_uv`, only `S`.

    With `full_matrices=False`, `(U * S.T) @ Vh = a`. Equal singular values share their
    derivative, and that of their vectors is NaN.
    """
    raw = matrices(a, "svd")
    if not compute_uv:
        return by_rank(spectral.singular_values(raw))
    u, s, vh = spectral.svd(raw)
    if full_matrices:
        u, v = (quietly(orthogonal.completed, q) for q in (u, swap_last(vh)))
        vh = swap_last(v)
    return SVDResult(by_rank(u), by_rank(s), by_rank(vh))


@overload
def svdvals(a: M[R, C]) -> CV[Any]: ...
@overload
def svdvals(a: Tensor[K, R, C]) -> M[K, Any]: ...
@overload
def svdvals(a: Tensor) -> Any: ...
def svdvals(a: Any) -> Any:
    """The singular values, in descending order."""
    return by_rank(spectral.singular_values(matrices(a, "svdvals")))


def _pseudo_inverse(a: Raw, rcond: Any) -> spectral.Inversion:
    if not (rcond is None or is_number(rcond) or isinstance(rcond, Scalar)):
        raise KindError(f"rcond must be a number or None, but is {describe(rcond)}")
    # As in NumPy, a negative cutoff asks for the machine's precision.
    tolerance = None if rcond is None or rcond < 0 else float(rcond)
    return quietly(spectral.pseudo_inverse, a, tolerance)


@overload
def pinv(a: M[R, C], rcond: float | None = None) -> M[C, R]: ...
@overload
def pinv(a: Tensor[K, R, C], rcond: float | None = None) -> Tensor[K, C, R]: ...
@overload
def pinv(a: Tensor, rcond: float | None = None) -> Tensor: ...
def pinv(a: Any, rcond: float | None = None) -> Any:
    """The pseudo-inverse. `rcond` is as in `lstsq`, and the derivative keeps the rank."""
    scaled, unit, _, _ = _pseudo_inverse(matrices(a, "pinv"), rcond)
    return by_rank(ops.divide(scaled, unit))


@overload
def lstsq(a: M[R, C], b: CV[R], rcond: float | None = None) -> LstsqResult[CV[C], CV[Any]]: ...
@overload
def lstsq(a: M[R, C], b: M[R, K], rcond: float | None = None) -> LstsqResult[M[C, K], CV[K]]: ...
def lstsq(a: Any, b: Any, rcond: float | None = None) -> Any:
    """The shortest `x` that minimises `norm(a @ x - b)`, with `residuals`, `rank` and `s`.

    Singular values `s` up to `rcond` times the largest count as zero; by default, those within
    rounding do. The derivative keeps the rank. `residuals` always holds one sum of squares for
    each column of `b`.
    """
    left, right = promoted([raw_of(a, "lstsq", M), raw_of(b, "lstsq", CV, M)])
    if left.shape[0] != right.shape[0]:
        raise mismatch("lstsq", "as many rows on the right as in the matrix", a, b)
    scaled, unit, s, kept = _pseudo_inverse(left, rcond)
    scaled_x, unit = matmul(scaled, right), flatten(unit)
    x = ops.divide(scaled_x, unit)
    if is_moderate(unit, 2.0):
        fitted = matmul(left, x)
    else:
        # The same to every order, without the derivative of `x`, which may be out of range.
        change = ops.subtract(scaled_x, constant(scaled_x))
        fitted = ops.add(matmul(left, constant(x)), matmul(ops.divide(left, unit), change))
    residuals = flatten(total(ops.power(ops.subtract(fitted, right), 2.0), [0]))
    rank = python_number(total(as_dtype(kept, INT)))
    return LstsqResult(by_rank(x), by_rank(residuals), rank, by_rank(s))


@overload
def expm(a: M[N, N]) -> M[N, N]: ...
@overload
def expm(a: Tensor[K, N, N]) -> Tensor[K, N, N]: ...
@overload
def expm(a: Tensor) -> Tensor: ...
def expm(a: Any) -> Any:
    """The matrix exponential."""
    return by_rank(matrix_exponential.expm(square(a, "expm")))


@overload
def matrix_power(a: M[N, N], n: int) -> M[N, N]: ...
@overload
def matrix_power(a: Tensor[K, N, N], n: int) -> Tensor[K, N, N]: ...
@overload
def matrix_power(a: Tensor, n: int) -> Tensor: ...
def matrix_power(a: Any, n: int) -> Any:
    """`a @ a @ ...` with `n` factors. A negative `n` takes those of the inverse."""
    base, n = square(a, "matrix_power"), integer(n, "the exponent of matrix_power")
    base = solving.inverse(base) if n < 0 else base
    result = base if n else identity(base)
    for bit in f"{abs(n):b}"[1:]:
        result = matmul(result, result)
        result = matmul(result, base) if bit == "1" else result
    return by_rank(result)
