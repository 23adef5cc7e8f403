"""Python's operators and truth tests, on staged, outside and local values alike."""

import ast
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from typegrad._compiler.frontend import (
    identity,
    integers,
    lists,
    numeric,
    objects,
    prelude,
    sequences,
    spans,
)
from typegrad._compiler.frontend.attributes import get_attribute, special, type_of
from typegrad._compiler.frontend.control import Condition, negate
from typegrad._compiler.frontend.iteration import Cursor, Indexed
from typegrad._compiler.frontend.keys import is_data, key_of
from typegrad._compiler.frontend.layouts import raw_of, rows_in
from typegrad._compiler.frontend.library import snapshot
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core.tracing import BOOL, FLOAT32
from typegrad._values import kinds
from typegrad._values.base import Value, python_type
from typegrad._values.standins import Number, StagedArray, python_number


class Operator(NamedTuple):
    function: Callable[..., Any]
    name: str
    reflected: str = ""


def _arithmetic(name: str) -> Operator:
    return Operator(getattr(operator, f"__{name}__"), f"__{name}__", f"__r{name}__")


BINARY: dict[type[ast.AST], Operator] = {
    ast.Add: _arithmetic("add"),
    ast.Sub: _arithmetic("sub"),
    ast.Mult: _arithmetic("mul"),
    ast.Div: _arithmetic("truediv"),
    ast.FloorDiv: _arithmetic("floordiv"),
    ast.Mod: _arithmetic("mod"),
    ast.Pow: _arithmetic("pow"),
    ast.MatMult: _arithmetic("matmul"),
    ast.BitAnd: _arithmetic("and"),
    ast.BitOr: _arithmetic("or"),
    ast.BitXor: _arithmetic("xor"),
    ast.LShift: _arithmetic("lshift"),
    ast.RShift: _arithmetic("rshift"),
    ast.Lt: Operator(operator.lt, "__lt__", "__gt__"),
    ast.LtE: Operator(operator.le, "__le__", "__ge__"),
    ast.Gt: Operator(operator.gt, "__gt__", "__lt__"),
    ast.GtE: Operator(operator.ge, "__ge__", "__le__"),
    ast.Eq: Operator(operator.eq, "__eq__", "__eq__"),
    ast.NotEq: Operator(operator.ne, "__ne__", "__ne__"),
}
UNARY: dict[type[ast.AST], Operator] = {
    ast.USub: Operator(operator.neg, "__neg__"),
    ast.UAdd: Operator(operator.pos, "__pos__"),
    ast.Invert: Operator(operator.invert, "__invert__"),
}
_COMPARISONS = (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne)
ABSOLUTE = Operator(abs, "__abs__")


def unary(session: Session, op: Operator, x: Any) -> Any:
    if method := special(session, x, op.name):
        return session.run(method)
    if isinstance(x, spans.Span):
        return spans.apply(op.function, [x])
    if isinstance(x, Value):
        return op.function(x)
    if _is_for_number(session, op, x):
        return session.outside.compute(op.function, x)
    return numeric.evaluate(session, op.function, [x])


def binary(session: Session, op: Operator, a: Any, b: Any) -> Any:
    has_user = objects.is_users_class(type(a)) or objects.is_users_class(type(b))
    if has_user and (result := _by_methods(session, op, a, b)) is not NotImplemented:
        return result
    if isinstance(a, spans.Span) or isinstance(b, spans.Span):
        return spans.apply(op.function, [a, b])
    if isinstance(a, Value) or isinstance(b, Value):
        return op.function(snapshot(session, a), snapshot(session, b))
    with integers.watched(session):
        if (whole := integers.as_arithmetic(op.function, a, b)) is not None:
            return session.outside.derived(whole, op.function, a, b)
        if _is_for_number(session, op, a, b):
            return session.outside.compute(op.function, a, b)
    # A dtype equals the class that it is named by, though it is another object.
    has_dtype = isinstance(a, np.dtype) or isinstance(b, np.dtype)
    is_equality = op.function in (operator.eq, operator.ne) and not has_dtype
    if objects.is_array(a) or objects.is_array(b):
        return numeric.evaluate(session, op.function, [a, b])
    if isinstance(a, list | tuple | dict) or isinstance(b, list | tuple | dict):
        return _on_containers(session, op, a, b)
    if is_equality and any(x is None or objects.is_instance(x) or callable(x) for x in (a, b)):
        is_same = identical(session, a, b)
        return is_same if op.function is operator.eq else negate(session, is_same)
    return numeric.evaluate(session, op.function, [a, b])


def in_place(session: Session, op: Operator, a: Any, b: Any) -> Any:
    name = f"__i{op.name[2:]}"
    method = special(session, a, name)
    if method and (result := session.run(method, b)) is not NotImplemented:
        return result
    if isinstance(a, list) and op.function is operator.add:
        session.run(a.extend, b)
        return a
    if isinstance(a, StagedArray):
        raise Refusal("changes an array whose contents are staged")
    if method or not hasattr(type(a), name):
        return binary(session, op, a, b)
    numeric.will_change(session, a)
    lists.expand(session, a)
    other = shallow(session, b) if isinstance(a, dict) else numeric.concrete(session, b)
    return getattr(operator, name)(a, other)


def identical(session: Session, a: Any, b: Any) -> Condition:
    """`a is b`."""
    if a is b:
        return True
    for number, other in ((a, b), (b, a)):
        if isinstance(number, Number) and number._raw.dtype == BOOL:
            return python_type(other) is bool and truth(session, number == other)
    is_alike = type_of(session, a) is type_of(session, b)
    if is_alike and type_of(session, a) is int:  # Python keeps one object for each small one.
        return truth(session, a == b)
    return is_alike and identity.are_same(session, a, b)


def contains(session: Session, container: Any, x: Any) -> Condition:
    """`x in container`."""
    if method := special(session, container, "__contains__"):
        return truth(session, session.run(method, x))
    is_outside = session.outside.source(container) is not None
    is_sequence = isinstance(container, list | tuple | range | Value | Cursor | Indexed)
    if is_sequence and not (objects.is_plain(x) and _is_all_plain(container, is_outside)):
        return truth(session, session.run(prelude.contains, container, x))
    if isinstance(container, set | frozenset) and isinstance(x, Number) and not is_outside:
        return contains(session, tuple(container), x)
    if is_outside or objects.is_array(container):
        identity.insist_on_original(session, x)
        return truth(session, numeric.evaluate(session, operator.contains, [container, x]))
    if isinstance(container, frozenset) and not is_data(session, x):
        key_of(session, session.entered(tuple(container)))
    return key_of(session, x) in container


def truth(session: Session, x: Any) -> Condition:
    """`bool(x)`, without making it concrete."""
    if isinstance(x, kinds.Scalar) or (isinstance(x, Number) and x._raw.dtype != BOOL):
        x = binary(session, BINARY[ast.NotEq], x, 0)
    if isinstance(x, kinds.Mask) and not x.shape:
        x = python_number(x._raw)
    if isinstance(x, bool | Number):
        return x
    if method := special(session, x, "__bool__") or special(session, x, "__len__"):
        return truth(session, session.run(method))
    if isinstance(x, list | dict | Indexed):
        return truth(session, sequences.length(session, x))
    is_outside = session.outside.source(x) is not None and not isinstance(x, Value)
    if is_outside and (hasattr(type(x), "__bool__") or hasattr(type(x), "__len__")):
        return bool(session.outside.ask(bool, x))
    return bool(numeric.concrete(session, x) if isinstance(x, StagedArray) else x)


def shallow(session: Session, x: Any) -> Any:
    """`x` for built-in code that moves its items around without looking into them."""
    if isinstance(x, Cursor | Indexed) or rows_in(x):
        return sequences.elements(session, x)
    if isinstance(x, objects.HOLDERS) or not session.outside.source(x):
        return x
    if isinstance(x, list | dict) and (contents := session.outside.parts(x)):
        return contents[0].build(contents[1])
    return numeric.concrete(session, x) if isinstance(x, set) else x


def _is_all_plain(container: Any, is_outside: bool) -> bool:
    if is_outside or isinstance(container, range):
        return isinstance(container, range)
    return isinstance(container, list | tuple) and all(map(objects.is_plain, container))


def _is_for_number(session: Session, op: Operator, *operands: Any) -> bool:
    """Whether `Number` applies the operator. It knows no float32, so NumPy does that if it can."""
    if not hasattr(Number, op.name) or not all(isinstance(x, objects.NUMBERS) for x in operands):
        return False
    is_single = any(getattr(raw_of(x), "dtype", None) == FLOAT32 for x in operands)
    is_computed = any(isinstance(x, Number) and not session.outside.source(x) for x in operands)
    return is_computed or not is_single


def _by_methods(session: Session, op: Operator, a: Any, b: Any) -> Any:
    if type(a) is type(b) and (fields := objects.compared_fields(type(a), op.name)):
        left, right = ((*(get_attribute(session, x, f) for f in fields),) for x in (a, b))
        return binary(session, op, left, right)
    attempts = [(a, op.name, b), (b, op.reflected, a)]
    if type(b) is not type(a) and isinstance(b, type(a)):
        attempts.reverse()
    for receiver, name, other in attempts:
        method = special(session, receiver, name)
        if method and (result := session.run(method, other)) is not NotImplemented:
            return result
    if op.function is operator.ne:
        is_equal = _by_methods(session, BINARY[ast.Eq], a, b)
        if is_equal is not NotImplemented:
            return truth(session, is_equal) == False  # noqa: E712
    return NotImplemented


def _on_containers(session: Session, op: Operator, a: Any, b: Any) -> Any:
    if isinstance(a, str | bytes):
        return numeric.evaluate(session, op.function, [a, b])
    if op.function is operator.add and type(a) is type(b) is list and (rows_in(a) or rows_in(b)):
        joined = session.run(list, a)
        session.run(joined.extend, b)
        return joined
    if op.function in (operator.add, operator.mul, operator.or_):
        a, b = (operator.index(x) if isinstance(x, Number) else shallow(session, x) for x in (a, b))
        return session.received(op.function(a, b))
    if op.function not in _COMPARISONS:
        return op.function(snapshot(session, a), snapshot(session, b))
    return _compared_containers(session, op, a, b)


def _compared_containers(session: Session, op: Operator, a: Any, b: Any) -> Any:
    """Python compares data itself. Objects and staged numbers have their comparisons traced."""
    are_data = is_data(session, (a, b))
    are_sequences = any(isinstance(a, cls) and isinstance(b, cls) for cls in (tuple, list))
    if are_sequences and (not are_data or session.is_moving((a, b))):
        return session.run(prelude.compare, op.function, a, b)
    if are_data or not (isinstance(a, dict) and isinstance(b, dict)):
        return op.function(snapshot(session, a), snapshot(session, b))
    if dict not in (type(a), type(b)) or op.function not in (operator.eq, operator.ne):
        raise Refusal("compares two subclasses of dict that hold objects")
    are_equal = truth(session, session.run(prelude.have_same_items, a, b))
    return are_equal if op.function is operator.eq else negate(session, are_equal)
