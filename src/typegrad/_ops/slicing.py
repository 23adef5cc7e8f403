"""Primitives that cut boxes out of a value, and that join pieces into one."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from typegrad._core.primitive import Linear, Unknown
from typegrad._core.threads import in_pieces
from typegrad._core.tracing import Raw, Shape, Spec, Tracer
from typegrad._ops.shaping import batch_all, broadcast_to, move_axis, reshape

Window: TypeAlias = tuple[range, ...]  # The positions kept along each axis.


@functools.lru_cache(maxsize=1024)
def slices_of(window: Window) -> tuple[slice, ...]:
    return tuple(
        slice(r.start, r.stop if r.stop >= 0 else None, r.step) if r else slice(0, 0)
        for r in window
    )


class Placed(NamedTuple):
    """Zeros but for `value` at `window`: a cotangent that waits to be summed with others."""

    value: Raw
    window: Window

    def add_to(self, array: Raw) -> None:
        """Add to an array that nothing else refers to."""
        part = array[slices_of(self.window)]
        if part.size < 1 << 14:
            part += self.value
        else:
            in_pieces(np.add, part, self.value, out=part)


class _Window(Linear):
    drops = True

    def evaluate(self, x: Raw, *, window: Window) -> Raw:
        return x[slices_of(window)]

    def infer(self, x: Raw, *, window: Window) -> Spec:
        return Spec(tuple(map(len, window)), x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, window: Window) -> Raw:
        return self(x, window=(range(size), *window))

    def transpose(self, cotangent: Raw, x: Spec, *, window: Window) -> list[Raw]:
        return [Placed(cotangent, window)]


class _Embed(Linear):
    pads = True

    def evaluate(self, *pieces: Raw, windows: Sequence[Window], shape: Shape) -> Raw:
        result = np.zeros(shape, pieces[0].dtype)
        result[slices_of(windows[0])] = pieces[0]
        for piece, place in zip(pieces[1:], windows[1:]):
            Placed(piece, place).add_to(result)
        return result

    def infer(self, *pieces: Raw, windows: Sequence[Window], shape: Shape) -> Spec:
        return Spec(shape, pieces[0].dtype)

    def batch(
        self,
        size: int,
        batched: Sequence[bool],
        *pieces: Raw,
        windows: Sequence[Window],
        shape: Shape,
    ) -> Raw:
        places = tuple((range(size), *place) for place in windows)
        return self(*batch_all(size, batched, pieces), windows=places, shape=(size, *shape))

    def transpose(
        self, cotangent: Raw, *pieces: Spec, windows: Sequence[Window], shape: Shape
    ) -> list[Raw]:
        return [
            window(cotangent, place) if isinstance(piece, Unknown) else None
            for piece, place in zip(pieces, windows)
        ]


class _Concatenate(Linear):
    def evaluate(self, *pieces: Raw, axis: int) -> Raw:
        return np.concatenate(pieces, axis)

    def infer(self, *pieces: Raw, axis: int) -> Spec:
        shape = list(pieces[0].shape)
        shape[axis] = sum(piece.shape[axis] for piece in pieces)
        return Spec(tuple(shape), pieces[0].dtype)

    def batch(self, size: int, batched: Sequence[bool], *pieces: Raw, axis: int) -> Raw:
        return self(*batch_all(size, batched, pieces), axis=axis + 1)

    def transpose(self, cotangent: Raw, *pieces: Spec, axis: int) -> list[Raw]:
        parts: list[Raw] = []
        start = 0
        for piece in pieces:
            span = range(start, start + piece.shape[axis])
            parts.append(along(cotangent, axis, span) if isinstance(piece, Unknown) else None)
            start = span.stop
        return parts


class _Stack(Linear):
    def evaluate(self, *pieces: Raw, axis: int) -> Raw:
        stacked = np.array(pieces)  # Each piece stays in one stretch of memory.
        return move_axis(stacked, 0, axis) if axis else stacked

    def formula(self, *pieces: Raw, axis: int) -> Raw:
        before, after = pieces[0].shape[:axis], pieces[0].shape[axis:]
        parts = []
        # A run of constants, or of one value again and again, is one part however long it is.
        for key, group in itertools.groupby(pieces, lambda x: isinstance(x, Tracer) and id(x)):
            run = list(group)
            if key:
                single = reshape(run[0], (*before, 1, *after))
                parts.append(broadcast_to(single, (*before, len(run), *after)))
            else:
                parts.append(self.evaluate(*run, axis=axis))
        return concatenate(parts, axis)

    def infer(self, *pieces: Raw, axis: int) -> Spec:
        shape = pieces[0].shape
        return Spec((*shape[:axis], len(pieces), *shape[axis:]), pieces[0].dtype)

    def batch(self, size: int, batched: Sequence[bool], *pieces: Raw, axis: int) -> Raw:
        return self(*batch_all(size, batched, pieces), axis=axis + 1)

    def transpose(self, cotangent: Raw, *pieces: Spec, axis: int) -> list[Raw]:
        if not isinstance(cotangent, Tracer):
            return [*(move_axis(cotangent, axis, 0) if axis else cotangent)]
        return [
            reshape(along(cotangent, axis, range(i, i + 1)), piece.shape)
            if isinstance(piece, Unknown)
            else None
            for i, piece in enumerate(pieces)
        ]


@functools.lru_cache(maxsize=128)
def _rolled_positions(length: int, cut: int) -> Raw:
    return np.roll(np.arange(length), -cut)


class _Roll(Linear):
    """Moves the first `cut` positions of an axis, some but not all, to its end."""

    def evaluate(self, x: Raw, *, cut: int, axis: int) -> Raw:
        if 0 < x.size <= 256:  # One call, which starts several times as soon.
            return x.take(_rolled_positions(x.shape[axis], cut), axis)
        before = (slice(None),) * axis
        return np.concatenate((x[*before, cut:], x[*before, :cut]), axis)

    def formula(self, x: Raw, *, cut: int, axis: int) -> Raw:
        spans = range(cut, x.shape[axis]), range(cut)
        return concatenate([along(x, axis, span) for span in spans], axis)

    def infer(self, x: Raw, *, cut: int, axis: int) -> Spec:
        return Spec(x.shape, x.dtype)

    def batch(self, size: int, batched: Sequence[bool], x: Raw, *, cut: int, axis: int) -> Raw:
        return self(x, cut=cut, axis=axis + 1)

    def transpose(self, cotangent: Raw, x: Spec, *, cut: int, axis: int) -> list[Raw]:
        return [roll(cotangent, cut, axis)]


_window = _Window("window")
_concatenate = _Concatenate("concatenate")
_stack = _Stack("stack")
_roll = _Roll("roll")
embed = _Embed("embed")


def window(x: Raw, place: Window) -> Raw:
    return x if place == whole(x.shape) else _window.apply((x,), {"window": place})


@functools.lru_cache(maxsize=1024)
def whole(shape: Shape) -> Window:
    return tuple(map(range, shape))


def along(x: Raw, axis: int, span: range) -> Raw:
    """The slice of `x` at the positions `span` of one axis."""
    if len(span) == x.shape[axis] and span == range(len(span)):
        return x
    if len(x.shape) == 1:
        return _window.apply((x,), {"window": (span,)})
    place = [*whole(x.shape)]
    place[axis] = span
    return _window.apply((x,), {"window": tuple(place)})


def concatenate(pieces: Sequence[Raw], axis: int = 0) -> Raw:
    return pieces[0] if len(pieces) == 1 else _concatenate(*pieces, axis=axis)


def roll(x: Raw, shift: int, axis: int) -> Raw:
    cut = -shift % (x.shape[axis] or 1)
    return _roll.apply((x,), {"cut": cut, "axis": axis}) if cut else x


def stack(pieces: Sequence[Raw], axis: int = 0) -> Raw:
    return _stack.apply(pieces, {"axis": axis})
