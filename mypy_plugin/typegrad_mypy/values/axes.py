"""Operations that drop, reorder or remake axes: reductions, transposes, reshapes and maps."""

from __future__ import annotations

from mypy.plugin import AttributeContext, MethodSigContext
from mypy.types import (
    CallableType,
    Instance,
    TupleType,
    Type,
    TypeVarId,
    TypeVarType,
    get_proper_type,
)

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call, MismatchError
from typegrad_mypy.values.operands import (
    ANY,
    VECTORS,
    Kind,
    Operand,
    alternatives,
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


def _remaining(call: Call) -> dict[int, Type] | None:
    value, choice = call.operands[0], call.argument("axis")
    if choice is None or choice.is_none:
        return {}
    dropped = chosen_axes(call, value, choice)
    if dropped is None:
        return {} if value.kind in VECTORS else None
    return {axis: dim for axis, dim in enumerate(value.dims or ()) if axis not in dropped}


def reduction(call: Call) -> Type:
    """`x.sum(axis)` and its relatives."""
    remaining = _remaining(call)
    return ANY if remaining is None else keeping(call, call.operands[0], remaining)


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
    tensor = Operand(get_proper_type(ctx.type), "the tensor")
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


def open_result(ctx: MethodSigContext) -> CallableType:
    """The signature of `m.map_rows(f)` with whatever `f` returns left for the rule to judge."""
    signature = ctx.default_signature
    function = get_proper_type(signature.arg_types[0])
    assert isinstance(function, CallableType)
    anything = ctx.api.named_generic_type("builtins.object", [])
    result = TypeVarType("T", "T", TypeVarId(-1, namespace="typegrad.map"), [], anything, ANY)
    return signature.copy_modified(
        arg_types=[function.copy_modified(ret_type=result)],
        # Inside a list, the type that the caller expects of the call is not forced upon `f`.
        ret_type=ctx.api.named_generic_type("builtins.list", [result]),
        variables=[result],
    )


def map_rows(call: Call) -> Type:
    """`m.map_rows(f)`."""
    return _mapped(call, kept=0)


def map_columns(call: Call) -> Type:
    """`m.map_columns(f)`."""
    return _mapped(call, kept=1)


def _mapped(call: Call, kept: int) -> Type:
    matrix, results = call.operands[0], get_proper_type(call.ctx.default_return_type)
    if matrix.dims is None or not isinstance(results, Instance):
        return ANY
    cases = [Operand(case, "the function's result") for case in alternatives(results.args[0])]
    dims = {kept: matrix.dims[kept]}
    for result in cases:
        if result.kind in VECTORS:
            dims[1 - kept] = (result.dims or (ANY,))[0]
        elif result.kind in (Kind.UNKNOWN, Kind.GENERIC):
            return ANY
        elif result.kind not in (Kind.SCALAR, Kind.NUMBER):
            wanted = f"{call.name} needs a Scalar or a vector"
            raise MismatchError(f"{what_it_is(call, result)}, but {wanted}")
    return keeping(call, matrix, dict(sorted(dims.items())))
