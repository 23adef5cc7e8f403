"""Slices whose length only a run will know, such as `x[:i]` in a loop.

A span is the whole vector and the bounds of the part that counts. Elementwise work is done on the
whole, and a reduction leaves out the rest. Any other use needs the length, so the loop is unrolled.

A *free* span can also be cut again, meet or join others, and pass from one iteration to the next.
That costs more at run time than unrolling, so only loops too long for that make free spans.
"""

import dataclasses
import functools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

import typegrad
from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.objects import LONGEST
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import NeedsValue
from typegrad._core.tracing import INT, DType, Raw, filled
from typegrad._functions import elementwise, transcendental
from typegrad._ops import elementwise as ops
from typegrad._ops.checks import check
from typegrad._ops.indexing import run_of, take
from typegrad._ops.logistic import difference
from typegrad._ops.shaping import total
from typegrad._ops.slicing import concatenate
from typegrad._values import kinds
from typegrad._values.access import At
from typegrad._values.base import wrap
from typegrad._values.selection import moving_length
from typegrad._values.standins import Number, Terms, terms_of

_ELEMENTWISE = (
    *(getattr(module, name) for module in (elementwise, transcendental) for name in module.__all__),
    *(typegrad.relu, typegrad.sigmoid, typegrad.log_sigmoid, typegrad.softplus),
)
_IGNORE_ZEROS = (operator.matmul, typegrad.dot, typegrad.linalg.norm)
_MOST_JOINS = 16  # Joining two slices of a span doubles its whole.


def needs_length(*_: object) -> NoReturn:
    raise NeedsValue("the length of a slice is known only at run time")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Span:
    whole: Any
    start: Raw
    stop: Raw
    bounds: object  # As they were written. Spans with equal bounds line up.
    is_free: bool
    usual_length: int = 0  # That of `x[i : i + 3]` where no end cuts it short.
    joins: int = 0  # Each has put two wholes end to end, however short the spans were.

    __getattr__ = __len__ = __bool__ = needs_length

    @staticmethod
    def of(vector: Any, *, is_free: bool) -> "Span":
        return Span(vector, np.int64(0), np.int64(len(vector)), len(vector), is_free)

    def __getitem__(self, key: Any) -> Any:
        if not self.is_free:
            needs_length()
        if _is_integer(key):
            length = self.length._raw
            position = _from_start(key, length)
            is_inside = ops.less_equal(0, position) & ops.less(position, length)
            check(is_inside, error=IndexError, message="an index is out of range")
            return self.at_position(Number(position, LONGEST))
        if not isinstance(key, slice):
            needs_length()
        if key.start is key.stop is None and type(key.step) is int and key.step == -1:
            size = len(self.whole)
            return self.between(size - self.stop, size - self.start, whole=self.whole[key])
        return self.cut(key) if _can_cut(key) else needs_length()

    def cut(self, key: slice) -> "Span":
        first = 0 if key.start is None else key.start
        last = len(self.whole) if key.stop is None else key.stop
        length = self.length._raw
        start, stop = (self.start + _clipped(end, length) for end in (first, last))
        bounds = (self.bounds, _nonzero_terms(first), _nonzero_terms(last))
        stop = ops.maximum(start, stop)
        return self.between(start, stop, bounds=bounds, usual_length=moving_length(key))

    def between(self, start: Raw, stop: Raw, **changes: Any) -> "Span":
        """With other bounds, which by default line up with no others."""
        changes = {"bounds": object(), "usual_length": 0, **changes}
        return dataclasses.replace(self, start=start, stop=stop, **changes)

    @property
    def length(self) -> Number:
        return Number(self.stop - self.start, LONGEST)

    @property
    def T(self) -> "Span":
        return dataclasses.replace(self, whole=self.whole.T)

    def at_position(self, i: Any) -> Any:
        return self.whole[Number(self.start, LONGEST) + i]

    def as_vector(self) -> Any:
        """For use with another vector, which a span of an unusual length would not fit."""
        if not 0 < self.usual_length <= len(self.whole):
            needs_length()
        return self.of_length(self.usual_length)

    def of_length(self, length: int) -> Any:
        """As a vector. A run in which it has another length fails."""
        fits = ops.equal(self.length._raw, length)
        check(fits, error=ValueError, message="a slice is too short for the other operand")
        start = Number(self.start, LONGEST)
        return self.whole[start : start + length]

    def within(self, size: int) -> "Span":
        """With a whole of this size. A run in which it does not fit fails."""
        raw = self.whole._raw
        if size >= raw.shape[0]:
            missing = size - raw.shape[0]
            raw = concatenate([raw, _padding(missing, raw.dtype)]) if missing else raw
            return dataclasses.replace(self, whole=wrap(type(self.whole), raw))
        length = self.length._raw
        check(ops.less_equal(length, size), error=ValueError, message="a vector outgrew its room")
        return self.between(np.int64(0), length, whole=self._moved(np.int64(0), size))

    def filled(self, outside: float) -> Any:
        if not isinstance(self.whole, kinds.Differentiable):
            needs_length()
        return self.over(self.whole.dtype.type(outside))

    def over(self, outside: Raw) -> Any:
        """The whole vector, with `outside` wherever the span is not."""
        places = np.arange(len(self.whole))
        inside = ops.less_equal(self.start, places) & ops.less(places, self.stop)
        return wrap(type(self.whole), ops.where(inside, self.whole._raw, outside))

    def lined_up_with(self, other: "Span") -> Any:
        """The whole vector, moved so that the span lies where `other` does."""
        if self.bounds == other.bounds:
            return self.whole
        if not (self.is_free and isinstance(self.whole, kinds.Differentiable)):
            needs_length()
        fits = ops.equal(self.length._raw, other.length._raw)
        check(fits, error=ValueError, message="two slices differ in length")
        return self._moved(other.start, len(other.whole))

    def _moved(self, start: Raw, size: int) -> Any:
        margin = _padding(size, self.whole.dtype)
        padded = concatenate([margin, self.whole._raw, margin])
        moved = take(padded, run_of(size + self.start - start, size, padded.shape[0]), axis=0)
        return wrap(type(self.whole), moved)

    def followed_by(self, other: "Span") -> "Span":
        if (joins := self.joins + other.joins + 1) > _MOST_JOINS:
            needs_length()
        whole = typegrad.concatenate([self.whole, other.whole])
        stop = self.stop + other.length._raw
        placed = other.between(self.stop, stop, whole=other._moved(self.stop, len(whole)))
        whole = wrap(type(whole), as_dtype(placed.over(whole._raw)._raw, whole.dtype))
        return self.between(self.start, stop, whole=whole, joins=joins)

    def sum(self) -> Any:
        return self.filled(0.0).sum()

    def prod(self) -> Any:
        return self.filled(1.0).prod()

    def mean(self) -> Any:
        return self.sum() / self.length

    def max(self) -> Any:
        return self._occupied().extreme(kinds.Differentiable.max, -math.inf)

    def min(self) -> Any:
        return self._occupied().extreme(kinds.Differentiable.min, math.inf)

    def extreme(self, reduce: Callable[[Any], Any], outside: float) -> Any:
        """A reduction in which ties share the derivative, and `outside` must not be one of them."""
        raw = self.filled(outside)._raw
        is_tie = ~total(ops.not_equal(raw, outside))
        raised = ops.where(is_tie, difference(raw, outside), raw)
        result = reduce(dataclasses.replace(self, whole=wrap(kinds.CV, raised)).filled(outside))
        return result + wrap(kinds.Scalar, as_dtype(ops.where(is_tie, outside, 0.0), raw.dtype))

    def _occupied(self) -> "Span":
        check(ops.less(self.start, self.stop), error=ValueError, message="a slice is empty")
        return self


@dataclasses.dataclass(frozen=True, eq=False)
class Update:
    """The `x.at[key]` of `x.at[key].set(v)`, where `x[key]` is a span of the vector `x[line]`."""

    x: Any
    line: tuple[Any, ...]
    span: Span

    def set(self, value: Any, /) -> Any:
        return self._put(value, "set")

    def add(self, value: Any, /) -> Any:
        return self._put(value, "add")

    def _put(self, value: Any, method: str) -> Any:
        if isinstance(value, Span):
            value = value.lined_up_with(self.span)
        elif not _is_scalar(value):
            needs_length()
        old = self.span.whole
        new = dataclasses.replace(self.span, whole=getattr(old.at[:], method)(value))
        return self.x.at[self.line].set(new.over(old._raw))


# By their number of arguments.
_METHODS: dict[int, tuple[Any, ...]] = {
    1: (Span.sum, Span.prod, Span.mean, Span.max, Span.min),
    2: (Update.set, Update.add),
}


def attribute(span: Span, name: str) -> Any:
    """What the traced program finds under a name of the vector that `span` stands for."""
    is_known = name == "T" or getattr(Span, name, None) in _METHODS[1]
    return getattr(span, name) if is_known else needs_length()


def sliced(x: Any, key: Any, *, is_free: bool) -> Span | Update | None:
    """`x[key]` as a span, if it is a vector and the key's one slice has a staged bound."""
    value = x._value if isinstance(x, At) else x
    parts = key if isinstance(key, tuple) else (key,)
    slices = [part for part in parts if not _is_integer(part)]
    if len(parts) != value.ndim or len(slices) != 1 or not isinstance(cut := slices[0], slice):
        return None
    if not _can_cut(cut):
        return None
    line = tuple(slice(None) if part is cut else part for part in parts)
    span = Span.of(value[line], is_free=is_free).cut(cut)
    if value is x:
        return span
    return Update(value, line, span) if is_free and not span.usual_length else None


def apply(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """An operator or an elementwise function, of spans that line up and of scalars."""
    spans = [x for x in args if isinstance(x, Span)]
    others = [x for x in args if not isinstance(x, Span)]
    if any(isinstance(x, kinds.Differentiable) and x.shape for x in others):
        result = function(*(x.as_vector() if isinstance(x, Span) else x for x in args))
        # The product of a column and a row fits whatever their lengths.
        return needs_length() if function is operator.matmul and result.ndim > 1 else result
    leader = spans[0]
    wholes = [x.lined_up_with(leader) if isinstance(x, Span) else x for x in args]
    if function in _IGNORE_ZEROS:
        if others:
            needs_length()
        given = (dataclasses.replace(leader, whole=x).filled(0.0) for x in wholes)
        return result if not (result := function(*given)).shape else needs_length()
    if not all(map(_is_scalar, others)):
        needs_length()
    return dataclasses.replace(leader, whole=function(*wholes))


def call(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """One of typegrad's functions, or a method of a span, with a span among its arguments."""
    if keywords:
        needs_length()
    if function in _METHODS.get(len(args), ()):
        return function(*args)
    if function is typegrad.logsumexp and len(args) == 1:
        return args[0].extreme(function, -math.inf)
    is_known = function in _ELEMENTWISE or function in _IGNORE_ZEROS
    return apply(function, args) if is_known else needs_length()


def concatenated(items: Sequence[Any]) -> Span:
    """`concatenate`, for vectors among which there are spans."""
    spans = []
    for x in items:
        vector = x.whole if isinstance(x, Span) and x.is_free else x
        if not isinstance(vector, kinds.CV | kinds.RV):
            needs_length()
        spans.append(x if isinstance(x, Span) else Span.of(x, is_free=True))
    return functools.reduce(Span.followed_by, spans)


def _padding(size: int, dtype: DType) -> Raw:
    """What no result depends on. Most functions and their slopes are finite at 1."""
    return filled((size,), dtype, 1)


def _is_scalar(x: Any) -> bool:
    return isinstance(x, (kinds.Scalar, *objects.NUMBERS))


def _can_cut(key: slice) -> bool:
    return key.step is None and all(x is None or _is_integer(x) for x in (key.start, key.stop))


def _is_integer(x: Any) -> bool:
    return x.python_type is int if isinstance(x, Number) else type(x) is int and abs(x) < LONGEST


def _nonzero_terms(end: Any) -> Terms:
    return {x: factor for x, factor in terms_of(end).items() if factor}


def _from_start(index: Any, length: Raw) -> Raw:
    raw = index._raw if isinstance(index, Number) else as_dtype(index, INT)
    return ops.where(ops.less(raw, 0), raw + length, raw)


def _clipped(end: Any, length: Raw) -> Raw:
    """A slice's bound as a position, by Python's rule."""
    return ops.minimum(ops.maximum(_from_start(end, length), 0), length)
