"""Which inputs of a function are differentiated."""

from __future__ import annotations

from dataclasses import dataclass

from mypy.nodes import ARG_POS, ARG_STAR, CallExpr, Expression, MemberExpr
from mypy.types import (
    AnyType,
    CallableType,
    FunctionLike,
    Instance,
    LiteralType,
    NoneType,
    ProperType,
    TupleType,
    Type,
    TypedDictType,
    TypeOfAny,
    TypeVarType,
    UnpackType,
    get_proper_type,
)

from .. import codes
from .blocks import field_named, fields_of, is_record, suggestion
from .callables import name_of, own_parameters
from .checker import Checker, Problem
from .containers import items_of, resolve
from .records import Field
from .trees import as_input


def as_literal(type_: Type) -> ProperType:
    """A type with the literal values that mypy knows of it written out."""
    proper = get_proper_type(type_)
    if isinstance(proper, TupleType):
        return proper.copy_modified(items=[as_literal(item) for item in proper.items])
    if isinstance(proper, Instance) and proper.last_known_value:
        return proper.last_known_value
    return proper


@dataclass(frozen=True)
class Wrt:
    """The names and positions picked, if any, and whether they were given as a tuple."""

    picks: tuple[str | int, ...] | None = None
    is_tuple: bool = False

    @staticmethod
    def read(type_: Type) -> Wrt:
        """The option, from the type of the argument."""
        literal = as_literal(type_)
        if isinstance(literal, NoneType):
            return Wrt()
        picks = []
        for item in literal.items if isinstance(literal, TupleType) else [literal]:
            proper = get_proper_type(item)
            if not (isinstance(proper, LiteralType) and isinstance(proper.value, (str, int))):
                raise Problem("Cannot tell what wrt picks; write it as a literal, or make it Final")
            picks.append(proper.value)
        if not picks:
            raise Problem("wrt is empty, which leaves nothing to differentiate", codes.WRT)
        return Wrt(tuple(picks), isinstance(literal, TupleType))

    def may_pick(self, position: int, name: str | None) -> bool:
        """Whether a required positional parameter is differentiated."""
        return self.picks is None or position in self.picks or name in self.picks


def input_of(checker: Checker, signature: CallableType, expression: Expression, wrt: Wrt) -> Type:
    """The type of what is differentiated: one input, or a tuple of them."""
    function = name_of(signature)
    require_parameters(signature)
    if wrt.picks is None:
        kinds = signature.arg_kinds
        chosen = [i for i in own_parameters(checker, signature) if kinds[i] in (ARG_POS, ARG_STAR)]
        found = [_parameter(checker, signature, index) for index in chosen]
    else:
        found = [_picked(checker, signature, expression, pick) for pick in wrt.picks]
    if not found:
        raise Problem(
            f'"{function}" has no positional parameter without a default; pick one with wrt',
            codes.WRT,
        )
    paths = [path for path, _ in found]
    for index, path in enumerate(paths):
        if any(f"{other}.".startswith(f"{path}.") for other in paths[:index] + paths[index + 1 :]):
            raise Problem(f'wrt picks "{path}", or a part of it, twice', codes.WRT)
    inputs = [as_input(checker, type_, path, ", or leave it out with wrt") for path, type_ in found]
    return checker.tuple_of(*inputs) if wrt.is_tuple or len(inputs) > 1 else inputs[0]


def require_parameters(signature: CallableType) -> None:
    """Raise a problem for a signature whose parameters are `...` or a `ParamSpec`."""
    if signature.is_ellipsis_args or signature.param_spec():
        function = name_of(signature)
        raise Problem(f'Cannot tell the parameters of "{function}"; spell them out in its type')


def annotation_of(signature: CallableType, index: int) -> tuple[str, Type]:
    """A parameter's name and annotation, or a problem if it has none."""
    name = signature.arg_names[index] or f"argument {index + 1}"
    type_ = get_proper_type(signature.arg_types[index])
    if isinstance(type_, AnyType) and type_.type_of_any == TypeOfAny.unannotated:
        raise Problem(f'Cannot tell the type of "{name}" in "{name_of(signature)}"; annotate it')
    return name, signature.arg_types[index]


def _parameter(checker: Checker, signature: CallableType, index: int) -> tuple[str, Type]:
    """A parameter's name, and the type of its value inside the function."""
    name, type_ = annotation_of(signature, index)
    if isinstance(type_, UnpackType):
        return name, type_.type if items_of(resolve(type_.type)) else checker.tuple_of(type_)
    if signature.arg_kinds[index] == ARG_STAR:
        return name, checker.instance("builtins.tuple", type_)
    return name, type_


def _picked(
    checker: Checker, signature: CallableType, expression: Expression, pick: str | int
) -> tuple[str, Type]:
    function = name_of(signature)
    own = own_parameters(checker, signature)
    if isinstance(pick, int):
        positional = [i for i in own if signature.arg_kinds[i].is_positional(star=True)]
        if signature.is_var_arg and positional and (item := pick - len(positional) + 1) >= 0:
            name, rest = _parameter(checker, signature, positional[-1])
            return f"{name}[{item}]", _part(checker, resolve(rest), str(item))
        if 0 <= pick < len(positional):
            return _parameter(checker, signature, positional[pick])
        raise Problem(
            f'wrt={pick} is out of range: "{function}" has {len(positional)} positional '
            "parameters, counted from 0",
            codes.WRT,
        )
    name, *fields = pick.split(".")
    if name in signature.arg_names:
        _, type_ = _parameter(checker, signature, signature.arg_names.index(name))
    elif name == "self":
        type_ = _owner(checker, expression)
    else:
        names = [signature.arg_names[index] for index in own]
        hint = suggestion(name, list(filter(None, names)))
        if None in names:
            hint = "pick a positional-only parameter, or one of a Callable, by its position"
        raise Problem(f'"{function}" has no parameter "{name}"; {hint}', codes.WRT)
    for field in fields:
        type_ = _part(checker, resolve(type_), field)
    return pick, type_


def _part(checker: Checker, whole: ProperType, name: str) -> Type:
    """What one step of a dotted path leads to."""
    if isinstance(whole, TypeVarType):
        return _part(checker, resolve(whole.upper_bound), name)
    fields = fields_of(checker, whole)
    if isinstance(whole, TypedDictType):
        fields = {key: Field(whole.items[key]) for key in sorted(whole.items)}
    if fields is not None:
        try:
            field = field_named(checker, whole, fields, name)
        except Problem as problem:
            raise Problem(problem.message, codes.WRT) from None
        if field.constant:
            raise Problem(f'wrt picks "{name}", which is marked CONSTANT', codes.WRT)
        return field.type
    items = dict(items_of(whole) or [])
    for subscript in ("[key]", f"[{name}]", "[i]") if name.isdigit() else ("[key]",):
        if subscript in items:
            return items[subscript]
    raise Problem(f'{checker.show(whole)} has no field "{name}" for wrt to pick', codes.WRT)


def _owner(checker: Checker, expression: Expression) -> Type:
    """The record behind a callable object or bound method, also through other transforms."""
    type_ = checker.peek(expression)
    bound = resolve(type_.upper_bound) if isinstance(type_, TypeVarType) else type_
    if is_record(checker, bound):
        return type_
    if isinstance(expression, MemberExpr) and isinstance(type_, FunctionLike):
        return _owner(checker, expression.expr)
    if isinstance(expression, CallExpr) and isinstance(type_, FunctionLike) and expression.args:
        return _owner(checker, expression.args[0])
    raise Problem(
        'wrt="self" needs a callable dataclass, or its method written as in derive(model.loss)',
        codes.WRT,
    )
