"""`m.map_rows(f)` and `m.map_columns(f)`, whose results follow from what `f` returns."""

from __future__ import annotations

from functools import partial

from mypy.plugin import MethodContext, MethodSigContext
from mypy.types import CallableType, Instance, Type, TypeVarId, TypeVarType, get_proper_type

from typegrad_mypy.values.axes import keeping
from typegrad_mypy.values.calls import Call, MismatchError
from typegrad_mypy.values.checking import apply, is_plain_call
from typegrad_mypy.values.operands import ANY, VECTORS, Kind, Operand, alternatives
from typegrad_mypy.values.wording import what_it_is


def open_result(ctx: MethodSigContext) -> CallableType:
    """The signature with whatever `f` returns left for `result` to judge."""
    signature = ctx.default_signature
    function = get_proper_type(signature.arg_types[0])
    if not is_plain_call(ctx) or not isinstance(function, CallableType):
        return signature
    anything = ctx.api.named_generic_type("builtins.object", [])
    returned = TypeVarType("T", "T", TypeVarId(-1, namespace="typegrad.map"), [], anything, ANY)
    return signature.copy_modified(
        arg_types=[function.copy_modified(ret_type=returned)],
        # Inside a list, the type that the caller expects of the call is not forced upon `f`.
        ret_type=ctx.api.named_generic_type("builtins.list", [returned]),
        variables=[returned],
    )


def result(ctx: MethodContext, along: int) -> Type:
    """The result of mapping over axis `along`."""
    opened = get_proper_type(ctx.default_return_type)
    if not isinstance(opened, Instance) or opened.type.fullname != "builtins.list":
        return opened
    return apply(partial(_mapped, along=along, returned=opened.args[0]), ctx)


def _mapped(call: Call, along: int, returned: Type) -> Type:
    matrix = call.operands[0]
    assert matrix.dims is not None
    dims = {along: matrix.dims[along]}
    for case in alternatives(returned):
        piece = Operand(case, "the function's result")
        if piece.kind in VECTORS and piece.dims:
            dims[1 - along] = piece.dims[0]
        elif piece.kind in (Kind.UNKNOWN, Kind.GENERIC):
            return ANY
        elif piece.kind not in (Kind.SCALAR, Kind.NUMBER):
            wanted = f"{call.name} needs a Scalar or a vector"
            raise MismatchError(f"{what_it_is(call, piece)}, but {wanted}")
    return keeping(call, matrix, dict(sorted(dims.items())))
