"""Reads the world outside the traced function, and keeps the guards that each read calls for.

Typed values and floats become inputs of the machine code. Plain constants are guarded by value.
Lists, dicts, arrays and other objects stay themselves, and are guarded only as far as they are
looked into. Code that is not traced never gets them: it gets a `snapshot`.
"""

import functools
import operator
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.generality import Generality
from typegrad._compiler.frontend.origins import (
    Applied,
    Attribute,
    Fixed,
    Guard,
    Origin,
    Test,
    ancestry,
    describe,
    item,
)
from typegrad._compiler.frontend.signals import Refusal, UnderTransform
from typegrad._core.staging import Stage, unstaged
from typegrad._core.tracing import BOOL, FLOAT32, FLOAT64, INT, Raw, Spec, Tracer
from typegrad._ops.shaping import transpose
from typegrad._transforms.base import Transformed
from typegrad._trees.containers import Shell
from typegrad._values import kinds
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Value, wrap
from typegrad._values.convert import real_data
from typegrad._values.standins import Number, StagedArray

T = TypeVar("T")

_LARGEST_ORIGIN = 200  # Longer chains of operations on outside values are not redone per call.
_FIXED_TYPES = (
    type,
    types.ModuleType,
    types.BuiltinFunctionType,
    types.MethodDescriptorType,
    types.WrapperDescriptorType,
    types.CodeType,
    property,
    np.ufunc,
)


class Source(NamedTuple):
    """How to get something at each call, and what it is in this one."""

    origin: Origin
    value: Any


class Outside:
    def __init__(self, stage: Stage, generality: Generality) -> None:
        self.stage = stage
        self.guards: dict[Guard, None] = {}
        self.inputs: dict[Origin, Tracer] = {}
        self.generality = generality
        self._read: dict[Origin, Any] = {}
        # By id, with the object itself, which must outlive its id.
        self._sources: dict[int, tuple[Source, Any]] = {}
        self._keys: dict[Origin, Any] = {}
        self._first_keys: dict[Value, Value] = {}  # One typed value may have several stand-ins.
        self._tuples: dict[int, Source] = {}  # By the ids of their stand-ins, which `_read` keeps.

    def source(self, x: Any) -> Source | None:
        """Where `x` comes from, if it is from outside or computed only from what is."""
        entry = self._sources.get(id(x._raw if isinstance(x, Number) else x))
        return entry[0] if entry else None

    def original(self, x: Any) -> Source | None:
        """As `source`, but also for a tuple, which otherwise counts as the function's own."""
        return self.source(x) or self._tuples.get(id(x))

    def are_same(self, a: Any, b: Any) -> bool:
        """Whether two stand-ins stand for one outside object, under a guard."""
        return bool(self.original(a) and self.original(b) and self.ask(operator.is_, a, b))

    def as_key(self, x: Any, source: Source) -> Any:
        """The first stand-in for a key that `x` equals. `all_guards` holds the keys to that."""
        hash(source.value)  # It may raise, and must do so here.
        self._keys[source.origin] = source.value
        return self._first_keys.setdefault(source.value, x) if isinstance(x, Value) else x

    def all_guards(self) -> list[Guard]:
        """To be asked once tracing has ended."""
        if len(self._keys) > 1 and not all(isinstance(key, Fixed) for key in self._keys):
            origin = Applied(_equal_keys, tuple(self._keys), label="which keys are equal")
            self.guard(origin, Test.EQUALS, _equal_keys(*self._keys.values()))
        return list(self.guards)

    def guard(self, origin: Origin, test: Test, expected: Any) -> None:
        if not isinstance(origin, Fixed) or objects.is_array(expected) or type(expected) is set:
            self.guards[Guard(origin, test, Fixed(expected))] = None

    def pin(self, source: Source) -> Any:
        """Guard something by value, and give that value."""
        origin, value = source
        if type(value) in (set, np.ndarray) or isinstance(value, np.void):
            value = value.copy()
        elif isinstance(value, Value):
            self.guard(origin, Test.IS, value)
            return value
        elif not isinstance(value, tuple) and not objects.is_plain(value):
            raise Refusal(f"hands a {type(value).__name__} to code that cannot be followed")
        is_unique = value is None or type(value) is bool or objects.has_attributes(value)
        self.guard(origin, Test.IS if is_unique else Test.EQUALS, value)
        return value

    def known(self, tracer: Tracer) -> Raw | None:
        """The contents of a tracer that stands for an outside number, now guarded by value."""
        entry = self._sources.get(id(tracer))
        return None if entry is None else tracer.dtype.type(self.pin(entry[0]))

    def read(self, origin: Origin, value: Any) -> Any:
        """What the traced program sees in place of an outside value."""
        if origin not in self._read:
            self._read[origin] = self._admit(origin, value)
        return self._read[origin]

    def attribute(self, owner: Any, name: str, label: str = "") -> Any:
        """Read an attribute of an outside object, or of a class or module."""
        base = self.source(owner) or Source(Fixed(owner), owner)
        value = self._attempt(getattr, [base, Source(Fixed(name), name)], {})
        return self.read(Attribute(base.origin, name, label), value)

    def apply(
        self,
        function: Callable[..., Any],
        sources: Sequence[Source],
        keywords: Mapping[str, Source] = types.MappingProxyType({}),
        label: str = "",
    ) -> Any:
        """Read the result of a pure function, which is applied anew before each run."""
        value = self._attempt(function, sources, keywords)
        return self.read(_applied(function, sources, keywords, label), value)

    def ask(self, question: Callable[..., Any], *subjects: Any, label: str = "") -> Any:
        """The plain answer to a question about outside objects, guarded by value."""
        sources = [self.original(x) or Source(Fixed(x), x) for x in subjects]
        answer = self._attempt(question, sources, {})
        return self.pin(Source(_applied(question, sources, {}, label), answer))

    def derived(self, result: T, function: Callable[..., Any], *operands: Any) -> T:
        """Remember how a staged number follows from outside ones, in case Python needs it."""
        if isinstance(result, Number) and self.source(result) is None:
            sources = [
                self.source(x) if isinstance(x, objects.HOLDERS) else Source(Fixed(x), x)
                for x in operands
            ]
            found = [source for source in sources if source is not None]
            if len(found) == len(sources) and is_small(found):
                try:
                    with np.errstate(all="ignore"):
                        value = function(*(source.value for source in found))
                except (ArithmeticError, ValueError):
                    return result
                if not isinstance(value, complex):
                    self._track(result._raw, Source(_applied(function, found, {}), value))
        return result

    def compute(self, function: Callable[..., Any], *operands: Any) -> Any:
        """Apply an operator to numbers, some of which may be staged."""
        return self.derived(function(*operands), function, *operands)

    def parts(self, x: Any) -> tuple[Shell, Sequence[Any]] | None:
        """One level of a container or instance, which may be an outside one."""
        contents, source = objects.opened(x), self.source(x)
        if contents is None or source is None:
            return contents
        shell, children = contents
        if shell.is_record:
            self._guard_attribute_count(source)
            return shell, [self.attribute(x, name) for name in shell.keys]
        self.ask(tuple if isinstance(x, dict) else len, x)
        for key in objects.instances_in(tuple(x) if isinstance(x, dict) else ()):
            self.as_key(self.read(Fixed(key), key), Source(Fixed(key), key))
        if shell.extras is not None:
            shell = shell._replace(extras=self.attribute(x, "default_factory"))
        pairs = zip(shell.keys, children)
        return shell, [self.read(item(source.origin, key), child) for key, child in pairs]

    def with_checked_shape(self, x: Any) -> Any:
        """`x`, or for an outside array its input, whose shape the machine code checks."""
        source = self.source(x)
        return StagedArray(self.array(source)) if source and _is_native(x) else x

    def array(self, source: Source) -> Raw:
        """An input for what an outside array or pandas object holds."""
        origin, value = source
        if not _is_native(value):
            origin, value = Applied(as_array, (origin,)), as_array(value)
        return self._input(origin, value)

    def _guard_attribute_count(self, source: Source) -> None:
        """A copy of an object would lack an attribute that it gains later."""
        cls = type(source.value)
        if cls.__dictoffset__:
            origin: Origin = Attribute(source.origin, "__dict__")
            names = vars(source.value).keys()
            if cached := objects.cached_properties(cls):
                origin, names = Applied(cached.union, (origin,)), cached.union(names)
            self.guard(Applied(len, (origin,)), Test.EQUALS, len(names))

    def _track(self, x: Any, source: Source) -> Any:
        self._sources[id(x)] = source, x
        return x

    def _attempt(
        self,
        function: Callable[..., Any],
        sources: Sequence[Source],
        keywords: Mapping[str, Source],
    ) -> Any:
        try:
            named = {name: source.value for name, source in keywords.items()}
            with unstaged():
                return function(*(source.value for source in sources), **named)
        except Exception as error:
            # The program may catch the error, and must then meet it at every call.
            attempt = _applied(_error_of, [Source(Fixed(function), function), *sources], keywords)
            self.guard(attempt, Test.IS, type(error))
            raise

    def _admit(self, origin: Origin, value: Any) -> Any:
        if isinstance(value, objects.HOLDERS) and isinstance(value._raw, Tracer):
            if value._raw.trace.level < self.stage.level:
                raise UnderTransform
            return value
        if isinstance(value, Value):
            return self._typed(origin, value)
        if self.generality.is_input(origin, value):
            return self._number(origin, value)
        if objects.is_plain(value) and not isinstance(value, np.void):  # That is a view of a row.
            return self.pin(Source(origin, value))
        if _is_remade(value) and self.source(value) is None:
            return self._transformed(origin, value)
        if _keeps_identity(value):
            self.guard(origin, Test.IS, value)
            return self._track(value, Source(Fixed(value), value))
        if earlier := self.source(value):
            self.guards[Guard(origin, Test.IS, earlier.origin)] = None
            return value
        self.guard(origin, Test.HAS_TYPE, type(value))
        if isinstance(value, tuple | types.MethodType | functools.partial):
            return self._rebuilt(origin, value)
        return self._track(value, Source(origin, value))

    def _rebuilt(self, origin: Origin, value: Any) -> Any:
        """An immutable object around what is read from its parts."""

        def part(name: str) -> Any:
            return self.read(Attribute(origin, name), getattr(value, name))

        if isinstance(value, types.MethodType):
            return types.MethodType(part("__func__"), part("__self__"))
        if isinstance(value, functools.partial):
            shell, keywords = self.parts(part("keywords")) or (Shell(dict, ()), ())
            made = functools.partial(part("func"), *part("args"), **shell.build(keywords))
            return self._track(made, Source(origin, value))
        self.guard(Applied(len, (origin,)), Test.EQUALS, len(value))
        items = [self.read(item(origin, i), x) for i, x in enumerate(value)]
        made = tuple.__new__(type(value), items)
        for name in getattr(value, "__dict__", ()):
            vars(made)[name] = part(name)
        if items:
            self._tuples[id(made)] = Source(origin, value)
        return made

    def _transformed(self, origin: Origin, value: Transformed) -> Any:
        """The result of a transform is guarded by its parts, as `grad(f)` is often made anew."""
        self.guard(Applied(_recipe, (origin,)), Test.EQUALS, _recipe(value))
        function = self.read(Attribute(origin, "function"), value.function)
        if function is not value.function:
            return value.around(function)
        return self._track(value, Source(origin, value))

    def _typed(self, origin: Origin, value: Value) -> Any:
        self.guard(origin, Test.HAS_TYPE, type(value))
        raw = self._input(Attribute(origin, "_raw"), value._raw)
        if isinstance(value, kinds.Mask):
            self.guard(Attribute(origin, "_kind"), Test.IS, value._kind)
            standin = as_mask(value._kind, raw)
        else:
            standin = wrap(type(value), raw)
        return self._track(standin, Source(origin, value))

    def _number(self, origin: Origin, value: Any) -> Number:
        self.guard(origin, Test.HAS_TYPE, type(value))
        raw = np.int64(value) if isinstance(value, np.integer) else np.asarray(value)[()]
        is_narrow = isinstance(value, np.integer) and value.dtype != INT
        tracer = self._input(Applied(operator.index, (origin,)) if is_narrow else origin, raw)
        return Number(self._track(tracer, Source(origin, value)))

    def _input(self, origin: Origin, raw: Raw) -> Raw:
        """A new input, in the layout that the machine code takes, seen as `raw` is."""
        if isinstance(raw, np.ndarray) and not (raw.flags.c_contiguous and raw.flags.aligned):
            if raw.flags.f_contiguous and raw.flags.aligned:
                flipped = self._input(Attribute(origin, "T"), raw.T)
                with self.stage:
                    return transpose(flipped, range(raw.ndim)[::-1])
            origin = Applied(_contiguous, (origin,), label=describe(origin))
        elif isinstance(raw, np.ndarray) and not raw.ndim:
            origin, raw = item(origin, ()), raw[()]
        if origin not in self.inputs:
            name = describe(origin) if self.generality.arguments else None
            self.inputs[origin] = self.stage.input(Spec(raw.shape, raw.dtype), raw, name)
        return self.inputs[origin]


class OutsideArray(StagedArray):
    """An outside array in a snapshot. It becomes an input only if its contents are used."""

    def __init__(self, outside: Outside, source: Source) -> None:
        self._outside = outside
        self._source = source

    @functools.cached_property
    def _raw(self) -> Raw:
        return self._outside.array(self._source)


def is_small(sources: Sequence[Source]) -> bool:
    return sum(1 for source in sources for _ in ancestry(source.origin)) < _LARGEST_ORIGIN


def _applied(
    function: Callable[..., Any],
    sources: Sequence[Source],
    keywords: Mapping[str, Source],
    label: str = "",
) -> Applied:
    named = tuple((name, source.origin) for name, source in keywords.items())
    return Applied(function, tuple(source.origin for source in sources), named, label)


def _equal_keys(*keys: Any) -> list[int]:
    """For each key, the place of the first that equals it."""
    places: dict[Any, int] = {}
    return [places.setdefault(key, place) for place, key in enumerate(keys)]


def _recipe(transformed: Transformed) -> tuple[Any, ...]:
    return transformed.maker, transformed.is_method, *transformed.options.items()


def _is_remade(value: Any) -> bool:
    """Whether `value` is a transform's result that its recipe and its function determine."""
    if not isinstance(value, Transformed) or value.is_method:
        return False
    options = [x if type(x) is tuple else (x,) for x in value.options.values()]
    return all(objects.is_plain(part) for option in options for part in option)


def _keeps_identity(value: Any) -> bool:
    """Whether another object in its place means other code. Closures are made again and again."""
    if isinstance(value, types.BuiltinMethodType):
        return isinstance(value.__self__, types.ModuleType | type | None)
    if isinstance(value, _FIXED_TYPES) or objects.is_library(value):
        return True
    if isinstance(value, types.FunctionType):
        is_nested = "<" in value.__code__.co_qualname
        if not is_nested or objects.is_generated(value.__code__):
            return True
    is_function = isinstance(value, types.FunctionType | type(np.mean))
    return is_function and objects.package_of(value) in objects.NUMERIC_PACKAGES


def _error_of(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> type | None:
    try:
        function(*args, **keywords)
    except Exception as error:
        return type(error)
    return None


def _is_native(x: Any) -> bool:
    return type(x) is np.ndarray and x.dtype in (FLOAT64, FLOAT32, INT, BOOL)


def _contiguous(array: Any) -> Any:
    return np.require(array, requirements=["C", "A"]) if isinstance(array, np.ndarray) else array


def as_array(data: Any) -> Any:
    """Array-like data in one of the dtypes of the machine code."""
    if not isinstance(data, np.ma.MaskedArray):
        array = np.asarray(data)
        if array.dtype in (FLOAT64, FLOAT32, BOOL):
            return array
        if array.dtype.kind in "iu" and (np.can_cast(array.dtype, INT) or (array < 2**63).all()):
            return array.astype(INT, copy=False)
    return real_data(data, None, "an array")
