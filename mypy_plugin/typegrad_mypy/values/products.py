"""The `@` operator."""

from __future__ import annotations

from mypy.types import Type

from typegrad_mypy.values.calls import Call, MismatchError, sides
from typegrad_mypy.values.dimensions import Dimensions, agree, axes_of
from typegrad_mypy.values.operands import ANY, DIFFERENTIABLE, SHAPED, Kind, Operand
from typegrad_mypy.values.wording import not_an_operand, what_it_is, with_article

_CONTRACTIONS = {
    (Kind.ROW, Kind.COLUMN): Kind.SCALAR,
    (Kind.ROW, Kind.MATRIX): Kind.ROW,
    (Kind.MATRIX, Kind.COLUMN): Kind.COLUMN,
    (Kind.MATRIX, Kind.MATRIX): Kind.MATRIX,
}

_REMEDIES = {
    (Kind.COLUMN, Kind.COLUMN): "write a.T @ b or tg.dot(a, b) for a Scalar, a @ b.T for a Matrix",
    (Kind.ROW, Kind.ROW): "write a @ b.T or tg.dot(a, b) for a Scalar, a.T @ b for a Matrix",
    (Kind.COLUMN, Kind.MATRIX): "transpose the vector with .T",
    (Kind.MATRIX, Kind.ROW): "transpose the vector with .T",
}


def matmul(call: Call) -> Type:
    """`a @ b`."""
    return _product(call, *sides(call))


def reflected_matmul(call: Call) -> Type:
    """`a @ b` as the method of `b`, which is asked only when `a` has refused."""
    return _product(call, *sides(call, reflected=True))


def _product(call: Call, left: Operand, right: Operand) -> Type:
    kinds = (left.kind, right.kind)
    if Kind.UNKNOWN in kinds or Kind.GENERIC in kinds:
        return ANY
    if kinds == (Kind.COLUMN, Kind.ROW):
        return call.make(Kind.MATRIX, axes_of(left)[0].dim, axes_of(right)[0].dim)
    if kinds not in _CONTRACTIONS:
        raise _no_product(call, left, right)
    *kept_left, inner_left = axes_of(left)
    inner_right, *kept_right = axes_of(right)
    if not agree(inner_left.dim, inner_right.dim):
        dimensions = Dimensions(call, _advice(left, right))
        dimensions.bind("inner", inner_left)
        dimensions.bind("inner", inner_right)
    return call.make(_CONTRACTIONS[kinds], *(axis.dim for axis in (*kept_left, *kept_right)))


def _advice(left: Operand, right: Operand) -> str:
    """A transposition that would make the product fit, if there is one."""
    first, second = axes_of(left), axes_of(right)
    if right.kind is Kind.MATRIX and first[-1].dim == second[1].dim:
        return f"; transposing {right.name} would fit"
    if left.kind is Kind.MATRIX and first[0].dim == second[0].dim:
        return f"; transposing {left.name} would fit"
    if left.kind is right.kind is Kind.MATRIX and first[0].dim == second[1].dim:
        return "; the other order would fit"
    return ""


def _no_product(call: Call, left: Operand, right: Operand) -> MismatchError:
    meant = call.value_with([ANY] if Kind.MATRIX in (left.kind, right.kind) else [])
    for side in (left, right):
        if side.kind not in (*DIFFERENTIABLE, Kind.NUMBER):
            return not_an_operand(call, side, meant)
    otherwise = (
        "use tg.einsum" if left.kind in SHAPED and right.kind in SHAPED else 'scale with "*"'
    )
    remedy = _REMEDIES.get((left.kind, right.kind), otherwise)
    facts = f"{what_it_is(call, left)} and {what_it_is(call, right)}"
    if left.type == right.type:
        facts = f"both sides are {with_article(call.show(left.type))}"
    return MismatchError(f'{facts}, which "@" cannot multiply; {remedy}', meant=meant)
