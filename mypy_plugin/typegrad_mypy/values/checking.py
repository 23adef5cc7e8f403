"""The frame that every rule runs in.

mypy explains a failed overload by listing all of them. So a checked call takes two hooks: `loosen`
lets any argument through, and `checked(rule)` computes the result or reports one sentence.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace

from mypy import nodes
from mypy.erasetype import erase_type
from mypy.lookup import lookup_fully_qualified
from mypy.plugin import MethodSigContext
from mypy.typeops import make_simplified_union
from mypy.types import AnyType, CallableType, Instance, Type, TypeOfAny

from typegrad_mypy import codes
from typegrad_mypy.values.calls import (
    Call,
    CallContext,
    MismatchError,
    Rule,
    SignatureContext,
    checker_of,
    read_call,
)
from typegrad_mypy.values.operands import ANY, TYPED, Kind, Operand, alternatives, kind_of

_MOST_UNION_CASES = 64
_LEFT_TO_RULE = AnyType(TypeOfAny.special_form)


def is_plain_call(ctx: SignatureContext) -> bool:
    """Whether each operand is at hand, in its place. If not, the declared signature decides."""
    if isinstance(ctx, MethodSigContext) and not isinstance(ctx.type, Instance):
        return False  # The method was taken from its class.
    for kind, given in zip(ctx.default_signature.arg_kinds, ctx.args):
        if not kind.is_star() and not kind.is_required() <= len(given) <= 1:
            return False
    if not isinstance(ctx.context, nodes.CallExpr):
        return True
    is_unpacking = any(kind.is_star() for kind in ctx.context.arg_kinds)
    return not is_unpacking and sum(map(len, ctx.args)) == len(ctx.context.args)


def loosen(ctx: SignatureContext) -> CallableType:
    """The signature hook that leaves all checking of types to the rule."""
    if not is_plain_call(ctx):
        return ctx.default_signature
    if not _repeats_an_overload(ctx):
        return returning(ctx, _LEFT_TO_RULE)
    # Put out of reach: mypy would infer the arguments again for it, and in a lambda, where it
    # caches nothing, that multiplies at each level of nesting.
    return ctx.default_signature.copy_modified(
        arg_types=[ANY], arg_kinds=[nodes.ARG_NAMED], arg_names=["<unreachable>"]
    )


def _repeats_an_overload(ctx: SignatureContext) -> bool:
    """Whether an earlier overload has the same parameters, and so is the same once loosened."""
    definition = ctx.default_signature.definition
    if not isinstance(definition, nodes.Decorator):
        return False
    symbol = lookup_fully_qualified(definition.fullname, checker_of(ctx).modules)
    overloaded = symbol.node if symbol else None
    if not isinstance(overloaded, nodes.OverloadedFuncDef) or definition not in overloaded.items:
        return False
    own = definition.func
    return any(
        (item.func.arg_kinds, item.func.arg_names) == (own.arg_kinds, own.arg_names)
        for item in overloaded.items[: overloaded.items.index(definition)]
        if isinstance(item, nodes.Decorator)
    )


def returning(ctx: SignatureContext, result: Type) -> CallableType:
    """A signature that takes any arguments and gives `result`."""
    # Not Any, from which mypy would infer Any for the dimensions of a generic call inside.
    anything = checker_of(ctx).named_type("builtins.object")
    arg_types: list[Type] = [anything] * len(ctx.default_signature.arg_types)
    return ctx.default_signature.copy_modified(arg_types=arg_types, ret_type=result, variables=[])


def apply(rule: Rule, ctx: CallContext) -> Type:
    """The result that `rule` gives a call. Reports the rule's error, if it raises one."""
    call = read_call(ctx)
    try:
        return _apply_to_each_case(rule, call)
    except MismatchError as mismatch:
        ctx.api.fail(str(mismatch), ctx.context, code=mismatch.code)
        return _recover(rule, call, mismatch)


def checked(rule: Rule) -> Callable[[CallContext], Type]:
    """The function or method hook that applies `rule` to the calls that `loosen` let through."""

    def hook(ctx: CallContext) -> Type:
        is_loosened = ctx.default_return_type is _LEFT_TO_RULE
        return apply(rule, ctx) if is_loosened else ctx.default_return_type

    return hook


def checked_operator(rule: Rule) -> Callable[[CallContext], Type]:
    """As `checked`, for an operator that has a reflected form."""

    def hook(ctx: CallContext) -> Type:
        if ctx.default_return_type is not _LEFT_TO_RULE:
            return ctx.default_return_type
        is_operator = isinstance(ctx.context, (nodes.OpExpr, nodes.ComparisonExpr))
        is_final = is_operator and Kind.OTHER not in map(kind_of, alternatives(ctx.arg_types[0][0]))
        with _no_second_attempt(ctx) if is_final else nullcontext():
            return apply(rule, ctx)

    return hook


@contextmanager
def _no_second_attempt(ctx: CallContext) -> Iterator[None]:
    """Report errors past the watcher with which mypy tries one side of an operator.

    If it sees both sides fail, mypy shows the first error, whichever is clearer, and takes the
    result for Any, which brings a second error where that is returned.
    """
    watcher = next(checker_of(ctx).msg.errors.get_watchers(), None)
    if watcher is not None:
        watcher.__exit__(None, None, None)
    try:
        yield
    finally:
        if watcher is not None:
            watcher.__enter__()


def _apply_to_each_case(rule: Rule, call: Call) -> Type:
    members = [alternatives(operand.type) for operand in call.operands]
    count = math.prod(map(len, members))
    if count == 1:
        return rule(call)
    if count > _MOST_UNION_CASES:
        return ANY
    results = [
        rule(replace(call, operands=tuple(map(Operand.of_type, call.operands, case))))
        for case in itertools.product(*members)
    ]
    return make_simplified_union(results)


def _recover(rule: Rule, call: Call, mismatch: MismatchError) -> Type:
    """A result for a mistaken call under which the code around it raises no further errors."""
    meant = mismatch.meant
    if mismatch.code is codes.DIMENSION:
        with suppress(MismatchError):
            unnamed = tuple(operand.unnamed() for operand in call.operands)
            meant = _apply_to_each_case(rule, replace(call, operands=unnamed))
    return result_after_error(call.ctx, meant)


def result_after_error(ctx: CallContext, meant: Type | None) -> Type:
    """The type that the surrounding code expects, or else what was probably meant."""
    expected = ctx.api.type_context[-1]
    if expected is not None and kind_of(expected) in (*TYPED, Kind.NUMBER, Kind.ARRAY):
        return erase_type(expected)
    return meant or AnyType(TypeOfAny.from_error)
