"""Evaluates expressions, and assigns to the targets that look like them."""

import ast
import dataclasses
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

from typegrad._compiler.frontend import attributes, control, numeric, objects, operators
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.control import Condition
from typegrad._compiler.frontend.frames import Frame, is_users
from typegrad._compiler.frontend.heap import Variable
from typegrad._compiler.frontend.iteration import Cursor, Indexed, Step, Stream, for_each
from typegrad._compiler.frontend.keys import key_of
from typegrad._compiler.frontend.layouts import Possibly, decided
from typegrad._compiler.frontend.objects import LONGEST
from typegrad._compiler.frontend.signals import Refusal
from typegrad._compiler.frontend.syntax import Definition, nested_code, postpones_annotations
from typegrad._values.base import Value

Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp


def evaluate(node: ast.expr, frame: Frame) -> Any:
    return decided(undecided(node, frame))


def undecided(node: ast.expr, frame: Frame) -> Any:
    """The value of an expression, which may still be None or a string depending on the path."""
    handler = _HANDLERS.get(type(node))
    if handler is None:
        raise Refusal(f"uses the expression `{ast.unparse(node)}`")
    return frame.session.original(handler(node, frame))


def operand(node: ast.expr, frame: Frame) -> Any:
    """The value of an expression in a place where None would be an error."""
    return control.not_none(undecided(node, frame))


def condition(node: ast.expr, frame: Frame) -> Condition:
    """The truth of an expression. Unlike its value, that is of one kind on every path."""
    session = frame.session
    match node:
        case ast.BoolOp(op, values):
            combine = control.both if isinstance(op, ast.And) else control.either
            result = condition(values[0], frame)
            for value in values[1:]:
                following = functools.partial(condition, value, frame)
                result = combine(session, frame.position(value), result, following)
            return result
        case ast.UnaryOp(ast.Not(), inner):
            return control.negate(session, condition(inner, frame))
    return operators.truth(session, evaluate(node, frame))


def assign(target: ast.expr, value: Any, frame: Frame) -> None:
    session = frame.session
    value = value if isinstance(target, ast.Name) else decided(value)
    match target:
        case ast.Name(name):
            frame.store(name, value)
        case ast.Attribute(owner, name):
            attributes.set_attribute(session, evaluate(owner, frame), name, value)
        case ast.Subscript(container, key):
            seq.set_item(session, evaluate(container, frame), evaluate(key, frame), value)
        case ast.Starred(inner):
            assign(inner, value, frame)
        case ast.Tuple(targets) | ast.List(targets):
            stars = [isinstance(inner, ast.Starred) for inner in targets]
            items = distribute(frame, seq.elements(session, value), stars)
            if items is None:
                raise ValueError(f"cannot unpack the values into {len(targets)} targets")
            for inner, item in zip(targets, items):
                assign(inner, session.original(item), frame)


def distribute(frame: Frame, items: list[Any], stars: Sequence[bool]) -> list[Any] | None:
    """One item per target, and a list for the starred one. None if their numbers do not fit."""
    if not any(stars):
        return items if len(items) == len(stars) else None
    start = stars.index(True)
    stop = len(items) - (len(stars) - start - 1)
    if stop < start:
        return None
    return [*items[:start], frame.session.heap.own(items[start:stop]), *items[stop:]]


def make_function(node: Definition, frame: Frame) -> types.FunctionType:
    """A real function, so that transforms can inspect it. It is only ever traced."""
    code, arguments = nested_code(frame.function.__code__, node), node.args
    defaults = tuple(evaluate(default, frame) for default in arguments.defaults)
    closure = frame.closure(code.co_freevars)
    function = types.FunctionType(code, frame.function.__globals__, None, defaults or None, closure)
    function.__kwdefaults__ = {
        parameter.arg: evaluate(default, frame)
        for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults)
        if default is not None
    }
    # Transforms convert arguments by their annotations.
    for parameter in ast.iter_child_nodes(arguments):
        if isinstance(parameter, ast.arg) and parameter.annotation is not None:
            function.__annotations__[parameter.arg] = _annotation(parameter.annotation, frame)
    frame.session.definitions[code] = node
    frame.session.heap.own(function)
    return function


def _annotation(node: ast.expr, frame: Frame) -> Any:
    return (
        ast.unparse(node)
        if postpones_annotations(frame.function.__code__)
        else evaluate(node, frame)
    )


def _items(nodes: Sequence[ast.expr], frame: Frame) -> list[Any]:
    items = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            items += seq.elements(frame.session, evaluate(node.value, frame))
        else:
            items.append(evaluate(node, frame))
    return items


def _mapping(node: ast.expr, frame: Frame) -> dict[Any, Any]:
    """What `**node` spreads."""
    value = evaluate(node, frame)
    if not isinstance(value, dict):
        raise Refusal(f"unpacks a {type(value).__name__} with **")
    return dict(operators.shallow(frame.session, value))


def _dict(node: ast.Dict, frame: Frame) -> Any:
    made: dict[Any, Any] = {}
    for key, value in zip(node.keys, node.values):
        if key is None:
            made |= _mapping(value, frame)
        else:
            name = key_of(frame.session, evaluate(key, frame))
            made[name] = evaluate(value, frame)
    return frame.session.heap.own(made)


def _call(node: ast.Call, frame: Frame) -> Any:
    session = frame.session
    function, args = evaluate(node.func, frame), _items(node.args, frame)
    keywords: dict[str, Any] = {}
    for keyword in node.keywords:
        value = keyword.value
        given = {keyword.arg: evaluate(value, frame)} if keyword.arg else _mapping(value, frame)
        if given.keys() & keywords.keys():
            raise TypeError("a keyword argument is given twice")
        keywords |= given
    if function is super and not args:
        names = ("__class__", frame.function.__code__.co_varnames[0])
        args = [decided(frame.load(name)) for name in names]
    frame.visit(node.lineno)
    path, session.path = session.path, (*session.path, node)
    try:
        return session.apply_undecided(function, args, keywords)
    finally:
        session.path = path


def _boolean(node: ast.BoolOp, frame: Frame, start: int = 0) -> Any:
    value = evaluate(node.values[start], frame)
    if start == len(node.values) - 1:
        return value
    sides = [lambda: _boolean(node, frame, start + 1), lambda: value]
    if isinstance(node.op, ast.Or):
        sides.reverse()
    is_true = operators.truth(frame.session, value)
    return control.choose(frame.session, frame.position((node, start)), is_true, *sides)


def _unary(node: ast.UnaryOp, frame: Frame) -> Any:
    if isinstance(node.op, ast.Not):
        return condition(node, frame)
    op = operators.UNARY[type(node.op)]
    return operators.unary(frame.session, op, operand(node.operand, frame))


def _binary(node: ast.BinOp, frame: Frame) -> Any:
    left, right = operand(node.left, frame), operand(node.right, frame)
    return operators.binary(frame.session, operators.BINARY[type(node.op)], left, right)


def _compare(node: ast.Compare, frame: Frame) -> Any:
    session = frame.session
    match node:
        case ast.Compare(ast.Name(name), [ast.Is() | ast.IsNot() as op], [ast.Constant(None)]):
            variable = frame.variables.get(name)
            value = control.defined(session, variable) if isinstance(variable, Variable) else None
            if isinstance(value, Possibly) and isinstance(variable, Variable):
                if not (session.options.thorough and is_users(frame.function)):
                    session.tested_for_none.add(variable.key)
                is_present = value.is_present
                return control.negate(session, is_present) if isinstance(op, ast.Is) else is_present

    def rest(left: Any, link: int) -> Any:
        right = undecided(node.comparators[link], frame)
        if isinstance(node.ops[link], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
            left, right = control.not_none(left), control.not_none(right)
        right = decided(right)
        result = control.holds_for(left, lambda x: _compared(node.ops[link], x, right, frame))
        if link == len(node.ops) - 1:
            return result
        position, holds = frame.position((node, link)), operators.truth(session, result)
        return control.choose(
            session, position, holds, lambda: rest(right, link + 1), lambda: result
        )

    return rest(undecided(node.left, frame), 0)


def _compared(op: ast.cmpop, left: Any, right: Any, frame: Frame) -> Any:
    session = frame.session
    if isinstance(op, ast.Is | ast.IsNot):
        holds = operators.identical(session, left, right)
    elif isinstance(op, ast.In | ast.NotIn):
        holds = operators.contains(session, right, left)
    else:
        return operators.binary(session, operators.BINARY[type(op)], left, right)
    return control.negate(session, holds) if isinstance(op, ast.IsNot | ast.NotIn) else holds


def _conditional(node: ast.IfExp, frame: Frame) -> Any:
    return control.choose(
        frame.session,
        frame.position(node),
        condition(node.test, frame),
        lambda: undecided(node.body, frame),
        lambda: undecided(node.orelse, frame),
    )


def _named(node: ast.NamedExpr, frame: Frame) -> Any:
    value = evaluate(node.value, frame)
    assign(node.target, value, frame)
    return value


def _slice(node: ast.Slice, frame: Frame) -> slice:
    return slice(*(part and evaluate(part, frame) for part in (node.lower, node.upper, node.step)))


def _formatted(node: ast.FormattedValue, frame: Frame) -> Any:
    session, value = frame.session, evaluate(node.value, frame)
    if isinstance(value, Value) and objects.is_symbolic(value):
        raise Refusal("turns a staged value into text")
    if node.conversion != -1:
        convert = {"s": str, "r": repr, "a": ascii}[chr(node.conversion)]
        value = numeric.evaluate(session, convert, [value])
    spec = evaluate(node.format_spec, frame) if node.format_spec else ""
    return numeric.evaluate(session, format, [value, spec])


def _stream(node: Comprehension, frame: Frame) -> Stream:
    """The items of a comprehension. As in Python, only its first iterable is evaluated now."""
    session, clauses = frame.session, node.generators
    outermost = seq.iterate(session, evaluate(clauses[0].iter, frame))

    def run(consumer: Step, stops: Sequence[Variable]) -> None:
        inner = _scope(clauses, frame)

        def loop(depth: int, source: Indexed | Stream) -> None:
            def step(item: Any) -> None:
                assign(clauses[depth].target, session.original(item), inner)
                filtered(depth, clauses[depth].ifs)

            for_each(session, frame.position(clauses[depth]), source, step, stops)

        def filtered(depth: int, tests: Sequence[ast.expr]) -> None:
            if tests:
                position, holds = frame.position(tests[0]), condition(tests[0], inner)
                control.branch(session, position, holds, lambda: filtered(depth, tests[1:]), tuple)
            elif depth + 1 < len(clauses):
                loop(depth + 1, seq.iterate(session, evaluate(clauses[depth + 1].iter, inner)))
            elif isinstance(node, ast.DictComp):
                consumer((evaluate(node.key, inner), evaluate(node.value, inner)))
            else:
                consumer(evaluate(node.elt, inner))

        loop(0, outermost)

    if isinstance(outermost, Stream):
        return Stream(run, outermost.is_finite)
    by_position = None
    if isinstance(node, ast.GeneratorExp) and len(clauses) == 1 and not clauses[0].ifs:

        def item(i: Any) -> Any:
            inner = _scope(clauses, frame)
            assign(clauses[0].target, session.original(outermost.item(i)), inner)
            return evaluate(node.elt, inner)

        by_position = dataclasses.replace(outermost, item=item)
    return Stream(run, outermost.length is not LONGEST, by_position)


def _scope(clauses: Sequence[ast.comprehension], frame: Frame) -> Frame:
    inner = dataclasses.replace(frame, variables=dict(frame.variables))
    for clause in clauses:
        for name in ast.walk(clause.target):
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store):
                inner.declare(name.id)
    return inner


def _keyed(node: ast.SetComp | ast.DictComp, frame: Frame) -> Any:
    session = frame.session
    made: Any = session.heap.own({} if isinstance(node, ast.DictComp) else set())
    if isinstance(made, dict):
        _stream(node, frame).run(lambda pair: seq.set_item(session, made, *pair), [])
    else:
        _stream(node, frame).run(lambda item: session.run(made.add, item), [])
    return made


_HANDLERS: dict[type[ast.expr], Callable[[Any, Frame], Any]] = {
    ast.Constant: lambda node, frame: node.value,
    ast.Name: lambda node, frame: frame.load(node.id),
    ast.Attribute: lambda node, frame: attributes.get_attribute(
        frame.session, operand(node.value, frame), node.attr
    ),
    ast.Subscript: lambda node, frame: seq.get_item(
        frame.session, operand(node.value, frame), evaluate(node.slice, frame)
    ),
    ast.Slice: _slice,
    ast.Tuple: lambda node, frame: tuple(_items(node.elts, frame)),
    ast.List: lambda node, frame: frame.session.heap.own(_items(node.elts, frame)),
    ast.Set: lambda node, frame: frame.session.run(set, tuple(_items(node.elts, frame))),
    ast.Dict: _dict,
    ast.Call: _call,
    ast.BoolOp: _boolean,
    ast.UnaryOp: _unary,
    ast.BinOp: _binary,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.Lambda: make_function,
    ast.JoinedStr: lambda node, frame: "".join(_items(node.values, frame)),
    ast.FormattedValue: _formatted,
    ast.GeneratorExp: lambda node, frame: Cursor(frame.session, _stream(node, frame)),
    ast.ListComp: lambda node, frame: seq.collect(frame.session, _stream(node, frame), node),
    ast.SetComp: _keyed,
    ast.DictComp: _keyed,
}
