"""What sort of object something is, as far as tracing cares."""

import builtins
import dataclasses
import enum
import fractions
import functools
import types
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from typegrad._core.ir import Var
from typegrad._core.tracing import innermost_value
from typegrad._trees.blocks import Blocks
from typegrad._trees.containers import Shell, open_container
from typegrad._values.base import Value
from typegrad._values.standins import Number, StagedArray

MISSING: Any = object()
LONGEST = 2**40  # No list has more items, and no loop that ends makes more trips.
HOLDERS = (Value, Number, StagedArray)
NUMBERS = (Number, int, float, np.integer, np.floating, np.bool_)
# Their functions have no hidden state, apart from the few that `numeric` refuses.
NUMERIC_PACKAGES = frozenset(["numpy", "scipy", "pandas", "math", "cmath", "fractions"])
_KNOWN_PACKAGES = frozenset(["typegrad", "typing", *NUMERIC_PACKAGES])

_PLAIN = (
    type(None),
    type(Ellipsis),
    type(NotImplemented),
    int,
    float,
    complex,
    str,
    bytes,
    range,
    frozenset,
    fractions.Fraction,
    enum.Enum,
    np.generic,
    np.dtype,
    types.GenericAlias,
    types.UnionType,
)
_IMMUTABLE_TYPE, _HEAP_TYPE = 1 << 8, 1 << 9


def package_of(x: Any) -> str:
    """The top-level package that defines a module, function or class, or an instance's class."""
    if isinstance(x, types.ModuleType):
        name = x.__name__
    elif isinstance(x, types.FunctionType):
        name = x.__globals__.get("__name__", "")
    elif isinstance(x, types.BuiltinFunctionType | type):
        name = x.__module__ or ""
    else:
        name = type(x).__module__
    return str(name).partition(".")[0]


def has_fixed_attributes(owner: types.ModuleType | type) -> bool:
    """Whether the attributes of a module or class are taken never to change."""
    if isinstance(owner, type):
        return not is_users_class(owner)
    return package_of(owner) in _KNOWN_PACKAGES or owner is builtins


def is_plain(x: Any) -> bool:
    """Whether `x` is an immutable constant, for which any equal one would do."""
    if isinstance(x, slice):
        return all(map(is_plain, (x.start, x.stop, x.step)))
    return isinstance(x, _PLAIN) or type(x).__module__ == "typing"


def has_attributes(x: Any) -> bool:
    """Whether a constant, such as a member of an enum, holds attributes that may change."""
    return is_plain(x) and is_users_class(type(x)) and bool(getattr(x, "__dict__", None))


def is_library(x: Any) -> bool:
    """Whether `x` is one of typegrad's own functions, classes or objects, but no container."""
    return package_of(x) == "typegrad" and not isinstance(x, Blocks | tuple)


def is_array(x: Any) -> bool:
    """Whether `x` is a real array or a pandas object."""
    return hasattr(type(x), "__array__") and not isinstance(x, (*HOLDERS, np.generic))


def is_symbolic(x: Any) -> bool:
    """Whether `x` is a value, number or array whose contents only a run will know."""
    return isinstance(x, HOLDERS) and isinstance(innermost_value(x._raw), Var)


def is_users_class(cls: type) -> bool:
    """Whether the instances of `cls` get their behaviour from Python code that is traced."""
    return _is_python_class(cls) and package_of(cls) not in _KNOWN_PACKAGES


def _is_python_class(cls: type) -> bool:
    return cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE


def class_attribute(classes: Sequence[type], name: str) -> Any:
    """What the first of `classes` to define `name` holds under it, unbound."""
    return next((vars(cls)[name] for cls in classes if name in vars(cls)), MISSING)


def instances_in(x: Any) -> Iterator[Any]:
    """`x` if it is an instance, or those in it if it is a tuple."""
    if isinstance(x, tuple):
        for part in x:
            yield from instances_in(part)
    elif is_instance(x):
        yield x


def cached_properties(cls: type) -> frozenset[str]:
    declared = (item for base in cls.__mro__ for item in vars(base).items())
    return frozenset(name for name, x in declared if isinstance(x, functools.cached_property))


def fields_of(instance: Any) -> dict[str, Any]:
    """The attributes that an instance holds itself, in its slots or in its `__dict__`."""
    fields = {
        name: getattr(instance, name)
        for cls in type(instance).__mro__
        if _is_python_class(cls)
        for name, slot in vars(cls).items()
        if isinstance(slot, types.MemberDescriptorType) and hasattr(instance, name)
    }
    return fields | (vars(instance) if type(instance).__dictoffset__ else {})


def is_instance(x: Any) -> bool:
    """Whether `x` is no more than a class of the user's and the attributes that it holds."""
    cls: Any = type(x)
    return is_users_class(cls) and cls.__new__ is object.__new__


def opened(x: Any) -> tuple[Shell, Sequence[Any]] | None:
    """One level of a container or an instance. Unlike in a tree, every attribute is a child."""
    if is_instance(x):
        fields = fields_of(x)
        return Shell(type(x), list(fields), is_record=True), list(fields.values())
    return None if is_library(x) else open_container(x)


def is_generated(code: types.CodeType) -> bool:
    """Whether `dataclasses` wrote the code, whose closure and defaults then never change."""
    return code.co_qualname.startswith("__create_fn__.")


def compared_fields(cls: type, name: str) -> list[str]:
    """What a comparison looks at, if `dataclasses` wrote it. It has no source text to be staged."""
    owner: Any = next((base for base in cls.__mro__ if name in vars(base)), None)
    code = getattr(getattr(owner, name, None), "__code__", None)
    is_theirs = code is not None and is_generated(code)
    return [field.name for field in dataclasses.fields(owner) if field.compare] if is_theirs else []
