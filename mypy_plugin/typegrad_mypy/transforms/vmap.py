"""`vmap`, which maps its positional arguments and takes keywords as constants."""

from __future__ import annotations

from contextlib import suppress
from typing import Final

from mypy.nodes import ARG_NAMED, ARG_NAMED_OPT, ARG_POS, ARG_STAR, Expression, LambdaExpr
from mypy.plugin import MethodContext, MethodSigContext
from mypy.types import (
    AnyType,
    CallableType,
    Instance,
    ProperType,
    Type,
    UnionType,
    UnpackType,
)

from .. import codes, kinds
from ..hooks import Hooks
from ..values.operands import rank_of
from .blocks import BLOCKS, FIELDS, is_record, product
from .callables import converting, name_of, new_variable, own_parameters, transform
from .checker import HOOKED, Checker, Problem, answering, any_type, unknown
from .containers import map_items, resolve
from .lambdas import converted, function_of, outer_call, typing_lambdas
from .leaves import (
    WITH_AXES,
    axes_of,
    is_a,
    is_array,
    is_integer,
    is_number,
    is_value,
    unranked,
    value_with,
)
from .records import declared_fields
from .trees import numbers_as_scalars, widen
from .wrt import annotation_of, require_parameters

_CALL: Final = f"{HOOKED}.Vmap.__call__"


def _vmap(checker: Checker, ctx: MethodContext) -> Type:
    return vmapped(checker, function_of(ctx), ctx.args[0][0])


def vmapped(checker: Checker, f: Type, expression: Expression) -> Type:
    """The type of `vmap(f)`."""

    def rule(signature: CallableType) -> list[CallableType]:
        if isinstance(expression, LambdaExpr):  # Only an annotated `int` stays an integer.
            result = numbers_as_scalars(checker, signature.ret_type)
            signature = signature.copy_modified(ret_type=result)
        return _signatures(checker, signature)

    return transform(checker, "vmap", f, expression, rule, by_kind=True)


def _batch(checker: Checker, axis: Type, tree: Type) -> Type:
    """A structure with a new first axis on each value, and on each number outside its records."""

    def stack(item: ProperType) -> Type:
        column = checker.instance(kinds.COLUMN, axis)
        if is_integer(item):
            return checker.instance(kinds.INDEX, axis)
        if is_a(item, "builtins.bool"):
            return checker.instance(kinds.MASK, column)
        if isinstance(item, Instance) and is_a(item, kinds.MASK):
            compared = item.args[0] if item.args else checker.scalar()
            return checker.instance(kinds.MASK, product(checker, column, compared))
        if is_a(item, kinds.INDEX):
            raise Problem(f"{checker.show(item)} cannot take a second axis", codes.INPUT)
        return column if is_number(item) else product(checker, column, item)

    return map_items(checker, tree, stack)


def _signatures(checker: Checker, signature: CallableType) -> list[CallableType]:
    """One signature for each number of arguments that can be mapped, the most first."""
    require_parameters(signature)
    function = name_of(signature)
    if isinstance(output := resolve(signature.ret_type), AnyType):
        raise unknown(output, f'Cannot tell what "{function}" returns; annotate its result')
    axis = new_variable(checker, "B", signature.variables)
    signature = signature.copy_modified(
        ret_type=_batch(checker, axis, output), variables=[axis, *signature.variables]
    )
    own = own_parameters(checker, signature)
    positional = [index for index in own if signature.arg_kinds[index].is_positional(star=True)]
    if not positional:
        raise Problem(f'"{function}" has no positional parameter for vmap to map', codes.INPUT)
    mapped = {positional[0]: _mapped(checker, axis, signature, positional[0])}
    with suppress(Problem):  # what cannot be mapped can still be passed by keyword
        for index in positional[1:]:
            mapped[index] = _mapped(checker, axis, signature, index)
    options = []
    for last in reversed(mapped):
        if all(_may_follow(signature, index) for index in positional if index > last):
            options.append(
                _mapping(checker, signature, {i: mapped[i] for i in mapped if i <= last})
            )
    if not options:
        _mapped(checker, axis, signature, positional[len(mapped)])  # raises what was suppressed
    return options


def _may_follow(signature: CallableType, index: int) -> bool:
    """Whether a parameter that is not mapped can be passed by keyword, or left out."""
    return signature.arg_kinds[index] != ARG_POS or signature.arg_names[index] is not None


def _mapping(checker: Checker, signature: CallableType, mapped: dict[int, Type]) -> CallableType:
    """The signature in which these parameters are mapped, and the later ones are keywords."""
    types, arg_kinds, names = [], [], []
    constants = converting(checker, signature).arg_types
    for index, (kind, name) in enumerate(zip(signature.arg_kinds, signature.arg_names)):
        if index in mapped:
            kind = ARG_STAR if kind == ARG_STAR else ARG_POS
        elif index > max(mapped) and kind.is_positional(star=True):
            if kind == ARG_STAR or name is None:
                continue
            kind = ARG_NAMED_OPT if kind.is_optional() else ARG_NAMED
        types.append(mapped.get(index, constants[index]))
        arg_kinds.append(kind)
        names.append(name)
    return signature.copy_modified(arg_types=types, arg_kinds=arg_kinds, arg_names=names)


def _mapped(checker: Checker, axis: Type, signature: CallableType, index: int) -> Type:
    """What a mapped parameter accepts."""
    name, annotation = annotation_of(signature, index)

    def accepted(item: ProperType) -> Type:
        stacked = _batch(checker, axis, item)
        if is_record(checker, item):
            by_tree_map = checker.instance(BLOCKS, item, checker.instance(FIELDS, any_type()))
            own_class = _holding_batches(checker, axis, item)
            if _has_single_value(checker, item, own_class):
                return UnionType([stacked, by_tree_map])
            return UnionType([stacked, own_class, by_tree_map])
        if isinstance(item, AnyType):
            return item
        if not (is_value(stacked) or is_a(stacked, kinds.INDEX)) or is_a(item, "builtins.float"):
            raise Problem(
                f'vmap cannot map "{name}" of type {checker.show(annotation)}; make it a typed '
                "value or an int, or pass it by keyword",
                codes.INPUT,
            )
        return stacked

    return widen(checker, map_items(checker, annotation, accepted))


def _holding_batches(checker: Checker, axis: Type, record: ProperType) -> Type:
    """An instance of a record's own class can hold batches where its fields are generic."""
    if isinstance(record, Instance) and record.type.fullname != BLOCKS:
        arguments = [_batch(checker, axis, arg) if is_value(arg) else arg for arg in record.args]
        return record.copy_modified(args=arguments)
    return record


def _has_single_value(checker: Checker, record: ProperType, holder: Type) -> bool:
    """Whether a field of `holder` has the very kind that it has in `record`, so no batch fits."""
    before = declared_fields(checker, record) or {}
    after = declared_fields(checker, resolve(holder)) or {}
    return any(
        is_a(resolve(field.type), kinds.SCALAR, kinds.COLUMN, kinds.ROW, kinds.MATRIX)
        for name, field in after.items()
        if not field.constant and field == before[name]
    )


def _one_of(checker: Checker, item: ProperType) -> Type:
    """The type of one element of a batch."""
    if is_a(item, kinds.INDEX):
        return checker.instance("builtins.int")
    if is_a(item, *WITH_AXES):
        axes = axes_of(checker, item)
        return (
            item if not axes or isinstance(axes[0], UnpackType) else value_with(checker, axes[1:])
        )
    if isinstance(item, Instance) and is_a(item, BLOCKS) and is_a(item.args[0], kinds.COLUMN):
        return item.args[1]
    return item


def _inner_call(checker: Checker, ctx: MethodSigContext) -> CallableType | None:
    call = outer_call(checker)
    if call is None:
        return None

    def element(argument: Type) -> Type:
        if is_array(argument) and rank_of(resolve(argument)) is None:
            return UnionType([checker.scalar(), *unranked(checker).items])
        return map_items(checker, converted(checker, argument), lambda item: _one_of(checker, item))

    pairs = zip(call.arg_kinds, call.arg_types)
    return call.copy_modified(arg_types=[element(t) if kind == ARG_POS else t for kind, t in pairs])


HOOKS = Hooks(
    method={_CALL: answering(_vmap, needs=1)}, method_signature={_CALL: typing_lambdas(_inner_call)}
)
