"""`x[key]`, `x.at[key].set(value)` and iteration over a tensor."""

from __future__ import annotations

from dataclasses import replace

from mypy import nodes
from mypy.plugin import MethodContext
from mypy.types import Instance, NoneType, TupleType, Type, get_proper_type

from typegrad_mypy import codes
from typegrad_mypy.values.axes import keeping
from typegrad_mypy.values.calls import Call, MismatchError, read_call
from typegrad_mypy.values.dimensions import Axis, Dimensions
from typegrad_mypy.values.elementwise import broadcast
from typegrad_mypy.values.operands import ANY, Kind, Operand, instance_of, kind_of
from typegrad_mypy.values.wording import counted, what_it_is


def getitem(call: Call) -> Type:
    """`x[key]`."""
    return _part(call, *call.operands)


def _part(call: Call, value: Operand, key: Operand) -> Type:
    keys = key.items() if isinstance(key.type, TupleType) else (key,)
    if value.dims is None or any(map(_is_unclear, keys)):
        return ANY
    if len(keys) > len(value.dims):
        axes = counted(len(value.dims), "axis", "axes")
        raise MismatchError(f"{value.name} has {axes}, but {len(keys)} are indexed", codes.AXIS)

    dims = dict(enumerate(value.dims))
    picked = Dimensions(call)
    lists = []
    for axis, key in enumerate(keys):
        if key.is_a("builtins.slice"):
            dims[axis] = dims[axis] if _is_whole(key) else ANY
            continue
        del dims[axis]
        if key.kind is Kind.INDEX:
            picked.bind("positions", Axis(key, 0))
        if key.kind in (Kind.INDEX, Kind.ARRAY) or key.is_sequence:
            lists.append(axis)
        elif not key.is_integer:
            raise _not_a_key(call, key)
    if lists:
        # Lists of positions pair up into one axis, which stands where the first of them does.
        dims[lists[0]] = picked["positions"]
    return keeping(call, value, dict(sorted(dims.items())))


def _is_unclear(key: Operand) -> bool:
    is_union = key.kind is Kind.OTHER and instance_of(key.type) is None and not key.is_none
    return key.kind is Kind.UNKNOWN or key.is_a("builtins.tuple") or is_union


def _is_whole(key: Operand) -> bool:
    instance = instance_of(key.type)
    assert instance is not None
    return all(isinstance(get_proper_type(bound), NoneType) for bound in instance.args)


def _not_a_key(call: Call, key: Operand) -> MismatchError:
    remedy = "; choose elements with tg.where" if key.kind is Kind.MASK else ""
    allowed = "an index is an int, a slice, an Index or an array of integers"
    return MismatchError(f"{what_it_is(call, key)}, but {allowed}{remedy}")


def iterate(ctx: MethodContext) -> Type:
    """`iter(t)`, which runs over the first axis."""
    call = read_call(ctx)
    dims = call.operands[0].dims
    if dims is None:
        return ctx.default_return_type
    return ctx.api.named_generic_type("typing.Iterator", [call.value_with(dims[1:])])


def select_part(call: Call) -> Type:
    """`x.at[key]`."""
    at, key = call.operands
    assert isinstance(at.type, Instance)
    value = replace(at.of_type(at.type.args[0]), expression=_before_at(at.expression))
    return call.make_class("Update", value.type, _part(call, value, key))


def _before_at(expression: nodes.Expression | None) -> nodes.Expression | None:
    return expression.expr if isinstance(expression, nodes.MemberExpr) else None


def update_part(call: Call) -> Type:
    """`x.at[key].set(value)` and `.add(value)`."""
    update, value = call.operands
    assert isinstance(update.type, Instance)
    whole, part_type = update.type.args
    part = replace(update.of_type(part_type), role="the part to change")
    combined = kind_of(broadcast(call, [part, value]))
    if combined is not part.kind and not {combined, part.kind} & {Kind.UNKNOWN, Kind.GENERIC}:
        raise MismatchError(f"{what_it_is(call, part)}, but {what_it_is(call, value)}")
    return whole
