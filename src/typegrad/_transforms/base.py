"""What the results of all transforms share: a signature, binding as a method, and pickling."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from typegrad._core.tracebacks import shorten
from typegrad._transforms.parameters import name_of, parameters_of, signature_of
from typegrad.errors import UsageError

DECORATING: Any = object()  # In place of the function, as in `@derive(wrt="x")`.


class Transformed:
    """A function made from `function` by the public transform `maker`, with its `options`."""

    def __init__(self, maker: Callable[..., Any], function: Any, **options: Any) -> None:
        self.parameters = parameters_of(function)
        self.maker = maker
        self.function = function
        self.options = options
        # Whether its first argument is the object that it was looked up on.
        self.is_method = self.parameters.at(0).name == "self" and _is_class_being_defined()
        self.name = f"{maker.__name__}({name_of(function)})"
        self.__name__ = getattr(function, "__name__", None) or name_of(function)
        self.__qualname__ = getattr(function, "__qualname__", self.__name__)
        self.__doc__ = getattr(function, "__doc__", None)

    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        raise NotImplementedError

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        try:
            return self.call(args, keywords)
        except Exception as error:
            shorten(error)
            raise

    def __repr__(self) -> str:
        return self.name

    @property
    def __signature__(self) -> inspect.Signature:
        return signature_of(self.function).replace(return_annotation=inspect.Signature.empty)

    def __set_name__(self, owner: type, name: str) -> None:
        if name not in inspect.get_annotations(owner):  # The default of a field is no method.
            self.as_method()

    def as_method(self) -> Self:
        self.is_method = True
        if isinstance(self.function, Transformed):
            self.function.as_method()
        return self

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else functools.partial(self, instance)

    def around(self, function: Any) -> Any:
        """The same transform of another function."""
        return self.maker(function, **self.options)

    def compiled_like(self, outer: Transformed) -> Transformed:
        """`outer`, a transform of this function, compiled if this one is."""
        return outer

    def keeping_compilation(self) -> Transformed:
        """This function, compiled as a whole if it transforms a compiled one."""
        inner = self.function
        while isinstance(inner, functools.partial):
            inner = inner.func
        return inner.compiled_like(self) if isinstance(inner, Transformed) else self

    def __reduce__(self) -> tuple[Any, ...]:
        _make_findable(self)
        remake = functools.partial(self.maker, **self.options)
        return remake, (self.function,), self.is_method or None

    def __setstate__(self, is_method: bool) -> None:
        self.as_method()  # The maker may have put a `jit` around it, so the mark must go inwards.


def _is_class_being_defined() -> bool:
    """Whether the transform was called in a class body. Another decorator may yet hide it there."""
    frame: types.FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "typegrad":
        frame = frame.f_back
    if frame is None or frame.f_code.co_flags & inspect.CO_OPTIMIZED:  # As a function's code is.
        return False
    return "__qualname__" in frame.f_locals


def _make_findable(transformed: Transformed) -> None:
    """Pickle finds a function by its name, under which a decorator has put its own result."""
    function: Any = transformed
    while isinstance(function, Transformed):
        function = function.function
    if isinstance(function, types.FunctionType):
        found, path = sys.modules.get(function.__module__), function.__qualname__
        for name in path.split("."):
            found = getattr(found, name, None)
        while isinstance(found, Transformed):
            found, path = found.function, f"{path}.function"
        if found is function:
            function.__qualname__ = path


def unbound(function: Any) -> tuple[Any, Any]:
    """A function that takes the object behind a method or callable object first, and the object."""
    if isinstance(function, types.MethodType):
        return function.__func__, function.__self__
    if isinstance(function, Transformed):
        inner, owner = unbound(function.function)
        return function.around(inner).as_method(), owner
    if isinstance(function, functools.partial):
        if len(function.args) == 1 and getattr(function.func, "is_method", False):
            inner, owner = function.func, function.args[0]
        elif not function.args:
            inner, owner = unbound(function.func)
        else:
            raise UsageError('wrt="self" needs a partial to give its arguments by keyword')
        return functools.partial(inner, **function.keywords) if function.keywords else inner, owner
    if isinstance(type(function).__call__, types.FunctionType):
        return type(function).__call__, function
    raise UsageError(
        f'wrt="self" needs a bound method or a callable object, which {name_of(function)} is not'
    )
