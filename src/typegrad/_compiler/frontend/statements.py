"""Runs statements. `break`, `continue` and `return` set flags, which may be staged."""

import ast
import dataclasses
import importlib
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import attributes, control, iteration, lists, operators, patterns
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.expressions import (
    assign,
    condition,
    evaluate,
    make_function,
    operand,
    undecided,
)
from typegrad._compiler.frontend.frames import Frame, LoopFlags
from typegrad._compiler.frontend.heap import UNBOUND, Variable
from typegrad._compiler.frontend.layouts import view_in
from typegrad._compiler.frontend.objects import LONGEST
from typegrad._compiler.frontend.signals import Raised, Refusal
from typegrad._core.staging import current_stage

Statements = Sequence[ast.stmt]


def run(statements: Statements, frame: Frame) -> None:
    for index, node in enumerate(statements):
        frame.visit(node.lineno)
        rest = statements[index + 1 :]
        if isinstance(node, ast.If) and _jumps(node.body):
            # What follows runs only on the other side, where no flag has to be asked.
            return _branch(node, node.body, [*node.orelse, *rest], frame)
        if isinstance(node, ast.If) and _jumps(node.orelse):
            return _branch(node, [*node.body, *rest], node.orelse, frame)
        handler = _HANDLERS.get(type(node))
        if handler is None:
            raise Refusal(f"uses the statement `{ast.unparse(node).splitlines()[0]}`")
        handler(node, frame)
        if any(stop.get() is not False for stop in frame.stops):
            return _unless_stopped(rest, frame)


def _unless_stopped(statements: Statements, frame: Frame) -> None:
    if statements:
        position = frame.position((statements[0], "reached"))
        control.unless(frame.session, position, frame.stops, lambda: run(statements, frame))


def _jumps(statements: Statements) -> bool:
    return bool(statements) and isinstance(statements[-1], ast.Return | ast.Break | ast.Continue)


def _branch(node: ast.If, if_true: Statements, if_false: Statements, frame: Frame) -> None:
    control.branch(
        frame.session,
        frame.position(node),
        condition(node.test, frame),
        lambda: run(if_true, frame),
        lambda: run(if_false, frame),
    )


def _match(node: ast.Match, frame: Frame) -> None:
    session, subject = frame.session, undecided(node.subject, frame)

    def attempt(cases: Sequence[ast.match_case]) -> None:
        if not cases:
            return
        case, guard = cases[0], cases[0].guard
        fits = patterns.matches(case.pattern, subject, frame)
        if guard is not None:
            fits = control.both(
                session, frame.position(guard), fits, lambda: condition(guard, frame)
            )
        position = frame.position(case)
        control.branch(
            session, position, fits, lambda: run(case.body, frame), lambda: attempt(cases[1:])
        )

    attempt(node.cases)


def _iteration(node: ast.For | ast.While, frame: Frame, broke: Variable) -> None:
    flags = LoopFlags(broke, frame.session.heap.variable(False, "skip"))
    run(node.body, dataclasses.replace(frame, stops=[*frame.stops, *flags], loop=flags))


def _else(node: ast.For | ast.While, frame: Frame, broke: Variable) -> None:
    if node.orelse:
        position, stops = frame.position((node, "else")), [*frame.stops, broke]
        control.unless(frame.session, position, stops, lambda: run(node.orelse, frame))


def _for(node: ast.For, frame: Frame) -> None:
    session = frame.session
    source = seq.iterate(session, evaluate(node.iter, frame))
    broke = session.heap.variable(False, "stop")

    def step(item: Any) -> None:
        assign(node.target, session.original(item), frame)
        _iteration(node, frame, broke)

    iteration.for_each(session, frame.position(node), source, step, [*frame.stops, broke])
    if isinstance(source, iteration.Indexed) and source.length is LONGEST:
        _end_endless(frame, broke)
    _else(node, frame, broke)


def _end_endless(frame: Frame, broke: Variable) -> None:
    """Only a flag can have ended an endless loop."""
    raised = [stop for stop in (*frame.stops, broke) if stop.get() is not False]
    if len(raised) == 1:
        frame.session.heap.write(raised[0], True)


def _while(node: ast.While, frame: Frame) -> None:
    session = frame.session
    broke = session.heap.variable(False, "stop")
    stops = [*frame.stops, broke]
    iteration.repeat(
        session,
        frame.position(node),
        lambda: condition(node.test, frame),
        lambda: _iteration(node, frame, broke),
        stops,
    )
    if isinstance(node.test, ast.Constant) and node.test.value:
        _end_endless(frame, broke)
    _else(node, frame, broke)


def _jump(node: ast.Break | ast.Continue, frame: Frame) -> None:
    assert frame.loop is not None
    flag = frame.loop.broke if isinstance(node, ast.Break) else frame.loop.continued
    frame.session.heap.write(flag, True)


def _return(node: ast.Return, frame: Frame) -> None:
    frame.session.heap.write(frame.result, node.value and undecided(node.value, frame))
    frame.session.heap.write(frame.returned, True)


def _expression(node: ast.Expr, frame: Frame) -> None:
    session, consumer = frame.session, frame.consumer
    match node.value:
        case ast.Yield(value) if consumer is not None:
            consumer(value and evaluate(value, frame))
        case ast.YieldFrom(value) if consumer is not None:
            source = seq.iterate(session, evaluate(value, frame))
            iteration.for_each(session, frame.position(node), source, consumer, frame.stops)
        case other:
            undecided(other, frame)


def _assign(node: ast.Assign | ast.AnnAssign, frame: Frame) -> None:
    if node.value is not None:
        value = undecided(node.value, frame)
        if _is_swap(node) and all(map(view_in, value)):
            # Each row still has one place in its table, so a copy serves as well.
            value = tuple(lists.copied(frame.session, row, is_deep=True) for row in value)
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            assign(target, value, frame)


def _is_swap(node: ast.stmt) -> bool:
    """Whether a statement has the form `a[i], a[j] = a[j], a[i]`."""
    match node:
        case ast.Assign([ast.Tuple([ast.Subscript(), ast.Subscript()] as left)], ast.Tuple(right)):
            inner = (part for target in left for part in ast.walk(target) if part is not target)
            is_simple = not any(isinstance(part, ast.Call | ast.Subscript) for part in inner)
            return is_simple and [*map(ast.unparse, left)] == [*map(ast.unparse, right[::-1])]
    return False


def _augmented(node: ast.AugAssign, frame: Frame) -> None:
    session = frame.session

    def updated(value: Any) -> Any:
        op, other = operators.BINARY[type(node.op)], operand(node.value, frame)
        return operators.in_place(session, op, session.original(value), other)

    match node.target:
        case ast.Name(name):
            frame.store(name, updated(control.not_none(frame.load(name))))
        case ast.Attribute(base, name):
            owner = evaluate(base, frame)
            value = updated(attributes.get_attribute(session, owner, name))
            attributes.set_attribute(session, owner, name, value)
        case ast.Subscript(base, index):
            owner, key = evaluate(base, frame), evaluate(index, frame)
            seq.set_item(session, owner, key, updated(seq.get_item(session, owner, key)))


def _delete(node: ast.Delete, frame: Frame) -> None:
    for target in node.targets:
        match target:
            case ast.Name(name):
                frame.load(name)
                frame.store(name, UNBOUND)
            case ast.Subscript(base, index):
                seq.delete_item(frame.session, evaluate(base, frame), evaluate(index, frame))
            case _:
                raise Refusal(f"uses the statement `{ast.unparse(node)}`")


def _define(node: ast.FunctionDef, frame: Frame) -> None:
    decorators = [evaluate(decorator, frame) for decorator in node.decorator_list]
    function = make_function(node, frame)
    for decorator in reversed(decorators):
        function = frame.session.run(decorator, function)
    frame.store(node.name, function)


def _import(node: ast.Import | ast.ImportFrom, frame: Frame) -> None:
    for alias in node.names:
        if isinstance(node, ast.Import):
            module = importlib.import_module(alias.name)
            name = alias.asname or alias.name.partition(".")[0]
            frame.store(name, module if alias.asname else sys.modules[name])
        else:
            namespace, wanted = frame.function.__globals__, [alias.name]
            module = __import__(node.module or "", namespace, None, wanted, node.level)
            value = attributes.get_attribute(frame.session, module, alias.name)
            frame.store(alias.asname or alias.name, value)


def _text(node: ast.expr | None) -> str:
    """The message of an exception, as far as it can be told without running anything."""
    if node is None:
        return ""
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def _throw(error: Any, frame: Frame) -> None:
    error = error() if isinstance(error, type) else error
    if not isinstance(error, Exception):
        raise Refusal(f"raises {type(error).__name__}")
    frame.session.explicit.append(error)
    raise error


def _raise(node: ast.Raise, frame: Frame) -> None:
    if node.exc is None:
        raise frame.handled or RuntimeError("No active exception to reraise")
    if isinstance(node.exc, ast.Call) and not frame.session.handlers:
        kind = evaluate(node.exc.func, frame)
        if isinstance(kind, type) and issubclass(kind, BaseException):
            raise Raised(kind, _text(node.exc.args[0] if node.exc.args else None))
    _throw(evaluate(node.exc, frame), frame)


def _assert(node: ast.Assert, frame: Frame) -> None:
    def fail() -> None:
        if not frame.session.handlers:
            raise Raised(AssertionError, _text(node.msg))
        _throw(AssertionError(*([evaluate(node.msg, frame)] if node.msg else [])), frame)

    if __debug__:
        control.branch(
            frame.session, frame.position(node), condition(node.test, frame), tuple, fail
        )


def _watched(body: Callable[[], None], frame: Frame) -> Exception | None:
    """Run something whose exception the program may catch, and give that exception."""
    session, stage = frame.session, current_stage()
    assert stage is not None
    where, start = session.where, len(stage.steps)
    session.handlers += 1
    try:
        body()
    except RecursionError:
        raise
    except Exception as error:
        # Stand-ins raise these where real numbers and arrays would not.
        is_suspect = isinstance(error, TypeError) or "read-only" in str(error)
        if is_suspect and error not in session.explicit:
            kind = type(error).__name__
            raise Refusal(f"may catch a {kind} that tracing has met: {error}") from None
        return error
    finally:
        session.handlers -= 1
        if any(step.may_raise for step in stage.steps[start:]):
            session.catches.append(where)
    return None


def _try(node: ast.Try, frame: Frame) -> None:
    try:
        _try_except(node, frame)
    except Exception:
        _whatever_happened(lambda: run(node.finalbody, frame), frame)
        raise
    _whatever_happened(lambda: run(node.finalbody, frame), frame)


def _try_except(node: ast.Try, frame: Frame) -> None:
    if not node.handlers:
        return run(node.body, frame)
    error = _watched(lambda: run(node.body, frame), frame)
    if error is None:
        return _unless_stopped(node.orelse, frame)
    for handler in node.handlers:
        if handler.type is None or isinstance(error, evaluate(handler.type, frame)):
            if handler.name:
                frame.store(handler.name, error)
            return run(handler.body, dataclasses.replace(frame, handled=error))
    raise error


def _whatever_happened(action: Callable[[], object], frame: Frame) -> None:
    """Run a `finally` clause or an `__exit__`, which the flags do not skip."""
    heap = frame.session.heap
    flags = {stop: stop.get() for stop in frame.stops if stop.get() is not False}
    for stop in flags:
        heap.write(stop, False)
    action()
    if any(stop.get() is not False for stop in frame.stops):
        raise Refusal("jumps out of a `finally` clause")
    for stop, value in flags.items():
        heap.write(stop, value)


def _with(node: ast.With, frame: Frame, start: int = 0) -> None:
    if start == len(node.items):
        return run(node.body, frame)
    session, item = frame.session, node.items[start]
    manager = evaluate(item.context_expr, frame)
    if isinstance(manager, np.errstate):
        # Typed values ignore it, and plain numbers that would need it end the compiled run.
        with manager:
            return _with(node, frame, start + 1)
    enter, leave = (
        attributes.special(session, manager, name) for name in ("__enter__", "__exit__")
    )
    if enter is None or leave is None:
        raise Refusal(f"enters a {type(manager).__name__}, which may have effects")
    value = session.run(enter)
    if item.optional_vars is not None:
        assign(item.optional_vars, value, frame)
    error = _watched(lambda: _with(node, frame, start + 1), frame)
    if error is None:
        _whatever_happened(lambda: session.run(leave, None, None, None), frame)
    elif not operators.truth(session, session.run(leave, type(error), error, None)):
        raise error


_HANDLERS: dict[type[ast.stmt], Callable[[Any, Frame], object]] = {
    ast.Expr: _expression,
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augmented,
    ast.Delete: _delete,
    ast.If: lambda node, frame: _branch(node, node.body, node.orelse, frame),
    ast.Match: _match,
    ast.For: _for,
    ast.While: _while,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.Return: _return,
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Try: _try,
    ast.With: _with,
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import,
    **dict.fromkeys((ast.Pass, ast.Global, ast.Nonlocal), lambda node, frame: None),
}
