"""Decide from annotations which parts of an argument are values, and convert those."""

from __future__ import annotations

import collections.abc
import dataclasses
import enum
import functools
import gc
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from typegrad._trees.containers import (
    Shell,
    built_in_base,
    constant_fields,
    dataclass_fields,
    keeps_in_dict,
    mixed_record,
    open_container,
)
from typegrad._trees.hints import TYPED, Hint
from typegrad._trees.tree import Branch, Fixed, Flat, Tree, leaf_of
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe, python_type
from typegrad._values.convert import is_number, real_data
from typegrad._values.operands import by_rank
from typegrad._values.standins import StagedArray
from typegrad.errors import KindError, TypegradError

_PASSING: tuple[Any, ...] = (
    int,
    np.integer,
    str,
    bytes,
    type(None),
    enum.Enum,
    kinds.Index,
    kinds.Mask,
    collections.abc.Callable,
)
_UNTYPED = (float, complex, np.ndarray, np.floating)
_VALUES = frozenset(TYPED)
_DIFFERENTIABLE = _VALUES - {kinds.Index}


def is_array(x: object) -> bool:
    is_foreign = hasattr(type(x), "__array__") and not isinstance(x, Value)
    return is_foreign or isinstance(x, StagedArray)


def is_truth(x: object) -> bool:
    return issubclass(python_type(x), bool | np.bool_)


def as_kind(value: Any, kind: Kind, where: str) -> Any:
    """A number or an array as the given kind, or as the kind that its axes suggest."""
    if isinstance(value, Value):
        if kind is None or type(value) is kind:
            return value
    elif kind is None:
        return by_rank(real_data(value, None, where))
    elif is_array(value) or is_number(value) or isinstance(value, list | tuple):
        try:
            return kind(value)
        except TypegradError as error:
            raise type(error)(f"{where}: {error}") from None
    raise KindError(f"{where} must be of kind {kind._short}, but is {describe(value)}")


def conform(value: Any, hint: Hint, where: str) -> Any:
    """Convert the numbers and arrays that stand where a constant's annotation wants a kind."""
    origin = hint.origin
    if type(value) is origin and origin in TYPED:
        return value
    if origin is None or hint.loose or value is None:
        return value
    if origin in TYPED:
        return as_kind(value, origin, where)
    if flat_tree(value, hint) or (opened := open_container(value)) is None:
        return value
    shell, children = opened
    if _VALUES.issuperset(map(type, children)):
        return value
    hints = shell.hints(hint)
    if not shell.is_record and not any(h.origin in TYPED or _may_hold(h) for h in set(hints)):
        return value
    converted, changed = [], False
    for key, child, h in zip(shell.keys, children, hints):
        fits = isinstance(child, Value)
        converted.append(child if fits else conform(child, h, shell.path(where, key)))
        changed |= converted[-1] is not child
    return shell.build(converted) if changed else value


def _may_hold(hint: Hint) -> bool:
    return isinstance(hint.origin, type) and not issubclass(hint.origin, (float, int, str))


class Reader:
    """Collects the differentiable values of nested arguments or results in `found`.

    With `strict`, a part that only looks as if it were differentiated is refused.
    """

    def __init__(self, *, strict: bool) -> None:
        self.strict = strict
        self.found: list[Any] = []

    def leaf(self, value: Any, kind: Kind, where: str) -> Tree:
        self.found.append(value if isinstance(value, Value) else as_kind(value, kind, where))
        return leaf_of(type(self.found[-1]))

    def read(self, value: Any, hint: Hint, where: str) -> Tree:
        if flat := flat_tree(value, hint):
            self.found += value.__dict__.values()
            return flat
        origin: Any = hint.origin if isinstance(hint.origin, type) else None
        if origin in TYPED and origin is not kinds.Index and value is not None:
            return self.leaf(value, origin, where)
        if origin is not None and issubclass(origin, _UNTYPED) and value is not None:
            kind = "Scalar" if origin is not np.ndarray else "CV, RV or Matrix"
            return self._refuse(value, f"{where} is annotated {origin.__name__}", kind)
        if isinstance(value, kinds.Differentiable):
            return Fixed(value) if origin is int else self.leaf(value, None, where)
        if (opened := open_container(value)) is not None:
            is_constant = origin is collections.abc.Callable or origin is int
            return Fixed(value) if is_constant else self.branch(*opened, hint, where)
        if (origin is not None and issubclass(origin, _PASSING)) or is_truth(value):
            return Fixed(value)
        if (is_number(value) and not isinstance(value, enum.Enum)) or is_array(value):
            return self.leaf(value, None, where)
        if isinstance(value, _PASSING):
            return Fixed(value)
        return self._refuse(value, f"{where} is {describe(value)}", "a typed value or a dataclass")

    def branch(self, shell: Shell, children: Any, hint: Hint, where: str) -> Branch:
        if shell.is_record and built_in_base(shell.cls):
            raise mixed_record(shell.cls)
        constants = constant_fields(shell.cls) if shell.is_record else ()
        if self.strict and shell.is_record:
            _refuse_derived_state(shell, where)
        trees: list[Tree] = []
        for key, child, h in zip(shell.keys, children, shell.hints(hint)):
            if key in constants:
                trees.append(Fixed(child))
            elif _is_as_annotated(type(child), h):
                self.found.append(child)
                trees.append(leaf_of(type(child)))
            else:
                trees.append(self.read(child, h, shell.path(where, key)))
        return Branch(shell, trees)

    def _refuse(self, value: Any, what: str, instead: str) -> Tree:
        if not self.strict:
            return Fixed(value)
        raise KindError(
            f"{what}, which cannot be differentiated; make it {instead}, or mark the field as "
            "a constant with field(metadata=tg.CONSTANT)"
        )


def _is_as_annotated(cls: type, hint: Hint) -> bool:
    """Whether values of this class are differentiable, and need no conversion."""
    return cls in _DIFFERENTIABLE and (hint.origin is cls or hint.origin is None)


def flat_tree(value: Any, hint: Hint) -> Flat | None:
    """The tree of a dataclass that holds nothing but differentiable values, as annotated."""
    cls: Any = type(value)  # The value itself may answer to any attribute.
    if not (cls.__dictoffset__ and hasattr(cls, "__dataclass_fields__")):
        return None
    fields = value.__dict__
    return _flat_tree(cls, hint, *fields, *map(type, fields.values()))


@functools.lru_cache(maxsize=1024)
def _flat_tree(cls: Any, hint: Hint, *names_and_classes: Any) -> Flat | None:
    half = len(names_and_classes) // 2
    names, classes = [*names_and_classes[:half]], names_and_classes[half:]
    if not names or hint.origin not in (cls, None) or built_in_base(cls):
        return None
    if names != [*dataclass_fields(cls)] or constant_fields(cls) or _computed_fields(cls):
        return None
    shell = Shell(cls, names, is_record=True, extras={})
    for name, found, declared in zip(names, classes, shell.hints(hint)):
        if not (keeps_in_dict(cls, name) and _is_as_annotated(found, declared)):
            return None
    tree = Flat(shell, [*map(leaf_of, classes)])
    tree.kinds = [*classes]
    return tree


@functools.lru_cache(maxsize=1024)
def _computed_fields(cls: type) -> tuple[str, ...]:
    fields = dataclass_fields(cls) if dataclasses.is_dataclass(cls) else {}
    return tuple(name for name, field in fields.items() if not field.init)


def _refuse_derived_state(shell: Shell, where: str) -> None:
    """State that a dataclass computes for itself would not follow the fields that are varied."""
    derived = list(_computed_fields(shell.cls))
    for name, value in (shell.extras or {}).items():
        if _reaches(value, (kinds.Differentiable, shell.cls), set()):
            derived.append(name)
    for name in derived:
        if name not in constant_fields(shell.cls):
            raise KindError(
                f"{where}.{name} is set outside __init__ (init=False), so no derivative would flow "
                "through it; make it a property, or mark it with field(metadata=tg.CONSTANT)"
            )


def _reaches(x: Any, classes: tuple[type, ...], seen: set[int]) -> bool:
    """Whether `x` is, holds or closes over an instance of one of the classes."""
    if isinstance(x, classes):
        return True
    if id(x) in seen:
        return False
    seen.add(id(x))
    parts: Iterable[Any] = ()
    if isinstance(x, types.FunctionType):
        parts = [*(x.__defaults__ or ()), *gc.get_referents(*(x.__closure__ or ()))]
    elif isinstance(x, types.MethodType):
        parts = [x.__self__]
    elif isinstance(x, functools.partial):
        parts = [x.func, *x.args, *x.keywords.values()]
    elif (opened := open_container(x)) is not None:
        parts = opened[1]
    elif callable(x):  # A transform's result, or a cache.
        parts = [getattr(x, name, None) for name in ("function", "__wrapped__")]
    return any(_reaches(part, classes, seen) for part in parts)


def check_annotation(hint: Hint, where: str) -> None:
    """Refuse to differentiate a parameter whose annotation rules that out."""
    origin = hint.origin
    is_plain_class = isinstance(origin, type) and not dataclasses.is_dataclass(origin)
    if is_plain_class and issubclass(origin, _UNTYPED + _PASSING):
        raise _not_differentiable(f"{where} is annotated {origin.__name__}")


def read_parameter(reader: Reader, value: Any, hint: Hint, where: str) -> Tree:
    """Read an argument that is to be differentiated."""
    origin = hint.origin
    if _is_as_annotated(type(value), hint):
        reader.found.append(value)
        return leaf_of(type(value))
    if flat := flat_tree(value, hint):
        reader.found += value.__dict__.values()
        return flat
    if origin in TYPED and value is not None:
        return reader.leaf(as_kind(value, origin, where), None, where)
    opened = open_container(value)
    if opened is None:
        is_numeric = isinstance(value, kinds.Differentiable) or is_number(value) or is_array(value)
        if is_truth(value) or not is_numeric:
            raise _not_differentiable(f"{where} is {describe(value)}")
    wants_dataclass = type(value) is not origin and bool(dataclasses.is_dataclass(origin))
    if wants_dataclass and not (opened and issubclass(opened[0].cls, origin)):
        raise KindError(f"{where} must be a {origin.__name__}, but is {describe(value)}")
    return reader.read(value, hint, where)


def _not_differentiable(what: str) -> KindError:
    return KindError(
        f"{what}, which cannot be differentiated; make it a Scalar, CV, RV, Matrix or a dataclass "
        "of those, or make it a constant by giving it a default or naming the others in wrt="
    )
