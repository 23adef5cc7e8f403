"""The signatures of the reducing methods, which exist for type checkers only."""

# Each method is declared once for all kinds, so some overloads narrow `self`.
# mypy: disable-error-code="misc"

from typing import Any, overload, type_check_only

from typegrad._values.kinds import CV, RV, Index, Matrix, Scalar
from typegrad._values.typevars import Across, Axes, C, Down, R

@type_check_only
class Reductions:
    """On a `Matrix[R, C]`, `axis=0` gives an `RV[C]` and `axis=1` a `CV[R]`."""

    @overload
    def sum(self, axis: None = None) -> Scalar:
        """The sum of all elements, or along `axis`."""
    @overload
    def sum(self: Matrix[R, C], axis: Down) -> RV[C]: ...
    @overload
    def sum(self: Matrix[R, C], axis: Across) -> CV[R]: ...
    @overload
    def sum(self, axis: Axes) -> Any: ...
    @overload
    def mean(self, axis: None = None) -> Scalar:
        """The mean of all elements, or along `axis`."""
    @overload
    def mean(self: Matrix[R, C], axis: Down) -> RV[C]: ...
    @overload
    def mean(self: Matrix[R, C], axis: Across) -> CV[R]: ...
    @overload
    def mean(self, axis: Axes) -> Any: ...
    @overload
    def prod(self, axis: None = None) -> Scalar:
        """The product of all elements, or along `axis`."""
    @overload
    def prod(self: Matrix[R, C], axis: Down) -> RV[C]: ...
    @overload
    def prod(self: Matrix[R, C], axis: Across) -> CV[R]: ...
    @overload
    def prod(self, axis: Axes) -> Any: ...
    @overload
    def max(self, axis: None = None) -> Scalar:
        """The largest element, overall or along `axis`. Ties share the derivative equally."""
    @overload
    def max(self: Matrix[R, C], axis: Down) -> RV[C]: ...
    @overload
    def max(self: Matrix[R, C], axis: Across) -> CV[R]: ...
    @overload
    def max(self, axis: Axes) -> Any: ...
    @overload
    def min(self, axis: None = None) -> Scalar:
        """The smallest element, overall or along `axis`. Ties share the derivative equally."""
    @overload
    def min(self: Matrix[R, C], axis: Down) -> RV[C]: ...
    @overload
    def min(self: Matrix[R, C], axis: Across) -> CV[R]: ...
    @overload
    def min(self, axis: Axes) -> Any: ...
    @overload
    def var(self, axis: None = None, *, ddof: int = 0) -> Scalar:
        """The variance, overall or along `axis`. The divisor is the count minus `ddof`."""
    @overload
    def var(self: Matrix[R, C], axis: Down, *, ddof: int = 0) -> RV[C]: ...
    @overload
    def var(self: Matrix[R, C], axis: Across, *, ddof: int = 0) -> CV[R]: ...
    @overload
    def var(self, axis: Axes, *, ddof: int = 0) -> Any: ...
    @overload
    def std(self, axis: None = None, *, ddof: int = 0) -> Scalar:
        """The standard deviation, overall or along `axis`: the square root of `var`."""
    @overload
    def std(self: Matrix[R, C], axis: Down, *, ddof: int = 0) -> RV[C]: ...
    @overload
    def std(self: Matrix[R, C], axis: Across, *, ddof: int = 0) -> CV[R]: ...
    @overload
    def std(self, axis: Axes, *, ddof: int = 0) -> Any: ...
    @overload
    def argmax(self, axis: None = None) -> int:
        """The position of the first largest element, counting row by row, or along `axis`."""
    @overload
    def argmax(self: Matrix[R, C], axis: Down) -> Index[C]: ...
    @overload
    def argmax(self: Matrix[R, C], axis: Across) -> Index[R]: ...
    @overload
    def argmax(self, axis: int) -> Any: ...
    @overload
    def argmin(self, axis: None = None) -> int:
        """The position of the first smallest element, counting row by row, or along `axis`."""
    @overload
    def argmin(self: Matrix[R, C], axis: Down) -> Index[C]: ...
    @overload
    def argmin(self: Matrix[R, C], axis: Across) -> Index[R]: ...
    @overload
    def argmin(self, axis: int) -> Any: ...
