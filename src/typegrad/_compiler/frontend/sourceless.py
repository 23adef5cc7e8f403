"""Traces a function that has no source text, by running it.

It runs on staged values, so its loops unroll and its branches become guards. Every other object
that it meets is a proxy, which hands each use back to the tracer, to be guarded or refused.
"""

import dis
import inspect
import operator
import sys
import types
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from typegrad._compiler.frontend import attributes, numeric, objects, operators
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.frames import OutsideCell, is_users, load_cell, load_global
from typegrad._compiler.frontend.functions import captured
from typegrad._compiler.frontend.iteration import Cursor
from typegrad._compiler.frontend.session import Location, Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._compiler.frontend.syntax import all_code
from typegrad._core.staging import NeedsValue
from typegrad._values.base import Value
from typegrad._values.standins import Number

# What a proxy would not notice, or would get wrong.
_UNSEEN = {
    "STORE_GLOBAL": "assigns to a global variable",
    "DELETE_GLOBAL": "deletes a global variable",
    "IMPORT_NAME": "imports a module",
    "LOAD_BUILD_CLASS": "defines a class",
    "PUSH_EXC_INFO": "uses `try` or `with`",
    "MATCH_CLASS": "matches a structure",
    "MATCH_SEQUENCE": "matches a structure",
    "MATCH_MAPPING": "matches a structure",
}


class Bridge:
    """Carries values between the tracer and code that really runs."""

    def __init__(self, session: Session) -> None:
        self.session = session
        # What running code gets for each of the tracer's objects, by the id of that object.
        self._doubles: dict[int, tuple[Any, Any]] = {}
        # The tracer's read-only copies of the running code's lists and dicts, by their ids.
        self._copies: dict[int, Any] = {}
        self._stored: list[Any] = []  # Those that objects hold, whose copies must keep up.

    def call(self, function: types.FunctionType, bound: inspect.BoundArguments) -> Any:
        session, code, caller = self.session, function.__code__, self.session.where
        _refuse_unseen(session, function)
        cells = []
        for name, variable in captured(session, function).items():
            assert isinstance(variable, OutsideCell)
            if objects.is_generated(code):
                value = session.entered(variable.cell.cell_contents)
            else:
                value = load_cell(session, variable, name)
            cells.append(types.CellType(self.wrap(value)))
        if is_users(function):
            session.where = Location(code.co_filename, code.co_firstlineno)
            session.note(f"{code.co_name} has no source text, so its branches are guarded")
        double = types.FunctionType(code, _Globals(self, function), None, None, tuple(cells))
        result = self.run(double, bound.args, bound.kwargs)
        session.where = caller
        return result

    def run(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        """Run a function whose globals are proxies."""
        if self.session.heap.depth > function.__globals__.depth:
            raise NeedsValue(f"{function.__name__} has no source text, and may keep a state")
        named = {name: self.wrap(x) for name, x in keywords.items()}
        return self.take(function(*map(self.wrap, args), **named))

    def take(self, x: Any) -> Any:
        """Hand control back to the tracer, along with `x`."""
        self.unwrap(tuple(self._stored))
        return self.unwrap(x)

    def will_store(self, values: Sequence[Any]) -> None:
        self._stored += [x for x in values if type(x) in (list, dict)]

    def wrap(self, x: Any) -> Any:
        x = self.session.original(x)
        if type(x) is tuple:
            return tuple(map(self.wrap, x))
        is_error = issubclass(x if isinstance(x, type) else type(x), BaseException)
        is_plain = objects.is_plain(x) and not isinstance(x, types.GenericAlias)
        if isinstance(x, Value | Number) or is_plain or is_error or runs_itself(x):
            return x
        if id(x) not in self._doubles:
            self._doubles[id(x)] = x, Proxy(self, x)
        return self._doubles[id(x)][1]

    def unwrap(self, x: Any) -> Any:
        cls = type(x)
        if cls is Proxy:
            return _parts(x)[1]
        if cls is tuple:
            return tuple(map(self.unwrap, x))
        if cls is list or cls is dict:
            return self._copy(x)
        if cls is slice:
            return slice(*self.unwrap((x.start, x.stop, x.step)))
        if runs_itself(x):
            x.__annotations__ = self.unwrap(x.__annotations__)
        elif isinstance(x, Iterator):
            return Cursor(self.session, seq.listed(self.unwrap(self.session.drained(x))))
        return x

    def _copy(self, x: Any) -> Any:
        copy = self._copies.setdefault(id(x), type(x)())
        self._doubles[id(copy)] = copy, x
        if type(x) is list:
            copy[:] = map(self.unwrap, x)
        else:
            copy.clear()
            copy.update(map(self.unwrap, x.items()))
        return copy


class _Globals(dict[str, Any]):
    """Reads a function's globals through the tracer."""

    def __init__(self, bridge: Bridge, function: types.FunctionType) -> None:
        super().__init__()
        self.bridge = bridge
        self.function = function
        self.depth = bridge.session.heap.depth

    def __missing__(self, name: str) -> Any:
        return self.bridge.wrap(load_global(self.bridge.session, self.function, name))


def runs_itself(x: Any) -> bool:
    """Whether `x` is a function that running code has defined."""
    return type(x) is types.FunctionType and isinstance(x.__globals__, _Globals)


def _refuse_unseen(session: Session, function: types.FunctionType) -> None:
    for code in all_code(function.__code__):
        for instruction in dis.get_instructions(code):
            what = _UNSEEN.get(instruction.opname)
            is_cell_write = instruction.opname in ("STORE_DEREF", "DELETE_DEREF")
            if is_cell_write and instruction.argval in function.__code__.co_freevars:
                what = f"assigns to the outside variable {instruction.argval}"
            if what:
                line = instruction.positions and instruction.positions.lineno
                session.where = Location(code.co_filename, line or code.co_firstlineno)
                raise Refusal(f"{what}, in a function whose source text is not at hand")


def _parts(proxy: Any) -> tuple[Bridge, Any]:
    return object.__getattribute__(proxy, "_parts")  # type: ignore[no-any-return]


def _forward(action: Callable[..., Any], *, stores: bool = False) -> Callable[..., Any]:
    """A special method that does `action(session, target, *args)`."""

    def method(proxy: Any, /, *args: Any, **keywords: Any) -> Any:
        bridge, target = _parts(proxy)
        caller = sys._getframe(1)
        if isinstance(caller.f_globals, _Globals) and is_users(caller.f_globals.function):
            bridge.session.where = Location(caller.f_code.co_filename, caller.f_lineno)
        if stores or (isinstance(target, type) and objects.is_users_class(target)):
            bridge.will_store([*args, *keywords.values()])
        given, named = bridge.take((args, keywords))
        return bridge.wrap(action(bridge.session, target, *given, **named))

    return method


def _through(function: Any) -> Callable[..., Any]:
    return _forward(lambda session, *args: session.run(function, *args))


def _concretely(function: Any) -> Callable[..., Any]:
    """A special method that has to give a real number or string."""
    return _forward(lambda session, *args: numeric.concrete(session, session.run(function, *args)))


class Proxy:
    __slots__ = ("_parts",)

    def __init__(self, bridge: Bridge, target: Any) -> None:
        object.__setattr__(self, "_parts", (bridge, target))

    def __getattribute__(self, name: str) -> Any:
        # Library code asks for these to tell what it has been given.
        if name in ("__array__", "__array_ufunc__", "__array_interface__", "__array_struct__"):
            raise Refusal("hands an array to a method, in a function without source text")
        return _get_attribute(self, name)

    def __iter__(self) -> Iterator[Any]:
        bridge, target = _parts(self)
        items = seq.elements(bridge.session, target)
        length = len(target) if isinstance(target, list) else None
        yield from map(bridge.wrap, items)
        if length is not None and length != len(target):
            raise Refusal("changes the length of a list while it loops over it")

    __call__ = _forward(lambda session, f, /, *args, **named: session.apply(f, args, named))
    __setattr__ = _forward(attributes.set_attribute, stores=True)
    __delattr__ = _through(delattr)
    __getitem__ = _forward(seq.get_item)
    __setitem__ = _forward(seq.set_item, stores=True)
    __delitem__ = _forward(seq.delete_item)
    __contains__ = _forward(operators.contains)
    __next__ = _through(next)
    __len__ = _concretely(len)
    __bool__ = _concretely(bool)
    __index__ = _concretely(operator.index)
    __float__ = _concretely(float)
    __str__ = _concretely(str)
    __repr__ = _concretely(repr)
    __format__ = _concretely(format)
    __hash__ = _forward(lambda session, x: hash(x))


_get_attribute = _forward(attributes.get_attribute)


def _add_operators() -> None:
    for op in operators.UNARY.values():
        setattr(Proxy, op.name, _through(op.function))
    for op in operators.BINARY.values():
        setattr(Proxy, op.name, _through(op.function))
        if op.reflected.startswith("__r"):
            reflected = _forward(lambda session, b, a, op=op: operators.binary(session, op, a, b))
            in_place = _forward(lambda session, a, b, op=op: operators.in_place(session, op, a, b))
            setattr(Proxy, op.reflected, reflected)
            setattr(Proxy, f"__i{op.name[2:]}", in_place)


_add_operators()
