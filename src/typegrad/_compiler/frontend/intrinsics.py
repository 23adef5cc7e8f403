"""The functions of Python's own library that tracing knows, and what it does for each."""

import bisect
import builtins
import collections
import copy
import dataclasses
import functools
import itertools
import math
import operator
import types
import typing
from collections.abc import Callable
from typing import Any

import numpy as np

from typegrad._compiler.frontend import (
    attributes,
    control,
    copying,
    iterators,
    lists,
    numeric,
    objects,
    operators,
    prelude,
    scalars,
    sorting,
)
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.iteration import Cursor, Indexed
from typegrad._compiler.frontend.keys import key_of
from typegrad._compiler.frontend.layouts import rows_in
from typegrad._compiler.frontend.session import Session
from typegrad._ops import elementwise as ops

Intrinsic = Callable[..., Any]  # Takes the session, and then the arguments of the call.


def intrinsic_for(function: Any) -> Intrinsic | None:
    if isinstance(function, np.ufunc):
        return functools.partial(scalars.ufunc, function)
    if isinstance(function, types.BuiltinMethodType) and isinstance(function.__self__, type):
        return _CLASS_METHODS.get((function.__self__, function.__name__))
    return _INTRINSICS.get(id(function))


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


def _counting(function: Any, replacement: Any) -> Intrinsic:
    """For a function whose results soon outgrow machine code's integers."""

    def intrinsic(session: Session, /, *args: Any) -> Any:
        are_whole = all(type(x) is int or iterators.is_staged_int(x) for x in args)
        if are_whole and session.is_moving(args) and not session.options.thorough:
            return session.run(replacement, *args)
        return numeric.evaluate(session, function, args)

    return intrinsic


def _list(session: Session, items: Any = ()) -> Any:
    if rows_in(items):
        return lists.copied(session, items)
    if isinstance(items, list | tuple | range):
        return session.heap.own(seq.elements(session, items))
    return seq.collect(session, seq.iterate(session, items), list)


def _tuple(session: Session, items: Any = ()) -> Any:
    return tuple(seq.elements(session, items))


def _dict(session: Session, items: Any = (), /, **named: Any) -> Any:
    if isinstance(items, dict):
        return session.heap.own(dict(operators.shallow(session, items), **named))
    pairs = (seq.elements(session, pair) for pair in seq.elements(session, items))
    return session.heap.own({key_of(session, key): value for key, value in pairs} | named)


def _ordered_dict(session: Session, /, *args: Any, **named: Any) -> Any:
    return session.heap.own(collections.OrderedDict(_dict(session, *args, **named)))


def _default_dict(session: Session, factory: Any = None, /, *args: Any, **named: Any) -> Any:
    return session.heap.own(collections.defaultdict(factory, _dict(session, *args, **named)))


def _gathering(cls: Any) -> Intrinsic:
    def intrinsic(session: Session, items: Any = ()) -> Any:
        return session.received(cls(key_of(session, x) for x in seq.elements(session, items)))

    return intrinsic


def _isinstance(session: Session, x: Any, classes: Any) -> bool:
    if isinstance(x, Cursor | Indexed):
        return isinstance(iter(()) if isinstance(x, Cursor) else range(0), classes)
    options = classes if isinstance(classes, tuple) else (classes,)
    has_protocol = any(typing.Protocol in getattr(c, "__bases__", ()) for c in options)
    if has_protocol and session.outside.source(x):
        return bool(session.outside.ask(isinstance, x, classes))  # That looks at its attributes.
    cls = attributes.type_of(session, x)
    return isinstance(x, classes) if cls is type(x) else issubclass(cls, classes)


def _getattr(session: Session, owner: Any, name: str, *default: Any) -> Any:
    if default:
        return session.run(prelude.attribute_or, owner, name, *default)
    return attributes.get_attribute(session, owner, name)


def _new(session: Session, cls: type) -> Any:
    return session.heap.own(object.__new__(cls))


def _update_wrapper(session: Session, wrapper: Any, wrapped: Any, **options: Any) -> Any:
    session.heap.will_change(wrapper)
    return functools.update_wrapper(wrapper, wrapped, **options)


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


def _table() -> dict[Any, Intrinsic]:
    table: dict[Any, Intrinsic] = {
        range: iterators.range_of,
        iter: iterators.iterator,
        next: iterators.advance,
        enumerate: iterators.enumerated,
        reversed: iterators.backwards,
        zip: iterators.zipped,
        itertools.count: iterators.count_from,
        itertools.pairwise: iterators.pairwise,
        itertools.repeat: iterators.repeated,
        itertools.combinations: iterators.combinations,
        itertools.permutations: functools.partial(iterators.arranged, itertools.permutations),
        itertools.combinations_with_replacement: functools.partial(
            iterators.arranged, itertools.combinations_with_replacement
        ),
        float: scalars.as_float,
        int: scalars.as_int,
        math.trunc: scalars.as_int,
        round: scalars.rounded,
        pow: scalars.power,
        len: seq.length,
        list: _list,
        tuple: _tuple,
        dict: _dict,
        collections.OrderedDict: _ordered_dict,
        collections.defaultdict: _default_dict,
        sorted: sorting.sorted_list,
        isinstance: _isinstance,
        getattr: _getattr,
        functools.update_wrapper: _update_wrapper,
        dataclasses.fields: _fields,
        bool: lambda session, x=False: operators.truth(session, x),
        type: attributes.type_of,
        vars: lambda session, x: attributes.get_attribute(session, x, "__dict__"),
        itertools.zip_longest: iterators.zipped_longest,
        setattr: attributes.set_attribute,
        object.__setattr__: attributes.store_attribute,
        operator.getitem: seq.get_item,
        operator.contains: operators.contains,
        operator.is_: operators.identical,
        prelude.is_surely: lambda session, a, b: a is b or session.outside.are_same(a, b),
        operator.not_: lambda session, x: control.negate(session, operators.truth(session, x)),
        operator.index: lambda session, x: x if iterators.is_staged_int(x) else operator.index(x),
        copy.copy: lambda session, x: copying.copied(session, x, None),
        copy.deepcopy: lambda session, x: copying.copied(session, x, {}),
        math.isnan: functools.partial(scalars.predicate, math.isnan, ops.isnan),
        math.isfinite: functools.partial(scalars.predicate, math.isfinite, ops.isfinite),
    }
    replaced = {
        builtins: "sum any all map filter hasattr",
        math: "fsum prod",
        functools: "reduce",
        collections: "deque",
        bisect: "bisect_left bisect_right",
        itertools: "accumulate chain cycle dropwhile islice product starmap takewhile",
        dataclasses: "replace",
    }
    for module, names in replaced.items():
        table |= {getattr(module, name): _traced(getattr(prelude, name)) for name in names.split()}
    for function in (min, max, divmod, math.floor, math.ceil, math.isinf, math.isclose):
        table[function] = _traced_if_staged(function, getattr(prelude, function.__name__))
    table |= {f: functools.partial(scalars.math_function, f) for f in scalars.STAGED_MATH}
    for op in operators.BINARY.values():
        table[op.function] = lambda session, a, b, op=op: operators.binary(session, op, a, b)
    for op in (*operators.UNARY.values(), operators.ABSOLUTE):
        table[op.function] = lambda session, x, op=op: operators.unary(session, op, x)
    table |= {f: _pure(f) for f in (str, repr, format, complex, chr, ord, bin, hex)}
    table |= {f: _gathering(f) for f in (set, frozenset)}
    table |= {f: _counting(f, getattr(prelude, f.__name__)) for f in (math.factorial, math.comb)}
    inert = (slice, super, callable, issubclass, functools.partial, dataclasses.is_dataclass)
    table |= {f: _as_it_is(f) for f in (*inert, operator.itemgetter, operator.attrgetter)}
    return table


# By id, since whatever is called need not be hashable.
_INTRINSICS = {id(function): intrinsic for function, intrinsic in _table().items()}
# These are made anew each time that they are looked up.
_CLASS_METHODS: dict[tuple[type, str], Intrinsic] = {
    (dict, "fromkeys"): _traced(prelude.fromkeys),
    (itertools.chain, "from_iterable"): _traced(prelude.flattened),
    (object, "__new__"): _new,
}
