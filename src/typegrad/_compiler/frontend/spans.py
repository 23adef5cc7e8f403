"""Slices whose length only a run will know, such as `x[:i]` in a loop.

A span is the whole vector and the bounds of the part that counts. Elementwise work is done on the
whole, and a reduction leaves out the rest. Any other use needs the length, so the loop is unrolled.
"""

import dataclasses
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

import typegrad
from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.layouts import LONGEST
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import NeedsValue
from typegrad._core.tracing import INT, Raw
from typegrad._functions import elementwise, transcendental
from typegrad._ops import elementwise as ops
from typegrad._ops.checks import check
from typegrad._values import kinds
from typegrad._values.base import wrap
from typegrad._values.selection import moving_length
from typegrad._values.standins import Number, Terms, terms_of

_ELEMENTWISE = (
    *(getattr(module, name) for module in (elementwise, transcendental) for name in module.__all__),
    *(typegrad.relu, typegrad.sigmoid, typegrad.log_sigmoid, typegrad.softplus),
)
# What stands for the elements outside a span, in the reductions that have such a number.
_NEUTRAL: dict[Any, float] = {
    operator.matmul: 0.0,
    typegrad.dot: 0.0,
    typegrad.linalg.norm: 0.0,
    typegrad.logsumexp: -math.inf,
}


def needs_length(*_: object) -> NoReturn:
    raise NeedsValue("the length of a slice is known only at run time")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Span:
    whole: Any
    start: Raw
    stop: Raw
    bounds: object  # As they were written. Spans with equal bounds line up.
    usual_length: int  # That of `x[i : i + 3]` where no end cuts it short. Otherwise 0.

    __getattr__ = __getitem__ = __len__ = __bool__ = needs_length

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
        fits = ops.equal(self.length._raw, self.usual_length)
        check(fits, error=ValueError, message="a slice is too short for the other operand")
        start = Number(self.start, LONGEST)
        return self.whole[start : start + self.usual_length]

    def filled(self, outside: float) -> Any:
        if not isinstance(self.whole, kinds.Differentiable):
            needs_length()
        raw, places = self.whole._raw, np.arange(self.whole.shape[0])
        inside = ops.less_equal(self.start, places) & ops.less(places, self.stop)
        return wrap(type(self.whole), ops.where(inside, raw, raw.dtype.type(outside)))

    def sum(self) -> Any:
        return self.filled(0.0).sum()

    def prod(self) -> Any:
        return self.filled(1.0).prod()

    def mean(self) -> Any:
        return self.sum() / self.length

    def max(self) -> Any:
        return self._occupied().filled(-math.inf).max()

    def min(self) -> Any:
        return self._occupied().filled(math.inf).min()

    def _occupied(self) -> "Span":
        check(ops.less(self.start, self.stop), error=ValueError, message="a slice is empty")
        return self


def sliced(x: Any, key: Any) -> Span | None:
    """`x[key]` as a span, if it is a vector and the key's one slice has a staged bound."""
    parts = key if isinstance(key, tuple) else (key,)
    slices = [part for part in parts if not _is_integer(part)]
    if len(parts) != x.ndim or len(slices) != 1 or not isinstance(cut := slices[0], slice):
        return None
    ends = (cut.start, cut.stop)
    are_whole = all(end is None or _is_integer(end) for end in ends)
    if cut.step is not None or not are_whole:
        return None
    whole = x[tuple(slice(None) if part is cut else part for part in parts)]
    size = len(whole)
    first, last = (default if end is None else end for end, default in zip(ends, (0, size)))
    start = _clipped(first, size)
    stop = ops.maximum(start, _clipped(last, size))
    bounds = (size, _nonzero_terms(first), _nonzero_terms(last))
    return Span(whole, start, stop, bounds, moving_length(cut))


def apply(function: Callable[..., Any], args: Sequence[Any]) -> Any:
    """An operator or an elementwise function, of spans that line up and of scalars."""
    spans = [x for x in args if isinstance(x, Span)]
    others = [x for x in args if not isinstance(x, Span)]
    if any(isinstance(x, kinds.Differentiable) and x.shape for x in others):
        result = function(*(x.as_vector() if isinstance(x, Span) else x for x in args))
        # The product of a column and a row fits whatever their lengths.
        return needs_length() if function is operator.matmul and result.ndim > 1 else result
    if any(span.bounds != spans[0].bounds for span in spans):
        needs_length()
    if function in _NEUTRAL:
        given = needs_length() if others else (span.filled(_NEUTRAL[function]) for span in spans)
        return result if not (result := function(*given)).shape else needs_length()
    if not all(isinstance(x, (kinds.Scalar, *objects.NUMBERS)) for x in others):
        needs_length()
    whole = function(*(x.whole if isinstance(x, Span) else x for x in args))
    return dataclasses.replace(spans[0], whole=whole)


def call(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """One of typegrad's functions, or a method of a span, with a span among its arguments."""
    if keywords:
        needs_length()
    if len(args) == 1 and function in (Span.sum, Span.prod, Span.mean, Span.max, Span.min):
        return function(*args)
    is_known = function in _ELEMENTWISE or function in _NEUTRAL
    return apply(function, args) if is_known else needs_length()


def _is_integer(x: Any) -> bool:
    return x.python_type is int if isinstance(x, Number) else type(x) is int and abs(x) < LONGEST


def _nonzero_terms(end: Any) -> Terms:
    return {x: factor for x, factor in terms_of(end).items() if factor}


def _clipped(end: Any, size: int) -> Raw:
    """A slice's bound as a position, by Python's rule."""
    raw = end._raw if isinstance(end, Number) else as_dtype(end, INT)
    return ops.where(ops.less(raw, 0), ops.maximum(raw + size, 0), ops.minimum(raw, size))
