"""`x[key]`, `x.at[key].set(value)` and iteration over a tensor."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mypy import nodes
from mypy.plugin import MethodContext
from mypy.types import Instance, NoneType, TupleType, Type, get_proper_type

from typegrad_mypy import codes
from typegrad_mypy.values.axes import keeping
from typegrad_mypy.values.calls import Call, MismatchError, read_call
from typegrad_mypy.values.dimensions import Axis, Dimensions
from typegrad_mypy.values.elementwise import broadcast
from typegrad_mypy.values.operands import ANY, VECTORS, Kind, Operand, instance_of, kind_of
from typegrad_mypy.values.wording import counted, what_it_is

_ELLIPSIS = ("builtins.ellipsis", "types.EllipsisType")
_REMEDIES = {Kind.MASK: "; choose elements with tg.where"}


def getitem(call: Call) -> Type:
    """`x[key]`."""
    return _part(call, *call.operands)


def _part(call: Call, value: Operand, subscript: Operand) -> Type:
    keys = subscript.items() if isinstance(subscript.type, TupleType) else (subscript,)
    if value.dims is None or any(map(_is_unclear, keys)):
        return ANY
    for key in keys:
        _check_key(call, key)
    dims = dict(enumerate(value.dims))
    picked = Dimensions(call)
    picks, lists = [], []
    for axis, key in _by_axis(value, keys):
        if key.is_a("builtins.slice"):
            dims[axis] = dims[axis] if _is_whole(key) else ANY
            continue
        if key.kind is Kind.INDEX:
            picked.bind("positions", Axis(key, 0))
        if not key.is_integer:
            lists.append(axis)
        picks.append(axis)
        del dims[axis]
    if lists:
        # As in NumPy, lists of positions pair up into one axis, which a slice between puts first.
        is_apart = picks[-1] - picks[0] >= len(picks)
        dims[-1 if is_apart else lists[0]] = picked["positions"]
    return keeping(call, value, dict(sorted(dims.items())))


def _by_axis(value: Operand, keys: Sequence[Operand]) -> Iterator[tuple[int, Operand]]:
    """Each key with the axis that it applies to. Those after `...` count from the end."""
    rank = len(value.dims or ())
    dots = next((i for i, key in enumerate(keys) if key.is_a(*_ELLIPSIS)), len(keys))
    before, after = keys[:dots], keys[dots + 1 :]
    if (count := len(before) + len(after)) > rank:
        axes = counted(rank, "axis", "axes")
        raise MismatchError(f"{value.name} has {axes}, but {count} are indexed", codes.AXIS)
    yield from enumerate(before)
    yield from enumerate(after, start=rank - len(after))


def _is_unclear(key: Operand) -> bool:
    is_union = key.kind is Kind.OTHER and instance_of(key.type) is None and not key.is_none
    return key.kind is Kind.UNKNOWN or key.is_a("builtins.tuple") or is_union


def _is_whole(key: Operand) -> bool:
    instance = instance_of(key.type)
    assert instance is not None
    return all(isinstance(get_proper_type(bound), NoneType) for bound in instance.args)


def _check_key(call: Call, key: Operand) -> None:
    instance = instance_of(key.type)
    is_array = instance is not None and instance.type.has_readable_member("__array__")
    if _holds_booleans(key):
        remedy = "take their positions with np.flatnonzero, or choose with tg.where"
        raise MismatchError(f"{key.name} holds booleans, which are no index; {remedy}")
    is_list = (
        key.kind is Kind.INDEX or key.is_sequence or (is_array and key.kind is not Kind.NUMBER)
    )
    if is_list or key.is_integer or key.is_a("builtins.slice", *_ELLIPSIS):
        return
    remedy = "; add an axis with reshape" if key.is_none else _REMEDIES.get(key.kind, "")
    allowed = "an index is an int, a slice, an Index or an array of integers"
    raise MismatchError(f"{what_it_is(call, key)}, but {allowed}{remedy}")


def _holds_booleans(key: Operand) -> bool:
    array = instance_of(key.type) if key.kind is Kind.ARRAY else None
    dtype = instance_of(array.args[-1]) if array and array.args else None
    return dtype is not None and any(Operand(each, "").is_a("numpy.bool") for each in dtype.args)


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
    value = Operand(at.type.args[0], "the value", _before_at(at.expression))
    return call.make_class("Update", value.type, _part(call, value, key))


def _before_at(expression: nodes.Expression | None) -> nodes.Expression | None:
    return expression.expr if isinstance(expression, nodes.MemberExpr) else None


def update_part(call: Call) -> Type:
    """`x.at[key].set(value)` and `.add(value)`."""
    update, value = call.operands
    assert isinstance(update.type, Instance)
    whole, part_type = update.type.args
    part = Operand(part_type, "the part to change", update.expression)
    if part.kind in VECTORS and value.kind in VECTORS:
        # A vector fills a row or a column whichever way it stands.
        part = part.of_type(call.make(value.kind, Axis(part, 0).dim))
    combined = kind_of(broadcast(call, [part, value]))
    if combined is not part.kind and not {combined, part.kind} & {Kind.UNKNOWN, Kind.GENERIC}:
        raise MismatchError(f"{what_it_is(call, part)}, but {what_it_is(call, value)}", meant=whole)
    return whole
