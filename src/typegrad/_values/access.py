"""Length, iteration, subscripts and `.at` for the kinds that have axes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import Raw, Spec, zeros
from typegrad._ops.indexing import take
from typegrad._ops.shaping import broadcast_to
from typegrad._ops.slicing import along, window
from typegrad._values.base import Value, describe, wrap
from typegrad._values.operands import kind_of_rank, operands, vector_along
from typegrad._values.selection import Gather, Selection, plain_window, position, select, span_of
from typegrad.errors import KindError, ShapeError


class Access(Value):
    __slots__ = ()

    def _part(self, raw: Raw, axis: int) -> Any:
        """Type a selection whose first axis, if any, is what remains of `axis`."""
        rank = len(raw.shape)
        return wrap(vector_along(self, axis) if rank == 1 else kind_of_rank(rank), raw)

    def __len__(self) -> int:
        length: int = self._raw.shape[0]
        return length

    def __iter__(self) -> Iterator[Any]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        raw = self._raw
        if type(key) is int:
            return self._part(take.apply((raw, position(key, raw.shape[0])), {"axis": 0}), 1)
        if type(key) is slice and type(span := span_of(key, raw.shape[0])) is range:
            return wrap(type(self), along(raw, 0, span))
        if type(key) is tuple and (place := plain_window(raw.shape, key)):
            return wrap(type(self), window(raw, place))
        selection = select(raw.shape, key)
        return self._part(selection.get(raw), selection.first_open_axis)

    def __bool__(self) -> bool:
        raise KindError(f"{describe(self)} is neither true nor false; compare it, then use .any()")


class At:
    """The `x.at` of `x.at[i].set(v)`."""

    def __init__(self, value: Any) -> None:
        self._value = value

    def __getitem__(self, key: Any) -> Update:
        return Update(self._value, select(self._value.shape, key))


class Update:
    """The `x.at[i]` of `x.at[i].set(v)`."""

    def __init__(self, value: Any, selection: Selection | Gather) -> None:
        self._value = value
        self._selection = selection

    def set(self, value: Any, /) -> Any:
        """A copy with this part replaced. Where positions repeat, the last one wins."""
        return self._put(value, "set")

    def add(self, value: Any, /) -> Any:
        """A copy with `value` added to this part. Where positions repeat, all are added."""
        return self._put(value, "add")

    def _put(self, value: Any, method: str) -> Any:
        x, shape = self._value, self._selection.result_shape
        # A vector fills a row or a column whichever way it stands.
        vector = type(value) if isinstance(value, Value) and value.ndim == 1 else None
        part = wrap(kind_of_rank(len(shape), vector), zeros(Spec(shape, x.dtype)))
        if isinstance(value, Value) and value.ndim > len(shape):
            raise ShapeError(f".at[...].{method} got {describe(value)} for {describe(part)}")
        _, (_, raw) = operands(f".at[...].{method}", part, value)
        target, values = as_dtype(x._raw, raw.dtype), broadcast_to(raw, shape)
        return wrap(type(x), self._selection.put(target, values, add=method == "add"))
