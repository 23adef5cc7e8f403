"""The types at the tips of a structure: values with their axes, numbers, arrays and constants."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final

from mypy.types import (
    AnyType,
    FunctionLike,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeType,
    TypeVarType,
    UnionType,
    UnpackType,
    get_proper_type,
    has_recursive_types,
)

from .. import kinds
from ..values.operands import rank_of
from .checker import STUBS, Checker, Problem, any_type

NUMPY_ARRAY: Final = f"{STUBS}.NumPyArray"
NUMPY_SCALAR: Final = f"{STUBS}.NumPyScalar"
WITH_AXES: Final = (kinds.COLUMN, kinds.ROW, kinds.MATRIX, kinds.TENSOR)

_CONSTANTS: Final = (
    "builtins.int",
    "builtins.str",
    "builtins.bytes",
    "builtins.type",
    "enum.Enum",
    "numpy.integer",
    "numpy.bool",
    kinds.INDEX,
    kinds.MASK,
)


def is_a(type_: Type, *fullnames: str) -> bool:
    """Whether a type is an instance of one of the classes named."""
    proper = get_proper_type(type_)
    if isinstance(proper, LiteralType):
        proper = proper.fallback
    if isinstance(proper, Instance):
        for base in proper.type.mro:
            if base.fullname in fullnames:
                return True
    return False


def is_scalar(type_: Type) -> bool:
    """Whether a type is `Scalar`."""
    return is_a(type_, kinds.SCALAR)


def is_value(type_: Type) -> bool:
    """Whether a type is a `Scalar`, vector, `Matrix` or `Tensor`."""
    return is_a(type_, kinds.DIFFERENTIABLE)


def is_integer(type_: Type) -> bool:
    """Whether a type is an integer of Python's or NumPy's, and no truth value or enum."""
    integer = is_a(type_, "builtins.int", "numpy.integer")
    return integer and not is_a(type_, "builtins.bool", "enum.Enum")


def is_number(type_: Type) -> bool:
    """Whether a type is a plain number, which counts as a `Scalar` in an output."""
    return is_integer(type_) or is_a(type_, "builtins.float", "numpy.floating", NUMPY_SCALAR)


def is_array(type_: Type) -> bool:
    """Whether a type is a NumPy array."""
    return is_a(type_, "numpy.ndarray", NUMPY_ARRAY)


def is_constant(type_: ProperType) -> bool:
    """Whether a field of this type passes through a derivative unchanged."""
    if isinstance(type_, (NoneType, FunctionLike, TypeType)) or is_a(type_, *_CONSTANTS):
        return True
    return isinstance(type_, Instance) and type_.type.has_readable_member("__call__")


def is_open(type_: ProperType) -> bool:
    """Whether a type could stand for any value or structure."""
    is_object = isinstance(type_, Instance) and type_.type.fullname == "builtins.object"
    return is_object or isinstance(type_, (AnyType, TypeVarType))


def is_vague(type_: Type) -> bool:
    """Whether a type is `Any`, or has an `Any` among its arguments or items."""
    proper = get_proper_type(type_)
    if isinstance(proper, (Instance, TupleType)) and not has_recursive_types(type_):
        return any(map(is_vague, proper.args if isinstance(proper, Instance) else proper.items))
    return isinstance(proper, (AnyType, UnpackType))


def axes_of(checker: Checker, value: ProperType) -> Sequence[Type]:
    """The dimensions of a value. A `Tensor`'s may hold an unpacked run of unknown length."""
    if isinstance(value, TypeVarType) and is_a(value.upper_bound, kinds.SCALAR, *WITH_AXES):
        return axes_of(checker, get_proper_type(value.upper_bound))
    if isinstance(value, Instance) and is_a(value, kinds.SCALAR, *WITH_AXES):
        return value.args
    raise Problem(
        f"Cannot tell which axes {checker.show(value)} has; annotate it as a Scalar, a vector, "
        "a Matrix, a Tensor or a structure of them"
    )


def value_with(checker: Checker, axes: Sequence[Type]) -> Instance:
    """The value that has these dimensions. One axis gives a column."""
    runs = sum(isinstance(axis, UnpackType) for axis in axes)
    if runs > 1:
        return any_tensor(checker)
    if runs or len(axes) > 2:
        return checker.instance(kinds.TENSOR, *axes)
    return checker.instance((kinds.SCALAR, kinds.COLUMN, kinds.MATRIX)[len(axes)], *axes)


def any_tensor(checker: Checker) -> Instance:
    """A tensor whose number of axes is not known."""
    axes = checker.instance("builtins.tuple", any_type())
    return checker.instance(kinds.TENSOR, UnpackType(axes))


def unranked(checker: Checker) -> UnionType:
    """What an array becomes whose type does not give its number of axes."""
    vector, matrix = (value_with(checker, [any_type()] * rank) for rank in (1, 2))
    return UnionType([vector, matrix, any_tensor(checker)])


def as_value(checker: Checker, leaf: ProperType) -> Type:
    """What a number or array becomes where no annotation says."""
    if is_number(leaf):
        return checker.scalar()
    if is_array(leaf):
        rank = rank_of(leaf)
        return unranked(checker) if rank is None else value_with(checker, [any_type()] * rank)
    return leaf
