"""Run a function written for one element on a whole batch of them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._core.primitive import Elementwise, Primitive, Unbatched
from typegrad._core.tracing import BOOL, Params, Raw, Trace, Tracer, concrete
from typegrad._ops.indexing import take
from typegrad._ops.shaping import pad_rank
from typegrad._ops.tapes import with_batch_axis


class Batched(Tracer):
    """One element of `value`, whose first axis is the batch as it was after `epoch` splits."""

    __slots__ = ("epoch",)

    def __init__(self, trace: BatchTrace, value: Raw) -> None:
        self.trace = trace
        self.value = value
        self.shape = value.shape[1:]
        self.dtype = value.dtype
        self.epoch = len(trace.splits)


class EmptyBatch(BaseException):
    """A branch asked for the value of an element, and there is none."""


class BatchTrace(Trace):
    """Where Python branches on the elements, the largest group goes on and the rest wait."""

    def __init__(self, name: str, size: int, rows: Raw | None = None) -> None:
        super().__init__(name)
        self.size = size
        self.rows = rows  # The positions of the remaining elements; None while all remain.
        self.splits: list[Raw] = []  # What each split kept of the elements before it.
        self.set_aside: list[Raw] = []

    def split(self, args: Sequence[Raw]) -> tuple[list[Raw], list[bool]]:
        values, batched = [], []
        for x in args:
            is_own = type(x) is Batched and x.trace is self
            values.append(self._narrowed(x) if is_own else x)
            batched.append(is_own)
        return values, batched

    def join(self, values: Sequence[Raw], batched: Sequence[bool]) -> list[Raw]:
        return [Batched(self, x) if has else x for x, has in zip(values, batched)]

    def whole(self, x: Raw) -> Raw:
        """`x` for all remaining elements, along a first axis."""
        is_own = type(x) is Batched and x.trace is self
        return self._narrowed(x) if is_own else with_batch_axis(x, self.size)

    def _narrowed(self, x: Batched) -> Raw:
        if x.epoch < len(self.splits):
            kept = self.splits[x.epoch]
            for later in self.splits[x.epoch + 1 :]:
                kept = kept[later]
            x.value, x.epoch = take(x.value, kept, axis=0), len(self.splits)
        return x.value

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        values, batched = self.split(args)
        result = primitive.batch(self.size, batched, *values, **params)
        return [*map(self._wrap, result)] if primitive.several_outputs else self._wrap(result)

    def unary(self, primitive: Elementwise, x: Raw) -> Raw:
        return Batched(self, primitive.unary(self._narrowed(x)))

    def binary(self, primitive: Elementwise, a: Raw, b: Raw) -> Raw:
        left, right = len(getattr(a, "shape", ())), len(getattr(b, "shape", ()))
        if type(a) is Batched and a.trace is self:
            a = pad_rank(self._narrowed(a), right) if left < right else self._narrowed(a)
        if type(b) is Batched and b.trace is self:
            b = pad_rank(self._narrowed(b), left) if right < left else self._narrowed(b)
        return Batched(self, primitive.binary(a, b))

    def _wrap(self, result: Raw) -> Raw:
        return result.value if type(result) is Unbatched else Batched(self, result)

    def concrete(self, tracer: Tracer) -> Raw:
        if self.closed:
            raise self.escaped()
        if not self.size:
            raise EmptyBatch
        values = concrete(self.whole(tracer))
        kept, *others = _groups(values)
        if others:
            rows = self.rows
            self.set_aside += others if rows is None else [rows[group] for group in others]
            self.rows, self.size = kept if rows is None else rows[kept], len(kept)
            self.splits.append(kept)
        return values[kept[0]]


def _groups(values: Raw) -> list[Raw]:
    """The positions of equal elements, largest group first: it is the one not to be rerun."""
    if values.dtype == BOOL and values.ndim == 1:
        groups = [values.nonzero()[0], (~values).nonzero()[0]]
    else:
        _, labels, counts = np.unique(values, axis=0, return_inverse=True, return_counts=True)
        groups = np.split(np.argsort(labels.ravel(), kind="stable"), counts.cumsum()[:-1])
    return sorted(filter(len, groups), key=len, reverse=True)
