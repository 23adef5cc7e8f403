"""`jvp`, `vjp` and `hvp`, which call their function at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Final, NamedTuple

from mypy.erasetype import erase_typevars
from mypy.nodes import ARG_STAR, CallExpr
from mypy.plugin import MethodContext, MethodSigContext
from mypy.subtypes import is_subtype
from mypy.types import AnyType, CallableType, TupleType, Type, UnpackType

from .. import codes
from ..hooks import Hooks
from .callables import converting, name_of, signature_of, transform
from .checker import HOOKED, Checker, Problem, answering, unknown
from .containers import declared, resolve
from .derive import require_scalar
from .lambdas import converted, function_of, typing_lambdas
from .leaves import NUMPY_ARRAY, is_a, is_vague
from .trees import as_input, as_output, numbers_as_scalars, widen


class _Call(NamedTuple):
    """The function's name, the primals as it gets them, and what it returns for them."""

    function: str
    inputs: list[Type]
    output: Type


def _call(checker: Checker, ctx: MethodContext, name: str, primals: Sequence[Type]) -> _Call:
    f, expression = function_of(ctx), ctx.args[0][0]
    callee = transform(checker, name, f, expression, lambda each: [converting(checker, each)])
    signature = checker.call(callee, [_passed(checker, callee, *at) for at in enumerate(primals)])
    inputs = []
    for index, primal in enumerate(primals):
        formal = signature.argument_by_position(index) or signature.var_arg()
        label = (formal and formal.name) or f"primal {index + 1}"
        inputs.append(
            as_input(checker, _received(checker, primal, formal.typ if formal else None), label)
        )
    function = name_of(signature_of(checker, f, expression).items[0])
    return _Call(function, inputs, signature.ret_type)


def _passed(checker: Checker, callee: Type, index: int, primal: Type) -> Type:
    """A primal with scalars for its numbers, unless its parameter asks for integers among them."""
    as_scalars, function = numbers_as_scalars(checker, primal), resolve(callee)
    formal = function.argument_by_position(index) if isinstance(function, CallableType) else None
    return (
        primal if formal and not is_subtype(as_scalars, erase_typevars(formal.typ)) else as_scalars
    )


def _received(checker: Checker, primal: Type, parameter: Type | None) -> Type:
    """A primal's type inside the function: the annotation's, unless its own says more."""
    own = converted(checker, primal)
    if parameter is None or isinstance(resolve(parameter), (AnyType, UnpackType)):
        return own
    annotation = declared(checker, parameter)
    says_more = is_subtype(own, annotation) and not is_vague(own)
    return own if says_more or is_a(annotation, NUMPY_ARRAY) else annotation


def _items(type_: Type, what: str) -> list[Type]:
    proper = resolve(type_)
    if isinstance(proper, TupleType) and not any(isinstance(t, UnpackType) for t in proper.items):
        return proper.items
    message = f"Cannot tell how many {what} there are; pass a tuple of fixed length, such as (x,)"
    if isinstance(proper, AnyType):
        raise unknown(proper, message)
    if isinstance(proper, TupleType) or is_a(proper, "builtins.tuple", "builtins.list"):
        raise Problem(message)
    raise Problem  # mypy itself rejects what is no tuple


def _directional(checker: Checker, ctx: MethodContext, name: str) -> _Call:
    """The call that `jvp` or `hvp` makes, with each tangent checked against its primal."""
    call = _call(checker, ctx, name, _items(ctx.arg_types[1][0], "primals"))
    tangents = _items(ctx.arg_types[2][0], "tangents")
    if len(call.inputs) != len(tangents):
        counts = f"{len(tangents)} for {len(call.inputs)}"
        checker.report(f"{name} needs one tangent per primal, but has {counts}", codes.INPUT)
        return call
    for number, (primal, tangent) in enumerate(zip(call.inputs, tangents), start=1):
        accepted = widen(checker, primal)
        if not (is_subtype(tangent, accepted) or is_subtype(converted(checker, tangent), accepted)):
            checker.report(
                f"Tangent {number} is {checker.show(tangent)}, but its primal is "
                + checker.show(primal),
                codes.DIMENSION,
            )
    return call


def _jvp(checker: Checker, ctx: MethodContext) -> Type:
    call = _directional(checker, ctx, "jvp")
    output = as_output(checker, call.output, call.function)
    return checker.tuple_of(output, output)


def _hvp(checker: Checker, ctx: MethodContext) -> Type:
    call = _directional(checker, ctx, "hvp")
    require_scalar(checker, "hvp", call.output, call.function)
    return checker.tuple_of(*call.inputs)


def _vjp(checker: Checker, ctx: MethodContext) -> Type:
    primals = [
        primal
        for kind, type_ in zip(ctx.arg_kinds[1], ctx.arg_types[1])
        for primal in (_items(type_, "primals") if kind == ARG_STAR else [type_])
    ]
    call = _call(checker, ctx, "vjp", primals)
    output = as_output(checker, call.output, call.function)
    pullback = checker.function([widen(checker, output)], checker.tuple_of(*call.inputs))
    return checker.tuple_of(output, pullback.with_name("pullback"))


def _inner_call(checker: Checker, ctx: MethodSigContext) -> CallableType | None:
    primals: list[Type] = [checker.peek(each) for each in ctx.args[1]]
    if ctx.default_signature.arg_kinds[1] != ARG_STAR:
        packed = resolve(primals[0]) if primals else None
        primals = packed.items if isinstance(packed, TupleType) else []
    elif not isinstance(ctx.context, CallExpr) or ARG_STAR in ctx.context.arg_kinds:
        return None
    return checker.function([converted(checker, each) for each in primals], checker.anything())


_RULES: Final = {
    "Jvp": answering(_jvp, needs=3),
    "Hvp": answering(_hvp, needs=3),
    "Vjp": answering(_vjp, needs=1),
}

HOOKS = Hooks(
    method={f"{HOOKED}.{name}.__call__": rule for name, rule in _RULES.items()},
    method_signature={f"{HOOKED}.{name}.__call__": typing_lambdas(_inner_call) for name in _RULES},
)
