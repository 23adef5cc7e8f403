"""Two swapped arguments are one mistake, for which mypy gives two errors."""

from __future__ import annotations

from itertools import combinations, takewhile
from typing import cast

from mypy import errorcodes
from mypy.checker import TypeChecker
from mypy.errors import ErrorInfo
from mypy.messages import format_type
from mypy.nodes import CallExpr, Context, Decorator, Expression, FuncDef, SymbolNode, Var
from mypy.plugin import FunctionContext
from mypy.types import CallableType, Type

from .leaves import is_value


def may_take_values(fullname: str, node: SymbolNode | None) -> bool:
    """Whether a callee may have typed parameters. Other names are left to other plugins."""
    if isinstance(node, (FuncDef, Decorator)):
        signature = (node.func if isinstance(node, Decorator) else node).type
        return isinstance(signature, CallableType) and any(map(is_value, signature.arg_types))
    return isinstance(node, Var) or "(" in fullname or "." not in fullname


def merge_errors(ctx: FunctionContext) -> Type:
    """Replace the errors that mypy has just given a call, if one swap would mend it."""
    checker, call = cast(TypeChecker, ctx.api), ctx.context
    reported = checker.msg.errors.error_info_map.get(checker.msg.errors.file, [])
    if not reported or not isinstance(call, CallExpr):
        return ctx.default_return_type
    places = {(node.line, node.column) for node in (call, *call.args)}
    latest = takewhile(lambda info: info.line >= call.line, reversed(reported))
    own = [info for info in latest if _is_mismatch(info) and (info.line, info.column) in places]
    if len(own) > 1 and (swap := _mending_swap(checker, call)):
        reported[:] = [info for info in reported if info not in own]
        given = [format_type(checker.lookup_type(call.args[i]), checker.options) for i in swap]
        checker.fail(
            f"Arguments {swap[0] + 1} and {swap[1] + 1} have incompatible types {given[0]} and "
            f"{given[1]}; they would fit if swapped",
            call.args[swap[0]],
            code=errorcodes.ARG_TYPE,
        )
    return ctx.default_return_type


def _is_mismatch(info: ErrorInfo) -> bool:
    return info.code == errorcodes.ARG_TYPE or info.message.startswith("Cannot infer")


def _mending_swap(checker: TypeChecker, call: CallExpr) -> tuple[int, int] | None:
    """The positions of two arguments, one of them a typed value, that fit each other's place."""
    callee = checker.lookup_type_or_none(call.callee)
    types = [checker.lookup_type_or_none(argument) for argument in call.args]
    if callee is None or None in types:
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
