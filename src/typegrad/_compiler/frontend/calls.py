"""Decides what a call is: traced, handed to the library, evaluated as pure, or refused."""

import enum
import functools
import operator
import types
import typing
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import attributes, functions, numeric, objects, prelude, sequences
from typegrad._compiler.frontend.intrinsics import intrinsic_for
from typegrad._compiler.frontend.keys import is_data
from typegrad._compiler.frontend.layouts import rows_in
from typegrad._compiler.frontend.library import call_library, snapshot
from typegrad._compiler.frontend.methods import call_method
from typegrad._compiler.frontend.operators import shallow
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._compiler.frontend.sourceless import Bridge, Proxy, runs_itself
from typegrad._compiler.frontend.syntax import definition_of
from typegrad._transforms.compiled import Compiled
from typegrad._transforms.parameters import Parameter, parameters_of
from typegrad._trees.roles import conform
from typegrad._values.base import Value

Keywords = Mapping[str, Any]

_CACHED = type(functools.cache(len))
_BUILTIN_METHODS = (types.BuiltinMethodType, types.MethodWrapperType)


class Interpreter(Session):
    @functools.cached_property
    def _bridge(self) -> Bridge:
        return Bridge(self)

    def call(self, function: Any, args: Sequence[Any], keywords: Keywords, /) -> Any:
        given = [self.received(x) for x in args]
        named = {name: self.received(x) for name, x in keywords.items()}
        if type(function) is Proxy:
            function = self._bridge.unwrap(function)
        return snapshot(self, self.apply(self.entered(function), given, named))

    def adopt(self, outside: Any, /) -> Any:
        return snapshot(self, self.entered(outside))

    def apply_undecided(self, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        if intrinsic := intrinsic_for(function):
            return intrinsic(self, *args, **keywords)
        match function:
            case types.MethodType():
                owner = self.entered(function.__self__)
                return self.apply_undecided(
                    self.entered(function.__func__), [owner, *args], keywords
                )
            case functools.partial():
                fixed = {name: self.entered(x) for name, x in function.keywords.items()}
                given = [*map(self.entered, function.args), *args]
                return self.apply(self.entered(function.func), given, {**fixed, **keywords})
            case Compiled():
                return self.apply_typed(function.function, args, keywords)
            case types.FunctionType() if function.__globals__ is vars(prelude):
                return self._trace(function, args, keywords)
        if typing.get_origin(function) is not None:
            return self.apply(typing.get_origin(function), args, keywords)
        if objects.is_library(function):
            return call_library(self, function, args, keywords)
        if isinstance(function, _BUILTIN_METHODS) and _has_receiver(function):
            return self._builtin_method(function, args, keywords)
        if numeric.is_pure(function):
            return self._pure(function, args, keywords)
        if isinstance(function, type):
            return self._construct(function, args, keywords)
        if isinstance(function, types.FunctionType):
            return self._python_function(function, args, keywords)
        return self._callable_object(function, args, keywords)

    def apply_typed(self, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        """Call a function as `jit` does, converting arguments where it is annotated with a kind."""
        parameters = parameters_of(function)
        given = [self._conformed(x, parameters.at(i)) for i, x in enumerate(args)]
        named = {name: self._conformed(x, parameters.named(name)) for name, x in keywords.items()}
        return self.apply(self.entered(function), given, named)

    def _conformed(self, x: Any, parameter: Parameter) -> Any:
        name, hint, _ = parameter
        if hint.origin is None:
            return x
        # A trial on the real object spares the guards of a snapshot where nothing is converted.
        trial = None if rows_in(x) else conform(x, hint, name)
        if trial is x:
            return x
        if isinstance(trial, Value):
            return self.run(type(trial), x)
        return self.received(conform(snapshot(self, x), hint, name))

    def _python_function(self, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        if runs_itself(function):
            return self._bridge.run(function, args, keywords)
        package = objects.package_of(function)
        if package in objects.NUMERIC_PACKAGES or package in ("random", "logging", "warnings"):
            raise _opaque(function)
        if _is_type_checker(function):
            self.skips_checks = True
            return self.apply(self.entered(function.__wrapped__), args, keywords)
        if package == "collections" and function.__name__ in ("_replace", "_asdict", "_make"):
            given = [shallow(self, x) for x in args]
            return self.received(function(*given, **keywords))
        return self._trace(function, args, keywords)

    def _trace(self, function: types.FunctionType, args: Sequence[Any], keywords: Keywords) -> Any:
        code = function.__code__
        functions.guard_code(self, function)
        bound = functions.bind(self, function, args, keywords)
        if code not in self.definitions:
            is_generated = objects.is_generated(code)
            self.definitions[code] = (
                None if is_generated else definition_of(code, function.__globals__)
            )
        if (node := self.definitions[code]) is None:
            return self._bridge.call(function, bound)
        return functions.interpret(self, function, node, bound.arguments)

    def _pure(self, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        if "inplace" in keywords or (function is np.errstate and "raise" in keywords.values()):
            raise _opaque(function)
        given = [x if self.outside.source(x) else shallow(self, x) for x in args]
        return numeric.evaluate(self, function, given, keywords)

    def _builtin_method(self, method: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        if self.outside.source(method):
            receiver, name = (self.outside.attribute(method, a) for a in ("__self__", "__name__"))
        else:
            receiver, name = self.entered(method.__self__), method.__name__
        if objects.is_instance(receiver) and name == "__init__":
            return None
        if objects.is_instance(receiver) and name == "__setattr__":
            return attributes.store_attribute(self, receiver, *args)
        return call_method(self, receiver, name, args, keywords)

    def _construct(self, cls: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        if issubclass(cls, BaseException):
            if isinstance(cls.__init__, types.FunctionType) and not is_data(self, (args, keywords)):
                raise _opaque(cls)
            return cls(*args, **keywords)
        if issubclass(cls, enum.Enum):
            return numeric.evaluate(self, cls, args, keywords)
        if typing.is_typeddict(cls):
            return self.apply(dict, args, keywords)
        if cls is types.SimpleNamespace:
            return self.heap.own(cls(**keywords))
        new = cls.__new__
        if issubclass(cls, tuple) and objects.package_of(new).startswith("namedtuple_"):
            defaults = dict(zip(reversed(cls._fields), reversed(new.__defaults__ or ())))
            unset = (name for name in cls._fields[len(args) :] if name in defaults)
            named = {name: self.entered(defaults[name]) for name in unset}
            return cls(*args, **{**named, **keywords})
        is_ordinary = type(cls).__call__ is type.__call__ and new is object.__new__
        if not is_ordinary or not objects.is_users_class(cls):
            raise _opaque(cls)
        instance = self.heap.own(object.__new__(cls))
        if initialize := attributes.special(self, instance, "__init__"):
            self.apply(initialize, args, keywords)
        elif args or keywords:
            raise TypeError(f"{cls.__name__}() takes no arguments")
        return instance

    def _callable_object(self, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        if isinstance(function, _CACHED):
            return self._cached(function, args, keywords)
        if isinstance(function, operator.itemgetter | operator.attrgetter):
            return self._getter(function, *args)
        if method := attributes.special(self, function, "__call__"):
            return self.apply(method, args, keywords)
        if not callable(function):
            raise TypeError(f"a {type(function).__name__} is not callable")
        raise _opaque(function)

    def _cached(self, function: Any, args: Sequence[Any], keywords: Keywords) -> Any:
        """On plain arguments a cached function is asked before each run; otherwise it is traced."""
        given = [*args, *keywords.values()]
        is_known = (objects.is_plain(x) or self.outside.source(x) for x in given)
        if not all(is_known) or any(isinstance(x, Value) or callable(x) for x in given):
            return self.apply(self.outside.attribute(function, "__wrapped__"), args, keywords)
        source = self.outside.source(function)
        assert source is not None
        named = {name: numeric.source_for(self, x) for name, x in keywords.items()}
        sources = [source, *(numeric.source_for(self, x) for x in args)]
        return self.outside.apply(operator.call, sources, named)

    def _getter(self, getter: Any, x: Any) -> Any:
        keys = (
            self.outside.ask(_keys_of, getter) if self.outside.source(getter) else _keys_of(getter)
        )
        if isinstance(getter, operator.itemgetter):
            parts = [sequences.get_item(self, x, key) for key in keys]
        else:
            follow = functools.partial(attributes.get_attribute, self)
            parts = [functools.reduce(follow, key.split("."), x) for key in keys]
        return parts[0] if len(parts) == 1 else tuple(parts)


def _is_type_checker(function: types.FunctionType) -> bool:
    """Whether jaxtyping or beartype has wrapped a function in checks of its annotations."""
    is_theirs = objects.package_of(function) == "jaxtyping" or "__beartype_wrapper" in vars(
        function
    )
    return is_theirs and hasattr(function, "__wrapped__")


def _keys_of(getter: Any) -> Any:
    return getter.__reduce__()[1]


def _has_receiver(method: Any) -> bool:
    return not isinstance(method.__self__, types.ModuleType | type | None)


def _opaque(function: Any) -> Refusal:
    name = getattr(function, "__qualname__", type(function).__name__)
    return Refusal(f"calls {name}, which may have effects or a state")
