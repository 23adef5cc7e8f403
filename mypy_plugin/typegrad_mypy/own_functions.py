"""Calls of the user's own functions, whose errors in dimensions mypy words badly.

For two swapped arguments it gives two errors, and for a variable that meets two dimensions it says
only that it cannot infer it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import chain, combinations, takewhile

from mypy import errorcodes
from mypy.checker import TypeChecker
from mypy.errors import ErrorInfo, Errors
from mypy.messages import format_type, format_type_distinctly
from mypy.nodes import (
    CallExpr,
    Context,
    Decorator,
    Expression,
    FuncDef,
    MypyFile,
    TypeInfo,
)
from mypy.subtypes import find_member
from mypy.types import (
    CallableType,
    FunctionLike,
    Instance,
    ProperType,
    Type,
    TypeVarId,
    TypeVarType,
    get_proper_type,
    get_proper_types,
)

from .transforms.callables import name_of
from .transforms.containers import resolve
from .transforms.leaves import is_value
from .transforms.passed import after_call
from .values.calls import CallContext, checker_of
from .values.dimensions import agree
from .values.operands import Operand, is_unknown


def concerns_us(node: object, modules: Mapping[str, MypyFile]) -> bool:
    """Whether a function takes values or may take a transform. Others are left to other plugins."""
    if isinstance(node, TypeInfo):
        node = node.get_method("__init__")
    function = node.func if isinstance(node, Decorator) else node
    if not (isinstance(function, FuncDef) and isinstance(function.type, CallableType)):
        return False
    parameters = get_proper_types(function.type.arg_types)
    if any(map(is_value, parameters)):
        return True
    if not function.type.variables or CallableType not in map(type, parameters):
        return False
    home = function.info.module_name if function.info else function.fullname.rpartition(".")[0]
    module = modules.get(home)
    return module is not None and not module.is_stub and "-packages" not in module.path


def result(ctx: CallContext) -> Type:
    """The result of a call, with clearer errors in place of those that mypy has just given it."""
    reported = _errors_so_far(checker_of(ctx).msg.errors)
    if reported and isinstance(ctx.context, CallExpr):
        _reword(ctx, ctx.context, reported)
    return after_call(ctx)


def _errors_so_far(errors: Errors) -> list[ErrorInfo]:
    """The list that new errors join. Inside a larger expression, mypy holds them back."""
    for watcher in errors.get_watchers():
        if watcher._filter is True:
            return watcher._filtered or []
    return errors.error_info_map.get(errors.file, [])


def _reword(ctx: CallContext, call: CallExpr, reported: list[ErrorInfo]) -> None:
    checker = checker_of(ctx)
    places = {(node.line, node.column) for node in (call, *call.args)}
    latest = takewhile(lambda info: info.line >= call.line, reversed(reported))
    own = [info for info in latest if (info.line, info.column) in places]
    unsolved = [info for info in own if info.message.startswith("Cannot infer")]
    mismatches = unsolved + [info for info in own if info.code == errorcodes.ARG_TYPE]
    if len(mismatches) > 1 and (swap := _mending_swap(checker, call)):
        reported[:] = [info for info in reported if info not in mismatches]
        given = [format_type(checker.lookup_type(call.args[i]), checker.options) for i in swap]
        checker.fail(
            f"Arguments {swap[0] + 1} and {swap[1] + 1} have incompatible types {given[0]} and "
            f"{given[1]}; they would fit if swapped",
            call.args[swap[0]],
            code=errorcodes.ARG_TYPE,
        )
    elif unsolved and (sentence := _conflict(ctx, call)):
        reported[:] = [info for info in reported if info not in unsolved]
        checker.fail(sentence, call, code=unsolved[0].code)


def _afresh(checker: TypeChecker, expression: Expression) -> ProperType:
    """The type of a callee or an argument, before the call's variables were solved in it."""
    with checker.msg.filter_errors(filter_revealed_type=True):
        return get_proper_type(checker.get_expression_type(expression))


def _conflict(ctx: CallContext, call: CallExpr) -> str | None:
    """The sentence for a variable of the callee to which the arguments give two dimensions."""
    callee = _afresh(checker_of(ctx), call.callee)
    if isinstance(callee, Instance):
        callee = get_proper_type(find_member("__call__", callee, callee) or callee)
    if not isinstance(callee, FunctionLike) or not any(map(is_value, chain(*ctx.arg_types))):
        return None
    for signature in callee.items:
        first: dict[TypeVarId, tuple[Type, str]] = {}
        for variable, dim, name in _bindings(ctx, call, signature):
            earlier, place = first.setdefault(variable.id, (dim, name))
            if variable in signature.variables and not agree(earlier, dim):
                one, other = format_type_distinctly(
                    earlier, dim, options=ctx.api.options, bare=True
                )
                subject = f'The dimension {variable.name} of "{name_of(signature)}"'
                return f"{subject} is {one} in {place}, but {other} in {name}"
    return None


def _bindings(
    ctx: CallContext, call: CallExpr, signature: CallableType
) -> Iterator[tuple[TypeVarType, Type, str]]:
    """Each variable in a parameter's class, what an argument has there, and the argument's name."""
    for parameter, expressions in zip(map(resolve, signature.arg_types), ctx.args):
        for expression in expressions:
            given = _afresh(checker_of(ctx), expression)
            if isinstance(parameter, Instance) and isinstance(given, Instance):
                name = Operand(
                    given, f"argument {call.args.index(expression) + 1}", expression
                ).name
                pairs = zip(parameter.args, given.args if parameter.type is given.type else ())
                for variable, dim in pairs:
                    if isinstance(variable, TypeVarType) and not is_unknown(dim):
                        yield variable, dim, name


def _mending_swap(checker: TypeChecker, call: CallExpr) -> tuple[int, int] | None:
    """The positions of two arguments, one of them a typed value, that fit each other's place."""
    callee = _afresh(checker, call.callee)
    types = [checker.lookup_type_or_none(argument) for argument in call.args]
    if None in types:
        return None
    for first, second in combinations(range(len(types)), 2):
        if not any(is_value(checker.lookup_type(call.args[i])) for i in (first, second)):
            continue
        swapped: list[Expression] = [*call.args]
        swapped[first], swapped[second] = swapped[second], swapped[first]
        # With no call as its context, this hook passes the trial by.
        with checker.msg.filter_errors() as watcher:
            checker.expr_checker.check_call(
                callee, swapped, call.arg_kinds, Context(call.line), call.arg_names
            )
        if not watcher.has_new_errors():
            return first, second
    return None
