"""The signatures of whatever a transform is given, and the signature of what it returns."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Final

from mypy import errorcodes
from mypy.constraints import SUPERTYPE_OF, infer_constraints
from mypy.expandtype import expand_type, freshen_function_type_vars
from mypy.nodes import (
    ARG_NAMED,
    ARG_NAMED_OPT,
    ARG_STAR2,
    Decorator,
    Expression,
    MemberExpr,
    RefExpr,
)
from mypy.solve import solve_constraints
from mypy.subtypes import find_member, is_subtype
from mypy.typeops import bind_self, make_simplified_union, tuple_fallback
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    Overloaded,
    ProperType,
    TupleType,
    Type,
    TypeOfAny,
    TypeVarId,
    TypeVarLikeType,
    TypeVarType,
    UninhabitedType,
    UnionType,
    get_proper_type,
)

from .. import kinds
from .arrays import with_arrays_apart
from .checker import HOOKED, Checker, Problem, any_type, public_name, unknown
from .containers import resolve
from .leaves import any_tensor, is_a, is_value
from .trees import widen

Rule = Callable[[CallableType], Sequence[CallableType]]
GenericKind = tuple[Instance, list[TypeVarType]]

APPLIED: Final = f"{HOOKED}.Applied"
_MOST_OVERLOADS: Final = 16


def signature_of(checker: Checker, type_: Type, expression: Expression) -> FunctionLike:
    """What calling something looks like: a function, a callable object, a partial or a cache."""
    proper = get_proper_type(type_)
    if isinstance(proper, FunctionLike):
        return proper
    if isinstance(proper, AnyType):
        raise unknown(proper, 'Cannot tell the signature of a function of type "Any"; annotate it')
    if isinstance(proper, TypeVarType):
        return signature_of(checker, proper.upper_bound, expression)
    if isinstance(proper, TupleType):
        proper = tuple_fallback(proper)
    if isinstance(proper, Instance):
        if proper.extra_attrs and "__mypy_partial" in proper.extra_attrs.attrs:
            return _partial(get_proper_type(proper.extra_attrs.attrs["__mypy_partial"]))
        if is_a(proper, APPLIED):
            raise called_elsewhere(proper.args[0])
        if is_a(proper, "functools._lru_cache_wrapper"):
            return _cached(checker, expression)
        call = find_member("__call__", proper, proper, is_operator=True)
        if call is not None and call != proper:
            checker.depend_on(proper.type)
            return signature_of(checker, call, expression).with_name(proper.type.name)
    raise Problem(f"Expected a function, not {checker.show(type_)}", errorcodes.ARG_TYPE)


def called_elsewhere(transform: Type) -> Problem:
    """The problem of a transform that was passed to code in which the plugin cannot follow it."""
    proper = get_proper_type(transform)
    name = public_name(proper) if isinstance(proper, Instance) else "a transform"
    return Problem(f"Cannot tell what {name} returns where other code calls it; call it yourself")


def _partial(signature: ProperType) -> CallableType:
    """As for `inspect.signature`, all that follows a parameter bound by keyword is a keyword."""
    assert isinstance(signature, CallableType)
    arg_kinds = list(signature.arg_kinds)
    for index, kind in enumerate(arg_kinds):
        if kind.is_positional() and ARG_NAMED_OPT in arg_kinds[:index]:
            arg_kinds[index] = ARG_NAMED_OPT if kind.is_optional() else ARG_NAMED
    return signature.copy_modified(arg_kinds=arg_kinds)


def _cached(checker: Checker, expression: Expression) -> FunctionLike:
    """The type of `functools.cache` forgets the parameters, so they come from the definition."""
    node = expression.node if isinstance(expression, RefExpr) else None
    if isinstance(node, Decorator) and isinstance(node.func.type, CallableType):
        return node.func.type
    if isinstance(expression, MemberExpr):
        owner = checker.peek(expression.expr)
        symbol = owner.type.get(expression.name) if isinstance(owner, Instance) else None
        method = symbol.node.func if symbol and isinstance(symbol.node, Decorator) else None
        if method and isinstance(method.type, CallableType):
            return method.type if method.is_static else bind_self(method.type, owner)
    raise Problem("Cannot tell the parameters behind functools.cache; transform the function first")


def name_of(signature: CallableType) -> str:
    """What messages call a function."""
    return signature.name.partition(" of ")[0] if signature.name else "f"


def transform(
    checker: Checker,
    name: str,
    f: Type,
    expression: Expression,
    rule: Rule,
    *,
    by_kind: bool = False,
) -> Type:
    """The type of a transformed function: `rule` applied to each signature that it fits.

    `by_kind` is for a rule whose result depends on the kinds of the arguments.
    """
    proper = get_proper_type(f)
    if isinstance(proper, UnionType):
        return make_simplified_union(
            [
                transform(checker, name, item, expression, rule, by_kind=by_kind)
                for item in proper.items
            ]
        )
    signatures: list[CallableType] = [
        each.with_unpacked_kwargs() for each in signature_of(checker, f, expression).items
    ]
    if by_kind:
        signatures = [each for whole in signatures for each in _by_kind(checker, whole)]
        signatures += [each for whole in signatures for each in _converting_kinds(checker, whole)]
    items = [
        item.copy_modified(
            name=f"{name}({name_of(item)})",
            fallback=checker.instance("builtins.function"),
            variables=[_defaulting_to_any(variable) for variable in item.variables],
            definition=None,
            special_sig=None,
        )
        for item in with_arrays_apart(checker, _apply(checker, rule, signatures))
    ]
    return overloaded(items)


def overloaded(items: list[CallableType]) -> FunctionLike:
    """A function with one signature or several."""
    return items[0] if len(items) == 1 else Overloaded(items)


def _apply(checker: Checker, rule: Rule, signatures: Sequence[CallableType]) -> list[CallableType]:
    """The rule's results. It is a problem only if it fits none of the signatures."""
    results: list[CallableType] = []
    problems = []
    for signature in signatures:
        try:
            results += rule(signature)
        except Problem as problem:
            problems.append(problem)
            if special := list(_specialisations(checker, signature)):
                with suppress(Problem):
                    results += _apply(checker, rule, special)
    if not results:
        raise problems[0]
    return results


def _specialisations(checker: Checker, signature: CallableType) -> Iterator[CallableType]:
    """A function that takes any kind of value, such as `tg.sin`, once for each kind."""
    for variable in signature.variables:
        if isinstance(variable, TypeVarType) and variable in signature.arg_types:
            break
    else:
        return
    others = [each for each in signature.variables if each is not variable]
    choices: list[tuple[Type, list[TypeVarType]]] = [(value, []) for value in variable.values]
    if not variable.values:
        every = each_kind(checker, signature.variables)
        choices = [(kind, axes) for kind, axes in every if is_subtype(kind, variable.upper_bound)]
    for choice, axes in choices:
        special = expand_type(signature, {variable.id: choice})
        yield special.copy_modified(variables=[*others, *axes])


def _converting_kinds(checker: Checker, signature: CallableType) -> Iterator[CallableType]:
    """Numbers and arrays fit no variable that stands for a value, but they fit each kind."""
    open_kinds = [each for each in signature.variables if is_value(each.upper_bound)]
    return _specialisations(checker, signature) if len(open_kinds) == 1 else iter(())


def each_kind(checker: Checker, taken: Sequence[TypeVarLikeType]) -> Iterator[GenericKind]:
    """Each kind of value, with the new variables that are its dimensions."""
    length, rows = new_variable(checker, "N", taken), new_variable(checker, "R", taken)
    columns = new_variable(checker, "C", [*taken, rows])
    yield checker.scalar(), []
    yield checker.instance(kinds.COLUMN, length), [length]
    yield checker.instance(kinds.ROW, length), [length]
    yield checker.instance(kinds.MATRIX, rows, columns), [rows, columns]
    yield any_tensor(checker), []


def _by_kind(checker: Checker, signature: CallableType) -> list[CallableType]:
    """Signatures that tell which kind each parameter gets, where `signature` allows several."""
    variables = list(signature.variables)
    choices: list[list[Type]] = []
    for parameter in signature.arg_types:
        proper = resolve(parameter)
        if isinstance(proper, UnionType) and all(map(is_value, proper.items)):
            choices.append(proper.items)
        elif isinstance(proper, Instance) and proper.type.fullname == kinds.DIFFERENTIABLE:
            variables.append(
                new_variable(checker, "V", variables).copy_modified(upper_bound=proper)
            )
            choices.append([variables[-1]])
        else:
            choices.append([parameter])
    if math.prod(map(len, choices)) > _MOST_OVERLOADS:
        return [signature]
    return [
        signature.copy_modified(arg_types=list(types), variables=variables)
        for types in itertools.product(*choices)
    ]


def new_variable(checker: Checker, name: str, taken: Sequence[TypeVarLikeType]) -> TypeVarType:
    """A type variable that differs from those taken in name and identity."""
    while any(variable.name == name for variable in taken):
        name += "_"
    number = min([0, *(variable.id.raw_id for variable in taken)]) - 1
    identity = TypeVarId(number, namespace="typegrad")
    return TypeVarType(name, name, identity, [], checker.anything(), any_type())


def _defaulting_to_any(variable: TypeVarLikeType) -> TypeVarLikeType:
    """An array names no dimension, which mypy would otherwise solve as `Never`."""
    if isinstance(variable, TypeVarType) and not variable.has_default():
        return variable.copy_modified(default=AnyType(TypeOfAny.special_form))
    return variable


def converting(checker: Checker, signature: CallableType) -> CallableType:
    """A signature that also takes numbers and arrays for its typed values."""
    return signature.copy_modified(arg_types=[widen(checker, t) for t in signature.arg_types])


def own_parameters(checker: Checker, signature: CallableType) -> range:
    """The positions of the parameters, but for the `self` of a method being decorated."""
    info = checker.class_being_defined()
    skipped = 0
    if info and signature.arg_names and signature.arg_kinds[0] != ARG_STAR2:
        name, first = signature.arg_names[0], signature.arg_types[0]
        skipped = name in ("self", "cls") or (name is None and is_a(first, info.fullname))
    return range(skipped, len(signature.arg_types))


def solved(signature: CallableType, arguments: dict[int, Type]) -> list[Type]:
    """The types of the parameters, given some arguments by position. Open variables are `Any`."""
    fresh = freshen_function_type_vars(signature)
    constraints = [
        constraint
        for index, argument in arguments.items()
        for constraint in infer_constraints(fresh.arg_types[index], argument, SUPERTYPE_OF)
    ]
    solutions, _ = solve_constraints(fresh.variables, constraints)
    values = {
        variable.id: any_type()
        if solution is None or isinstance(get_proper_type(solution), UninhabitedType)
        else solution
        for variable, solution in zip(fresh.variables, solutions)
        if isinstance(variable, TypeVarType)
    }
    return [expand_type(parameter, values) for parameter in fresh.arg_types]
