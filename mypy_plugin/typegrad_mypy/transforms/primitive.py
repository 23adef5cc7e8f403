"""`primitive`, which turns a routine on arrays into an operation on typed values."""

from __future__ import annotations

from typing import Final

from mypy.erasetype import erase_typevars
from mypy.nodes import ARG_NAMED, ARG_NAMED_OPT, ARG_POS, ARG_STAR, Expression
from mypy.plugin import MethodContext
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    Type,
    UnionType,
    get_proper_type,
    get_proper_types,
)

from .. import codes, kinds
from ..hooks import Hooks
from ..values.operands import rank_of
from .callables import converting, name_of, signature_of, transform
from .checker import HOOKED, Checker, Problem, answering, any_type
from .containers import map_items, resolve
from .leaves import as_value, is_array, is_number, is_value

_DEFINING: Final = f"{HOOKED}.Defining"
_ROLES: Final = ("derivative", "jvp", "transpose")


def _primitive(checker: Checker, ctx: MethodContext) -> Type:
    for role, types, expressions in zip(_ROLES, ctx.arg_types[1:], ctx.args[1:]):
        if types and not isinstance(get_proper_type(types[0]), NoneType):
            rule = signature_of(checker, types[0], expressions[0]).items[0]
            if ctx.args[0]:
                return _operation(checker, role, rule, ctx.arg_types[0][0], ctx.args[0][0])
            name = LiteralType(role, checker.instance("builtins.str"))
            return checker.instance(_DEFINING, name, rule)
    raise Problem("primitive needs a rule: derivative=, jvp= or transpose=", codes.INPUT)


def _decorated(checker: Checker, ctx: MethodContext) -> Type:
    assert isinstance(ctx.type, Instance)
    role, rule = get_proper_types(ctx.type.args)
    if not (isinstance(role, LiteralType) and isinstance(rule, CallableType)):
        raise Problem("Cannot tell which rule this primitive has")
    return _operation(checker, str(role.value), rule, ctx.arg_types[0][0], ctx.args[0][0])


def _operation(
    checker: Checker, role: str, rule: CallableType, routine: Type, expression: Expression
) -> Type:
    signature = signature_of(checker, routine, expression)
    if role == "derivative":
        return _elementwise(checker, rule, signature)
    if role == "jvp" and len(rule.arg_types) > 2 and _is_known(rule.arg_types[1]):
        typed = rule.copy_modified(
            arg_types=rule.arg_types[2:],
            arg_kinds=rule.arg_kinds[2:],
            arg_names=rule.arg_names[2:],
            ret_type=rule.arg_types[1],
            name=name_of(signature.items[0]),
        )
        return transform(
            checker, "primitive", typed, expression, lambda f: [converting(checker, f)]
        )
    cotangent = rule.arg_types[0] if role == "transpose" and rule.arg_types else None
    result = erase_typevars(cotangent) if cotangent and _is_known(cotangent) else None
    return transform(
        checker, "primitive", routine, expression, lambda f: [_general(checker, f, result)]
    )


def _is_known(annotation: Type) -> bool:
    return not isinstance(resolve(annotation), AnyType)


def _elementwise(checker: Checker, rule: CallableType, routine: FunctionLike) -> Type:
    """The rule has one parameter per operand, after the result. A ufunc's type would not say."""
    operands = [kind for kind in rule.arg_kinds[1:] if kind in (ARG_POS, ARG_STAR)]
    options = []
    if isinstance(routine, CallableType):
        rest = list(zip(routine.arg_types, routine.arg_kinds, routine.arg_names))[len(operands) :]
        options = [
            (type_, ARG_NAMED_OPT if kind.is_optional() else ARG_NAMED, name)
            for type_, kind, name in rest
            if name and not kind.is_star()
        ]
    if operands == [ARG_POS, ARG_POS] and not options:
        return checker.instance("typegrad._values.typevars.Binary")
    template = checker.declaration(f"{HOOKED}.{'_unary' if operands == [ARG_POS] else '_mixed'}")
    parameters = [*((template.arg_types[0], kind, None) for kind in operands), *options]
    return template.copy_modified(
        arg_types=[type_ for type_, _, _ in parameters],
        arg_kinds=[kind for _, kind, _ in parameters],
        arg_names=[name for _, _, name in parameters],
        name=name_of(routine.items[0]),
        definition=None,
    )


def _general(checker: Checker, routine: CallableType, result: Type | None) -> CallableType:
    """The operation's signature, from the routine's own annotations."""

    def operand(annotation: Type) -> Type:
        if is_number(annotation):
            return checker.scalar()
        if is_array(annotation) or not _is_known(annotation):
            operands = [
                checker.instance(kinds.DIFFERENTIABLE),
                checker.instance(kinds.INDEX, any_type()),
            ]
            return UnionType([*operands, checker.instance("builtins.float")])
        return annotation

    def output(item: ProperType) -> Type:
        if is_value(item) or is_number(item) or rank_of(item) is not None:
            return as_value(checker, item)
        raise Problem(
            f'Cannot tell which kind of value "{name_of(routine)}" gives; annotate the parameters '
            "of its rule, as in (tangents: ..., y: CV[N], x: CV[N])"
        )

    pairs = zip(routine.arg_kinds, routine.arg_types)
    typed = routine.copy_modified(
        arg_types=[
            operand(type_) if kind in (ARG_POS, ARG_STAR) else type_ for kind, type_ in pairs
        ],
        ret_type=result or map_items(checker, routine.ret_type, output),
        implicit=False,
    )
    return converting(checker, typed)


HOOKS = Hooks(
    method={
        f"{HOOKED}.Primitive.__call__": answering(_primitive),
        f"{_DEFINING}.__call__": answering(_decorated, needs=1),
    }
)
