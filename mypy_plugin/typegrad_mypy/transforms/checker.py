"""All that the transforms' hooks need from mypy's checker, most of which is private to mypy."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Final, cast

from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.messages import format_type
from mypy.nodes import (
    ARG_POS,
    Argument,
    CallExpr,
    Context,
    Expression,
    FuncDef,
    LambdaExpr,
    SymbolNode,
    TempNode,
    TypeAlias,
    TypeInfo,
)
from mypy.plugin import CheckerPluginInterface, MethodContext
from mypy.server.subexpr import get_subexpressions
from mypy.server.trigger import make_wildcard_trigger
from mypy.typeops import make_simplified_union
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    callable_with_ellipsis,
    get_proper_type,
)

from .. import codes, kinds
from ..hooks import MethodHook

STUBS: Final = "typegrad._signatures"
HOOKED: Final = f"{STUBS}.hooked"


class Problem(Exception):
    """Why a transform has no type. Without a message, mypy has reported the cause already."""

    def __init__(self, message: str | None = None, code: ErrorCode = codes.UNKNOWN) -> None:
        self.message = message
        self.code = code


def unknown(type_: AnyType, message: str) -> Problem:
    """The problem of an `Any`, which needs no second report if it stems from an error."""
    origin = type_.source_any or type_
    return Problem(None if origin.type_of_any == TypeOfAny.from_error else message)


def any_type() -> AnyType:
    """The `Any` of a dimension without a name."""
    return AnyType(TypeOfAny.special_form)


def public_name(transform: Instance) -> str:
    """The name of the transform that a class in the stubs stands for."""
    if transform.type.name == "Configured":
        which = get_proper_type(transform.args[0])
        transform = which if isinstance(which, Instance) else transform
    return re.sub(r"\B(?=[A-Z])", "_", transform.type.name).lower()


class Checker:
    """mypy's checker at one place in the user's code."""

    def __init__(self, api: CheckerPluginInterface, place: Context) -> None:
        self._checker = cast(TypeChecker, api)
        self.place = place

    def answer(self, work_out: Callable[[], Type]) -> Type:
        """The type that `work_out` finds, or else `Any` and a report of its problem."""
        try:
            return work_out()
        except Problem as problem:
            return self.refuse(problem)

    def refuse(self, problem: Problem) -> Type:
        """Report a problem, and give a type that causes no further errors."""
        if problem.message:
            self.report(problem.message, problem.code)
        # In `return grad(f)(x)`, mypy would also report that Any is returned.
        checker, is_callee = self._checker, self._checker.expr_checker.is_callee
        expected = checker.type_context[-2 if is_callee else -1]
        if expected is None or not checker.return_types or expected is not checker.return_types[-1]:
            return AnyType(TypeOfAny.from_error)
        function = self.instance("builtins.function")
        return callable_with_ellipsis(any_type(), expected, function) if is_callee else expected

    def report(self, message: str, code: ErrorCode) -> None:
        """Report an error at this place."""
        # A deferred function is full of placeholders, and is checked again later.
        if not self._checker.current_node_deferred:
            self._checker.fail(message, self.place, code=code)

    def show(self, type_: Type) -> str:
        """A type in quotes, as mypy's own messages have it."""
        return format_type(type_, self._checker.options)

    def instance(self, fullname: str, *arguments: Type) -> Instance:
        """An instance of the class of that name."""
        node = self._definition(fullname)
        assert isinstance(node, TypeInfo)
        return Instance(node, arguments)

    def alias(self, fullname: str) -> Type:
        """What the type alias of that name stands for."""
        node = self._definition(fullname)
        assert isinstance(node, TypeAlias)
        return node.target

    def declaration(self, fullname: str) -> CallableType:
        """The signature of the function of that name."""
        node = self._definition(fullname)
        assert isinstance(node, FuncDef) and isinstance(node.type, CallableType)
        return node.type

    def _definition(self, fullname: str) -> SymbolNode | None:
        module, _, name = fullname.rpartition(".")
        return self._checker.modules[module].names[name].node

    def scalar(self) -> Instance:
        """The type `Scalar`."""
        return self.instance(kinds.SCALAR)

    def anything(self) -> Instance:
        """The type `object`."""
        return self.instance("builtins.object")

    def tuple_of(self, *items: Type) -> TupleType:
        """A tuple of fixed length."""
        return TupleType(list(items), self.instance("builtins.tuple", any_type()))

    def function(self, parameters: Sequence[Type], result: Type) -> CallableType:
        """A function of positional parameters."""
        count = len(parameters)
        fallback = self.instance("builtins.function")
        return CallableType(parameters, [ARG_POS] * count, [None] * count, result, fallback)

    def check(self, expression: Expression, expected: Type | None = None) -> ProperType:
        """The type of an expression, with its errors reported."""
        return get_proper_type(self._checker.get_expression_type(expression, expected))

    def peek(self, expression: Expression) -> ProperType:
        """The type of an expression that mypy checks, and reports on, in its own time."""
        with self._checker.msg.filter_errors(filter_deprecated=True, filter_revealed_type=True):
            return self.check(expression)

    def check_lambda(self, function: LambdaExpr, arguments: Sequence[Type]) -> ProperType:
        """The type of a lambda that is given these arguments, with its errors reported."""
        types = [*arguments, *[any_type()] * len(function.arguments)][: len(function.arguments)]
        expected = self.function(types, self.anything())
        return self.check(function, expected.copy_modified(arg_kinds=function.arg_kinds))

    def variadic_result(self, function: LambdaExpr, arguments: Sequence[Type]) -> Type:
        """What `lambda *args: ...` returns. mypy gives `args` no type, so it is made a tuple."""
        parameter = Argument(function.arguments[0].variable, None, None, ARG_POS)
        parameter.set_line(function)
        packed = LambdaExpr([parameter], function.body)
        packed.set_line(function)
        items = self.instance("builtins.tuple", make_simplified_union(arguments))
        return self.call(self.check_lambda(packed, [items]), [items]).ret_type

    def try_lambda(self, function: LambdaExpr, arguments: Sequence[Type]) -> CallableType | None:
        """The type of a lambda that is given these arguments, or None if it then has errors."""
        with self._checker.msg.filter_errors(filter_revealed_type=True) as watcher:
            signature = self.check_lambda(function, arguments)
        fits = isinstance(signature, CallableType) and not watcher.has_new_errors()
        return cast(CallableType, signature) if fits else None

    def call(self, callee: Type, arguments: Sequence[Type]) -> CallableType:
        """Check a call, and return the signature that it picks, with its variables solved."""
        nodes: list[Expression] = [TempNode(type_, context=self.place) for type_ in arguments]
        # The context of the transform's own call says nothing about this one.
        self._checker.type_context.append(None)
        with self._checker.msg.filter_errors(filter_errors=False) as watcher:
            result, picked = self._checker.expr_checker.check_call(
                callee, nodes, [ARG_POS] * len(nodes), self.place
            )
        self._checker.type_context.pop()
        if watcher.has_new_errors():
            raise Problem
        signature = get_proper_type(picked)
        if not isinstance(signature, CallableType):
            raise Problem("Cannot tell which signature of the function these arguments pick")
        return signature.copy_modified(ret_type=result)

    def expected_type(self) -> Type | None:
        """The type that the surroundings expect of the expression being checked."""
        return self._checker.type_context[-1]

    def direct_call(self) -> CallExpr | None:
        """The call of this very expression, as in `derive(f)(x)`."""
        function, line = self._checker.scope.top_level_function(), self.place.line
        around = (s for s in self._checker.tree.defs if s.line <= line <= (s.end_line or line))
        for expression in chain(*map(get_subexpressions, [function] if function else around)):
            if isinstance(expression, CallExpr) and expression.callee is self.place:
                return expression
        return None

    def class_being_defined(self) -> TypeInfo | None:
        """The class in whose body, outside any method, the place is."""
        return self._checker.scope.active_class()

    def depend_on(self, info: TypeInfo) -> None:
        """Have the cache and the daemon check this place again when a class's fields change."""
        target = self._checker.tscope.current_target()
        for base in info.mro[:-1]:
            self._checker.module_refs.add(base.module_name)
            trigger = make_wildcard_trigger(base.fullname)
            self._checker.tree.plugin_deps.setdefault(trigger, set()).add(target)


def answering(rule: Callable[[Checker, MethodContext], Type], needs: int = 0) -> MethodHook:
    """The hook for a rule, which sees only calls that give the first `needs` parameters."""

    def hook(ctx: MethodContext) -> Type:
        if not all(ctx.args[:needs]):
            return AnyType(TypeOfAny.from_error)
        checker = Checker(ctx.api, ctx.context)
        return checker.answer(lambda: rule(checker, ctx))

    return hook
