"""The type rule, and the `Blocks` that stand for records under it.

`product(A, B)` puts `B` in place of each value of `A`, and gives each block the axes of its value
in `A` and then those of its value in `B`. A derivative is `product(input, output)` and a Jacobian
`product(output, input)`. `Blocks[A, B]` is that product left unevaluated until a field is read,
which keeps a type short however deep the nesting.
"""

from __future__ import annotations

from difflib import get_close_matches
from typing import Final

from mypy import errorcodes
from mypy.nodes import MemberExpr
from mypy.plugin import AttributeContext
from mypy.types import AnyType, Instance, ProperType, TupleType, Type, get_proper_type

from .. import codes, kinds
from ..hooks import Hooks
from .checker import STUBS, Checker, Problem
from .containers import declared, map_items, resolve
from .leaves import axes_of, is_a, is_constant, is_integer, is_number, is_scalar, value_with
from .records import Field, declared_fields

BLOCKS: Final = f"{STUBS}.Blocks"
BATCH: Final = f"{STUBS}.Batch"
FIELDS: Final = f"{STUBS}.Fields"


def product(checker: Checker, outer: Type, inner: Type) -> Type:
    """The structure `outer` with the structure `inner` in place of each of its values."""
    inner = declared(checker, inner)

    def replace(first: ProperType) -> Type:
        if is_scalar(inner) or isinstance(first, AnyType):
            return first
        if is_scalar(first):
            return inner
        if is_record(checker, first):
            return checker.instance(BLOCKS, first, inner)
        if is_constant(first):
            return first
        return map_items(checker, inner, lambda second: _block(checker, first, second))

    return map_items(checker, outer, replace)


def _block(checker: Checker, first: ProperType, second: ProperType) -> Type:
    if is_scalar(second):
        return first
    if is_record(checker, second):
        return checker.instance(BLOCKS, first, second)
    if is_constant(second) or isinstance(second, AnyType):
        return second
    return value_with(checker, [*axes_of(checker, first), *axes_of(checker, second)])


def batch(checker: Checker, axis: Type, tree: Type) -> Type:
    """A structure with a new first axis on each of its values and integers."""

    def stack(item: ProperType) -> Type:
        if is_record(checker, item):
            return checker.instance(BLOCKS, checker.instance(BATCH, axis), item)
        if is_integer(item):
            return checker.instance(kinds.INDEX, axis)
        if is_a(item, kinds.MASK):
            assert isinstance(item, Instance)
            compared = item.args[0] if item.args else checker.scalar()
            return checker.instance(kinds.MASK, batch(checker, axis, compared))
        if is_a(item, kinds.INDEX):
            raise Problem(f"{checker.show(item)} cannot take a second axis", codes.INPUT)
        column = checker.instance(kinds.COLUMN, axis)
        return column if is_number(item) else _block(checker, column, item)

    return map_items(checker, tree, stack)


def is_record(checker: Checker, type_: ProperType) -> bool:
    """Whether a type is a dataclass, a named tuple or `Blocks`."""
    return is_a(type_, BLOCKS) or declared_fields(checker, type_) is not None


def fields_of(checker: Checker, record: ProperType) -> dict[str, Field] | None:
    """The fields of a record. None for other types, and for `Blocks` of unknown content."""
    if not (isinstance(record, Instance) and record.type.fullname == BLOCKS):
        return declared_fields(checker, record)
    outer, inner = map(resolve, record.args)
    if isinstance(outer, AnyType):
        return None
    outside = is_record(checker, outer)
    fields = fields_of(checker, outer if outside else inner)
    if fields is None:
        return None

    def changed(index: int, type_: Type) -> Type:
        if isinstance(inner, Instance) and inner.type.fullname == FIELDS:
            listed = get_proper_type(inner.args[0])
            assert isinstance(listed, TupleType)
            return listed.items[index] if index < len(listed.items) else type_
        if isinstance(outer, Instance) and outer.type.fullname == BATCH:
            return batch(checker, outer.args[0], type_)
        return product(checker, type_, inner) if outside else product(checker, outer, type_)

    return {
        name: field if field.constant else Field(changed(index, field.type))
        for index, (name, field) in enumerate(fields.items())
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
        fields = fields_of(checker, ctx.type)
        if fields is None or not isinstance(ctx.context, MemberExpr):
            return ctx.default_attr_type
        return field_named(checker, ctx.type, fields, ctx.context.name).type

    return checker.answer(work_out)


HOOKS = Hooks(attribute={f"{BLOCKS}.*": _attribute})
