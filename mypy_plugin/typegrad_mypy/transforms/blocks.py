"""The type rule, and the `Blocks` that stand for records under it.

`product(A, B)` puts `B` in place of each value of `A`, and gives each block the axes of its value
in `A` and then those of its value in `B`. A derivative is `product(input, output)` and a Jacobian
`product(output, input)`. `Blocks[A, B]` is that product left unevaluated until a field is read,
which keeps a type short however deep the nesting.
"""

from __future__ import annotations

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Final

from mypy import errorcodes
from mypy.nodes import MemberExpr
from mypy.plugin import AttributeContext, MethodContext
from mypy.subtypes import is_subtype
from mypy.typeops import make_simplified_union, try_getting_int_literals_from_type
from mypy.types import AnyType, Instance, ProperType, TupleType, Type, get_proper_type

from ..hooks import Hooks
from .checker import STUBS, Checker, Problem, answering
from .containers import declared, items_of, map_items, resolve
from .leaves import axes_of, is_a, is_open, is_scalar, is_value, value_with
from .records import Field, declared_fields

BLOCKS: Final = f"{STUBS}.Blocks"
FIELDS: Final = f"{STUBS}.Fields"

# A generic record can hold ever larger instances of itself.
DEEPEST: Final = 12


def product(checker: Checker, outer: Type, inner: Type) -> Type:
    """The structure `outer` with the structure `inner` in place of each of its values."""
    inner = declared(checker, inner)

    def replace(first: ProperType) -> Type:
        if is_scalar(inner) or not _varies(checker, first):
            return first
        if is_scalar(first):
            return inner
        if is_record(checker, first):
            return checker.instance(BLOCKS, first, inner)
        return map_items(checker, inner, lambda second: _block(checker, first, second))

    return map_items(checker, outer, replace)


def _block(checker: Checker, first: ProperType, second: ProperType) -> Type:
    if is_scalar(second):
        return first
    if not _varies(checker, second):
        return second
    if is_record(checker, second):
        return checker.instance(BLOCKS, first, second)
    return value_with(checker, [*axes_of(checker, first), *axes_of(checker, second)])


def _varies(checker: Checker, type_: Type, depth: int = 0) -> bool:
    """Whether a type may hold values. One that is `Any` stays `Any`."""
    proper = resolve(type_)
    if depth > DEEPEST or is_value(proper) or is_a(proper, BLOCKS):
        return True
    parts = [item for _, item in items_of(proper) or []]
    parts += [f.type for f in (declared_fields(checker, proper) or {}).values() if not f.constant]
    if parts:
        return any(_varies(checker, part, depth + 1) for part in parts)
    return is_open(proper) and (depth > 0 or not isinstance(proper, AnyType))


def with_fields(checker: Checker, record: ProperType, types: Sequence[Type]) -> Type:
    """A record with these types for its fields: itself if they fit, and otherwise `Blocks`."""
    fields = fields_of(checker, record) or {}
    if all(is_subtype(type_, field.type) for type_, field in zip(types, fields.values())):
        return record
    return checker.instance(BLOCKS, record, checker.instance(FIELDS, checker.tuple_of(*types)))


def is_record(checker: Checker, type_: ProperType) -> bool:
    """Whether a type is a dataclass, a named tuple or `Blocks`."""
    return is_a(type_, BLOCKS) or declared_fields(checker, type_) is not None


def fields_of(checker: Checker, record: ProperType, only: str = "") -> dict[str, Field] | None:
    """The fields of a record. None for other types, and for `Blocks` of unknown content.

    With the name of one field as `only`, the types of the others are not worked out.
    """
    if not (isinstance(record, Instance) and record.type.fullname == BLOCKS):
        return declared_fields(checker, record)
    outer, inner = map(resolve, record.args)
    if isinstance(outer, AnyType):
        return None
    outside = is_record(checker, outer)
    fields = fields_of(checker, outer if outside else inner)
    if fields is None:
        return None

    if isinstance(inner, Instance) and inner.type.fullname == FIELDS:
        listed = get_proper_type(inner.args[0])
        if not isinstance(listed, TupleType):
            return None
        return {name: f._replace(type=t) for (name, f), t in zip(fields.items(), listed.items)}

    def block(type_: Type) -> Field:
        return Field(product(checker, type_, inner) if outside else product(checker, outer, type_))

    return {
        name: block(field.type) if only in ("", name) and not field.constant else field
        for name, field in fields.items()
    }


def field_named(checker: Checker, record: Type, fields: dict[str, Field], name: str) -> Field:
    """One of a record's fields, or a problem that lists them."""
    if name in fields:
        return fields[name]
    raise Problem(
        f'{checker.show(record)} has no field "{name}"; {suggestion(name, list(fields))}',
        errorcodes.ATTR_DEFINED,
    )


def suggestion(name: str, known: list[str]) -> str:
    """The end of a message about a name that is not among the known ones."""
    close = get_close_matches(name, known, n=1)
    listed = ", ".join(f'"{each}"' for each in known) or "none"
    return f'did you mean "{close[0]}"?' if close else f"it has {listed}"


def _attribute(ctx: AttributeContext) -> Type:
    checker = Checker(ctx.api, ctx.context)

    def work_out() -> Type:
        name = ctx.context.name if isinstance(ctx.context, MemberExpr) else None
        if name is None or (fields := fields_of(checker, ctx.type, only=name)) is None:
            return ctx.default_attr_type
        return field_named(checker, ctx.type, fields, name).type

    return checker.answer(work_out)


def _in_order(checker: Checker, blocks: ProperType) -> list[Type] | None:
    """The blocks of a named tuple, and None if the record is not known."""
    fields, record = fields_of(checker, blocks), blocks
    if fields is None:
        return None
    while isinstance(record, Instance) and is_a(record, BLOCKS):
        outer, inner = map(resolve, record.args)
        record = outer if is_record(checker, outer) else inner
    if not isinstance(record, TupleType):
        message = f"Read the blocks of {checker.show(record)} by their fields' names"
        raise Problem(message, errorcodes.INDEX)
    return [field.type for field in fields.values()]


def _item(checker: Checker, ctx: MethodContext) -> Type:
    blocks = _in_order(checker, ctx.type)
    if blocks is None:
        return ctx.default_return_type
    positions = try_getting_int_literals_from_type(ctx.arg_types[0][0]) or range(len(blocks))
    if not all(-len(blocks) <= position < len(blocks) for position in positions):
        raise Problem(f"{checker.show(ctx.type)} has {len(blocks)} blocks", errorcodes.INDEX)
    return make_simplified_union([blocks[position] for position in positions])


def _iterator(checker: Checker, ctx: MethodContext) -> Type:
    blocks = _in_order(checker, ctx.type)
    if blocks is None:
        return ctx.default_return_type
    return checker.instance("typing.Iterator", make_simplified_union(blocks))


HOOKS = Hooks(
    attribute={f"{BLOCKS}.*": _attribute},
    method={
        f"{BLOCKS}.__getitem__": answering(_item, needs=1),
        f"{BLOCKS}.__iter__": answering(_iterator),
    },
)
