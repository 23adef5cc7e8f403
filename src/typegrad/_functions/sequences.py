"""Functions for which the order of the elements matters."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Literal, cast, overload

import numpy as np

from typegrad._core.quiet import quietly
from typegrad._core.tracing import Raw
from typegrad._functions.arguments import count, mismatch, one_of, vectors, with_axes
from typegrad._ops import elementwise as ops
from typegrad._ops import ordering, reductions, sequences
from typegrad._ops.checks import check
from typegrad._ops.indexing import take
from typegrad._ops.sequences import head, tail
from typegrad._ops.shaping import flatten, move_axis, total
from typegrad._ops.shortcuts import where_rare
from typegrad._ops.slicing import along
from typegrad._values.base import wrap
from typegrad._values.convert import is_number
from typegrad._values.kinds import CV, RV, Index, M, Scalar, Tensor
from typegrad._values.operands import axis_of, number_raw, promoted, raw_of
from typegrad._values.standins import python_number
from typegrad._values.typevars import Across, C, Down, N, Number, R, ValueT, VectorT, WithAxesT
from typegrad.errors import ShapeError, UsageError

__all__ = [
    "argsort",
    "convolve",
    "cumprod",
    "cumsum",
    "diff",
    "interp",
    "searchsorted",
    "sort",
]


def _along(what: str, function: Callable[[Raw, int], Raw], x: Any, axis: int | None) -> Any:
    """Apply `function` along an axis, or with None to all elements as one vector."""
    raw = with_axes(x, what)
    if axis is None:
        return wrap(RV if isinstance(x, RV) else CV, function(flatten(raw), 0))
    return wrap(type(x), function(raw, axis_of(x, axis, what)))


def _on_last_axis(primitive: Callable[[Raw], Raw]) -> Callable[[Raw, int], Raw]:
    """For a primitive that leaves fewer than two elements as they are."""

    def function(x: Raw, axis: int) -> Raw:
        if x.shape[axis] < 2 or 0 in x.shape:
            return x
        last = len(x.shape) - 1
        if axis == last:
            return primitive(x)
        return move_axis(primitive(move_axis(x, axis, last)), last, axis)

    return function


@overload
def cumsum(x: VectorT, axis: int | None = None) -> VectorT: ...
@overload
def cumsum(x: M[Any, Any] | Tensor, axis: None = None) -> CV[Any]: ...
@overload
def cumsum(x: WithAxesT, axis: int) -> WithAxesT: ...
def cumsum(x: Any, axis: int | None = None) -> Any:
    """Running sums along `axis`, or of all elements, row by row."""
    return _along("cumsum", lambda x, i: reductions.cumsum(x, axis=i, reverse=False), x, axis)


@overload
def cumprod(x: VectorT, axis: int | None = None) -> VectorT: ...
@overload
def cumprod(x: M[Any, Any] | Tensor, axis: None = None) -> CV[Any]: ...
@overload
def cumprod(x: WithAxesT, axis: int) -> WithAxesT: ...
def cumprod(x: Any, axis: int | None = None) -> Any:
    """Running products along `axis`, or of all elements. Zeros do the derivative no harm."""
    return _along("cumprod", _on_last_axis(sequences.cumprod), x, axis)


@overload
def sort(x: WithAxesT, axis: int = -1) -> WithAxesT: ...
@overload
def sort(x: VectorT, axis: None) -> VectorT: ...
@overload
def sort(x: M[Any, Any] | Tensor, axis: None) -> CV[Any]: ...
def sort(x: Any, axis: int | None = -1) -> Any:
    """The elements in ascending order along `axis`, NaN last. Ties share the derivative equally."""
    return _along("sort", _on_last_axis(ordering.sort), x, axis)


def argsort(x: CV[N] | RV[N] | Index[N]) -> Index[N]:
    """The positions that put a vector in ascending order. Ties keep their order."""
    raw = raw_of(x, "argsort", CV, RV, Index)
    return cast("Index[N]", wrap(Index, ordering.argsort(raw, stable=True)))


@overload
def diff(x: CV[Any], n: int = 1, axis: int = -1) -> CV[Any]: ...
@overload
def diff(x: RV[Any], n: int = 1, axis: int = -1) -> RV[Any]: ...
@overload
def diff(x: M[R, C], n: int = 1, axis: Across = -1) -> M[R, Any]: ...
@overload
def diff(x: M[R, C], n: int = 1, *, axis: Down) -> M[Any, C]: ...
@overload
def diff(x: M[R, C], n: int = 1, axis: int = -1) -> M[Any, Any]: ...
@overload
def diff(x: Tensor, n: int = 1, axis: int = -1) -> Tensor: ...
def diff(x: Any, n: int = 1, axis: int = -1) -> Any:
    """Each element minus the one before it along `axis`, `n` times over."""
    raw = with_axes(x, "diff")
    axis = axis_of(x, axis, "diff")
    for _ in range(count(n, "the order of diff")):
        span = range(raw.shape[axis])
        raw = ops.subtract(along(raw, axis, span[1:]), along(raw, axis, span[:-1]))
    return wrap(type(x), raw)


Overlap = Literal["full", "same", "valid"]


@overload
def convolve(a: CV[Any], v: CV[Any] | RV[Any], mode: Overlap = "full") -> CV[Any]: ...
@overload
def convolve(a: RV[Any], v: CV[Any] | RV[Any], mode: Overlap = "full") -> RV[Any]: ...
def convolve(a: Any, v: Any, mode: Overlap = "full") -> Any:
    """The convolution of two vectors.

    It covers every overlap (`"full"`), the middle ones to the length of the longer vector
    (`"same"`), or the complete ones (`"valid"`).
    """
    one_of(mode, "the mode of convolve", "full", "same", "valid")
    left, right = vectors("convolve", a, v)
    shorter, longer = sorted([*left.shape, *right.shape])
    if not shorter:
        raise ShapeError("convolve needs at least one element in each vector")
    result = sequences.convolve(left, right, full=mode != "valid")
    if mode == "same":
        start = (shorter - 1) // 2
        result = along(result, 0, range(start, start + longer))
    return wrap(type(a), result)


def _beside(what: str, tables: list[Raw], *xs: Any) -> list[Raw]:
    """Tables of one precision and further operands, in one that plain numbers have no say in."""
    raws = [number_raw(x, tables[0].dtype) if is_number(x) else raw_of(x, what) for x in xs]
    return promoted([*tables, *raws])


Side = Literal["left", "right"]


@overload
def searchsorted(a: CV[Any] | RV[Any], v: Scalar | Number, side: Side = "left") -> int: ...
@overload
def searchsorted(a: CV[Any] | RV[Any], v: CV[N] | RV[N], side: Side = "left") -> Index[N]: ...
def searchsorted(a: Any, v: Any, side: Side = "left") -> Any:
    """Where `v` would go in the ascending vector `a`: before equal elements, or after them."""
    one_of(side, "the side of searchsorted", "left", "right")
    if not is_number(v):
        raw_of(v, "searchsorted", Scalar, CV, RV)
    table, x = _beside("searchsorted", vectors("searchsorted", a), v)
    found = ordering.search(table, x, right=side == "right")
    return wrap(Index, found) if found.shape else python_number(found)


Limit = Scalar | Number | None


@overload
def interp(
    x: ValueT, xp: CV[N] | RV[N], fp: CV[N] | RV[N], left: Limit = None, right: Limit = None
) -> ValueT: ...
@overload
def interp(
    x: Number, xp: CV[N] | RV[N], fp: CV[N] | RV[N], left: Limit = None, right: Limit = None
) -> Scalar: ...
def interp(x: Any, xp: Any, fp: Any, left: Limit = None, right: Limit = None) -> Any:
    """Linear interpolation at `x` between the points `(xp, fp)`, where `xp` ascends.

    Outside them it gives `left` and `right`, by default the end values. The slope at a knot is
    that of the piece after it, and at the last knot that of the piece before.
    """
    tables = vectors("interp", xp, fp)
    if xp.shape != fp.shape or not xp.size:
        raise mismatch("interp", "xp and fp of one length, which is not 0", xp, fp)
    ends = (fp[0] if left is None else left), (fp[-1] if right is None else right)
    for end in ends:
        if not is_number(end):
            raw_of(end, "the left or right of interp", Scalar)
    result = quietly(_interpolated, *_beside("interp", tables, x, *ends))
    return wrap(Scalar if is_number(x) else type(x), result)


def _interpolated(knots: Raw, values: Raw, x: Raw, left: Raw, right: Raw) -> Raw:
    ascends = ~total(tail(knots) < head(knots))
    check(ascends, error=UsageError, message="interp needs xp in ascending order")
    last = np.int64(knots.shape[0] - 1)
    after = ops.minimum(ops.maximum(ordering.search(knots, x, right=True), 1), last)
    before = ops.maximum(after - 1, 0)
    x0, x1, y0, y1 = (take(table, i, axis=0) for table in (knots, values) for i in (before, after))
    # Measuring from the knot that `x` is on makes the value there exact.
    is_step, on_last, rise = ops.equal(x0, x1), ops.equal(x, x1), y1 - y0
    start, level = where_rare(on_last, x1, x0), where_rare(on_last, y1, y0)
    inside = level + (x - start) / where_rare(is_step, 1.0, x1 - x0) * rise
    has_no_slope = is_step | (ops.equal(x, start) & ~ops.isfinite(rise))
    inside = where_rare(has_no_slope, level, inside)
    return where_rare(x < x0, left, where_rare(x > x1, right, inside))
