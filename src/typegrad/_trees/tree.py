"""The structure of a nested value, apart from the typed values in it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from typegrad._core.tracing import Raw
from typegrad._trees.containers import Shell, open_container
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad.errors import KindError


class Leaf(NamedTuple):
    kind: Kind


class Fixed(NamedTuple):
    """Something that passes through unchanged."""

    value: Any


class Branch(NamedTuple):
    shell: Shell
    children: Sequence[Tree]


class Flat(Branch):
    """A dataclass that keeps only leaves, all in its `__dict__`: the commonest tree, made quick."""

    kinds: list[Kind]


Tree: TypeAlias = Leaf | Fixed | Branch

# There are few kinds, and the constructor is slow.
leaf_of: Callable[[Kind], Leaf] = functools.cache(Leaf)
NUMBER = leaf_of(kinds.Scalar)


def build(tree: Tree, values: Iterable[Any], *, more_axes: bool = False) -> Any:
    """Put `values` in place of the leaves. A record whose leaves change kind becomes `Blocks`.

    So does any with leaves if they have `more_axes`, which a `Tensor`'s kind would not show.
    """
    rest = iter(values)
    return next(rest) if type(tree) is Leaf else _build(tree, rest, more_axes)[0]


def rebuild(tree: Tree, raws: Iterator[Raw]) -> Any:
    """Put engine values in place of the leaves, each as its leaf's kind."""
    if isinstance(tree, Leaf):
        return wrap(tree.kind, next(raws))
    if type(tree) is Flat:
        record: Any = object.__new__(tree.shell.cls)
        fields = record.__dict__
        for name, kind in zip(tree.shell.keys, tree.kinds):
            fields[name] = wrap(kind, next(raws))
        return record
    if isinstance(tree, Fixed):
        return tree.value
    return tree.shell.build([rebuild(child, raws) for child in tree.children])


def _build(tree: Tree, values: Iterator[Any], more_axes: bool) -> tuple[Any, bool]:
    if isinstance(tree, Leaf):
        value = next(values)
        return value, more_axes or type(value) is not tree.kind
    if isinstance(tree, Fixed):
        return tree.value, False
    if type(tree) is Flat:
        children = [*itertools.islice(values, len(tree.kinds))]
        if more_axes or [*map(type, children)] != tree.kinds:
            return tree.shell.as_blocks().build(children), True
        record: Any = object.__new__(tree.shell.cls)
        record.__dict__.update(zip(tree.shell.keys, children))
        return record, False
    children, changed = [], False
    for child in tree.children:
        built, is_changed = _build(child, values, more_axes)
        children.append(built)
        changed |= is_changed
    return (tree.shell.as_blocks() if changed else tree.shell).build(children), changed


def leaves(tree: Tree, where: str = "") -> Iterator[tuple[str, Leaf]]:
    """Each leaf with its path."""
    if isinstance(tree, Leaf):
        yield where, tree
    elif isinstance(tree, Branch):
        for key, child in zip(tree.shell.keys, tree.children):
            yield from leaves(child, tree.shell.path(where, key))


def kinds_of(tree: Tree) -> list[Kind]:
    """The kind of each leaf."""
    if isinstance(tree, Branch):
        return [kind for child in tree.children for kind in kinds_of(child)]
    return [tree.kind] if isinstance(tree, Leaf) else []


def alongside(tree: Tree, other: Any, where: str) -> Sequence[Any]:
    """What `other` holds at each leaf of `tree`. Keys may come in any order."""
    if not isinstance(tree, Branch):
        return [other] if isinstance(tree, Leaf) else []
    shell, opened = tree.shell, open_container(other)
    parts = dict(zip(opened[0].keys, opened[1])) if opened else {}
    if opened is None or parts.keys() != set(shell.keys):
        size = f" of {len(parts)}" if opened else ""
        raise StructureError(
            f"{where} must be a {shell.cls.__name__} with the entries {list(shell.keys)}, "
            f"but is {describe(other)}{size}"
        )
    found: list[Any] = []
    for key, child in zip(shell.keys, tree.children):
        found += alongside(child, parts[key], shell.path(where, key))
    return found


class StructureError(KindError, ValueError):
    """Two trees differ, in a container's class or in its keys."""


def typed_parts(value: Any, found: list[Any], classes: Any = Value) -> Tree:
    """Collect the typed values in any object as they are, converting and refusing nothing."""
    if isinstance(value, classes):
        found.append(value)
        return leaf_of(type(value))
    if (opened := open_container(value)) is None:
        return Fixed(value)
    before = len(found)
    children = [typed_parts(child, found, classes) for child in opened[1]]
    return Branch(opened[0], children) if len(found) > before else Fixed(value)


def map_typed(function: Callable[[Any], Any], value: Any, classes: Any = Value) -> Any:
    found: list[Any] = []
    return build(typed_parts(value, found, classes), map(function, found))
