"""Open and rebuild one level of a tuple, list, dict, NamedTuple, dataclass or `Blocks`."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import itertools
import types
import typing
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Final, NamedTuple

from typegrad._trees.blocks import Blocks
from typegrad._trees.hints import UNKNOWN, Hint, field_hints, is_record
from typegrad.errors import KindError

CONSTANT: Final[Mapping[str, str]] = types.MappingProxyType({"typegrad": "constant"})

_SEQUENCES = (tuple, list)
_set_attribute = object.__setattr__


class Shell(NamedTuple):
    """A container without its children. A record's `keys` are its fields' names."""

    cls: type
    keys: Sequence[Any]
    is_record: bool = False
    is_blocks: bool = False
    extras: Any = None  # A dataclass's other attributes, or a defaultdict's factory.

    def build(self, children: Sequence[Any]) -> Any:
        cls: Any = self.cls
        if self.is_blocks:
            return Blocks(cls, dict(zip(self.keys, children)))
        if not self.is_record:
            if issubclass(cls, _SEQUENCES):
                return cls(children)
            items = zip(self.keys, children)
            return dict(items) if cls is dict else self._mapping(items)
        if built_in_base(cls):
            raise mixed_record(cls)
        if issubclass(cls, tuple):
            return tuple.__new__(cls, children)
        # Neither __init__ nor __post_init__ may run: they would check or change derivatives.
        record: Any = object.__new__(cls)
        for name, child in zip(self.keys, children):
            _set_attribute(record, name, child)
        if self.extras:
            vars(record).update(self.extras)
        return record

    def _mapping(self, items: Iterable[tuple[Any, Any]]) -> Any:
        """An instance of a subclass of dict, whose constructor may take anything."""
        cls: Any = self.cls
        cause = None
        try:
            made = cls(self.extras, items) if cls.__init__ is defaultdict.__init__ else cls(items)
            if made.keys() == set(self.keys):
                return made
        except TypeError as error:
            cause = error
        raise KindError(
            f"{cls.__name__} is a subclass of dict that {cls.__name__}(items) does not rebuild; "
            "use a dict or a dataclass, or let its constructor take what dict's does"
        ) from cause

    def as_blocks(self) -> Shell:
        return self._replace(is_blocks=True) if self.is_record else self

    def path(self, where: str, key: Any) -> str:
        return f"{where}.{key}" if self.is_record else f"{where}[{key!r}]"

    def hints(self, hint: Hint) -> Sequence[Hint]:
        """What the annotations say of each child, given the hint for the whole."""
        if self.is_blocks:
            return [h.without_kinds() for h in self._replace(is_blocks=False).hints(hint)]
        if self.is_record:
            return _declared(self.cls, tuple(self.keys), hint)
        if typing.is_typeddict(hint.origin):
            return _declared(hint.origin, tuple(self.keys), hint)
        args = [arg for arg in hint.args if arg.origin is not Ellipsis]
        if hint.origin is tuple and len(args) == len(hint.args):
            return args if len(args) == len(self.keys) else [UNKNOWN] * len(self.keys)
        return [args[-1] if args else UNKNOWN] * len(self.keys)


@functools.lru_cache(maxsize=1024)
def _declared(cls: type, keys: tuple[Any, ...], whole: Hint) -> Sequence[Hint]:
    """The hints of some fields of a class, with its type variables as `whole` binds them."""
    hints = [field_hints(cls).get(key, UNKNOWN) for key in keys]
    if parameters := getattr(cls, "__parameters__", None):
        variables = dict(zip(parameters, whole.args if whole.origin is cls else ()))
        hints = [field.bound(variables) for field in hints]
    return tuple(hints)


@functools.lru_cache(maxsize=1024)
def dataclass_fields(cls: type) -> dict[str, dataclasses.Field[Any]]:
    return {field.name: field for field in dataclasses.fields(cls)}


@functools.lru_cache(maxsize=1024)
def constant_fields(cls: type) -> frozenset[str]:
    fields = dataclass_fields(cls) if dataclasses.is_dataclass(cls) else {}
    return frozenset(name for name, f in fields.items() if f.metadata.get("typegrad") == "constant")


@functools.lru_cache(maxsize=1024)
def built_in_base(cls: type) -> type | None:
    """A base of a dataclass, such as dict, that gives it contents beside its fields."""
    if not dataclasses.is_dataclass(cls):
        return None
    constructors = ((base, vars(base).get("__new__")) for base in cls.__mro__[:-1])
    return next((base for base, new in constructors if inspect.isbuiltin(new)), None)


def mixed_record(cls: type) -> KindError:
    base: Any = built_in_base(cls)
    return KindError(
        f"{cls.__name__} is a dataclass and also a subclass of {base.__name__}, so its fields may "
        f"not be all that it holds; remove that base, or keep the {base.__name__} in a field"
    )


@functools.lru_cache(maxsize=1024)
def _record_shell(cls: Any) -> Shell | None:
    """The shell of a record that holds all of its fields and nothing else."""
    if not is_record(cls):
        return None
    if issubclass(cls, tuple) and not built_in_base(cls):
        return Shell(cls, cls._fields, True)
    return Shell(cls, list(dataclass_fields(cls)), True, False, {})


def open_container(value: Any) -> tuple[Shell, Sequence[Any]] | None:
    cls: Any = type(value)
    if cls is tuple or cls is list:
        return Shell(cls, range(len(value))), value
    if cls is dict or (isinstance(value, dict) and not built_in_base(cls)):
        factory = value.default_factory if isinstance(value, defaultdict) else None
        return Shell(cls, [*value], extras=factory), [*value.values()]
    if cls is Blocks:
        return Shell(value._record, [*vars(value)], True, True), [*vars(value).values()]
    if (usual := _record_shell(cls)) is None:
        return None
    if usual.extras is None:  # A NamedTuple.
        return usual, value
    attributes = getattr(value, "__dict__", {})
    if list(attributes) == usual.keys:
        return usual, [*map(getattr, itertools.repeat(value), attributes)]
    fields = dataclass_fields(cls)
    extras = {
        name: x
        for name, x in attributes.items()
        if name not in fields
        and not isinstance(getattr(cls, name, None), functools.cached_property)
    }
    names = [name for name in fields if hasattr(value, name)]
    return Shell(cls, names, True, False, extras), [getattr(value, name) for name in names]


def keeps_in_dict(cls: type, name: str) -> bool:
    """Whether instances hold an attribute in their `__dict__`, and not in a slot or property."""
    return not inspect.isdatadescriptor(inspect.getattr_static(cls, name, None))


def snapshot(value: Any) -> Any:
    """A copy of the containers in `value`, which shares everything else."""
    opened = open_container(value)
    return value if opened is None else opened[0].build([snapshot(child) for child in opened[1]])
