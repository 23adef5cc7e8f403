"""The frame that every rule runs in.

mypy explains a failed overload by listing all of them. So a checked call takes two hooks: `loosen`
lets any argument through, and `checked` computes the result or reports one sentence.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from itertools import chain, product

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.erasetype import erase_type
from mypy.lookup import lookup_fully_qualified
from mypy.plugin import MethodContext, MethodSigContext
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
from typegrad_mypy.values.operands import (
    ANY,
    TYPED,
    Kind,
    Operand,
    alternatives,
    is_unknown,
    kind_of,
)

_MOST_UNION_CASES = 64
_MOST_REMEMBERED = 4096
_STARS = (nodes.ARG_STAR, nodes.ARG_STAR2)
_REQUIRED = (nodes.ARG_POS, nodes.ARG_NAMED)
_LEFT_TO_RULE = AnyType(TypeOfAny.special_form)

_results: dict[Hashable, Type] = {}
_repeats: dict[nodes.Decorator, CallableType | None] = {}
_held: set[nodes.Expression] = set()


def is_plain_call(ctx: SignatureContext) -> bool:
    """Whether each operand is at hand, in its place. If not, the declared signature decides."""
    if isinstance(ctx, MethodSigContext) and not isinstance(ctx.type, Instance):
        return False  # The method was taken from its class.
    if not isinstance(ctx.context, nodes.CallExpr) and len(ctx.args) == 1 == len(ctx.args[0]):
        return True  # An operator or a subscript.
    for kind, given in zip(ctx.default_signature.arg_kinds, ctx.args):
        if kind not in _STARS and not (kind in _REQUIRED) <= len(given) <= 1:
            return False
    if not isinstance(ctx.context, nodes.CallExpr):
        return True
    is_unpacking = (
        nodes.ARG_STAR in ctx.context.arg_kinds or nodes.ARG_STAR2 in ctx.context.arg_kinds
    )
    return not is_unpacking and sum(map(len, ctx.args)) == len(ctx.context.args)


def loosen(ctx: SignatureContext) -> CallableType:
    """The signature hook that leaves all checking of types to the rule."""
    if not is_plain_call(ctx):
        return ctx.default_signature
    definition = ctx.default_signature.definition
    if isinstance(definition, nodes.Decorator):
        if definition not in _repeats:
            _repeats[definition] = _in_place_of_repeat(definition, checker_of(ctx))
        if unreachable := _repeats[definition]:
            return unreachable
    return returning(ctx, _LEFT_TO_RULE)


def _in_place_of_repeat(overload: nodes.Decorator, checker: TypeChecker) -> CallableType | None:
    """A signature that no call fits, for an overload that once loosened equals an earlier one.

    mypy would infer the arguments again for it, and in a lambda, where it caches nothing, that
    multiplies at each level of nesting.
    """
    symbol = lookup_fully_qualified(overload.fullname, checker.modules)
    overloaded = symbol.node if symbol else None
    if not isinstance(overloaded, nodes.OverloadedFuncDef) or overload not in overloaded.items:
        return None
    own = overload.func
    is_repeat = any(
        (item.func.arg_kinds, item.func.arg_names) == (own.arg_kinds, own.arg_names)
        for item in overloaded.items[: overloaded.items.index(overload)]
        if isinstance(item, nodes.Decorator)
    )
    function = checker.named_type("builtins.function")
    unreachable = CallableType([ANY], [nodes.ARG_NAMED], ["<unreachable>"], ANY, function)
    return unreachable if is_repeat else None


def returning(ctx: SignatureContext, result: Type) -> CallableType:
    """A signature that takes any arguments and gives `result`."""
    declared = ctx.default_signature
    # `object` and not Any, from which mypy would infer Any for the dimensions of a generic call.
    anything = Instance(declared.fallback.type.mro[-1], [])
    return CallableType(
        [anything] * len(declared.arg_types),
        declared.arg_kinds,
        declared.arg_names,
        result,
        declared.fallback,
        name=declared.name,
    )


def apply(rule: Rule, ctx: CallContext, key: Hashable = None) -> Type:
    """The result that `rule` gives a call. Reports the rule's error, if it raises one.

    Calls with one `key` have the same result, which is worked out once.
    """
    if known := _results.get(key):
        return known
    call = read_call(ctx)
    try:
        result = _apply_to_each_case(rule, call)
    except MismatchError as mismatch:
        ctx.api.fail(str(mismatch), ctx.context, code=mismatch.code)
        return _recover(rule, call, mismatch)
    if key is not None and not is_unknown(result):  # Each Any remembers where it came from.
        if len(_results) > _MOST_REMEMBERED:
            _results.clear()
        _results[key] = result
    return result


def checked(rule: Rule, ctx: CallContext, callee: Hashable = None) -> Type:
    """Apply a rule to a call that `loosen` let through. It may read only types and list items."""
    if ctx.default_return_type is not _LEFT_TO_RULE:
        return ctx.default_return_type
    if nodes.ListExpr in map(type, chain(*ctx.args)):
        return apply(rule, ctx)
    receiver = ctx.type if isinstance(ctx, MethodContext) else callee
    return apply(rule, ctx, (rule, receiver, *chain(*ctx.arg_names), *chain(*ctx.arg_types)))


def checked_operator(rule: Rule, ctx: MethodContext) -> Type:
    """As `checked`, for an operator that has a reflected form. The rule may look around it."""
    release_operand(ctx)
    if ctx.default_return_type is not _LEFT_TO_RULE:
        return ctx.default_return_type
    is_operator = isinstance(ctx.context, (nodes.OpExpr, nodes.ComparisonExpr))
    is_final = is_operator and Kind.OTHER not in map(kind_of, alternatives(ctx.arg_types[0][0]))
    with _no_second_attempt(ctx) if is_final else nullcontext():
        return apply(rule, ctx)


def hold_operand(ctx: MethodSigContext, typ: Type) -> None:
    """Spare mypy inferring an operand a second time, which doubles at each level of a formula."""
    operand, overrides = ctx.args[0][0], checker_of(ctx).expr_checker.type_overrides
    if isinstance(ctx.context, nodes.OpExpr) and operand not in overrides:
        overrides[operand] = typ
        _held.add(operand)


def release_operand(ctx: MethodContext) -> None:
    """Undo `hold_operand`, since a lambda's body is checked anew for other arguments."""
    for operand in _held:
        checker_of(ctx).expr_checker.type_overrides.pop(operand, None)
    _held.clear()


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
        for case in product(*members)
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
