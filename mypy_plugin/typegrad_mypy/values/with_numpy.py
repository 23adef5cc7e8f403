"""Where typed values meet NumPy's arrays and ufuncs."""

from __future__ import annotations

import re

from mypy import nodes
from mypy.plugin import FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import CallableType, Instance, Type, UnionType

from typegrad_mypy import codes
from typegrad_mypy.values.calls import callee_name, checker_of, class_info, other_side
from typegrad_mypy.values.checking import result_after_error, returning
from typegrad_mypy.values.operands import (
    DIFFERENTIABLE,
    TYPED,
    Kind,
    alternatives,
    instance_of,
    is_unknown,
    kind_of,
    literal_of,
)
from typegrad_mypy.values.vague_numbers import float_in_formula, number_in_formula
from typegrad_mypy.values.wording import WRAP_ARRAY, counterpart

# The ufuncs that give a float64 for any Python numbers.
_FLOAT_VALUED = re.compile(
    r"(arc)?(sin|cos|tan)h?|arctan2|hypot|exp(2|m1)?|log(2|10|1p|addexp)?|sqrt|cbrt"
    r"|deg2rad|rad2deg|degrees|radians"
)


def array_operator(ctx: MethodContext) -> Type:
    """`array + x`, which NumPy's signatures accept if the array's dtype is unknown."""
    if any(kind_of(typ) in DIFFERENTIABLE for types in ctx.arg_types for typ in types):
        _refuse_array(ctx)
    return ctx.default_return_type


def array_update(ctx: MethodSigContext) -> CallableType:
    """`array += x`, which has no reflected form to word the error."""
    other = other_side(ctx)
    if other is None or kind_of(other) not in DIFFERENTIABLE:
        return ctx.default_signature
    _refuse_array(ctx)
    return returning(ctx, ctx.type)


def _refuse_array(ctx: MethodContext | MethodSigContext) -> None:
    sentence = f"One side is a NumPy array, which {callee_name(ctx.context)} does not take"
    ctx.api.fail(f"{sentence} beside a typed value; {WRAP_ARRAY}", ctx.context, code=codes.KIND)


def admit_values(ctx: MethodSigContext) -> CallableType:
    """A ufunc's signature that lets typed values through, for `ufunc_call` to refuse briefly."""
    signature, differentiable = ctx.default_signature, class_info(ctx, Kind.GENERIC.value)
    if differentiable is None:
        return signature
    return signature.copy_modified(
        arg_types=[
            UnionType([typ, Instance(differentiable, [])]) if kind == nodes.ARG_POS else typ
            for typ, kind in zip(signature.arg_types, signature.arg_kinds)
        ]
    )


def comparing(ctx: FunctionSigContext) -> CallableType:
    """`np.allclose(x, y)` and its relatives, which read typed values as arrays."""
    signature = ctx.default_signature
    types = [*signature.arg_types]
    for position, given in enumerate(ctx.args[:2]):
        with checker_of(ctx).msg.filter_errors():
            kinds = [kind_of(ctx.api.get_expression_type(argument)) for argument in given]
        if any(kind in TYPED for kind in kinds):
            types[position] = ctx.api.named_generic_type("builtins.object", [])
    return signature.copy_modified(arg_types=types)


def ufunc_call(ctx: MethodContext) -> Type:
    """`np.exp(x)`: an error for a typed value, and a float in place of `Any` for a number."""
    members = [member for types in ctx.arg_types for t in types for member in alternatives(t)]
    name = _ufunc_name(ctx)
    if values := [member for member in members if kind_of(member) in DIFFERENTIABLE]:
        sentence = f"{_as_written(ctx, name)} does not take typed values"
        ctx.api.fail(f"{sentence}; use {counterpart(ctx, name)}", ctx.context, code=codes.FOREIGN)
        return result_after_error(ctx, values[0])
    # mypy makes Any of every operator that meets Any, so np.log(2.0) * s would lose its type.
    is_float = _FLOAT_VALUED.fullmatch(name) and all(map(_is_python_number, members))
    if is_float and is_unknown(ctx.default_return_type):
        return checker_of(ctx).named_type("numpy.float64")  # Before NumPy 2.2 it is an alias.
    # For `np.sqrt(array[0])` every overload fits, and the result is Any unless they agree.
    known = [member for member in members if not is_unknown(member)]
    if len(known) < len(members) and all(map(_is_python_number, known)):
        return float_in_formula(ctx)
    return number_in_formula(ctx)


def _as_written(ctx: MethodContext, name: str) -> str:
    """What messages call a ufunc. In `tree_map(np.exp, tree)` it is not the callee."""
    callee = ctx.context.callee if isinstance(ctx.context, nodes.CallExpr) else None
    is_callee = callee is not None and checker_of(ctx).lookup_type_or_none(callee) == ctx.type
    return callee_name(ctx.context) if is_callee else f'"np.{name}"'


def _ufunc_name(ctx: MethodContext) -> str:
    ufunc = instance_of(ctx.type)
    name = literal_of(ufunc.args[0]) if ufunc and ufunc.args else None
    if isinstance(name, str):
        return name
    callee = ctx.context.callee if isinstance(ctx.context, nodes.CallExpr) else None
    return callee.name if isinstance(callee, (nodes.NameExpr, nodes.MemberExpr)) else ""


def _is_python_number(typ: Type) -> bool:
    instance = instance_of(typ)
    names = ("builtins.float", "builtins.int", "numpy.float64")
    return instance is not None and instance.type.fullname in names
