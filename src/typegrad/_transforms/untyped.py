"""`plain`: a function of typed values, for code that knows only floats and arrays."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from typegrad._core.staging import adopt, invoke
from typegrad._core.tracing import Tracer
from typegrad._transforms.base import Transformed
from typegrad._transforms.parameters import Parameter, Parameters, name_of, signature_of
from typegrad._trees.hints import TYPED, Hint
from typegrad._trees.roles import as_kind, conform, is_array
from typegrad._trees.tree import map_typed
from typegrad._values.base import Value, python_type, released
from typegrad._values.convert import is_number
from typegrad._values.standins import StagedArray, python_number
from typegrad.errors import KindError, UsageError


def _typed(value: Any, hint: Hint, where: str) -> Any:
    if hint.origin in TYPED and value is not None:
        return as_kind(value, hint.origin, where)
    if isinstance(hint.origin, type):
        return conform(value, hint, where)
    if type(value) is tuple:
        return tuple(_typed(item, hint, where) for item in value)
    is_float = is_number(value) and not issubclass(python_type(value), int)
    return as_kind(value, None, where) if is_float or is_array(value) else value


def _untyped(value: Any) -> Any:
    raw = released(value._raw)
    if not raw.shape:
        return python_number(raw)
    return StagedArray(raw) if isinstance(raw, Tracer) else np.array(raw, order="C")


def _all_untyped(output: Any) -> Any:
    if isinstance(output, Value):
        return _untyped(output)
    if type(output) is tuple:  # As samplers and optimisers want it, by a shorter way.
        return tuple([_all_untyped(item) for item in output])
    return map_typed(_untyped, output)


class Plain(Transformed):
    def __init__(self, function: Any, constants: Mapping[str, Any]) -> None:
        super().__init__(plain, function)
        self._inner = self.parameters
        declared = signature_of(function).parameters
        takes_any = any(p.kind is p.VAR_KEYWORD for p in declared.values())
        for name in constants:
            if name not in declared and not takes_any:
                raise UsageError(
                    f"plain got {name}, which is no parameter of {name_of(function)}; "
                    f"it has: {', '.join(declared)}"
                )
        # Converted once, so the function owns them and a call copies nothing.
        _, self.options = self._inner.conformed((), constants)
        self._open = self._inner._replace(
            positional=tuple(p for p in self._inner.positional if p.name not in constants)
        )
        # What it takes are floats and arrays, which nothing around it need convert.
        self.parameters = Parameters(
            tuple(Parameter(p.name, has_default=p.has_default) for p in self._open.positional),
            variadic=self._open.variadic and Parameter(self._open.variadic.name),
        )

    @property
    def __signature__(self) -> inspect.Signature:
        declared = signature_of(self.function).parameters.values()
        return inspect.Signature(
            [p.replace(annotation=p.empty) for p in declared if p.name not in self.options]
        )

    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if len(args) > len(self._open.positional) and not self._open.variadic:
            names = ", ".join(p.name for p in self._open.positional)
            raise KindError(f"{self} takes only ({names}), but got {len(args)} arguments")
        given, named = [], {}
        for position, x in enumerate(args):
            name, hint, _ = self._open.at(position)
            given.append(_typed(x, hint, name))
        for name, x in self.options.items():
            named[name] = adopt(x)
        for name, x in keywords.items():
            named[name] = _typed(x, self._open.named(name).hint, name)
        # Constants go back to their places among the positional arguments.
        for position, parameter in enumerate(self._inner.positional):
            if parameter.name in self.options and position <= len(given):
                given.insert(position, named.pop(parameter.name))
        output = invoke(self.function, *given, **named)
        return _all_untyped(output)


def plain(f: Any, /, **constants: Any) -> Any:
    """`f` for code that knows nothing of typegrad, such as SciPy or a sampler.

    A `Scalar` is a `float`, a vector a 1-D array, a matrix a 2-D one, and tuples stay. Results are
    fresh and writable. `constants` fix parameters by name; their arrays are copied once, here.
    """
    return Plain(f, constants).keeping_compilation()
