"""Checks of arguments that the structural and algebraic functions share."""

from __future__ import annotations

from typing import Any

from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import DType, Raw
from typegrad._values.base import describe
from typegrad._values.convert import integer, is_number
from typegrad._values.kinds import CV, RV, Matrix, Scalar, Tensor
from typegrad._values.operands import number_raw, operands, promoted, raw_of
from typegrad.errors import KindError, ShapeError, UsageError


def with_axes(x: Any, what: str) -> Raw:
    return raw_of(x, what, CV, RV, Matrix, Tensor)


def scalars(what: str, *xs: Any) -> list[Raw]:
    """Scalars or plain numbers, in one precision."""
    kind, raws = operands(what, *xs)
    if kind not in (None, Scalar):
        raise KindError(f"{what} takes a Scalar or a number, but got a {kind._short}")
    return raws


def scalar(what: str, x: Any, dtype: DType) -> Raw:
    """A Scalar or a plain number, in the given precision."""
    return number_raw(x, dtype) if is_number(x) else as_dtype(scalars(what, x)[0], dtype)


def vectors(what: str, *xs: Any) -> list[Raw]:
    """Columns or rows, in one precision."""
    return promoted([raw_of(x, what, CV, RV) for x in xs])


def matrices(x: Any, what: str) -> Raw:
    """A matrix, or a stack of them."""
    return raw_of(x, what, Matrix, Tensor)


def square(x: Any, what: str) -> Raw:
    raw = matrices(x, what)
    if raw.shape[-1] != raw.shape[-2]:
        raise ShapeError(f"{what} needs a square matrix, but got {describe(x)}")
    return raw


def mismatch(what: str, need: str, a: Any, b: Any) -> ShapeError:
    return ShapeError(f"{what} needs {need}, but got {describe(a)} and {describe(b)}")


def count(n: Any, what: str) -> int:
    """An integer that is not negative."""
    number = integer(n, what)
    if number < 0:
        raise UsageError(f"{what} cannot be negative, but is {number}")
    return number


def one_of(choice: Any, what: str, *choices: Any) -> None:
    if choice not in choices:
        raise UsageError(f"{what} must be one of {', '.join(map(repr, choices))}, not {choice!r}")
