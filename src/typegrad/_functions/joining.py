"""Join values, and take them apart."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Never, overload

from typegrad._core.tracing import Raw, Shape
from typegrad._functions.arguments import mismatch, vectors, with_axes
from typegrad._ops import slicing
from typegrad._values.base import describe, wrap
from typegrad._values.convert import integer, is_number, real_data
from typegrad._values.kinds import CV, RV, Index, M, Scalar, Tensor
from typegrad._values.operands import axis_of, by_rank, promoted, raw_of
from typegrad._values.typevars import Across, C, Down, N, Number, Positions, R
from typegrad.errors import KindError, ShapeError

__all__ = ["concatenate", "split", "stack", "stack_columns"]


def _items(xs: Any, what: str) -> list[Any]:
    if type(xs) is not list and not isinstance(xs, Iterable):
        raise KindError(f"{what} takes a list of values, not {describe(xs)}")
    items = list(xs)
    if not items:
        raise ShapeError(f"{what} needs at least one value")
    return items


def _of_one_kind(items: Sequence[Any], what: str) -> list[Raw]:
    raws = promoted([raw_of(x, what) for x in items])
    for x in items:
        if type(x) is not type(items[0]):
            raise KindError(
                f"{what} needs values of one kind, but got {describe(items[0])} and "
                f"{describe(x)}; convert one with .T, reshape or a constructor"
            )
    return raws


# The first overload is for a list whose items a type checker knows nothing of.
@overload
def concatenate(xs: Sequence[Never], axis: int = 0) -> Any: ...
@overload
def concatenate(xs: Iterable[CV[Any]], axis: int = 0) -> CV[Any]: ...
@overload
def concatenate(xs: Iterable[RV[Any]], axis: int = 0) -> RV[Any]: ...
@overload
def concatenate(xs: Iterable[Index[Any]], axis: int = 0) -> Index[Any]: ...
@overload
def concatenate(xs: Iterable[M[Any, C]], axis: Down = 0) -> M[Any, C]: ...
@overload
def concatenate(xs: Iterable[M[R, Any]], axis: Across) -> M[R, Any]: ...
@overload
def concatenate(xs: Iterable[M[Any, Any]], axis: int) -> M[Any, Any]: ...
@overload
def concatenate(xs: Iterable[Tensor], axis: int = 0) -> Tensor: ...
def concatenate(xs: Any, axis: int = 0) -> Any:
    """Join values of one kind along an axis that they have."""
    items = _items(xs, "concatenate")
    first = items[0]
    if isinstance(first, Index) and all(isinstance(x, Index) for x in items):
        raws = [x._raw for x in items]
    else:
        with_axes(first, "concatenate")
        raws = _of_one_kind(items, "concatenate")
    axis, shape = axis_of(first, axis, "concatenate"), raws[0].shape
    others = shape[:axis] + shape[axis + 1 :]
    for x, raw in zip(items, raws):
        if len(raw.shape) != len(shape) or raw.shape[:axis] + raw.shape[axis + 1 :] != others:
            raise mismatch("concatenate", f"equal sizes except along axis {axis}", first, x)
    return wrap(type(first), slicing.concatenate(raws, axis))


def _stacked(items: Sequence[Any], raws: Sequence[Raw], axis: int, what: str) -> Any:
    shape = raws[0].shape
    for x, raw in zip(items, raws):
        if raw.shape != shape:
            raise mismatch(what, "values of one shape", items[0], x)
    rank = len(shape) + 1
    if not -rank <= axis < rank:
        raise ShapeError(f"{what} got axis={axis}, which its result does not have")
    return by_rank(slicing.stack(raws, axis % rank))


@overload
def stack(xs: Sequence[Never], axis: int = 0) -> Any: ...
@overload
def stack(xs: Iterable[Scalar | Number], axis: int = 0) -> CV[Any]: ...
@overload
def stack(xs: Iterable[CV[N]] | Iterable[RV[N]], axis: Down = 0) -> M[Any, N]: ...
@overload
def stack(xs: Iterable[CV[N]] | Iterable[RV[N]], axis: Across) -> M[N, Any]: ...
@overload
def stack(xs: Iterable[CV[N]] | Iterable[RV[N]], axis: int) -> M[Any, Any]: ...
@overload
def stack(xs: Iterable[M[R, C]], axis: Literal[0] = 0) -> Tensor[Any, R, C]: ...
@overload
def stack(xs: Iterable[M[R, C]], axis: int) -> Tensor[Any, Any, Any]: ...
@overload
def stack(xs: Iterable[Tensor], axis: int = 0) -> Tensor: ...
def stack(xs: Any, axis: int = 0) -> Any:
    """Join values of one kind and shape along a new axis: vectors become the rows of a matrix."""
    items, axis = _items(xs, "stack"), integer(axis, "the axis of stack")
    if axis in (0, -1) and all(isinstance(x, Scalar) or is_number(x) for x in items):
        return wrap(CV, real_data(items, None, "stack"))
    return _stacked(items, _of_one_kind(items, "stack"), axis, "stack")


def stack_columns(xs: Iterable[CV[N] | RV[N]]) -> M[N, Any]:
    """The matrix that has these vectors as its columns."""
    items = _items(xs, "stack_columns")
    result: M[N, Any] = _stacked(items, vectors("stack_columns", *items), 1, "stack_columns")
    return result


Parts = int | Sequence[int] | Index[Any] | Positions


@overload
def split(x: CV[Any], indices_or_sections: Parts, axis: int = 0) -> list[CV[Any]]: ...
@overload
def split(x: RV[Any], indices_or_sections: Parts, axis: int = 0) -> list[RV[Any]]: ...
@overload
def split(x: M[R, C], indices_or_sections: Parts, axis: Down = 0) -> list[M[Any, C]]: ...
@overload
def split(x: M[R, C], indices_or_sections: Parts, axis: Across) -> list[M[R, Any]]: ...
@overload
def split(x: M[R, C], indices_or_sections: Parts, axis: int) -> list[M[Any, Any]]: ...
@overload
def split(x: Tensor, indices_or_sections: Parts, axis: int = 0) -> list[Tensor]: ...
def split(x: Any, indices_or_sections: Parts, axis: int = 0) -> Any:
    """Cut `x` into a number of equal parts, or before each of the listed positions."""
    raw = with_axes(x, "split")
    axis = axis_of(x, axis, "split")
    parts: int | tuple[int, ...]
    if type(indices_or_sections) is not int and isinstance(indices_or_sections, Iterable):
        parts = tuple([integer(cut, "a position in split") for cut in indices_or_sections])
    else:
        parts = integer(indices_or_sections, "the number of parts in split")
    return [wrap(type(x), slicing.window(raw, part)) for part in _windows(raw.shape, axis, parts)]


@functools.lru_cache(maxsize=128)
def _windows(shape: Shape, axis: int, parts: int | tuple[int, ...]) -> list[slicing.Window]:
    """Where the parts lie, given their number or the positions of the cuts."""
    size, whole = shape[axis], slicing.whole(shape)
    if isinstance(parts, int):
        if parts < 1 or size % parts:
            raise ShapeError(
                f"split cannot cut an axis of size {size} into {parts} equal parts; "
                "list the positions to cut at"
            )
        parts = tuple(size // parts * i for i in range(1, parts))
    spans = (whole[axis][start:stop] for start, stop in zip([0, *parts], [*parts, size]))
    return [(*whole[:axis], span, *whole[axis + 1 :]) for span in spans]
