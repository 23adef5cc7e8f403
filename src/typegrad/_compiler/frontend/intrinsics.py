"""The functions of Python's own library that tracing knows, and what it does for each."""

import builtins
import collections
import copy
import dataclasses
import functools
import itertools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

import typegrad
from typegrad._compiler.frontend import attributes, control, numeric, objects, operators, prelude
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.iteration import Cursor, Indexed, Stream, counting
from typegrad._compiler.frontend.layouts import LONGEST, rows_in
from typegrad._compiler.frontend.library import snapshot
from typegrad._compiler.frontend.merging import raw_of
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import FLOAT64, INT
from typegrad._ops import elementwise as ops
from typegrad._values import kinds
from typegrad._values.standins import Number, python_number

Intrinsic = Callable[..., Any]  # Takes the session, and then the arguments of the call.

_INTRINSICS: dict[int, Intrinsic] = {}
# The functions of `math` that have a staged form, by the name that NumPy and SciPy give it.
_MATH = {
    **{
        name: name
        for name in [
            "sqrt",
            "cbrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "log2",
            "log10",
            "hypot",
            "erf",
            "erfc",
        ]
    },
    **{name: name for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]},
    **{f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]},
    **{"fabs": "abs", "pow": "power", "lgamma": "gammaln"},
}


def intrinsic_for(function: Any) -> Intrinsic | None:
    if isinstance(function, np.ufunc):
        return functools.partial(_ufunc, function)
    return _INTRINSICS.get(id(function))


def _handles(*functions: Any) -> Callable[[Intrinsic], Intrinsic]:
    def register(intrinsic: Intrinsic) -> Intrinsic:
        _INTRINSICS.update(dict.fromkeys(map(id, functions), intrinsic))
        return intrinsic

    return register


def _traced(replacement: Any) -> Intrinsic:
    return lambda session, /, *args, **keywords: session.apply(replacement, args, keywords)


def _pure(function: Any) -> Intrinsic:
    return lambda session, /, *args, **keywords: numeric.evaluate(session, function, args, keywords)


def _as_it_is(function: Any) -> Intrinsic:
    return lambda session, /, *args, **keywords: function(*args, **keywords)


def _traced_if_staged(function: Any, replacement: Any) -> Intrinsic:
    """Python's own function is the exact one, so it serves wherever it can."""

    def intrinsic(session: Session, /, *args: Any, **keywords: Any) -> Any:
        if all(map(objects.is_plain, [*args, *keywords.values()])):
            return function(*args, **keywords)
        result = session.apply(replacement, args, keywords)
        return result if keywords else session.outside.derived(result, function, *args)

    return intrinsic


@_handles(range)
def _range(session: Session, *args: Any) -> Any:
    if not any(isinstance(arg, Number) for arg in args):
        return range(*(operator.index(numeric.concrete(session, arg)) for arg in args))
    start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
    start, stop = (x if _is_staged_int(x) else operator.index(x) for x in (start, stop))
    return counting(session, start, stop, range(0, 1, step).step)


def _is_staged_int(x: Any) -> bool:
    return isinstance(x, Number) and x.python_type is int


@_handles(iter)
def _iter(session: Session, x: Any) -> Cursor:
    return x if isinstance(x, Cursor) else Cursor(session, seq.iterate(session, x))


@_handles(next)
def _next(session: Session, cursor: Any, *default: Any) -> Any:
    if not isinstance(cursor, Cursor):
        raise Refusal(f"advances a {type(cursor).__name__} that it did not make itself")
    source = cursor.source
    if isinstance(source, Stream):
        return session.run(prelude.first, cursor, *default)
    offset = cursor.offset()
    if default and not offset < source.length:
        return default[0]
    control.require(offset < source.length, StopIteration, "")
    session.heap.write(cursor.position, offset + 1)
    return source.item(offset)


@_handles(enumerate)
def _enumerate(session: Session, iterable: Any, start: Any = 0) -> Any:
    items = seq.iterate(session, iterable)
    if isinstance(items, Stream):
        return session.run(prelude.numbered, Cursor(session, items), start)
    numbers = counting(session, start, start, 1)
    return Cursor(
        session, dataclasses.replace(items, item=lambda i: (numbers.item(i), items.item(i)))
    )


@_handles(reversed)
def _reversed(session: Session, x: Any) -> Any:
    if method := attributes.special(session, x, "__reversed__"):
        return session.run(method)
    items = seq.iterate(session, x)
    if isinstance(x, Cursor | set | frozenset) or isinstance(items, Stream):
        raise TypeError("the argument of reversed is no sequence")
    last = items.length - 1
    return Cursor(session, dataclasses.replace(items, item=lambda i: items.item(last - i)))


@_handles(zip)
def _zip(session: Session, *iterables: Any, strict: bool = False) -> Any:
    sources = [seq.iterate(session, x) for x in iterables]
    for place, source in enumerate(sources):
        if isinstance(source, Stream) and source.is_finite:
            sources[place] = seq.iterate(session, seq.collect(session, source, (zip, place)))
    parts = [source for source in sources if isinstance(source, Indexed)]
    count = parts[0].length if parts else LONGEST if sources else 0
    for part in parts[1:]:
        if strict:
            control.require(part.length == count, ValueError, "zip() got unequal lengths")
        else:
            count = session.run(min, count, part.length)

    def verify() -> None:
        for part in parts:
            part.verify()

    is_uniform = all(part.is_uniform for part in parts)
    rows = Indexed(count, lambda i: tuple(part.item(i) for part in parts), is_uniform, verify)
    streams = [place for place, source in enumerate(sources) if isinstance(source, Stream)]
    if not streams:
        return Cursor(session, rows)
    if len(streams) > 1 or strict:
        raise Refusal("zips generator functions strictly or with each other")
    (place,) = streams
    return session.run(prelude.zipped, Cursor(session, sources[place]), place, rows, count)


@_handles(itertools.count)
def _count(session: Session, start: Any = 0, step: Any = 1) -> Cursor:
    return Cursor(session, Indexed(LONGEST, lambda i: start + i * step))


@_handles(itertools.repeat)
def _repeat(session: Session, item: Any, times: Any = LONGEST) -> Cursor:
    return Cursor(session, Indexed(counting(session, 0, times, 1).length, lambda _: item))


def _arranging(function: Any) -> Intrinsic:
    def intrinsic(session: Session, items: Any, *counts: Any) -> Cursor:
        arranged = function(seq.elements(session, items), *counts)
        return Cursor(session, seq.listed(session.drained(arranged)))

    return intrinsic


@_handles(list)
def _list(session: Session, items: Any = ()) -> Any:
    if rows_in(items):
        return session.heap.own(list(items))
    if isinstance(items, list | tuple | range):
        return session.heap.own(seq.elements(session, items))
    return seq.collect(session, seq.iterate(session, items), list)


@_handles(tuple)
def _tuple(session: Session, items: Any = ()) -> Any:
    return tuple(seq.elements(session, items))


@_handles(dict)
def _dict(session: Session, items: Any = (), /, **named: Any) -> Any:
    if isinstance(items, dict):
        return session.heap.own(dict(operators.shallow(session, items), **named))
    pairs = (seq.elements(session, pair) for pair in seq.elements(session, items))
    return session.heap.own({seq.key_of(session, key): value for key, value in pairs} | named)


@_handles(collections.OrderedDict)
def _ordered_dict(session: Session, /, *args: Any, **named: Any) -> Any:
    return session.heap.own(collections.OrderedDict(_dict(session, *args, **named)))


@_handles(collections.defaultdict)
def _default_dict(session: Session, factory: Any = None, /, *args: Any, **named: Any) -> Any:
    return session.heap.own(collections.defaultdict(factory, _dict(session, *args, **named)))


def _gathering(cls: Any) -> Intrinsic:
    def intrinsic(session: Session, items: Any = ()) -> Any:
        return session.received(cls(seq.key_of(session, x) for x in seq.elements(session, items)))

    return intrinsic


@_handles(sorted)
def _sorted(session: Session, items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    items = _list(session, items)
    keys = items if key is None else session.run(list, session.run(map, key, items))
    if rows_in(keys) or any(map(objects.is_symbolic, keys)):
        return session.run(prelude.insertion_sort, items, keys, reverse)
    items, keys = session.items(items), snapshot(session, keys)
    order = sorted(range(len(items)), key=keys.__getitem__, reverse=bool(reverse))
    return session.heap.own([items[i] for i in order])


@_handles(float)
def _float(session: Session, x: Any = 0.0) -> Any:
    if isinstance(x, kinds.Scalar):
        return x.item()
    if isinstance(x, Number):
        return session.outside.derived(Number(as_dtype(x._raw, FLOAT64)), float, x)
    if method := attributes.special(session, x, "__float__"):
        return session.run(method)
    return numeric.evaluate(session, float, [x])


@_handles(int, math.trunc)
def _int(session: Session, x: Any = 0, *base: Any) -> Any:
    if isinstance(x, kinds.Scalar):
        x = x.item()
    if not isinstance(x, Number):
        return numeric.evaluate(session, int, [x, *base])
    if x._raw.dtype.kind == "f":
        control.require(abs(x) < 2.0**62, OverflowError, "a float is too large for an integer")
    return session.outside.derived(Number(as_dtype(x._raw, INT)), int, x)


@_handles(round)
def _round(session: Session, x: Any, ndigits: Any = None) -> Any:
    if isinstance(x, Number) and ndigits is None:
        return session.outside.derived(session.run(prelude.round_half_even, x), round, x)
    return numeric.evaluate(session, round, [x, ndigits])


@_handles(pow)
def _pow(session: Session, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return session.run(operator.pow, base, exp)
    return numeric.evaluate(session, pow, [base, exp, mod])


def _math(name: str, function: Any, session: Session, /, *args: Any) -> Any:
    staged = getattr(typegrad, name, None) or getattr(typegrad.special, name, None)
    arity = 2 if name in ("arctan2", "hypot", "power") else 1
    if staged is None or len(args) != arity or not any(map(objects.is_symbolic, args)):
        return numeric.evaluate(session, function, args)
    result = staged(*(_float(session, x) for x in args))
    # Where the result is not finite, `math` mostly raises; the uncompiled run finds out.
    control.require(python_number(ops.isfinite(result._raw)), ValueError, "math domain error")
    return session.outside.derived(result, function, *args)


def _predicate(function: Any, primitive: Any, session: Session, x: Any) -> Any:
    result = python_number(primitive(as_dtype(raw_of(_float(session, x)), FLOAT64)))
    return session.outside.derived(result, function, x)


def _ufunc(function: np.ufunc, session: Session, /, *args: Any, **keywords: Any) -> Any:
    """A ufunc on staged floats is staged too."""
    if any(isinstance(x, kinds.Differentiable) for x in args):
        return function(*(snapshot(session, x) for x in args), **keywords)
    name = {"absolute": "abs"}.get(function.__name__, function.__name__)
    staged = getattr(typegrad, name, None) or getattr(typegrad.special, name, None)
    on_numbers = not keywords and all(isinstance(x, objects.NUMBERS) for x in args)
    if staged and on_numbers and any(map(objects.is_symbolic, args)):
        examples = [x.python_type(1) if isinstance(x, Number) else x for x in args]
        with np.errstate(all="ignore"):
            gives_float = type(function(*examples)) is np.float64
        if gives_float:
            return session.outside.derived(staged(*args), function, *args)
    return numeric.evaluate(session, function, args, keywords)


@_handles(isinstance)
def _isinstance(session: Session, x: Any, classes: Any) -> bool:
    if isinstance(x, Cursor | Indexed):
        return isinstance(iter(()) if isinstance(x, Cursor) else range(0), classes)
    cls = attributes.type_of(session, x)
    return isinstance(x, classes) if cls is type(x) else issubclass(cls, classes)


@_handles(getattr)
def _getattr(session: Session, owner: Any, name: str, *default: Any) -> Any:
    if default:
        return session.run(prelude.attribute_or, owner, name, *default)
    return attributes.get_attribute(session, owner, name)


@_handles(object.__new__)
def _new(session: Session, cls: type) -> Any:
    return session.heap.own(object.__new__(cls))


@_handles(functools.update_wrapper)
def _update_wrapper(session: Session, wrapper: Any, wrapped: Any, **options: Any) -> Any:
    session.heap.will_change(wrapper)
    return functools.update_wrapper(wrapper, wrapped, **options)


@_handles(dataclasses.fields)
def _fields(session: Session, record: Any) -> Any:
    return tuple(map(FieldView.of, dataclasses.fields(record)))


@dataclasses.dataclass(frozen=True)
class FieldView:
    """The parts of a dataclass's field that never change."""

    name: str
    type: Any
    init: bool
    metadata: Any

    @classmethod
    def of(cls, field: dataclasses.Field[Any]) -> "FieldView":
        return cls(field.name, field.type, field.init, dict(field.metadata))


def _copying(is_deep: bool) -> Intrinsic:
    def intrinsic(session: Session, x: Any) -> Any:
        if hasattr(type(x), "__deepcopy__" if is_deep else "__copy__"):
            if objects.is_array(x):
                return numeric.evaluate(session, np.copy, [x])
            if objects.is_instance(x):
                raise Refusal(f"copies a {type(x).__name__} by its own method")
        if isinstance(x, set):
            return session.run(set, x)
        if rows_in(x) or (contents := session.outside.parts(x)) is None:
            return _list(session, x) if rows_in(x) else x
        shell, children = contents
        made = shell.build([intrinsic(session, child) if is_deep else child for child in children])
        return made if isinstance(made, tuple) else session.heap.own(made)

    return intrinsic


def _register_families() -> None:
    table: dict[Any, Intrinsic] = {
        len: seq.length,
        bool: lambda session, x=False: operators.truth(session, x),
        type: attributes.type_of,
        setattr: attributes.set_attribute,
        object.__setattr__: attributes.store_attribute,
        operator.getitem: seq.get_item,
        operator.contains: operators.contains,
        operator.not_: lambda session, x: control.negate(session, operators.truth(session, x)),
        operator.index: lambda session, x: x if _is_staged_int(x) else operator.index(x),
        copy.copy: _copying(is_deep=False),
        copy.deepcopy: _copying(is_deep=True),
        math.isnan: functools.partial(_predicate, math.isnan, ops.isnan),
        math.isfinite: functools.partial(_predicate, math.isfinite, ops.isfinite),
    }
    replaced = {
        builtins: "sum any all map filter hasattr",
        math: "fsum prod",
        functools: "reduce",
        itertools: "accumulate chain islice pairwise product starmap",
        dataclasses: "replace",
    }
    for module, names in replaced.items():
        table |= {getattr(module, name): _traced(getattr(prelude, name)) for name in names.split()}
    for function in (min, max, divmod, math.floor, math.ceil, math.isinf, math.isclose):
        table[function] = _traced_if_staged(function, getattr(prelude, function.__name__))
    for name, staged in _MATH.items():
        table[getattr(math, name)] = functools.partial(_math, staged, getattr(math, name))
    for op in operators.BINARY.values():
        table[op.function] = lambda session, a, b, op=op: operators.binary(session, op, a, b)
    for op in (*operators.UNARY.values(), operators.ABSOLUTE):
        table[op.function] = lambda session, x, op=op: operators.unary(session, op, x)
    table |= {f: _pure(f) for f in (str, repr, format, complex, chr, ord, bin, hex)}
    table |= {f: _gathering(f) for f in (set, frozenset)}
    table |= {f: _arranging(f) for f in (itertools.combinations, itertools.permutations)}
    inert = (slice, super, callable, issubclass, functools.partial, dataclasses.is_dataclass)
    table |= {f: _as_it_is(f) for f in (*inert, operator.itemgetter, operator.attrgetter)}
    _INTRINSICS.update({id(function): intrinsic for function, intrinsic in table.items()})


_register_families()
