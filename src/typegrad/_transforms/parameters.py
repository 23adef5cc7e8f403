"""The parameters of any callable, with what their annotations say."""

from __future__ import annotations

import functools
import inspect
import types
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from typegrad._trees.hints import UNKNOWN, Hint, hint_of
from typegrad._trees.roles import conform
from typegrad._values.base import Value, describe
from typegrad.errors import KindError

_Kinds = inspect.Parameter
_ANYTHING = inspect.signature(lambda *args, **keywords: None)


class Parameter(NamedTuple):
    name: str
    hint: Hint = UNKNOWN
    has_default: bool = False


class Parameters(NamedTuple):
    positional: tuple[Parameter, ...]
    keyword_only: tuple[Parameter, ...] = ()
    variadic: Parameter | None = None  # *args; its hint is that of one item.

    def at(self, position: int) -> Parameter:
        """The parameter that takes a positional argument."""
        if position < len(self.positional):
            return self.positional[position]
        name, hint, _ = self.variadic or Parameter("args")
        return Parameter(f"{name}[{position - len(self.positional)}]", hint)

    def named(self, name: str) -> Parameter:
        for parameter in self.positional + self.keyword_only:
            if parameter.name == name:
                return parameter
        return Parameter(name)

    def conformed(
        self, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments, with numbers and arrays converted where a kind is wanted."""
        given, named, positional = [*args], {**keywords}, self.positional
        if len(args) > len(positional):
            positional = tuple(map(self.at, range(len(args))))
        for position, value in enumerate(args):
            name, hint, _ = positional[position]
            origin = hint.origin
            if origin is not None and not (type(value) is origin and isinstance(value, Value)):
                given[position] = conform(value, hint, name)
        for name in keywords:
            named[name] = conform(named[name], self.named(name).hint, name)
        return given, named

    def with_hints(self, change: Callable[[Hint], Hint]) -> Parameters:
        """The same parameters, with the hints of the positional ones changed."""
        positional = tuple(p._replace(hint=change(p.hint)) for p in self.positional)
        variadic = self.variadic and self.variadic._replace(hint=change(self.variadic.hint))
        return Parameters(positional, self.keyword_only, variadic)


def signature_of(function: Any) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # Some built-ins have none.
        return _ANYTHING


def name_of(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    if isinstance(getattr(function, "parameters", None), Parameters):  # A transform's result.
        return str(function.name)
    return getattr(function, "__name__", type(function).__name__)


# By code object, since a lambda inside a loop is a new function in every iteration.
_known: dict[types.CodeType, tuple[object, Parameters]] = {}


def parameters_of(function: Any) -> Parameters:
    if isinstance(function, types.FunctionType) and not function.__dict__:
        details = (dict(function.__annotations__), len(function.__defaults__ or ()))
        entry = _known.get(function.__code__)
        if entry is None or entry[0] != details:
            if len(_known) > 4096:
                _known.clear()
            entry = _known[function.__code__] = details, _inspected(function)
        return entry[1]
    if isinstance(own := getattr(function, "parameters", None), Parameters):
        return own
    if isinstance(function, types.MethodType):
        return _partially_applied(parameters_of(function.__func__), 1, {})
    if isinstance(function, functools.partial):
        inner = parameters_of(function.func)
        return _partially_applied(inner, len(function.args), function.keywords)
    if not callable(function):
        raise KindError(f"a transform takes a function, but got {describe(function)}")
    return _inspected(function)


def _partially_applied(inner: Parameters, count: int, keywords: Mapping[str, Any]) -> Parameters:
    rest = inner.positional[count:]
    # What follows a parameter that is given by keyword can only be given by keyword too.
    end = next((i for i, parameter in enumerate(rest) if parameter.name in keywords), len(rest))
    variadic = inner.variadic if end == len(rest) else None
    return Parameters(rest[:end], rest[end:] + inner.keyword_only, variadic)


def result_hint(function: Any) -> Hint:
    """What the annotation of a function's result says."""
    while isinstance(function, functools.partial):
        function = function.func
    annotation = signature_of(function).return_annotation
    return UNKNOWN if annotation is _Kinds.empty else hint_of(annotation, _namespace(function))


def _namespace(function: Any) -> Mapping[str, Any]:
    source = inspect.unwrap(function)
    source = source if hasattr(source, "__globals__") else type(source).__call__
    return getattr(inspect.unwrap(source), "__globals__", {})


def _inspected(function: Any) -> Parameters:
    namespace = _namespace(function)
    by_kind: dict[Any, list[Parameter]] = defaultdict(list)
    for p in signature_of(function).parameters.values():
        hint = UNKNOWN if p.annotation is p.empty else hint_of(p.annotation, namespace)
        by_kind[p.kind].append(Parameter(p.name, hint, p.default is not p.empty))
    return Parameters(
        (*by_kind[_Kinds.POSITIONAL_ONLY], *by_kind[_Kinds.POSITIONAL_OR_KEYWORD]),
        tuple(by_kind[_Kinds.KEYWORD_ONLY]),
        next(iter(by_kind[_Kinds.VAR_POSITIONAL]), None),
    )
