"""`plain`, which shows a function to code that knows only floats and NumPy arrays."""

from __future__ import annotations

from typing import Final

from mypy import errorcodes
from mypy.nodes import ARG_STAR2, Expression
from mypy.plugin import MethodContext, MethodSigContext
from mypy.subtypes import is_subtype
from mypy.typeops import get_all_type_vars
from mypy.types import AnyType, CallableType, ProperType, Type, TypeVarType, flatten_nested_unions

from .. import kinds
from ..hooks import Hooks
from .blocks import DEEPEST, fields_of, suggestion, with_fields
from .callables import name_of, solved, transform
from .checker import HOOKED, Checker, Problem, answering, unknown
from .containers import map_items, resolve
from .lambdas import converted, function_of, outer_call, typing_lambdas
from .leaves import is_a, is_scalar, is_value
from .trees import widen

_CALL: Final = f"{HOOKED}.Plain.__call__"
_ARRAYS: Final = {
    kinds.COLUMN: "Vector",
    kinds.ROW: "Vector",
    kinds.MATRIX: "Matrix",
    kinds.INDEX: "Index",
    kinds.DIFFERENTIABLE: "Tensor",
}


def _plain(checker: Checker, ctx: MethodContext) -> Type:
    constants = {name: type_ for name, type_ in zip(ctx.arg_names[1], ctx.arg_types[1]) if name}
    if ARG_STAR2 in ctx.arg_kinds[1]:
        raise Problem("Cannot tell which constants ** gives to plain; write them out by name")
    return made_plain(checker, function_of(ctx), ctx.args[0][0], constants)


def made_plain(
    checker: Checker, f: Type, expression: Expression, constants: dict[str, Type]
) -> Type:
    """The type of `plain(f, **constants)`."""

    def rule(signature: CallableType) -> list[CallableType]:
        if isinstance(output := resolve(signature.ret_type), AnyType):
            function = name_of(signature)
            raise unknown(output, f'Cannot tell what "{function}" returns; annotate its result')
        _check_constants(checker, signature, constants)
        kept = [index for index, name in enumerate(signature.arg_names) if name not in constants]
        result = signature.copy_modified(
            arg_types=[_raw(checker, signature.arg_types[index], "Takes") for index in kept],
            arg_kinds=[signature.arg_kinds[index] for index in kept],
            arg_names=[signature.arg_names[index] for index in kept],
            ret_type=_raw(checker, output, "Gives"),
        )
        used = {variable.id for variable in get_all_type_vars(result.copy_modified(variables=[]))}
        return [result.copy_modified(variables=[v for v in result.variables if v.id in used])]

    return transform(checker, "plain", f, expression, rule)


def _check_constants(checker: Checker, signature: CallableType, constants: dict[str, Type]) -> None:
    """Check each constant against its parameter, with the dimensions that the earlier ones fix."""
    function, earlier = name_of(signature), dict[int, Type]()
    for name, constant in constants.items():
        if name not in signature.arg_names:
            if signature.is_kw_arg:
                continue
            hint = suggestion(name, list(filter(None, signature.arg_names)))
            raise Problem(f'"{function}" has no parameter "{name}"; {hint}', errorcodes.CALL_ARG)
        index = signature.arg_names.index(name)
        expected = solved(signature, earlier)[index]
        if not is_subtype(constant, widen(checker, expected)):
            checker.report(
                f'Constant "{name}" is {checker.show(constant)}, but "{function}" takes '
                + checker.show(expected),
                errorcodes.ARG_TYPE,
            )
        earlier[index] = constant


def _raw(checker: Checker, tree: Type, direction: str, depth: int = 0) -> Type:
    """A structure with floats and arrays for its values, as a parameter or as a result."""

    def change(item: ProperType) -> Type:
        if isinstance(item, TypeVarType) and any(map(is_value, _alternatives(item))):
            raise Problem(f"Cannot tell which kind of value {checker.show(item)} is")
        if is_scalar(item):
            return checker.instance("builtins.float")
        for kind, array in _ARRAYS.items():
            if is_a(item, kind):
                return checker.alias(f"{HOOKED}._{direction}{array}")
        fields = fields_of(checker, item)
        if fields is None or direction == "Takes":
            return item
        if depth > DEEPEST:
            raise Problem(
                f"Cannot write the type of the recursive {checker.show(item)} with arrays"
            )
        types = [_raw(checker, field.type, direction, depth + 1) for field in fields.values()]
        return with_fields(checker, item, types)

    return map_items(checker, tree, change)


def _alternatives(variable: TypeVarType) -> list[Type]:
    return variable.values or flatten_nested_unions([variable.upper_bound])


def _inner_call(checker: Checker, ctx: MethodSigContext) -> CallableType | None:
    call = outer_call(checker)
    return call and call.copy_modified(arg_types=[converted(checker, t) for t in call.arg_types])


HOOKS = Hooks(
    method={_CALL: answering(_plain, needs=1)},
    method_signature={_CALL: typing_lambdas(_inner_call)},
)
