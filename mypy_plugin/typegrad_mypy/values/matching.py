"""Fitting arguments to one declared signature, and what that makes of its type variables."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field

from mypy.erasetype import erase_typevars
from mypy.expandtype import expand_type
from mypy.subtypes import is_subtype
from mypy.types import (
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeVarId,
    TypeVarTupleType,
    TypeVarType,
    UnionType,
    UnpackType,
    find_unpack_in_list,
)

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call, MismatchError
from typegrad_mypy.values.dimensions import Axis, Dimensions, agree, axes_of
from typegrad_mypy.values.operands import ANY, SHAPED, Kind, Operand, alternatives, kind_of

_SEQUENCES = ("typing.Sequence", "typing.Iterable", "builtins.list", "builtins.tuple")


@dataclass
class Match:
    """Kinds decide whether arguments fit. Dimensions are only noted, and compared in `result`."""

    call: Call
    axes: list[tuple[Hashable, Axis]] = field(default_factory=list)
    fixed: list[tuple[Type, Axis]] = field(default_factory=list)
    wholes: dict[TypeVarId, Operand] = field(default_factory=dict)
    ranks: dict[TypeVarId, int] = field(default_factory=dict)
    is_vague: bool = False  # Whether it rests on an argument of unknown type.
    misfit: tuple[Type, Operand] | None = None  # The innermost parameter and argument that differ.

    def fits(self, declared: Type, operand: Operand) -> bool:
        """Whether `operand` is of a kind that the parameter takes."""
        if operand.kind is Kind.UNKNOWN:
            self.is_vague = True
            return True
        self.misfit = None
        # Of `ValueT | Scalar`, a Scalar should leave the variable to the other arguments.
        choices = sorted(alternatives(declared), key=lambda choice: isinstance(choice, TypeVarType))
        if all(self._fits_one_of(choices, operand.of_type(t)) for t in alternatives(operand.type)):
            return True
        self.misfit = self.misfit or (declared, operand)
        return False

    def _fits_one_of(self, choices: list[ProperType], operand: Operand) -> bool:
        for choice in choices:
            before = (self.axes[:], self.fixed[:], {**self.wholes}, {**self.ranks})
            if self._fits(choice, operand):
                return True
            self.axes, self.fixed, self.wholes, self.ranks = before
        is_generic = operand.kind is Kind.GENERIC
        return is_generic and is_subtype(operand.type, erase_typevars(UnionType(choices)))

    def _fits(self, declared: ProperType, operand: Operand) -> bool:
        if isinstance(declared, TypeVarType):
            return is_subtype(operand.type, declared.upper_bound) and self._whole(declared, operand)
        if isinstance(declared, Instance) and kind_of(declared) in (*SHAPED, Kind.INDEX):
            return operand.kind is kind_of(declared) and self._dims(declared, operand)
        if kind_of(declared) is operand.kind is Kind.MASK:
            compared = operand.of_type(declared).compared().type
            if kind_of(compared) in SHAPED:
                return self.fits(compared, operand.compared())
        if isinstance(declared, TupleType) and isinstance(operand.type, TupleType):
            items = operand.items()
            return len(items) == len(declared.items) and all(map(self.fits, declared.items, items))
        if isinstance(declared, Instance) and declared.type.fullname in _SEQUENCES:
            container = declared.copy_modified(args=[ANY])
            return is_subtype(operand.type, container) and all(
                self.fits(declared.args[0], item) for item in self.call.items_of(operand)
            )
        return is_subtype(operand.type, erase_typevars(declared))

    def _whole(self, variable: TypeVarType, operand: Operand) -> bool:
        first = self.wholes.setdefault(variable.id, operand)
        self.axes += [((variable.id, axis.position), axis) for axis in axes_of(operand)]
        return first.is_like(operand) or Kind.GENERIC in (first.kind, operand.kind)

    def _dims(self, declared: Instance, operand: Operand) -> bool:
        if operand.dims is None:
            return True
        dims, axes = list(declared.args), axes_of(operand)
        if (start := find_unpack_in_list(dims)) is not None:
            unpacked = dims.pop(start)
            assert isinstance(unpacked, UnpackType)
            stop = start + max(len(axes) - len(dims), 0)
            if not self._variadic(unpacked.type, axes[start:stop]):
                return False
            del axes[start:stop]
        for dim, axis in zip(dims, axes):
            if isinstance(dim, TypeVarType):
                self.axes.append((dim.id, axis))
            else:
                self.fixed.append((dim, axis))
        return len(dims) == len(axes)

    def _variadic(self, variable: Type, axes: list[Axis]) -> bool:
        if not isinstance(variable, TypeVarTupleType):
            return True
        self.axes += [((variable.id, position), axis) for position, axis in enumerate(axes)]
        return self.ranks.setdefault(variable.id, len(axes)) == len(axes)

    def result(self, signature: CallableType) -> Type:
        """The declared result for these arguments. Raises if their dimensions differ."""
        for dim, axis in self.fixed:
            if not agree(dim, axis.dim):
                needed = f"{self.call.name} needs {self.call.show(dim)}"
                sentence = f"{axis.stated(self.call.show(axis.dim))}, but {needed}"
                raise MismatchError(sentence, codes.DIMENSION)
        dimensions = Dimensions(self.call)
        for slot, axis in self.axes:
            dimensions.bind(slot, axis)
        solution = {var.id: self._solve(var, dimensions) for var in signature.variables}
        return expand_type(signature.ret_type, solution)

    def _solve(self, variable: Type, dimensions: Dimensions) -> Type:
        if isinstance(variable, TypeVarTupleType):
            any_number = variable.tuple_fallback.copy_modified(args=[ANY])
            if variable.id not in self.ranks:
                return any_number
            positions = range(self.ranks[variable.id])
            return TupleType([dimensions[variable.id, i] for i in positions], any_number)
        if not isinstance(variable, TypeVarType):
            return ANY
        if variable.id not in self.wholes:
            return dimensions[variable.id]
        first = self.wholes[variable.id]
        if kind_of(variable) is Kind.GENERIC and first.kind in (Kind.NUMBER, Kind.MASK):
            return self.call.builtin("float")
        if isinstance(first.type, Instance) and first.dims:
            dims = [dimensions[variable.id, axis.position] for axis in axes_of(first)]
            return first.type.copy_modified(args=dims)
        return first.type
