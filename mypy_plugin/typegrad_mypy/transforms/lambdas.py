"""Types for the parameters of a lambda that is given to a transform.

A parameter has the type of the argument that it will get, where the surroundings tell; else that
of the parameter to which the lambda passes it; else the lambda gets an overload for each kind of
value that its body makes sense for. A transform hands what it knows of the arguments on to a
transform inside it, as the type that it expects.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from mypy.argmap import map_actuals_to_formals
from mypy.checkexpr import has_erased_component
from mypy.erasetype import replace_meta_vars
from mypy.nodes import (
    ARG_POS,
    CallExpr,
    Expression,
    LambdaExpr,
    ListExpr,
    NameExpr,
    RefExpr,
    StarExpr,
    TupleExpr,
    Var,
)
from mypy.plugin import MethodContext, MethodSigContext
from mypy.server.subexpr import get_subexpressions
from mypy.subtypes import find_member
from mypy.types import (
    AnyType,
    CallableType,
    FormalArgument,
    FunctionLike,
    Instance,
    Type,
    UnionType,
    UnpackType,
    flatten_nested_unions,
    get_proper_type,
)

from ..hooks import MethodSignatureHook
from .callables import overloaded, signature_of, solved
from .checker import Checker, Problem, any_type, public_name
from .containers import map_items, resolve
from .leaves import as_value, is_array, is_number, is_vague
from .readings import first_guess, is_undecided, readings_of

# The call that a transform will make of its function, where that is known.
InnerCall = Callable[[Checker, MethodSigContext], CallableType | None]


def typing_lambdas(inner_call: InnerCall) -> MethodSignatureHook:
    """The signature hook for a transform whose first parameter is a function."""

    def hook(ctx: MethodSigContext) -> CallableType:
        checker = Checker(ctx.api, ctx.context)
        # The rule itself says what is wrong with something that cannot be called.
        expected: Type = checker.anything()
        readings: list[CallableType] = []
        if ctx.args[0] and _holds_lambda(function := ctx.args[0][0]):
            call = inner_call(checker, ctx)
            if isinstance(function, LambdaExpr):
                given = _given(checker, function, call)
                readings = readings_of(checker, function, given)
                types = readings[0].arg_types if readings else first_guess(checker, given)
                call = checker.function(types, checker.anything()).copy_modified(
                    arg_kinds=function.arg_kinds, arg_names=function.arg_names
                )
            if call is not None:
                expected = UnionType([call, expected])
        assert isinstance(ctx.type, Instance)
        return ctx.default_signature.copy_modified(
            arg_types=[expected, *ctx.default_signature.arg_types[1:]],
            ret_type=overloaded(readings) if readings else any_type(),  # for `function_of`
            variables=[],
            name=public_name(ctx.type),
        )

    return hook


def function_of(ctx: MethodContext) -> Type:
    """The type of the function that a transform is given, with all the overloads of a lambda."""
    readings = get_proper_type(ctx.default_return_type)
    return readings if isinstance(readings, FunctionLike) else ctx.arg_types[0][0]


def _holds_lambda(expression: Expression) -> bool:
    while isinstance(expression, CallExpr) and expression.args:
        expression = expression.args[0]
    return isinstance(expression, LambdaExpr)


def outer_call(checker: Checker) -> CallableType | None:
    """The call that the surroundings will make of a transform's result, where that is known."""
    if call := checker.direct_call():
        signature = checker.function(
            [peek_argument(checker, each) for each in call.args], checker.anything()
        )
        return signature.copy_modified(arg_kinds=call.arg_kinds, arg_names=call.arg_names)
    expected = checker.expected_type()
    for option in map(get_proper_type, flatten_nested_unions([expected] if expected else [])):
        if isinstance(option, Instance) and option.type.is_protocol:
            option = get_proper_type(find_member("__call__", option, option) or option)
        if isinstance(option, CallableType) and not option.param_spec():
            known = [
                any_type() if has_erased_component(each) else replace_meta_vars(each, any_type())
                for each in option.arg_types
            ]
            return option.copy_modified(arg_types=known, ret_type=checker.anything(), variables=[])
    return None


def peek_argument(checker: Checker, argument: Expression) -> Type:
    """An argument's type, with the number of axes for an array written out as `np.array([...])`."""
    type_ = checker.peek(argument)
    if not (isinstance(argument, CallExpr) and isinstance(type_, Instance) and is_array(type_)):
        return type_
    name = argument.callee.fullname if isinstance(argument.callee, RefExpr) else ""
    if not (name.startswith("numpy.") and name.endswith(".array")) or "ndmin" in argument.arg_names:
        return type_
    lengths, item = [], argument.args[0] if argument.args else argument
    while isinstance(item, (ListExpr, TupleExpr)) and item.items:
        lengths.append(checker.instance("builtins.int"))
        item = item.items[0]
    if not lengths or isinstance(item, StarExpr) or not is_number(checker.peek(item)):
        return type_
    return type_.copy_modified(args=[checker.tuple_of(*lengths), *type_.args[1:]])


def converted(checker: Checker, argument: Type) -> Type:
    """An argument with values for its numbers and arrays, as an unannotated parameter gets it."""
    try:
        return map_items(checker, argument, lambda item: as_value(checker, item))
    except Problem:
        return argument


def _given(checker: Checker, function: LambdaExpr, call: CallableType | None) -> list[Type | None]:
    """The type of each parameter, where the surroundings or the calls in the body tell it."""
    types = []
    for position, parameter in enumerate(function.arguments):
        given = _argument(call, position, parameter.variable.name) if call else None
        if given is None and parameter.initializer is not None:
            given = resolve(checker.peek(parameter.initializer))
        if (
            given is None
            or is_undecided(given)
            or is_vague(given)
            or is_number(given)
            or is_array(given)
        ):
            given = next(_uses(checker, function, parameter.variable), given)
        types.append(given)
    return types


def _argument(call: CallableType, position: int, name: str) -> Type | None:
    formal: FormalArgument | None = call.argument_by_name(name)
    if position < len(call.arg_kinds) and set(call.arg_kinds[: position + 1]) == {ARG_POS}:
        formal = call.argument_by_position(position)
    type_ = resolve(formal.typ) if formal else None
    return None if isinstance(type_, AnyType) else type_


def _uses(checker: Checker, function: LambdaExpr, parameter: Var) -> Iterator[Type]:
    """The definite types of the parameters to which a lambda passes one of its own."""
    for call in get_subexpressions(function):
        if not isinstance(call, CallExpr) or not _is_outside(function, call.callee):
            continue
        passes = [isinstance(each, NameExpr) and each.node is parameter for each in call.args]
        if not any(passes) or any(kind.is_star() for kind in call.arg_kinds):
            continue
        try:
            callee = signature_of(checker, checker.peek(call.callee), call.callee)
        except Problem:
            continue
        if isinstance(callee, CallableType):
            yield from _receivers(checker, function, call, callee, passes.index(True))


def _receivers(
    checker: Checker, function: LambdaExpr, call: CallExpr, callee: CallableType, passed: int
) -> Iterator[Type]:
    """The type of the parameter that gets one argument, with the dimensions the others give."""
    mapping = map_actuals_to_formals(
        call.arg_kinds, call.arg_names, callee.arg_kinds, callee.arg_names, lambda _: any_type()
    )
    known: dict[int, Type] = {
        formal: checker.peek(call.args[actuals[0]])
        for formal, actuals in enumerate(mapping)
        if actuals and callee.variables and _is_outside(function, call.args[actuals[0]])
    }
    for actuals, parameter in zip(mapping, map(resolve, solved(callee, known))):
        vague = isinstance(parameter, (AnyType, UnionType, UnpackType)) or (
            isinstance(parameter, Instance)
            and (parameter.type.is_protocol or parameter == checker.anything())
        )
        if passed in actuals and not vague:
            yield parameter


def _is_outside(function: LambdaExpr, expression: Expression) -> bool:
    """Whether an expression reads no variable whose type waits for the lambda to be checked."""
    own = [parameter.variable for parameter in function.arguments]
    nodes = [part.node for part in get_subexpressions(expression) if isinstance(part, NameExpr)]
    return not any(isinstance(node, Var) and (node.type is None or node in own) for node in nodes)
