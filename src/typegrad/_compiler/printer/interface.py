"""The two ends of the printed function: from parameters to inputs, and from outputs to a result."""

from __future__ import annotations

import enum
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import layouts, origins
from typegrad._compiler.frontend.origins import Applied, Argument, Attribute, Fixed, Guard, Origin
from typegrad._compiler.printer.expressions import ATOM, VIEWS, Speller
from typegrad._compiler.printer.module import Module
from typegrad._compiler.printer.naming import Names, identifier
from typegrad._compiler.printer.statements import Call, Expression
from typegrad._core.ir import Var
from typegrad._values.base import Value
from typegrad._values.standins import Number
from typegrad.errors import CompileError

# What these say of an argument is part of its shape, for which the code is printed.
_STRUCTURAL: tuple[Any, ...] = (len, tuple, type, isinstance, hasattr, np.shape, np.ndim, np.size)
_LITERALS = (bool, int, str, type(None))


def _is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", "")).startswith("typegrad")


def is_passed(origin: Origin) -> bool:
    return any(isinstance(part, Argument) for part in origins.ancestry(origin))


class Parameters:
    """The parameters' names, and how values are reached from them."""

    def __init__(self, given: Mapping[Argument, Any], names: Names, module: Module) -> None:
        self._given = given
        self._module = module
        self._holders = {argument: Var((), np.dtype(object)) for argument in given}
        self.names = {
            argument: names.hold(holder, names.parameter(argument.name))
            for argument, holder in self._holders.items()
        }

    def value(self, origin: Origin) -> Any:
        match origin:
            case Argument():
                return self._given[origin]
            case Fixed(value):
                return value
            case Attribute(base, name):
                return getattr(self.value(base), name)
        named = {name: self.value(part) for name, part in origin.keywords}
        return origin.function(*map(self.value, origin.arguments), **named)

    def text(self, origin: Origin) -> str:
        """`origin` as code, where arrays and floats stand in for typed values."""
        match origin:
            case Argument():
                return self.names[origin]
            case Attribute(base, "_raw"):
                return self.text(base)
            case Attribute(base, name) if identifier(name).strip("_") == name.strip("_"):
                return f"{self.text(base)}.{name}"
            case Applied(operator.getitem, (base, Fixed(()))):
                return self.text(base)
            case Applied(operator.getitem, (base, key)):
                return f"{self.text(base)}[{self.text(key)}]"
            case Applied(function, (only,)) if _is_ours(function) or function is operator.index:
                return self.text(only)  # A change of layout, which `np.asarray` does as well.
            case Applied(function, arguments, keywords) if is_passed(origin):
                parts = [*map(self.text, arguments), *(f"{k}={self.text(v)}" for k, v in keywords)]
                return f"{self._module.reference(function)}({', '.join(parts)})"
        return literal(self.value(origin))

    def checks(self, guards: Sequence[Guard]) -> Iterator[str]:
        """Refuse other values for the options that the code was specialised to."""
        pinned: dict[Origin, None] = {}
        for guard in guards:
            if guard.test is not origins.Test.HAS_TYPE and isinstance(guard.expected, Fixed):
                pinned |= dict.fromkeys(self._contents_read_by(guard.origin))
        for origin in pinned:
            value, text = self.value(origin), self.text(origin)
            if isinstance(value, float | np.floating | np.ndarray | Value):
                raise CompileError(
                    f"source cannot print code for every {origins.describe(origin)}, since Python "
                    "itself needs its value; compute with typed values and tg's functions"
                )
            if type(value) is int or isinstance(value, np.integer):
                raise CompileError(
                    f"source cannot print code for every {origins.describe(origin)}, since Python "
                    f"itself needs its value, as for a shape; to print the code for {value} alone, "
                    "bind it with functools.partial or a lambda"
                )
            if isinstance(value, enum.Enum):
                value, text = value.name, f"{text}.name"
            if type(value) in _LITERALS:
                test = "is not" if value is None else "!="
                message = f"this code was printed for {text} = {value!r}"
                yield from [f"if {text} {test} {value!r}:", f"    raise ValueError({message!r})"]

    def _contents_read_by(self, origin: Origin) -> Iterator[Origin]:
        if isinstance(origin, Applied) and origin.function is not operator.getitem:
            if origin.function not in _STRUCTURAL and not _is_ours(origin.function):
                for part in (*origin.arguments, *(value for _, value in origin.keywords)):
                    yield from self._contents_read_by(part)
        elif is_passed(origin) and not any(map(_is_about_shape, origins.ancestry(origin))):
            yield origin


def _is_about_shape(origin: Origin) -> bool:
    return isinstance(origin, Attribute) and origin.name in ("shape", "ndim", "size", "dtype")


def literal(value: Any) -> str:
    if isinstance(value, Value):
        value = value.numpy()
    if isinstance(value, np.ndarray):
        return f"np.array({literal(value.tolist())}, np.{value.dtype.name})"
    if isinstance(value, list | tuple) and type(value) in (list, tuple):
        return _sequence(type(value), [*map(literal, value)])
    if isinstance(value, float) and not np.isfinite(value):
        return f"float('{value}')"
    if type(value) in (*_LITERALS, float, slice, bytes) or isinstance(value, np.number):
        return repr(value)
    raise CompileError(f"source cannot write a {type(value).__name__} as code")


def _sequence(cls: type, items: Sequence[str]) -> str:
    listed = ", ".join(items)
    return f"[{listed}]" if issubclass(cls, list) else f"({listed}{',' * (len(items) == 1)})"


class Result:
    """Spells the returned structure. A record becomes a named tuple with the same fields."""

    def __init__(self, spell: Speller, parameters: Parameters, inputs: set[Var]) -> None:
        self._spell = spell
        self._parameters = parameters
        self._taken = set(inputs)  # Arrays that the result must not share.

    def text(self, layout: layouts.Layout, outputs: Iterator[Expression]) -> str:
        match layout:
            case layouts.Leaf(kind):
                return self._leaf(next(outputs), is_plain=kind is Number)
            case layouts.Same(value, origin):
                return self._parameters.text(origin) if origin else literal(value)
            case layouts.Table(item):
                columns = [self._leaf(next(outputs), is_plain=False) for _ in item.specs()]
                if isinstance(item, layouts.Leaf):
                    return f"list({columns[0]})"
                row = [Var(spec.shape, spec.dtype, name="item") for spec in item.specs()]
                names = ", ".join(self._spell.module.names.assign_for_good(var) for var in row)
                return f"[{self.text(item, iter(row))} for {names} in zip({', '.join(columns)})]"
        assert isinstance(layout, layouts.Tree)
        shell, children = (
            layout.shell,
            [self._part(layout, child, outputs) for child in layout.children],
        )
        if shell.is_record:
            record = self._spell.module.record(shell.cls.__name__, shell.keys)
            return f"{record}({', '.join(children)})"
        if issubclass(shell.cls, dict):
            return f"{{{', '.join(f'{literal(k)}: {v}' for k, v in zip(shell.keys, children))}}}"
        return _sequence(shell.cls, children)

    def _part(
        self, whole: layouts.Tree, part: layouts.Layout, outputs: Iterator[Expression]
    ) -> str:
        """A function or an enum in a record is no part of the derivative, and cannot be written."""
        if whole.shell.is_record and isinstance(part, layouts.Same):
            try:
                return self.text(part, outputs)
            except CompileError:
                return "None"
        return self.text(part, outputs)

    def _leaf(self, x: Expression, *, is_plain: bool) -> str:
        if not x.shape:
            return self._spell(x) if is_plain else self._spell.firm(x)
        is_view = isinstance(x, Call) and x.primitive.name in VIEWS and bool(x.args[0].shape)
        is_shared = isinstance(x, np.ndarray) or (isinstance(x, Var) and x in self._taken)
        if isinstance(x, Var):
            self._taken.add(x)
        return f"{self._spell(x, ATOM)}.copy()" if is_view or is_shared else self._spell(x)
