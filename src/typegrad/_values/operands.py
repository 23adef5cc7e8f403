"""Which kinds combine entry by entry, and what kind a result has. All functions share this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Elementwise, as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.tracing import FLOAT32, FLOAT64, DType, Raw
from typegrad._ops.shaping import all_axes, reshape
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad._values.convert import integer, is_number
from typegrad._values.standins import Number, StagedArray, python_number
from typegrad._values.typevars import ElementsT
from typegrad.errors import KindError, ShapeError


def kind_of_rank(rank: int, vector: Kind = None) -> Kind:
    """The kind with that many axes; with one it is `vector`, by default a column."""
    if rank == 1:
        return vector or kinds.CV
    return kinds.Scalar if rank == 0 else kinds.Matrix if rank == 2 else kinds.Tensor


def by_rank(raw: Raw, vector: Kind = None) -> Any:
    return wrap(kind_of_rank(len(raw.shape), vector), raw)


def vector_along(x: Any, axis: int) -> Kind:
    """The kind of vector that runs along one axis of `x`."""
    rank = len(x._raw.shape)
    return type(x) if rank == 1 else kinds.RV if axis == rank - 1 else kinds.CV


def after_reducing(x: Any, axes: Sequence[int], raw: Raw) -> Any:
    """Type what is left of `x` without `axes`."""
    if not raw.shape:
        return wrap(kinds.Scalar, raw)
    last = len(x._raw.shape) - 1
    return by_rank(raw, kinds.CV if last in axes else vector_along(x, last))


def axis_of(x: Any, axis: Any, what: str) -> int:
    position = axis if type(axis) is int else integer(axis, f"the axis of {what}")
    rank = len(x._raw.shape)
    if not -rank <= position < rank:
        raise ShapeError(f"{what} got axis={position}, which {describe(x)} does not have")
    return position % rank


def axes_of(x: Any, axis: Any, what: str) -> tuple[int, ...]:
    """A user's `axis=`, which is None, one or several, as ascending positions."""
    if axis is None:
        return all_axes(len(x._raw.shape))
    if type(axis) is int or not isinstance(axis, Sequence):
        return (axis_of(x, axis, what),)
    axes = [axis_of(x, one, what) for one in axis]
    if len(set(axes)) < len(axes):
        raise ShapeError(f"{what} got axis={axis}, which names an axis twice")
    return tuple(sorted(axes))


def refusal(x: object, what: str) -> KindError:
    """The error for something that is no operand."""
    if isinstance(x, kinds.Mask):
        fix = "use tg.where(mask, a, b)"
    elif isinstance(x, kinds.Index):
        fix = "convert it with CV(index), or compute positions from index.numpy()"
    elif isinstance(x, complex | np.complexfloating):
        return KindError(f"{what} takes real numbers, not complex ones")
    elif isinstance(x, str | bytes):
        return KindError(f"{what} takes numbers, not text")
    elif isinstance(x, list | tuple | StagedArray) or hasattr(x, "__array__"):
        names = {0: "Scalar(...)", 1: "CV(...) or RV(...)", 2: "M(...)"}
        fix = f"wrap it in {names.get(getattr(x, 'ndim', 1), 'Tensor(...)')}"
    else:
        fix = "pass a Scalar, a vector or a Matrix"
    return KindError(f"{what} does not take {describe(x)}; {fix}")


def raw_of(x: Any, what: str, *allowed: Kind) -> Raw:
    """The engine value of a Scalar, vector, Matrix or Tensor, or of one of the `allowed` kinds."""
    if isinstance(x, allowed or kinds.Differentiable):
        return x._raw
    if isinstance(x, kinds.Differentiable):
        wanted = " or ".join(kind._short for kind in allowed)
        raise KindError(f"{what} takes a {wanted}, but got {describe(x)}")
    raise refusal(x, what)


def promoted(raws: Sequence[Raw]) -> list[Raw]:
    """Floating-point values in one precision: float32 only if all are."""
    for raw in raws:
        if raw.dtype != FLOAT32:
            return [as_dtype(raw, FLOAT64) for raw in raws]
    return [*raws]


def number_raw(x: Any, dtype: DType) -> Raw:
    return as_dtype(x._raw if isinstance(x, Number) else float(x), dtype)


def _kind(x: Any) -> Kind:
    return x._kind if isinstance(x, kinds.Mask) else type(x)


def broadcast_kind(what: str, values: Sequence[Any]) -> tuple[Kind, list[Raw]]:
    """The kind that typed values or masks combine to, and raw values that broadcast so."""
    widest = values[0]
    for x in values:
        if len(x._raw.shape) > len(widest._raw.shape):
            widest = x
    kind, shape = _kind(widest), widest._raw.shape
    raws = []
    for x in values:
        raw, own = x._raw, _kind(x)
        if own is kind or own is kinds.Scalar:
            fits = own is kinds.Scalar or raw.shape == shape
        elif kind is kinds.Matrix:
            fits = raw.shape[0] == shape[own is kinds.RV]
            raw = raw if own is kinds.RV else reshape(raw, (*raw.shape, 1))
        else:
            is_outer = kind is not kinds.Tensor
            fix = (
                "transpose one with .T, or use tg.subtract_outer"
                if is_outer
                else "use tg.broadcast_to"
            )
            raise KindAndShapeError(
                f"{what} cannot combine {describe(widest)} with {describe(x)}; {fix}"
            )
        if not fits:
            fix = "sizes must match, and tg.broadcast_to stretches explicitly"
            if own is not kind and x.shape[0] in shape:
                fix = "an RV goes with each row and a CV with each column; is a .T missing?"
            raise ShapeError(
                f"{what} cannot combine {describe(widest)} with {describe(x)}, of shapes {shape} "
                f"and {x.shape}; {fix}"
            )
        raws.append(raw)
    return kind, raws


class KindAndShapeError(KindError, ShapeError):
    """A column with a row is both of the wrong kind and of the wrong shape."""


def operands(what: str, *args: Any, mask: Any = None) -> tuple[Kind | None, list[Raw]]:
    """The result's kind, None if all are plain numbers, and raw values of one precision.

    A `mask` takes part in broadcasting, and its raw value comes first.
    """
    typed = [] if mask is None else [mask]
    given, dtype = [*typed], None
    for x in args:
        if isinstance(x, kinds.Differentiable):
            typed.append(x)
            dtype = FLOAT64 if dtype is FLOAT64 or x._raw.dtype != FLOAT32 else FLOAT32
        elif isinstance(x, kinds.Mask) and not x.shape:
            x = x._truth()  # type: ignore[attr-defined]
        elif not is_number(x):
            raise refusal(x, what)
        given.append(x)
    dtype = FLOAT64 if dtype is None else dtype
    kind, raws = broadcast_kind(what, typed) if typed else (None, [])
    for position, x in enumerate(given):
        if not isinstance(x, Value):
            raws.insert(position, number_raw(x, dtype))
        elif isinstance(x, kinds.Differentiable):
            raws[position] = as_dtype(raws[position], dtype)
    return kind, raws


def elementwise(what: str, function: Callable[..., Raw], *args: Any) -> Any:
    """Apply a function of raw values entry by entry. Plain numbers give a plain number."""
    if len(args) == 1 and isinstance(args[0], kinds.Differentiable):
        return wrap(type(args[0]), quietly(function, args[0]._raw))
    kind, raws = operands(what, *args)
    result = quietly(function, *raws)
    return python_number(result) if kind is None else wrap(kind, result)


def unary(what: str, function: Callable[[Raw], Raw], x: ElementsT) -> ElementsT:
    """`elementwise` for one operand, whose type the result keeps."""
    result: ElementsT
    if isinstance(function, Elementwise) and isinstance(x, kinds.Differentiable):
        result = wrap(type(x), function.unary(x._raw))
    else:
        result = elementwise(what, function, x)
    return result
