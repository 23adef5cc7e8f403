"""Operations that drop, reorder or remake axes: reductions, transposes, reshapes and maps."""

from __future__ import annotations

from mypy.plugin import AttributeContext
from mypy.types import (
    TupleType,
    Type,
)

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call, MismatchError
from typegrad_mypy.values.operands import (
    ANY,
    VECTORS,
    Kind,
    Operand,
    instance_of,
    literal_of,
)
from typegrad_mypy.values.wording import counted, what_it_is


def chosen_axes(call: Call, value: Operand, choice: Operand) -> list[int] | None:
    """The axes of `value` that an `axis=` argument picks, or None if that is not known."""
    if choice.kind is not Kind.UNKNOWN and not (choice.is_integer or choice.is_sequence):
        raise MismatchError(f"{what_it_is(call, choice)}, but an axis is an int")
    literal = literal_of(choice.type)
    written = literal if isinstance(literal, tuple) else (literal,)
    positions = [position for position in written if isinstance(position, int)]
    if value.dims is None or len(positions) != len(written):
        return None
    return _normalised(value, positions)


def _normalised(value: Operand, positions: list[int]) -> list[int]:
    rank = len(value.dims or ())
    for position in positions:
        if not -rank <= position < rank:
            axes = counted(rank, "axis", "axes")
            raise MismatchError(
                f"{value.name} has {axes}, so it has no axis {position}", codes.AXIS
            )
    normalised = [position % rank for position in positions]
    if len(set(normalised)) < len(normalised):
        raise MismatchError(f"an axis of {value.name} is given twice", codes.AXIS)
    return normalised


def keeping(call: Call, value: Operand, dims: dict[int, Type]) -> Type:
    """What is left of `value`, given the new dimension of each axis that stays."""
    if value.kind in VECTORS:
        return call.value_with([*dims.values()], value.kind)
    is_last = [*dims] == [len(value.dims or ()) - 1]
    return call.value_with([*dims.values()], Kind.ROW if is_last else Kind.COLUMN)


def subject(call: Call) -> Operand:
    """The value whose axes a call works on. A mask has those of what was compared."""
    first = call.operands[0]
    return first.compared() if first.kind is Kind.MASK else first


def _remaining(call: Call) -> dict[int, Type] | None:
    value, choice = subject(call), call.argument("axis")
    if choice is None or choice.is_none:
        return {}
    dropped = chosen_axes(call, value, choice)
    if dropped is None:
        return {} if value.kind in VECTORS else None
    return {axis: dim for axis, dim in enumerate(value.dims or ()) if axis not in dropped}


def reduction(call: Call) -> Type:
    """`x.sum(axis)` and its relatives."""
    remaining = _remaining(call)
    return ANY if remaining is None else keeping(call, subject(call), remaining)


def position_of_extreme(call: Call) -> Type:
    """`x.argmax(axis)` and `x.argmin(axis)`."""
    remaining = _remaining(call)
    if remaining is None:
        return ANY
    if len(remaining) > 1:
        value = what_it_is(call, call.operands[0])
        raise MismatchError(f"{value}, but {call.name} can leave only one axis", codes.AXIS)
    return call.make(Kind.INDEX, *remaining.values()) if remaining else call.builtin("int")


def reversed_axes(ctx: AttributeContext) -> Type:
    """`t.T`."""
    tensor = Operand(ctx.type, "the tensor")
    instance = instance_of(tensor.type)
    if instance is None or tensor.dims is None:
        return ctx.default_attr_type
    return instance.copy_modified(args=list(reversed(tensor.dims)))


def transpose(call: Call) -> Type:
    """`t.transpose(*axes)`."""
    tensor, *choices = call.operands
    if tensor.dims is None:
        return call.any_tensor()
    if not choices:
        return call.value_with(tensor.dims[::-1])
    chosen = [chosen_axes(call, tensor, choice) for choice in choices]
    if None in chosen:
        return call.value_with([ANY] * len(tensor.dims))
    order = _normalised(tensor, [axis for axes in chosen for axis in axes or ()])
    if len(order) != len(tensor.dims):
        sentence = f"{tensor.name} has {len(tensor.dims)} axes, but {len(order)} are given"
        raise MismatchError(sentence, codes.AXIS)
    return call.value_with([tensor.dims[axis] for axis in order])


def with_lengths(call: Call) -> Type:
    """`x.reshape(*lengths)`, whose number of axes is that of the lengths."""
    lengths = call.operands[1:]
    if len(lengths) == 1 and isinstance(lengths[0].type, TupleType):
        lengths = lengths[0].items()
    if len(lengths) == 1 and (lengths[0].kind is Kind.UNKNOWN or lengths[0].is_sequence):
        return ANY
    for length in lengths:
        if length.is_unpacked:
            return ANY
        if not length.is_integer and length.kind is not Kind.UNKNOWN:
            raise MismatchError(f"{what_it_is(call, length)}, but a length is an int")
    return call.value_with([ANY] * len(lengths))
