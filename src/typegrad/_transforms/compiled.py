"""`jit`, `explain` and `source`. The compiler behind them is imported when it is first needed."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from typegrad._core.tracebacks import with_short_tracebacks
from typegrad._transforms.base import DECORATING, Transformed

if TYPE_CHECKING:
    from typegrad._compiler.jit import Dispatcher


class Compiled(Transformed):
    # With the special method in a slot, a call goes straight to the variant that served last.
    __slots__ = ("__call__",)

    def __init__(self, function: Any, *, strict: bool) -> None:
        super().__init__(jit, function, strict=strict)
        self.launch_with(None)

    @property
    def dispatcher(self) -> Dispatcher:
        from typegrad._compiler.jit import Dispatcher

        # Of two threads that get here at once, one wins.
        dispatcher: Dispatcher = vars(self).setdefault("_dispatcher", Dispatcher(self))
        return dispatcher

    def launch_with(self, launcher: Callable[..., Any] | None) -> None:
        self.__call__ = launcher or self._dispatch  # type: ignore[method-assign]

    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Run uncompiled."""
        given, named = self.parameters.conformed(args, keywords)
        return self.function(*given, **named)

    def compiled_like(self, outer: Transformed) -> Transformed:
        return Compiled(outer, **self.options)

    @with_short_tracebacks
    def _dispatch(self, /, *args: Any, **keywords: Any) -> Any:
        return self.dispatcher.serve(args, keywords)


def jit(f: Any = DECORATING, *, strict: bool = False) -> Any:
    """`f`, compiled to machine code at its first call, with its loops and branches.

    It returns and raises what `f` would, whatever changes between calls. A function that draws
    random numbers, writes to outside state or calls something opaque runs uncompiled, with one
    warning that names the line; with `strict`, that is a `CompileError`.
    """
    if f is DECORATING:
        return functools.partial(jit, strict=strict)
    if isinstance(f, Compiled):
        return Compiled(f.function, strict=strict or f.options["strict"])
    return Compiled(f, strict=strict)


def explain(f: Callable[..., object], /, *args: object, **keywords: object) -> str:
    """What `jit` compiles of `f` for these arguments, what it guards, and why anything is not.

    `f` may be a `jit` function or any other. It is traced, but not run.
    """
    from typegrad._compiler.explanation import explanation

    compiled = f if isinstance(f, Compiled) else Compiled(f, strict=False)
    return explanation(repr(compiled), compiled.dispatcher, args, keywords)


@with_short_tracebacks
def source(f: Callable[..., object], /, *args: object, **keywords: object) -> str:
    """Readable Python for `f`, typically a derivative, for all arguments shaped like these.

    The text is a module that imports only the standard library, NumPy and SciPy. Its last
    definition is the function, on floats and arrays, with the loops and branches of `f`.
    """
    from typegrad._compiler.printer import source_text

    return source_text(f, args, keywords)
