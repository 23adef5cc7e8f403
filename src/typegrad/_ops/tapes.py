"""Tapes: how a loop with no known trip count keeps a value from each iteration."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from typegrad._core.primitive import Discrete, Divergent, Linear, Unbatched, Unknown
from typegrad._core.staging import call_staged
from typegrad._core.structured import COUNTER, stage_loop
from typegrad._core.tracing import Params, Raw, Spec, Tape, filled, is_tape
from typegrad._ops.shaping import broadcast_to


class Stored(NamedTuple):
    """An empty tape but for `value` at `slot`: a cotangent that waits to be summed with others."""

    value: Raw
    slot: Raw


class _Load(Linear):
    drops = True

    def evaluate(self, tape: Tape, slot: Raw) -> Raw:
        return tape.slots.get(int(slot), filled(tape.shape, tape.dtype, 0))

    def infer(self, tape: Raw, slot: Raw) -> Spec:
        return Spec(tape.shape, tape.dtype)

    def batch(self, size: int, batched: Sequence[bool], tape: Raw, slot: Raw) -> Raw:
        if batched[1]:
            raise Divergent
        return self(tape, slot)

    def transpose(self, cotangent: Raw, tape: Spec, slot: Raw) -> list[Raw]:
        return [Stored(cotangent, slot)]


class _Store(Linear):
    def apply(self, args: Sequence[Raw], params: Params) -> Raw:
        return call_staged(self, *args, **{"fresh": False, **params})

    def evaluate(self, tape: Tape, slot: Raw, value: Raw, *, fresh: bool) -> Tape:
        value = value if fresh else load(tape, slot) + value
        return Tape(tape.shape, tape.dtype, {**tape.slots, int(slot): value})

    def infer(self, tape: Raw, slot: Raw, value: Raw, *, fresh: bool) -> Spec:
        return Spec(tape.shape, tape.dtype, tape=True)

    def batch(
        self, size: int, batched: Sequence[bool], tape: Raw, slot: Raw, value: Raw, *, fresh: bool
    ) -> Raw:
        if batched[1]:
            raise Divergent
        tape = tape if batched[0] else with_batch_axis(tape, size)
        return self(tape, slot, broadcast_to(value, tape.shape), fresh=fresh)

    def transpose(
        self, cotangent: Raw, tape: Spec, slot: Raw, value: Spec, *, fresh: bool
    ) -> list[Raw]:
        return [cotangent, None, load(cotangent, slot) if isinstance(value, Unknown) else None]


class _Length(Discrete):
    def evaluate(self, tape: Tape) -> Raw:
        return np.int64(max(tape.slots, default=-1) + 1)

    def infer(self, tape: Raw) -> Spec:
        return COUNTER

    def batch(self, size: int, batched: Sequence[bool], tape: Raw) -> Raw:
        return Unbatched(self(tape))


load = _Load("load")
store = _Store("store")
tape_length = _Length("tape_length")


def add_tapes(target: Raw, source: Raw) -> Raw:
    """Add each slot of `source`, broadcast if need be, to that of `target`."""
    if isinstance(source, Tape) and not source.slots:
        return target

    def add_slot(i: Raw, carry: list[Raw]) -> tuple[bool, list[Raw]]:
        return True, [store(carry[0], i, broadcast_to(load(source, i), target.shape))]

    return stage_loop(tape_length(source), [target], add_slot)[1][0]


def with_batch_axis(x: Raw, size: int) -> Raw:
    """Repeat an array, or each slot of a tape, along a new first axis."""
    shape = (size, *x.shape)
    return add_tapes(Tape(shape, x.dtype), x) if is_tape(x) else broadcast_to(x, shape)
