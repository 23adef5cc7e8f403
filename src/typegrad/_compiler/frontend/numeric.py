"""Calls functions without side effects, such as NumPy's, that cannot take staged values.

On outside values the call is made again before each run, so new values cost no compilation. What
is staged has to be made concrete first, under a guard.
"""

import operator
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import objects, spans
from typegrad._compiler.frontend.origins import Applied, Fixed
from typegrad._compiler.frontend.outside import Source, is_small
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core import tracing
from typegrad._values import kinds
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Value, released, wrap
from typegrad._values.standins import Number, StagedArray

_FUNCTIONS = (types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.mean), type)
_PURE_MODULES = ("numpy", "math", "cmath", "fractions", "scipy.special", "scipy.linalg")
# Names in those that draw random numbers, or touch files, global state or their arguments.
_IMPURE_PREFIXES = (
    *("load", "save", "fromfile", "genfromtxt", "fromregex", "memmap", "tofile", "dump", "info"),
    *("seterr", "geterr", "set_", "get_", "setbuf", "setflags", "setfield", "datetime64"),
    *("resize", "nditer", "vectorize", "frompyfunc", "show_", "__setitem__", "rand", "clarkson"),
)
_PANDAS_METHODS = (
    *("to_numpy", "to_list", "tolist", "item", "astype", "copy", "head", "tail", "isna", "notna"),
    *("mean", "median", "sum", "prod", "std", "var", "min", "max", "quantile", "count"),
    *("abs", "cumsum", "diff", "dot", "unique", "nunique"),
)


def is_pure(function: Any) -> bool:
    """Whether `function` belongs to a numerical package, and depends on its arguments alone."""
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc):
        return True
    if isinstance(function, types.MethodDescriptorType | types.WrapperDescriptorType):
        module = function.__objclass__.__module__
    elif isinstance(function, _FUNCTIONS):
        module = function.__module__ or ""
    else:
        return False
    if module.startswith("pandas."):
        return name in _PANDAS_METHODS
    if module.startswith("scipy.stats."):
        return name.removeprefix("log") in ("pdf", "pmf", "cdf", "sf", "ppf", "isf")
    is_impure = "random" in module or name == "at" or name.startswith(_IMPURE_PREFIXES)
    return not is_impure and any(f"{module}.".startswith(f"{pure}.") for pure in _PURE_MODULES)


def evaluate(
    session: Session,
    function: Callable[..., Any],
    args: Sequence[Any],
    keywords: Mapping[str, Any] = types.MappingProxyType({}),
) -> Any:
    """The result of a pure function."""
    given = [*args, *keywords.values()]
    if _varies(session, given):
        sources = [source_for(session, x) for x in given]
        if is_small(sources):
            named = dict(zip(keywords, sources[len(args) :]))
            result = session.outside.apply(function, sources[: len(args)], named)
            affected = [result] if _is_new(result, function, sources) else []
            own = [x for x in given if isinstance(x, np.ndarray) and session.heap.owns(x)]
            if own and _is_view(result):  # It looks at a copy, which later writes would miss.
                affected += own
            if not affected or rely_on(session, affected):
                return result
    values = [concrete(session, x) for x in given]
    # Reading a part of the program's own array gives a view that it may write to.
    if getattr(function, "__name__", "") not in ("getitem", "reshape", "ravel"):
        values = list(map(_read_only, values))
    result = function(*values[: len(args)], **dict(zip(keywords, values[len(args) :])))
    return session.received(result)


def concrete(session: Session, x: Any) -> Any:
    """`x` with real contents, which are guarded from now on."""
    if isinstance(x, slice):
        return slice(*(concrete(session, part) for part in (x.start, x.stop, x.step)))
    if isinstance(x, list | tuple):
        items = [concrete(session, child) for child in session.items(x)]
        return items if isinstance(x, list) else tuple.__new__(type(x), items)
    if isinstance(x, dict) and (contents := session.outside.parts(x)):
        return contents[0].build([concrete(session, child) for child in contents[1]])
    source = session.outside.source(x)
    if source is not None and not isinstance(x, Value) and not _is_constant_function(x):
        return session.outside.pin(source)
    if isinstance(x, Number):
        return x.item()
    if isinstance(x, spans.Span):
        spans.needs_length()
    if isinstance(x, StagedArray):
        return np.array(tracing.concrete(x._raw))
    if isinstance(x, Value):
        raw = tracing.concrete(released(x._raw))
        return as_mask(x._kind, raw) if isinstance(x, kinds.Mask) else wrap(type(x), raw)
    if objects.is_plain(x) or isinstance(x, np.ndarray | set) or _is_constant_function(x):
        return x
    raise Refusal(f"hands a {type(x).__name__} to code that cannot be followed")


def source_for(session: Session, x: Any) -> Source:
    """How to get `x` before each run. What a run computes is fixed to its present value."""
    source = session.outside.source(x)
    if source is not None and not _is_constant_function(x):
        is_data = type(x).__module__.startswith(("pandas.", "scipy.stats."))
        if (callable(x) and not is_data) or isinstance(x, Iterator):
            raise Refusal(f"hands a {type(x).__name__} to code that cannot be followed")
        return Source(source.origin, _read_only(source.value))
    if _varies(session, x):
        parts = (x.start, x.stop, x.step) if isinstance(x, slice) else x
        sources = [source_for(session, part) for part in parts]
        make: Any = {tuple: _tuple, list: _list, slice: slice}[type(x)]
        origin = Applied(make, tuple(part.origin for part in sources))
        return Source(origin, make(*(part.value for part in sources)))
    value = concrete(session, x)
    value = _read_only(value.copy()) if isinstance(value, np.ndarray | set) else value
    return Source(Fixed(value), value)


def will_change(session: Session, x: Any) -> None:
    """Announce a write to an object, which for a view is also one to the array behind it."""
    take_over(session, x)
    session.heap.will_change(x)
    if isinstance(x, np.ndarray) and session.heap.owns(x.base):
        session.heap.will_change(x.base)


def rely_on(session: Session, arrays: Sequence[Any]) -> bool:
    """Take it that these never change, unless an earlier trace of this line has seen them to."""
    if not session.may_take_copies:
        return False
    for x in arrays:
        session.relying[id(_memory_of(x))].add(session.where)
    return True


def take_over(session: Session, x: Any) -> None:
    """If some lines rely on `x` to stay as it is, trace again with their operands guarded."""
    if lines := session.relying.get(id(_memory_of(x))):
        raise session.hints.forbid_copies(*lines)


def _memory_of(x: Any) -> Any:
    return x.base if isinstance(x, np.ndarray) and x.base is not None else x


def _is_view(result: Any) -> bool:
    parts = result if isinstance(result, list | tuple) else [result]
    return any(_memory_of(part) is not part for part in parts)


def _is_new(result: Any, function: Any, sources: Sequence[Source]) -> bool:
    """Whether a function has made an array or an iterator, and not handed on one that it got."""
    if function is operator.getitem and not isinstance(sources[0].value, np.ndarray):
        return False
    if isinstance(result, np.ndarray):
        return result.base is None and all(result is not source.value for source in sources)
    return isinstance(result, np.ndenumerate)


def _is_constant_function(x: Any) -> bool:
    return isinstance(x, type) or is_pure(x)


def _varies(session: Session, x: Any) -> bool:
    """Whether `x` is, or holds, something from outside."""
    if session.outside.source(x) is not None:
        return not _is_constant_function(x)
    if isinstance(x, slice):
        x = (x.start, x.stop, x.step)
    return type(x) in (tuple, list) and any(_varies(session, part) for part in x)


def _read_only(x: Any) -> Any:
    """Makes a function that would write to an array raise instead."""
    if not isinstance(x, np.ndarray):
        return x
    view = x.view()
    view.flags.writeable = False
    return view


def _tuple(*items: Any) -> tuple[Any, ...]:
    return items


def _list(*items: Any) -> list[Any]:
    return list(items)
