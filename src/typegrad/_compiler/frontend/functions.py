"""Traces a call of a Python function through its syntax tree."""

import ast
import contextlib
import inspect
import types
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from typegrad._compiler.frontend import control, statements
from typegrad._compiler.frontend.expressions import undecided
from typegrad._compiler.frontend.frames import Frame, OutsideCell, is_steady
from typegrad._compiler.frontend.heap import Variable
from typegrad._compiler.frontend.iteration import Cursor, Step, Stream
from typegrad._compiler.frontend.operators import shallow
from typegrad._compiler.frontend.origins import Attribute, Fixed, Test, item
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._compiler.frontend.syntax import Definition
from typegrad._core.staging import NeedsValue

# A helper may well be called inside its own loop, as for a double integral. More is recursion.
_MOST_NESTED_CALLS = 3


def guard_code(session: Session, function: types.FunctionType) -> None:
    """Guard what makes an outside function the same one, whatever it has captured."""
    source = session.outside.source(function)
    if source is not None and not is_steady(function):
        session.outside.guard(Attribute(source.origin, "__code__"), Test.IS, function.__code__)
        if not isinstance(source.origin, Fixed):
            origin = Attribute(source.origin, "__globals__")
            session.outside.guard(origin, Test.IS, function.__globals__)


def captured(session: Session, function: types.FunctionType) -> dict[str, Variable | OutsideCell]:
    """The free variables of a function."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    if session.heap.owns(function):
        return {name: session.cells[id(cell)][0] for name, cell in cells.items()}
    source = session.outside.source(function)
    if source is None or isinstance(source.origin, Fixed):
        return {name: OutsideCell(Fixed(cell), cell) for name, cell in cells.items()}
    closure = Attribute(source.origin, "__closure__")
    return {name: OutsideCell(item(closure, i), cells[name]) for i, name in enumerate(cells)}


def bind(
    session: Session, function: types.FunctionType, args: Sequence[Any], keywords: Mapping[str, Any]
) -> inspect.BoundArguments:
    """The value of each parameter. Defaults are read, and so guarded, only where they are used."""
    bare = types.FunctionType(
        function.__code__, {}, None, function.__defaults__, function.__closure__
    )
    bare.__kwdefaults__ = function.__kwdefaults__
    signature = inspect.signature(bare)
    bound = signature.bind(*args, **keywords)
    is_outside = session.outside.source(function) is not None and not is_steady(function)
    for place, (name, parameter) in enumerate(signature.parameters.items()):
        if name in bound.arguments or parameter.default is parameter.empty:
            continue
        if not is_outside:
            bound.arguments[name] = session.entered(parameter.default)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            defaults = session.outside.attribute(function, "__kwdefaults__")
            bound.arguments[name] = shallow(session, defaults)[name]
        else:
            defaults = session.outside.attribute(function, "__defaults__")
            bound.arguments[name] = defaults[place - function.__code__.co_argcount]
    bound.apply_defaults()
    return bound


def interpret(
    session: Session, function: types.FunctionType, node: Definition, arguments: Mapping[str, Any]
) -> Any:
    code = function.__code__
    if code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise Refusal(f"calls the coroutine {code.co_name}")
    if not code.co_flags & inspect.CO_GENERATOR:
        with _running(session, function, node, arguments) as frame:
            return _result(node, frame)
    for inner in ast.walk(node):
        if isinstance(inner, ast.Try | ast.With) and any(map(_is_yield, ast.walk(inner))):
            raise Refusal(f"calls {code.co_name}, which yields inside `try` or `with`")

    def run(consumer: Step, stops: Sequence[Variable]) -> None:
        with _running(session, function, node, arguments) as frame:
            frame.consumer, frame.stops = consumer, [*stops, frame.returned]
            _result(node, frame)

    return Cursor(session, Stream(run))


def _is_yield(node: ast.AST) -> bool:
    return isinstance(node, ast.Yield | ast.YieldFrom)


def _result(node: Definition, frame: Frame) -> Any:
    session = frame.session
    if isinstance(node, ast.Lambda):
        frame.visit(node.lineno)
        return undecided(node.body, frame)
    statements.run(node.body, frame)
    if frame.consumer is not None:
        return None
    position = frame.position((node, "end"))
    control.unless(session, position, frame.stops, lambda: session.heap.write(frame.result, None))
    return control.load(session, frame.result)


@contextlib.contextmanager
def _running(
    session: Session, function: types.FunctionType, node: Definition, arguments: Mapping[str, Any]
) -> Iterator[Frame]:
    code, heap, caller = function.__code__, session.heap, session.where
    depths = session.active[code]
    if len({*depths, heap.depth}) > _MOST_NESTED_CALLS and not is_steady(function):
        raise NeedsValue(f"{code.co_name} calls itself")
    returned, result = heap.variable(False, "done"), heap.variable(name="result")
    frame = Frame(session, function, captured(session, function), returned, result, [returned])
    for name in (*code.co_varnames, *code.co_cellvars):
        frame.declare(name)
    for name, value in arguments.items():
        is_collected = node.args.kwarg is not None and name == node.args.kwarg.arg
        frame.store(name, heap.own(dict(value)) if is_collected else session.original(value))
    depths.append(heap.depth)
    try:
        yield frame
    finally:
        depths.pop()
    session.where = caller
