"""`CV(data)` and its relatives, whose signatures take any data: the number of axes must fit."""

from __future__ import annotations

from mypy import nodes
from mypy.plugin import FunctionContext
from mypy.types import Type

from typegrad_mypy import codes
from typegrad_mypy.values.calls import read_call
from typegrad_mypy.values.operands import ANY, Kind, Operand, kind_of, rank_of
from typegrad_mypy.values.wording import counted

_RANKS = {Kind.SCALAR: 0, Kind.COLUMN: 1, Kind.ROW: 1, Kind.MATRIX: 2}
_DEEPEST = 4
_FITTING = {0: "Scalar", 1: "CV or RV", 2: "M"}


def construct(ctx: FunctionContext) -> Type:
    """Report data that has another number of axes than the class holds."""
    data = read_call(ctx).argument("data")
    rank = None if data is None else _rank(ctx, data)
    kind = kind_of(ctx.default_return_type)
    if data is not None and rank is not None and rank != _RANKS.get(kind, max(rank, 3)):
        axes, fitting = counted(rank, "axis", "axes"), _FITTING.get(rank, "Tensor")
        name = f'"{data.text}"' if data.text else "The data"
        sentence = f"{name} has {axes}, which a {kind.value} cannot hold; use {fitting}"
        ctx.api.fail(sentence, ctx.context, code=codes.KIND)
    return ctx.default_return_type


def construct_mask(ctx: FunctionContext) -> Type:
    """`Mask(flags)`, which has the kind that its number of axes gives. One axis is a column."""
    call, mask = read_call(ctx), Operand(ctx.default_return_type, "the mask")
    data = call.argument("data")
    if data is None or mask.kind is not Kind.MASK:
        return mask.type
    declared, rank = mask.compared().kind, rank_of(data.type) or _rank(ctx, data)
    if declared is Kind.ROW:
        sentence = "Mask(...) makes a column of one axis; for a row, write RV(flags) > 0"
        ctx.api.fail(sentence, ctx.context, code=codes.KIND)
    elif declared is Kind.UNKNOWN and rank is not None:
        return call.make(Kind.MASK, call.value_with([ANY] * rank))
    return mask.type


def _rank(ctx: FunctionContext, data: Operand, depth: int = 0) -> int | None:
    if data.dims is not None:
        return len(data.dims)
    if isinstance(data.expression, nodes.ListExpr) and data.expression.items:
        first = data.expression.items[0]
        if isinstance(first, nodes.StarExpr):
            return None
        items = [Operand(ctx.api.get_expression_type(first), "an item", first)]
    else:
        items = [*data.items()] if data.is_sequence else []
    # The bound ends the descent into a recursive type, such as NumPy's nested sequences.
    inner = _rank(ctx, items[0], depth + 1) if items and depth < _DEEPEST else None
    return None if inner is None else inner + 1
