"""Where typed values meet Python's own numbers and functions."""

from __future__ import annotations

from mypy import nodes
from mypy.plugin import FunctionContext, MethodContext
from mypy.typeops import make_simplified_union
from mypy.types import Type

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call, CallContext, MismatchError, callee_name
from typegrad_mypy.values.checking import result_after_error
from typegrad_mypy.values.operands import (
    DIFFERENTIABLE,
    SHAPED,
    Kind,
    Operand,
    alternatives,
    is_unknown,
    kind_of,
)
from typegrad_mypy.values.wording import counterpart

# These give no float, so no derivative is lost in them.
_HARMLESS = {"isclose", "isfinite", "isinf", "isnan", "prod"}
_TAKE_ITERABLES = {"math.dist", "math.fsum", "math.sumprod"}


def builtin_sum(ctx: FunctionContext) -> Type:
    """`sum(values)` and `math.prod(values)`, without the plain number that they start from."""
    members = alternatives(ctx.default_return_type)
    values = [member for member in members if kind_of(member) in DIFFERENTIABLE]
    if not values or Kind.NUMBER in map(kind_of, _items(ctx.arg_types[0])):
        return ctx.default_return_type
    return make_simplified_union(values)


def _items(iterables: list[Type]) -> list[Type]:
    """The element types of some lists or generators."""
    items = [item for typ in iterables for item in Operand(typ, "").items()]
    return [member for item in items for member in alternatives(item.type)]


def builtin_abs(ctx: FunctionContext) -> Type:
    """`abs(r)` for a `Real`, whose two cases mypy would join to `object`."""
    return _real_if_mixed(ctx, [typ for types in ctx.arg_types for typ in types])


def builtin_extreme(ctx: FunctionContext) -> Type:
    """`max(s, 0.0)` and `min(s, 0.0)`, which return one of their arguments."""
    given = [typ for types in ctx.arg_types[:3] for typ in types]
    takes_several = len(ctx.args) > 2 and ctx.callee_arg_names[1] is None
    compared = given if takes_several else [ctx.default_return_type]
    if value := _refuse_ordering(ctx, compared, "tg.maximum or tg.minimum"):
        return result_after_error(ctx, value)
    return _real_if_mixed(ctx, given)


def builtin_sorted(ctx: FunctionContext) -> Type:
    """`sorted(vectors)`, which has no order to go by."""
    _refuse_ordering(ctx, _items([ctx.default_return_type]), "tg.sort")
    return ctx.default_return_type


def _refuse_ordering(ctx: FunctionContext, compared: list[Type], remedy: str) -> Type | None:
    """Report and return a value with axes that a built-in would compare as a whole."""
    shaped = [typ for typ in compared if kind_of(typ) in SHAPED]
    if not shaped or dict(zip(ctx.callee_arg_names, ctx.args)).get("key"):
        return None
    sentence = f"{callee_name(ctx.context)} cannot order values with axes"
    ctx.api.fail(f"{sentence}; use {remedy}, or pass key=", ctx.context, code=codes.KIND)
    return shaped[0]


def _real_if_mixed(ctx: FunctionContext, given: list[Type]) -> Type:
    members = [member for typ in given for member in alternatives(typ)]
    if {kind_of(member) for member in members} != {Kind.SCALAR, Kind.NUMBER}:
        return ctx.default_return_type
    scalar = next(member for member in members if kind_of(member) is Kind.SCALAR)
    return make_simplified_union([scalar, ctx.api.named_generic_type("builtins.float", [])])


def float_power(ctx: MethodContext) -> Type:
    """`n ** 0.5`, typed as `Any` because it may be complex, which would make `x / n**0.5` so."""
    is_real = all(kind_of(typ) is Kind.NUMBER for types in ctx.arg_types for typ in types)
    if is_real and is_unknown(ctx.default_return_type):
        return ctx.api.named_generic_type("builtins.float", [])
    return ctx.default_return_type


def math_function(ctx: FunctionContext) -> Type:
    """`math.sin(s)`, which would turn a `Scalar` into a plain float."""
    name = _lossy_name(ctx.context.callee if isinstance(ctx.context, nodes.CallExpr) else None)
    given = [typ for types in ctx.arg_types for typ in types]
    if name in _TAKE_ITERABLES:
        # Inferred afresh, since the items have been widened to the parameter's type.
        given = _items([ctx.api.get_expression_type(arg) for args in ctx.args for arg in args])
    scalars = [t for typ in given for t in alternatives(typ) if kind_of(t) is Kind.SCALAR]
    if name is None or not scalars:
        return ctx.default_return_type
    _refuse_math(ctx, name)
    return result_after_error(ctx, scalars[0])


def mapped_function(ctx: MethodContext) -> Type:
    """`x.map(math.sin)`."""
    for name in filter(None, map(_lossy_name, ctx.args[0])):
        _refuse_math(ctx, name)
    return ctx.default_return_type


def _lossy_name(function: nodes.Expression | None) -> str | None:
    """The full name of a function of `math` in which a derivative would be lost."""
    if not isinstance(function, nodes.RefExpr):
        return None
    module, _, name = function.fullname.rpartition(".")
    return function.fullname if module in ("math", "cmath") and name not in _HARMLESS else None


def _refuse_math(ctx: CallContext, fullname: str) -> None:
    sentence = f'"{fullname}" turns a Scalar into a plain number, which has no derivative'
    remedy = counterpart(ctx, fullname.rpartition(".")[2])
    ctx.api.fail(f"{sentence}; use {remedy}", ctx.context, code=codes.FOREIGN)


def check_accumulator(call: Call, left: Operand, right: Operand) -> None:
    """Raise at `total += s` if `total` began as a plain number."""
    variable = left.expression.node if isinstance(left.expression, nodes.NameExpr) else None
    if not isinstance(variable, nodes.Var) or not variable.is_inferred or variable.type is None:
        return
    # The variable's very own type is what is expected of an expression assigned to it.
    if call.ctx.api.type_context[-1] is variable.type and kind_of(variable.type) is Kind.NUMBER:
        number, word = (1, "ones") if call.name in ('"*"', '"/"') else (0, "zeros")
        start = f"Scalar({number})" if right.kind is Kind.SCALAR else f"tg.{word}_like(...)"
        raise MismatchError(
            f"{left.name} began as a plain number, so it cannot hold a typed value; "
            f"start it as {start}"
        )
