"""Reduce annotations, in all the ways they are written, to what the run time needs of them."""

from __future__ import annotations

import builtins
import dataclasses
import enum
import functools
import inspect
import sys
import types
import typing
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from typegrad._values import kinds

TYPED: tuple[Any, ...] = (kinds.Scalar, kinds.CV, kinds.RV, kinds.Matrix, kinds.Tensor, kinds.Index)


class Hint(NamedTuple):
    """An annotation's outer class, None if it says nothing, and the hints of its arguments."""

    origin: Any = None
    args: tuple[Hint, ...] = ()
    loose: bool = False  # It is a union, so a constant of another class is left as it is.

    def bound(self, variables: Mapping[Any, Hint]) -> Hint:
        """This hint with a generic record's type variables filled in."""
        if isinstance(self.origin, typing.TypeVar):
            return variables.get(self.origin, UNKNOWN)
        return self._replace(args=tuple(arg.bound(variables) for arg in self.args))

    def without_kinds(self) -> Hint:
        """What still holds of this hint once blocks have replaced the values."""
        if self.origin in TYPED:
            return UNKNOWN
        return self._replace(args=tuple(arg.without_kinds() for arg in self.args))


UNKNOWN = Hint()


class _Names(dict[str, Any]):
    """The last resort for names that were local, or imported only for type checkers."""

    def __missing__(self, name: str) -> Any:
        package = sys.modules["typegrad"]
        modules = {"tg": package, "typegrad": package, "np": np, "numpy": np, "npt": npt}
        owner = next((owner for owner in (kinds, typing, npt) if name in owner.__all__), None)
        return getattr(owner, name) if owner else modules.get(name, Any)


def hint_of(annotation: Any, namespace: Mapping[str, Any], depth: int = 0) -> Hint:
    if depth > 12:  # A recursive alias.
        return UNKNOWN

    def inner(part: Any) -> Hint:
        return hint_of(part, namespace, depth + 1)

    if isinstance(annotation, str | typing.ForwardRef):
        text = getattr(annotation, "__forward_arg__", annotation)
        # A TypedDict's inherited annotation knows the module that it was written in.
        if module := sys.modules.get(getattr(annotation, "__forward_module__", None) or ""):
            namespace = {**namespace, **vars(module)}
        try:
            return inner(eval(text, {}, ChainMap({}, namespace, vars(builtins), _Names())))  # type: ignore[arg-type]
        except Exception:  # As in `typing.get_type_hints`, this runs the user's own expression.
            return UNKNOWN
    origin, args = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return _either([inner(arg) for arg in args if arg is not type(None)])
    if origin in (typing.Annotated, typing.Final, typing.Required, typing.NotRequired) and args:
        return inner(args[0])
    if origin is typing.Literal:
        return Hint(type(args[0]))
    if hasattr(origin, "__value__"):  # An alias made by `type`.
        variables = dict(zip(origin.__type_params__, map(inner, args)))
        return inner(origin.__value__).bound(variables)
    # A NewType, or jaxtyping's Float[Matrix, "r c"].
    for attribute in ("__supertype__", "array_type"):
        if hasattr(origin, attribute):
            return inner(getattr(origin, attribute))
    if isinstance(origin, typing.TypeVar):
        bound = inner(origin.__bound__) if origin.__bound__ else UNKNOWN
        return bound if bound.origin in TYPED else Hint(origin)
    if origin is Ellipsis or origin in TYPED:
        return Hint(origin)
    if not isinstance(origin, type) or origin in (Any, object, kinds.Differentiable):
        return UNKNOWN
    return Hint(origin, tuple(map(inner, args)))


def _either(members: list[Hint]) -> Hint:
    if len(members) == 1:
        return members[0]
    typed = {member.origin for member in members if member.origin in TYPED}
    others = {member.origin for member in members} - typed
    if len(typed) == 1 and others <= {float, int, np.ndarray, np.floating}:
        return Hint(typed.pop(), loose=True)
    if not typed and others <= {float, int, bool, str}:
        return Hint(float) if float in others else members[0]
    return Hint(int) if all(map(_is_constant, members)) else UNKNOWN


def _is_constant(hint: Hint) -> bool:
    """Whether an annotation leaves no room for a value, as `tuple[int, ...]` does."""
    if hint.origin in (int, bool, str, Ellipsis, Callable) or isinstance(
        hint.origin, enum.EnumType
    ):
        return True
    return hint.origin in (tuple, list, Sequence) and all(map(_is_constant, hint.args or [UNKNOWN]))


@functools.lru_cache(maxsize=1024)
def field_hints(record: type) -> dict[str, Hint]:
    """The hints of a dataclass, NamedTuple or TypedDict, each read in its own module."""
    hints: dict[str, Hint] = {}
    namespace = ChainMap(
        {variable.__name__: variable for variable in getattr(record, "__parameters__", ())},
        getattr(sys.modules.get(record.__module__), "__dict__", {}),
    )
    # As written, a generic base says what its variables stand for.
    written = [hint_of(base, namespace) for base in vars(record).get("__orig_bases__", ())]
    for base in reversed(record.__bases__):
        args = next((hint.args for hint in written if hint.origin is base), ())
        variables = dict(zip(getattr(base, "__parameters__", ()), args))
        hints |= {name: hint.bound(variables) for name, hint in field_hints(base).items()}
    for name, annotation in inspect.get_annotations(record).items():
        hints[name] = hint_of(annotation, namespace)
    return hints


def is_record(cls: Any) -> bool:
    return dataclasses.is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))
