"""The vocabulary in which the public functions are annotated.

The mypy plugin reads these annotations: a dimension variable that occurs twice in a signature is
a check, and its failure is worded from the places where it occurs.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, cast, overload

import numpy as np
from numpy.typing import NDArray

# Dimensions. Their defaults matter only to type checkers, and would add a tenth to the import.
if TYPE_CHECKING:
    import typing_extensions

    from typegrad._values.kinds import CV, RV, Differentiable, Matrix, Scalar, Tensor

    N = typing_extensions.TypeVar("N", default=Any)
    K = typing_extensions.TypeVar("K", default=Any)
    R = typing_extensions.TypeVar("R", default=Any)
    C = typing_extensions.TypeVar("C", default=Any)
else:
    N, K, R, C = map(TypeVar, "NKRC")

# Whole values, dimensions included.
ValueT = TypeVar("ValueT", bound="Differentiable")
VectorT = TypeVar("VectorT", bound="CV[Any] | RV[Any]")
WithAxesT = TypeVar("WithAxesT", bound="CV[Any] | RV[Any] | Matrix[Any, Any] | Tensor")
ElementsT = TypeVar("ElementsT", bound="Differentiable | Number")

Number: TypeAlias = float | np.floating[Any] | np.integer[Any]
Positions: TypeAlias = list[int] | range | NDArray[np.integer[Any]]
Whole: TypeAlias = "slice[None, None, None]"

Axes: TypeAlias = int | Sequence[int] | None
Down: TypeAlias = Literal[0, -2]
Across: TypeAlias = Literal[1, -1]


class Binary(Protocol):
    """An elementwise function of two operands, which combine as they do under `+`."""

    @overload
    def __call__(self, a: Number, b: Number, /) -> float: ...
    @overload
    def __call__(self, a: ValueT, b: Scalar | Number, /) -> ValueT: ...
    @overload
    def __call__(self, a: Scalar | Number, b: ValueT, /) -> ValueT: ...
    @overload
    def __call__(self, a: Matrix[R, C], b: CV[R] | RV[C], /) -> Matrix[R, C]: ...
    @overload
    def __call__(self, a: CV[R] | RV[C], b: Matrix[R, C], /) -> Matrix[R, C]: ...
    @overload
    def __call__(self, a: ValueT, b: ValueT, /) -> ValueT: ...


def binary(function: Callable[[Any, Any], Any]) -> Binary:
    """Give an elementwise function of two operands its signatures."""
    return cast(Binary, function)
