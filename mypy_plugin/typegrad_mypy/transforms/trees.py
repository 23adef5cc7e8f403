"""Which structures a transform can take as input or output, and what it makes of them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Final

from mypy.errorcodes import ErrorCode
from mypy.subtypes import is_subtype
from mypy.types import (
    AnyType,
    Instance,
    ProperType,
    Type,
    UnionType,
    get_proper_type,
    has_recursive_types,
)

from .. import codes, kinds
from .blocks import DEEPEST, fields_of, is_record
from .checker import Checker, Problem, unknown
from .containers import READ_ONLY, declared, items_of, map_items, resolve, with_items
from .leaves import (
    NUMPY_ARRAY,
    NUMPY_SCALAR,
    WITH_AXES,
    is_a,
    is_array,
    is_constant,
    is_number,
    is_open,
    is_scalar,
    is_value,
)

_MARK_IT: Final = "mark it with field(metadata=tg.CONSTANT)"


def as_input(checker: Checker, tree: Type, name: str, other_fix: str = "") -> Type:
    """The type of something to differentiate, or a problem that says why it cannot be."""
    _require_values(checker, tree, name, codes.INPUT, other_fix)
    return declared(checker, tree)


def as_output(checker: Checker, tree: Type, function: str) -> Type:
    """The type of what a function returns, in which numbers count as scalars."""
    if isinstance(proper := resolve(tree), AnyType):
        raise unknown(proper, f'Cannot tell what "{function}" returns; annotate its result')
    tree = numbers_as_scalars(checker, tree)
    _require_values(checker, tree, f"{function}(...)", codes.OUTPUT, "")
    return tree


def numbers_as_scalars(checker: Checker, tree: Type) -> Type:
    """A structure with a `Scalar` for each number outside its records."""
    return map_items(checker, tree, lambda item: checker.scalar() if is_number(item) else item)


def widen(checker: Checker, parameter: Type) -> Type:
    """A parameter's type, with the numbers and arrays that a transform converts for it."""
    proper = resolve(parameter)
    if is_scalar(proper):
        numbers = map(checker.instance, ["builtins.float", NUMPY_SCALAR])
        return UnionType([proper, *numbers])
    if is_a(proper, *WITH_AXES, kinds.INDEX):
        return UnionType([proper, checker.instance(NUMPY_ARRAY)])
    items = items_of(proper)
    if not items or has_recursive_types(parameter):
        return parameter
    wide = get_proper_type(with_items(checker, proper, [widen(checker, t) for _, t in items]))
    if wide == proper:
        return parameter
    if isinstance(wide, Instance) and wide.type.fullname in READ_ONLY:
        return checker.instance(READ_ONLY[wide.type.fullname], *wide.args)
    # An invariant container of wider items would shut out the declared type itself.
    return wide if is_subtype(proper, wide) else parameter


def _require_values(checker: Checker, tree: Type, name: str, code: ErrorCode, fix: str) -> None:
    found = False
    for path, leaf, in_record in _leaves(checker, tree, name, False, set()):
        if is_value(leaf) or is_open(leaf) or is_record(checker, leaf):
            found = True
        elif not is_constant(leaf):
            other_fix = f", or {_MARK_IT}" if in_record else fix
            raise Problem(_refusal(checker, path, leaf) + other_fix, code)
    if not found:
        raise Problem(_refusal(checker, name, resolve(tree)) + fix, code)


def _refusal(checker: Checker, path: str, leaf: ProperType) -> str:
    if is_number(leaf):
        fix = "make it a Scalar"
    elif is_array(leaf) or is_a(leaf, kinds.INDEX):
        fix = "make it a CV, RV or Matrix"
    else:
        fix = "use typed values, or tuples, lists, dicts and dataclasses of them"
    return f'Cannot differentiate "{path}" of type {checker.show(leaf)}; {fix}'


def _leaves(
    checker: Checker, tree: Type, path: str, in_record: bool, seen: set[Type]
) -> Iterator[tuple[str, ProperType, bool]]:
    """Each leaf outside the fields marked constant: its path, its type, and if in a record."""
    node = resolve(tree)
    items, fields = items_of(node), fields_of(checker, node)
    if items is None and fields is None:
        yield path, node, in_record
    elif node not in seen and path.count(".") < DEEPEST:
        seen.add(node)
        for subscript, item in items or []:
            yield from _leaves(checker, item, path + subscript, in_record, seen)
        for name, field in (fields or {}).items():
            if field.constant:
                continue
            if not field.in_init:
                raise Problem(
                    f'Cannot differentiate "{path}.{name}", which has init=False; make it a '
                    f"property, or {_MARK_IT}",
                    codes.INPUT,
                )
            yield from _leaves(checker, field.type, f"{path}.{name}", True, seen)
