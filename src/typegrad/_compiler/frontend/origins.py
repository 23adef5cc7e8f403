"""Origins and guards: how a value is reached at each call, and what must stay true of it.

An origin is a pure expression over the arguments and over fixed objects, such as a module's
globals. The function generated for a variant evaluates origins to check guards and to collect
the inputs of the machine code.
"""

import enum
import operator
import reprlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Argument:
    """An argument of the compiled function, by position or keyword, with its parameter's name."""

    key: int | str
    name: str = field(compare=False)


@dataclass(frozen=True, eq=False)
class Fixed:
    """An object that is the same at every call, though what it holds may change."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fixed) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> object:
        return (self.value,) if type(self.value) in (int, str) else id(self.value)


@dataclass(frozen=True)
class Attribute:
    """`base.name`. The label, if any, is what the user's code calls the result."""

    base: "Origin"
    name: str
    label: str = field(default="", compare=False)


@dataclass(frozen=True)
class Applied:
    """The result of a function without side effects, such as indexing or `numpy.mean`."""

    function: Callable[..., Any]
    arguments: tuple["Origin", ...]
    keywords: tuple[tuple[str, "Origin"], ...] = ()
    label: str = field(default="", compare=False)


Origin = Argument | Fixed | Attribute | Applied


def item(base: Origin, key: object, label: str = "") -> Applied:
    """The origin of `base[key]`."""
    return Applied(operator.getitem, (base, Fixed(key)), label=label)


def ancestry(origin: Origin) -> Iterator[Origin]:
    """`origin` and everything that it is computed from."""
    yield origin
    if isinstance(origin, Attribute):
        yield from ancestry(origin.base)
    elif isinstance(origin, Applied):
        for part in (*origin.arguments, *(value for _, value in origin.keywords)):
            yield from ancestry(part)


def describe(origin: Origin) -> str:
    """`origin` much as the user would write it."""
    match origin:
        case Argument(name=name):
            return name
        case Fixed(value):
            return _short(value)
        case Attribute(label=label) | Applied(label=label) if label:
            return label
        case Attribute(base, "_raw"):
            return describe(base)
        case Attribute(base, name):
            return f"{describe(base)}.{name}"
        case Applied(operator.getitem, (base, key)):
            return f"{describe(base)}[{describe(key)}]"
    assert isinstance(origin, Applied)
    parts = [describe(part) for part in origin.arguments]
    parts += [f"{name}={describe(part)}" for name, part in origin.keywords]
    return f"{_short(origin.function)}({', '.join(parts)})"


def _short(value: object) -> str:
    name = getattr(value, "__name__", None) if callable(value) else None
    return name if isinstance(name, str) else reprlib.repr(value)


class Test(enum.Enum):
    """What a guard asks of a value."""

    IS = "is"
    HAS_TYPE = "has type"
    EQUALS = "equals"


@dataclass(frozen=True)
class Guard:
    """A condition on the outside world under which a trace holds."""

    origin: Origin
    test: Test
    expected: Origin

    def __str__(self) -> str:
        return f"{describe(self.origin)} {self.test.value} {describe(self.expected)}"


def same_value(left: Any, right: Any) -> bool:
    """Whether two plain values are interchangeable: one type, and the same bits for numbers."""
    if type(left) is not type(right):
        return False
    if isinstance(left, tuple):
        return len(left) == len(right) and all(map(same_value, left, right))
    if isinstance(left, np.ndarray | np.generic | float | complex):
        left, right = np.asarray(left), np.asarray(right)
        alike = left.shape == right.shape and left.dtype == right.dtype
        return bool(alike and left.tobytes() == right.tobytes())
    return bool(left == right)
