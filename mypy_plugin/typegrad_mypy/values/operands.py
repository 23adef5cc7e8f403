"""What the rules see of an argument: its kind, its dimensions and how to speak of it."""

from __future__ import annotations

from enum import Enum

from mypy.maptype import map_instance_to_supertype
from mypy.nodes import Expression, TupleExpr
from mypy.types import (
    AnyType,
    ErasedType,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    TypeVarType,
    UninhabitedType,
    UnionType,
    UnpackType,
    find_unpack_in_list,
    get_proper_type,
)

from typegrad_mypy import kinds
from typegrad_mypy.values.source_text import source_text


class Kind(Enum):
    """The kinds of operand. For our own classes the value is the class's name."""

    SCALAR = "Scalar"
    COLUMN = "ColumnVector"
    ROW = "RowVector"
    MATRIX = "Matrix"
    TENSOR = "Tensor"
    INDEX = "Index"
    MASK = "Mask"
    GENERIC = "Differentiable"
    NUMBER = "number"
    ARRAY = "NumPy array"
    UNKNOWN = "value of unknown type"
    OTHER = "object"

    __hash__ = object.__hash__  # Enum's own is written in Python, and slow.


VECTORS = (Kind.COLUMN, Kind.ROW)
SHAPED = (*VECTORS, Kind.MATRIX, Kind.TENSOR)
DIFFERENTIABLE = (Kind.SCALAR, *SHAPED, Kind.GENERIC)
TYPED = (*DIFFERENTIABLE, Kind.INDEX, Kind.MASK)

_KIND_OF_CLASS = {f"{kinds.MODULE}.{kind.value}": kind for kind in TYPED}
_KIND_OF_CLASS |= {
    "builtins.float": Kind.NUMBER,
    "builtins.int": Kind.NUMBER,
    "numpy.number": Kind.NUMBER,
    "numpy.ndarray": Kind.ARRAY,
}

ANY = AnyType(TypeOfAny.special_form)


def is_unknown(typ: Type) -> bool:
    """Whether `typ` says nothing, as `Any` and the placeholders of unfinished inference do."""
    return isinstance(get_proper_type(typ), (AnyType, ErasedType, UninhabitedType))


def instance_of(typ: Type) -> Instance | None:
    """The class instance that `typ` is, or is bounded by."""
    typ = get_proper_type(typ)
    if isinstance(typ, TypeVarType):
        return instance_of(typ.upper_bound)
    if isinstance(typ, LiteralType):
        return typ.fallback
    return typ if isinstance(typ, Instance) else None


def alternatives(typ: Type) -> list[ProperType]:
    """The members of a union, or the type alone."""
    typ = get_proper_type(typ)
    if isinstance(typ, UnionType):
        return [member for item in typ.items for member in alternatives(item)]
    return [typ]


def kind_of(typ: Type) -> Kind:
    """The kind of operand that `typ` is."""
    typ = get_proper_type(typ)
    if isinstance(typ, Instance):
        for base in typ.type.mro:
            if kind := _KIND_OF_CLASS.get(base.fullname):
                return kind
        return Kind.UNKNOWN if typ.type.fallback_to_any else Kind.OTHER
    if isinstance(typ, LiteralType):
        return kind_of(typ.fallback)
    if isinstance(typ, TypeVarType):
        allowed = {kind_of(member) for member in alternatives(typ.upper_bound)}
        if len(allowed) == 1:
            return allowed.pop()
        return Kind.GENERIC if allowed <= {*DIFFERENTIABLE, Kind.NUMBER} else Kind.OTHER
    return Kind.UNKNOWN if is_unknown(typ) else Kind.OTHER


def literal_of(typ: Type) -> object:
    """The constant that `typ` stands for (a tuple of them for a tuple), or else `...`."""
    typ = get_proper_type(typ)
    if isinstance(typ, Instance) and typ.last_known_value is not None:
        typ = typ.last_known_value
    if isinstance(typ, TupleType):
        items = tuple(literal_of(item) for item in typ.items)
        return ... if ... in items else items
    if isinstance(typ, NoneType):
        return None
    return typ.value if isinstance(typ, LiteralType) else ...


def rank_of(array: ProperType) -> int | None:
    """The number of axes of a NumPy array, where its type gives it."""
    if isinstance(array, Instance) and array.type.fullname == "numpy.ndarray":
        shape = get_proper_type(array.args[0])
        if isinstance(shape, TupleType) and not any(isinstance(n, UnpackType) for n in shape.items):
            return len(shape.items)
    return None


def _dims_of(typ: Type, kind: Kind) -> tuple[Type, ...] | None:
    """The dimension of each axis, or None if even their number is unknown."""
    if kind is Kind.SCALAR or kind is Kind.NUMBER:
        return ()
    instance = instance_of(typ) if kind in SHAPED or kind is Kind.INDEX else None
    if instance is None or find_unpack_in_list(instance.args) is not None:
        return None
    return instance.args


class Operand:
    """A receiver or argument. `role` names it in messages if its expression is too long to."""

    __slots__ = ("dims", "expression", "kind", "role", "type")

    def __init__(self, typ: Type, role: str, expression: Expression | None = None) -> None:
        self.type = get_proper_type(typ)
        self.role = role
        self.expression = expression
        self.kind = kind_of(self.type)
        self.dims = _dims_of(self.type, self.kind)

    @property
    def text(self) -> str | None:
        """The user's own expression, if it is short."""
        return source_text(self.expression)

    @property
    def name(self) -> str:
        """What messages call this operand."""
        return f'"{self.text}"' if self.text else self.role

    @property
    def is_none(self) -> bool:
        """Whether the argument is None."""
        return isinstance(self.type, NoneType)

    @property
    def is_integer(self) -> bool:
        """Whether the argument is an int, of Python or of NumPy."""
        return self.kind is Kind.NUMBER and self.is_a("builtins.int", "numpy.integer")

    @property
    def is_sequence(self) -> bool:
        """Whether the argument is a list, a tuple or the like."""
        return isinstance(self.type, TupleType) or (
            self.is_a("typing.Sequence") and not self.is_a("builtins.str")
        )

    @property
    def is_unpacked(self) -> bool:
        """Whether this item of a tuple stands for any number of items."""
        return isinstance(self.type, UnpackType)

    def items(self) -> tuple[Operand, ...]:
        """Each item of a tuple, or one that stands for all the items of another container."""
        role = f"an item of {self.name}"
        if isinstance(self.type, TupleType):
            written = self.expression.items if isinstance(self.expression, TupleExpr) else []
            is_paired = len(written) == len(self.type.items)
            return tuple(
                Operand(item, role, written[i] if is_paired else None)
                for i, item in enumerate(self.type.items)
            )
        instance = instance_of(self.type)
        bases = instance.type.mro if instance else []
        iterable = next((base for base in bases if base.fullname == "typing.Iterable"), None)
        if instance is None or iterable is None:
            return ()
        item = Operand(map_instance_to_supertype(instance, iterable).args[0], role)
        # Values of different dimensions in one list have been joined to `object`.
        is_joined = isinstance(item.type, Instance) and item.type.type.name == "object"
        return (item.of_type(ANY) if is_joined else item,)

    def is_like(self, other: Operand) -> bool:
        """Whether the two have the same kind and, as far as is known, number of axes."""
        if self.dims is None or other.dims is None:
            return self.kind is other.kind
        return self.kind is other.kind and len(self.dims) == len(other.dims)

    def is_a(self, *classes: str) -> bool:
        """Whether this is an instance of one of the classes, given by their full names."""
        instance = instance_of(self.type)
        return instance is not None and any(map(instance.type.has_base, classes))

    def of_type(self, typ: Type) -> Operand:
        """The same argument, seen as another type."""
        return Operand(typ, self.role, self.expression)

    def unnamed(self) -> Operand:
        """The same argument with `Any` for each of its dimensions."""
        if not isinstance(self.type, Instance) or not (self.dims or self.kind is Kind.MASK):
            return self
        return self.of_type(self.type.copy_modified(args=[ANY] * len(self.type.args)))

    def compared(self) -> Operand:
        """For a mask, the value that was compared, whose shape it has."""
        instance = instance_of(self.type)
        assert instance is not None
        mask = next(base for base in (instance, *instance.type.bases) if base.args)
        return self.of_type(mask.args[0])
