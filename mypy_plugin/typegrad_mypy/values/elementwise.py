"""Arithmetic, comparisons, masks and the functions that combine operands as `+` does."""

from __future__ import annotations

from collections.abc import Sequence

from mypy.plugin import MethodContext, MethodSigContext
from mypy.types import CallableType, Type

from typegrad_mypy.values.calls import Call, MismatchError, other_side, sides
from typegrad_mypy.values.checking import apply, hold_operand, loosen, returning
from typegrad_mypy.values.conditions import check_not_tested
from typegrad_mypy.values.dimensions import Axis, Dimensions, axes_of
from typegrad_mypy.values.operands import (
    ANY,
    DIFFERENTIABLE,
    SHAPED,
    VECTORS,
    Kind,
    Operand,
    kind_of,
)
from typegrad_mypy.values.with_python import check_accumulator
from typegrad_mypy.values.wording import different_kinds, not_an_operand, what_it_is

# The axis of a matrix that a vector lies along.
_MATRIX_AXIS = {Kind.COLUMN: 0, Kind.ROW: 1}


def broadcast(call: Call, operands: Sequence[Operand]) -> Type:
    """The type that elementwise operands give together."""
    for operand in operands:
        is_truth = operand.is_a("builtins.bool")  # Two scalars compared count as 0 or 1.
        if operand.kind not in (*DIFFERENTIABLE, Kind.NUMBER, Kind.UNKNOWN) and not is_truth:
            values = (other.type for other in operands if other.kind in DIFFERENTIABLE)
            raise not_an_operand(call, operand, meant=next(values, None))
    by_kind = {operand.kind: operand for operand in reversed(operands)}
    shaped = [operand for operand in operands if operand.kind in SHAPED]
    if len(shaped) == 1:
        return shaped[0].type
    if shaped:
        widest = max(shaped, key=lambda operand: len(operand.dims or ()))
        return _broadcast_shapes(call, shaped, widest)
    for kind in (Kind.GENERIC, Kind.UNKNOWN, Kind.SCALAR):
        if kind in by_kind:
            return by_kind[kind].type
    return call.builtin("float")


def _broadcast_shapes(call: Call, operands: Sequence[Operand], widest: Operand) -> Type:
    dimensions = Dimensions(call)
    for operand in operands:
        if widest.kind is Kind.MATRIX and operand.kind in VECTORS:
            dimensions.bind(_MATRIX_AXIS[operand.kind], Axis(operand, 0))
            continue
        if not operand.is_like(widest):
            raise different_kinds(call, widest, operand)
        for axis in axes_of(operand):
            dimensions.bind(axis.position, axis)
    if widest.dims is None or all(operand.type == widest.type for operand in operands):
        return widest.type
    return call.make(widest.kind, *(dimensions[axis.position] for axis in axes_of(widest)))


def arithmetic_signature(ctx: MethodSigContext) -> CallableType:
    """Most arithmetic keeps the type of the receiver. Saying so here spares the rule's time."""
    other, expected = other_side(ctx), ctx.api.type_context[-1]
    if other is not None:
        hold_operand(ctx, other)
    if other is None or (expected is not None and kind_of(expected) is Kind.NUMBER):
        return loosen(ctx)
    keeps_type = kind_of(other) in (Kind.NUMBER, Kind.SCALAR) or other == ctx.type
    return returning(ctx, ctx.type) if keeps_type else loosen(ctx)


def arithmetic(call: Call) -> Type:
    """`a + b` and its relatives."""
    return broadcast(call, sides(call))


def reflected_arithmetic(call: Call) -> Type:
    """`a + b` as the method of `b`."""
    left, right = sides(call, reflected=True)
    check_accumulator(call, left, right)
    return broadcast(call, (left, right))


def comparison(call: Call) -> Type:
    """`a < b` and its relatives."""
    operands = sides(call)
    if call.operands[0].kind is Kind.INDEX:
        other = call.operands[1]
        if other.kind not in (Kind.INDEX, Kind.UNKNOWN) and not other.is_integer:
            sentence = f"{what_it_is(call, other)}, but an Index compares only with integers"
            raise MismatchError(sentence, meant=call.make(Kind.MASK, ANY))
        operands = (_as_column(call, operands[0]), _as_column(call, operands[1]))
    return _mask_of(call, operands)


def equality(call: Call) -> Type:
    """`a == b`, which unlike `a < b` takes any object."""
    return call.builtin("bool") if call.operands[1].kind is Kind.OTHER else comparison(call)


def number_comparison(ctx: MethodContext) -> Type:
    """`0 == x` and `np.float64(0) < x`, which the number's own signature types as a bool."""
    others = [typ for types in ctx.arg_types for typ in types]
    if len(others) != 1 or kind_of(others[0]) not in DIFFERENTIABLE:
        return ctx.default_return_type
    return apply(comparison, ctx)


def logic(call: Call, reflected: bool = False) -> Type:
    """`a & b`, `a | b` and `a ^ b` on masks."""
    return _mask_of(call, [_shape_of_mask(call, side) for side in sides(call, reflected)])


def combining_function(call: Call) -> Type:
    """A function such as `tg.maximum` or `tg.clip`. A bound of None is no operand."""
    operands = [operand for operand in call.operands if not operand.is_none]
    return broadcast(call, operands)


def binary_function(call: Call) -> Type:
    """A function that has the signatures of `Binary`, whose receiver is the function itself."""
    return broadcast(call, call.operands[1:])


def where(call: Call) -> Type:
    """`tg.where(condition, a, b)`."""
    condition, *choices = call.operands
    return broadcast(call, [_shape_of_mask(call, condition), *choices])


def _as_column(call: Call, operand: Operand) -> Operand:
    if operand.kind is not Kind.INDEX:
        return operand
    return operand.of_type(call.make(Kind.COLUMN, *(operand.dims or (ANY,))))


def _mask_of(call: Call, operands: Sequence[Operand]) -> Type:
    try:
        compared = broadcast(call, operands)
    except MismatchError as mismatch:
        mismatch.meant = call.make(Kind.MASK, ANY)
        raise
    if kind_of(compared) in (Kind.SCALAR, Kind.NUMBER):
        return call.make_class("Condition")
    mask = call.make(Kind.MASK, compared)
    check_not_tested(call, mask)
    return mask


def _shape_of_mask(call: Call, mask: Operand) -> Operand:
    if mask.kind is Kind.MASK:
        return mask.compared()
    if mask.kind is Kind.UNKNOWN:
        return mask
    if mask.is_a("builtins.bool", "numpy.bool"):
        return mask.of_type(call.make(Kind.SCALAR))
    remedy = "; wrap it in tg.Mask(...)" if mask.kind is Kind.ARRAY else ", such as x > 0"
    raise MismatchError(f"{what_it_is(call, mask)}, but {call.name} takes a comparison{remedy}")
