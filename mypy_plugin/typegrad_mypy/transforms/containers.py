"""Tuples, lists, dicts and unions: the structures whose type can change item by item."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final

from mypy.typeops import make_simplified_union
from mypy.types import (
    Instance,
    ProperType,
    TupleType,
    Type,
    TypeAliasType,
    TypedDictType,
    UnionType,
    UnpackType,
    flatten_nested_unions,
    get_proper_type,
)

from .. import kinds
from .checker import STUBS, Checker, Problem
from .leaves import is_a, is_array, is_number, is_scalar

READ_ONLY: Final = {"builtins.list": f"{STUBS}.ListOf", "builtins.dict": f"{STUBS}.DictOf"}

_DECLARED: Final = {read_only: declared for declared, read_only in READ_ONLY.items()}
_SEQUENCES: Final = (
    "builtins.list",
    READ_ONLY["builtins.list"],
    "builtins.tuple",
    "typing.Sequence",
)
_MAPPINGS: Final = (
    "builtins.dict",
    READ_ONLY["builtins.dict"],
    "typing.Mapping",
    "collections.OrderedDict",
    "collections.defaultdict",
)


def resolve(type_: Type) -> ProperType:
    """A type without the numbers and arrays that only stand in for a value, as in `Real`."""
    proper = get_proper_type(type_)
    if isinstance(proper, Instance) and proper.last_known_value:
        return proper.copy_modified(last_known_value=None)
    if not isinstance(proper, UnionType):
        return proper
    items = flatten_nested_unions(proper.items)
    if any(map(is_scalar, items)):
        items = [item for item in items if not is_number(item)]
    if any(is_a(item, kinds.DIFFERENTIABLE, kinds.INDEX) for item in items):
        items = [item for item in items if not is_array(item)]
    return get_proper_type(UnionType.make_union(items))


def items_of(container: ProperType) -> list[tuple[str, Type]] | None:
    """Each item's subscript and type, and None for a type that is no container."""
    if isinstance(container, UnionType):
        return [("", item) for item in container.items]
    if isinstance(container, UnpackType):
        return [("", container.type)]
    if isinstance(container, TupleType) and not container.partial_fallback.type.is_named_tuple:
        return [(f"[{index}]", item) for index, item in enumerate(container.items)]
    if isinstance(container, TypedDictType):
        # The order of the keys does not survive mypy's cache.
        return [(f"[{key!r}]", container.items[key]) for key in sorted(container.items)]
    if isinstance(container, Instance) and container.type.fullname in _SEQUENCES:
        return [("[i]", container.args[0])]
    if isinstance(container, Instance) and container.type.fullname in _MAPPINGS:
        return [("[key]", container.args[1])]
    return None


def with_items(checker: Checker, container: ProperType, items: Sequence[Type]) -> Type:
    """The container with other types for its items, given in the order of `items_of`."""
    if list(items) == [item for _, item in items_of(container) or []]:
        return container
    if isinstance(container, UnionType):
        return make_simplified_union(items)
    if isinstance(container, UnpackType):
        return UnpackType(items[0])
    if isinstance(container, TupleType):
        return checker.tuple_of(*items)
    if isinstance(container, TypedDictType):
        by_key = dict(zip(sorted(container.items), items))
        return container.copy_modified(
            fallback=container.create_anonymous_fallback(),
            item_types=[by_key[key] for key in container.items],
        )
    assert isinstance(container, Instance)
    return container.copy_modified(args=[*container.args[:-1], items[0]])


def declared(checker: Checker, tree: Type) -> Type:
    """A structure without the stand-ins that a transform accepts, at any depth."""
    return map_items(checker, tree, lambda item: item)


def map_items(checker: Checker, tree: Type, change: Callable[[ProperType], Type]) -> Type:
    """Change everything inside nested containers that is not itself one, records included."""

    def visit(node: Type, enclosing: tuple[Type, ...]) -> Type:
        if node in enclosing:
            return node
        proper = resolve(node)
        if isinstance(proper, Instance) and proper.type.fullname in _DECLARED:
            proper = checker.instance(_DECLARED[proper.type.fullname], *proper.args)
        items = items_of(proper)
        if items is None:
            return change(proper)
        recursive = isinstance(node, TypeAliasType) and node.is_recursive
        enclosing = (*enclosing, node) if recursive else enclosing
        changed = with_items(checker, proper, [visit(item, enclosing) for _, item in items])
        if recursive and changed != proper:
            raise Problem(
                f"Cannot write the type of the result for the recursive {checker.show(node)}; "
                "use a dataclass for its nodes"
            )
        return node if recursive else changed

    return visit(tree, ())
