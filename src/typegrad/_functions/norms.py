"""`tg.linalg.norm`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal, overload

from typegrad._core.primitive import as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.tracing import Raw, Shape
from typegrad._functions.arguments import one_of
from typegrad._ops import norms, spectral
from typegrad._ops.elementwise import absolute, not_equal
from typegrad._ops.matrices import as_columns, column_sums, row_sums
from typegrad._ops.reductions import greatest, least
from typegrad._ops.shaping import total, transpose
from typegrad._values.base import describe
from typegrad._values.convert import is_number
from typegrad._values.kinds import CV, RV, Differentiable, M, Scalar
from typegrad._values.operands import after_reducing, axes_of, axis_of, raw_of
from typegrad._values.typevars import Across, Axes, C, Down, R
from typegrad.errors import ShapeError, UsageError

Order = float | Literal["fro", "nuc"] | None


@overload
def norm(x: Differentiable, ord: Order = None, axis: None = None) -> Scalar: ...
@overload
def norm(x: M[R, C], ord: Order = None, *, axis: Down) -> RV[C]: ...
@overload
def norm(x: M[R, C], ord: Order = None, *, axis: Across) -> CV[R]: ...
@overload
def norm(x: Differentiable, ord: Order = None, axis: Axes = None) -> Any: ...
def norm(x: Any, ord: Order = None, axis: Axes = None) -> Any:
    """The Euclidean length of all of `x` or along `axis`, or the norm that `ord` names in NumPy.

    It is accurate at any scale. At zero its gradient is zero, and its second derivative NaN.
    """
    raw, axes = raw_of(x, "norm"), axes_of(x, axis, "norm")
    if not axes:
        result = quietly(_of_vectors, as_columns(raw), (raw.ndim,), 1 if ord is None else ord)
    elif ord is None or (ord == "fro" and len(axes) == 2):
        result = quietly(norms.euclidean, raw, axes)
    elif len(axes) == 1:
        result = quietly(_of_vectors, raw, axes, ord)
    elif len(axes) == 2:
        last = [axis_of(x, one, "norm") for one in axis] if isinstance(axis, Sequence) else axes
        others = (i for i in range(raw.ndim) if i not in axes)
        result = quietly(_of_matrices, transpose(raw, [*others, *last]), ord)
    else:
        raise ShapeError(f"norm with ord={ord!r} needs one or two axes of {describe(x)} in axis=")
    return after_reducing(x, axes, result)


def _of_vectors(x: Raw, axes: Shape, order: Any) -> Raw:
    if not is_number(order):
        raise UsageError(f"the ord of a vector's norm must be a number, not {order!r}")
    p = float(order)
    if not x.shape[axes[0]] and p < 0:
        raise ShapeError(f"norm with ord={order} needs at least one element")
    if p == 2 or not x.shape[axes[0]]:
        return norms.euclidean(x, axes)
    if p == 0:
        return total(as_dtype(not_equal(x, 0.0), x.dtype), axes)
    if p == 1:
        return norms.flat_at_zero(total(absolute(x), axes))
    if math.isinf(p):
        return norms.flat_at_zero((greatest if p > 0 else least)(absolute(x), axes=axes))
    return norms.p_norm(x, axes, p)


def _of_matrices(x: Raw, order: Any) -> Raw:
    one_of(order, "the ord of a matrix's norm", "fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
    if order in ("nuc", 2, -2):
        sizes = spectral.singular_values(x)
    else:
        sizes = (column_sums if order in (1, -1) else row_sums)(absolute(x))
    p = 1 if order == "nuc" else math.copysign(math.inf, order)
    return _of_vectors(sizes, (sizes.ndim - 1,), p)
