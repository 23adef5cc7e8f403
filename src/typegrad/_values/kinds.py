"""The typed values at run time. `kinds.pyi` holds their signatures."""

import math

import numpy as np

from typegrad._core.tracebacks import with_short_tracebacks
from typegrad._core.tracing import concrete, filled
from typegrad._ops import shaping
from typegrad._ops.elementwise import not_equal
from typegrad._values.access import Access, At
from typegrad._values.arithmetic import Arithmetic
from typegrad._values.base import describe, released, wrap
from typegrad._values.convert import integer, lengths, precision, real_data
from typegrad._values.discrete import Index, Mask
from typegrad._values.mapping import mapped
from typegrad._values.operands import axis_of, by_rank, kind_of_rank
from typegrad._values.reducing import Reducing
from typegrad._values.standins import python_number
from typegrad.errors import KindError, ShapeError

__all__ = [
    "CV",
    "RV",
    "ColumnVector",
    "Differentiable",
    "Dim",
    "Index",
    "M",
    "Mask",
    "Matrix",
    "Real",
    "RowVector",
    "Scalar",
    "Tensor",
]


class Dim:
    """The base of dimension names: `class Row(Dim): ...` lets you write `CV[Row]`."""


class Differentiable(Arithmetic, Reducing):
    """A `Scalar`, vector, `Matrix` or `Tensor`: the bound for code that takes any of them."""

    __slots__ = ()

    def __new__(cls, data: object, dtype: object = None) -> "Differentiable":
        return cls._checked(real_data(data, dtype, cls._short))

    @classmethod
    def _checked(cls, raw: object) -> "Differentiable":
        fitting = kind_of_rank(raw.ndim, RowVector if cls is RowVector else None)
        if fitting is not cls:
            raise ShapeError(
                f"{cls._short} cannot hold data of shape {raw.shape}; "
                f"use {fitting._short}, or reshape the data"
            )
        return wrap(cls, raw)

    @with_short_tracebacks
    def map(self, f: object, /) -> "Differentiable":
        """Apply `f` to each element. `f` may branch and loop, and runs once per path."""
        results = mapped("map", f, Scalar, shaping.flatten(self._raw))
        return wrap(type(self), shaping.reshape(results, self.shape))

    def reshape(self, *shape: object) -> "Differentiable":
        """The same elements, row by row, in a new shape. One length may be -1."""
        asked = lengths(shape, "reshape")
        known = math.prod(n for n in asked if n != -1)
        found = tuple(self.size // known if n == -1 and known else n for n in asked)
        if asked.count(-1) > 1 or min(found, default=0) < 0 or math.prod(found) != self.size:
            raise ShapeError(f"cannot reshape {describe(self)} to the shape {asked}")
        return by_rank(shaping.reshape(self._raw, found))


class Scalar(Differentiable):
    """One real number: `Scalar(2)`."""

    __slots__ = ()
    _short = "Scalar"

    def __new__(cls, data: object, dtype: object = None) -> "Scalar":
        if type(data) is float and dtype is None:
            return wrap(cls, np.float64(data))
        return super().__new__(cls, data, dtype)

    def item(self) -> float:
        """The number as a `float`. Raises on a value that is being differentiated."""
        return python_number(released(self._raw))

    def __float__(self) -> float:
        return float(concrete(released(self._raw)))

    def __int__(self) -> int:
        return int(float(self))

    def __round__(self, digits: int | None = None) -> float:
        return round(float(self), digits)

    def __bool__(self) -> bool:
        return bool(not_equal(self._raw, 0.0))


class _WithAxes(Differentiable, Access):
    __slots__ = ()

    @classmethod
    def _filled(cls, shape: tuple[object, ...], dtype: object, value: float) -> "_WithAxes":
        # `CV.zeros(3, np.float32)` gives the dtype by position.
        if dtype is None and len(shape) > 1 and isinstance(shape[-1], type | np.dtype | str | None):
            *shape, dtype = shape
        sizes = lengths(shape, cls._short)
        if min(sizes, default=0) < 0:
            raise ShapeError(f"{cls._short} cannot have the negative size {min(sizes)}")
        return cls._checked(filled(sizes, precision(dtype), value))

    @classmethod
    def zeros(cls, *shape: object, dtype: object = None) -> "_WithAxes":
        """Zeros, with one length per axis."""
        return cls._filled(shape, dtype, 0.0)

    @classmethod
    def ones(cls, *shape: object, dtype: object = None) -> "_WithAxes":
        """Ones, with one length per axis."""
        return cls._filled(shape, dtype, 1.0)

    @property
    def T(self) -> "_WithAxes":
        """The transpose: a column becomes a row, and axes reverse their order."""
        kind = type(self)
        if kind is Matrix:
            return wrap(Matrix, shaping.swap_last(self._raw))
        if kind is Tensor:
            return wrap(Tensor, shaping.transpose(self._raw, range(self.ndim)[::-1]))
        return wrap(RowVector if kind is ColumnVector else ColumnVector, self._raw)

    @property
    def at(self) -> At:
        """`x.at[i].set(v)` and `x.at[i].add(v)` give a changed copy."""
        return At(self)

    def __float__(self) -> float:
        raise KindError(f"{describe(self)} is no single number; index it, or use tg's functions")


class ColumnVector(_WithAxes):
    """A column of `N` numbers: `CV([1, 2])`, or `CV[Feature](array)` to name its dimension."""

    __slots__ = ()
    _short = "CV"


class RowVector(_WithAxes):
    """A row of `N` numbers: `RV([1, 2])`, or `RV[Feature](array)` to name its dimension."""

    __slots__ = ()
    _short = "RV"


class Matrix(_WithAxes):
    """`R` rows and `C` columns: `M([[1, 2], [3, 4]])`, or `M[Row, Feature](array)`."""

    __slots__ = ()
    _short = "Matrix"

    @classmethod
    def eye(cls, size: int, dtype: object = None) -> "Matrix":
        """The identity matrix."""
        zeros = cls.zeros(size, size, dtype=dtype)
        return wrap(cls, np.eye(integer(size, "the size"), dtype=zeros.dtype))

    def rows(self) -> list[RowVector]:
        """The rows, from the top."""
        return list(self)

    def columns(self) -> list[ColumnVector]:
        """The columns, from the left."""
        return [row.T for row in self.T]

    @with_short_tracebacks
    def map_rows(self, f: object, /) -> Differentiable:
        """Apply `f` to each row. A vector from `f` becomes a row of the result."""
        return by_rank(mapped("map_rows", f, RowVector, self._raw))

    @with_short_tracebacks
    def map_columns(self, f: object, /) -> Differentiable:
        """Apply `f` to each column. A vector from `f` becomes a column of the result."""
        return by_rank(mapped("map_columns", f, ColumnVector, self.T._raw)).T


class Tensor(_WithAxes):
    """Three or more axes: `Tensor[Batch, Row, Column](array)`."""

    __slots__ = ()
    _short = "Tensor"

    def transpose(self, *axes: object) -> "Tensor":
        """The axes in the given order, or reversed if none is given."""
        if not axes:
            return self.T
        order = [axis_of(self, axis, "transpose") for axis in lengths(axes, "transpose")]
        if sorted(order) != list(range(self.ndim)):
            raise ShapeError(f"transpose needs each axis of {describe(self)} once, not {order}")
        return wrap(Tensor, shaping.transpose(self._raw, order))


CV = ColumnVector
RV = RowVector
M = Matrix
Real = Scalar | float

# Pickles and messages then name the public module.
for _kind in (Dim, Differentiable, Scalar, ColumnVector, RowVector, Matrix, Tensor):
    _kind.__module__ = "typegrad"
