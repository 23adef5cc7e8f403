"""Turn what users pass to a constructor into an engine value that the library owns."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.tracing import FLOAT32, FLOAT64, INT, DType, Raw, Shape
from typegrad._ops.slicing import stack
from typegrad._values.base import Value, describe
from typegrad._values.standins import Number, StagedArray
from typegrad.errors import KindError, ShapeError, UsageError

_HOLDERS = (Value, Number, StagedArray)
_NUMBERS = (float, int, Number, np.bool_, numbers.Real)
_PLAIN = frozenset([float, int, bool, np.float64, np.float32, np.int64])
_REFUSED = {
    "c": "complex numbers",
    "U": "text",
    "S": "text",
    "T": "text",
    "M": "dates",
    "m": "dates",
}


def precision(dtype: Any) -> DType:
    """A user's `dtype=`, checked."""
    for known in (FLOAT64, FLOAT32):
        if dtype is None or known == dtype:
            return known
    raise KindError(f"dtype must be float64 or float32, not {dtype!r}")


def real_data(data: Any, dtype: Any, what: str) -> Raw:
    """Floating-point data: float32 stays, and other real input becomes float64."""
    if type(data) is np.ndarray and data.dtype is FLOAT64 and data.ndim and dtype is None:
        return data.copy()
    raw = _gathered(data, what)
    is_single = raw.dtype.kind == "f" and raw.dtype.itemsize == 4
    return _owned(data, raw, FLOAT32 if dtype is None and is_single else precision(dtype))


def integer_data(data: Any, what: str) -> Raw:
    if isinstance(data, Value) and data._raw.dtype is INT:
        return data._raw
    raw = _gathered(data, what, "integers")
    if raw.dtype.kind not in "iu" and 0 not in raw.shape:
        fix = "convert them with astype(int)"
        if raw.dtype.kind == "b":
            fix = "select with tg.where, or take an array's true positions with np.flatnonzero"
        raise KindError(f"{what} takes integers, but got {raw.dtype} values; {fix}")
    if raw.dtype == np.uint64 and raw.size and raw.max() > np.iinfo(INT).max:
        raise UsageError(f"{what} takes integers below 2**63, but got {raw.max()}")
    return _owned(data, raw, INT)


def _owned(data: Any, raw: Raw, dtype: DType) -> Raw:
    if isinstance(data, _HOLDERS) or not isinstance(raw, np.ndarray):
        return as_dtype(raw, dtype)
    copy = quietly(np.array, raw, dtype, order="C")
    return copy if copy.ndim else copy[()]


def _gathered(data: Any, what: str, wanted: str = "real numbers") -> Raw:
    """The data as one engine value of any real dtype, which may share the caller's memory."""
    if isinstance(data, _HOLDERS):
        return data._raw
    if type(data) is np.ndarray and data.dtype.kind in "biuf":
        return data
    if isinstance(data, Iterator):
        data = list(data)
    if isinstance(data, (list, tuple)) and not _PLAIN.issuperset(map(type, data)):
        return _stacked(data, what, wanted)
    if isinstance(data, np.ndarray) and hasattr(data, "mask"):
        raise KindError(
            f"{what} does not take a masked array; pass array.filled(value) or array.compressed()"
        )
    array = np.asarray(data)
    if array.dtype.kind == "O":
        return _from_objects(array, what, wanted)
    if array.dtype.kind not in "biuf":
        found = _REFUSED.get(array.dtype.kind, f"{array.dtype} values")
        raise KindError(f"{what} takes {wanted}, but got {found}")
    return array


def _stacked(items: Sequence[Any], what: str, wanted: str) -> Raw:
    raws = [_gathered(item, what, wanted) for item in items]
    if len(shapes := {raw.shape for raw in raws}) > 1:
        listed = " and ".join(map(str, sorted(shapes)[:2]))
        raise ShapeError(f"{what} got ragged input: its items have the shapes {listed}")
    dtypes = {raw.dtype for raw in raws}
    if len(dtypes) > 1:
        # Plain numbers keep the precision of the values beside them.
        firm = {raw.dtype for item, raw in zip(items, raws) if not is_number(item)}
        dtype = FLOAT32 if firm == {FLOAT32} else np.result_type(*dtypes)
        raws = [as_dtype(raw, dtype) for raw in raws]
    return stack([raw if raw.shape else _scalar(raw) for raw in raws])


def _scalar(raw: Raw) -> Raw:
    return raw[()] if isinstance(raw, np.ndarray) else raw


def _from_objects(array: Any, what: str, wanted: str) -> Raw:
    """Such arrays come from pandas' nullable columns, from fractions and from huge integers."""
    for item in array.flat:
        if isinstance(item, (*_HOLDERS, list, tuple, np.ndarray)):
            return _gathered(array.tolist(), what, wanted)
        if not isinstance(item, numbers.Number | np.bool_) or isinstance(item, complex):
            found = "text" if isinstance(item, str | bytes) else describe(item)
            raise KindError(f"{what} takes {wanted}, but got {found}")
    is_whole = all(isinstance(item, int) and abs(item) < 2**63 for item in array.flat)
    return array.astype(INT if is_whole else FLOAT64)


def is_number(x: object) -> bool:
    """Whether `x` is a plain real number, which takes the precision of what it meets."""
    return isinstance(x, _NUMBERS)


def integer(x: Any, what: str) -> int:
    try:
        return operator.index(x)
    except TypeError:
        raise KindError(f"{what} must be an integer, but is {describe(x)}") from None


def lengths(sizes: Sequence[Any], what: str) -> Shape:
    """Lengths given one by one or as one sequence."""
    if len(sizes) == 1 and isinstance(sizes[0], list | tuple):
        sizes = sizes[0]
    return tuple(integer(size, f"a length in {what}") for size in sizes)
