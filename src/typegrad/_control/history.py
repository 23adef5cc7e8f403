"""Keep values from each iteration of a loop, for the loop that reverses it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._core.ir import suggest_name, variable_name
from typegrad._core.staging import Stage
from typegrad._core.structured import stage_loop
from typegrad._core.tracing import Raw, Spec, is_tape, zeros
from typegrad._ops.tapes import load, store, tape_length


class History:
    """Adds a carried tape per value to a loop body, and writes iteration `i` of each.

    A value that is itself a tape is appended slot by slot, and two more tapes say where.
    """

    def __init__(self, stage: Stage, i: Raw, values: Sequence[Raw]) -> None:
        self._values = values
        self.written: list[Raw] = []

        def tape_for(x: Raw) -> Raw:
            return stage.input(
                Spec(x.shape, x.dtype, True), name=f"{variable_name(x) or 'saved'}_tape"
            )

        for x in values:
            singles = [x]
            if is_tape(x):
                joined = tape_for(x)
                start, count = singles = [tape_length(joined), tape_length(x)]
                self.written.append(_copied(x, np.int64(0), joined, start, count))
            self.written += [store(tape_for(single), i, single, fresh=True) for single in singles]

    def read(self, tapes: Sequence[Raw], i: Raw) -> list[Raw]:
        """The values of iteration `i`, from the tapes as the loop left them."""
        rest, values = iter(tapes), []
        for x in self._values:
            tape = next(rest)
            if is_tape(x):
                start, count = load(next(rest), i), load(next(rest), i)
                values.append(_copied(tape, start, zeros(x), np.int64(0), count))
            else:
                values.append(load(tape, i))
                suggest_name(values[-1], variable_name(x))
        return values


def _copied(source: Raw, source_start: Raw, target: Raw, target_start: Raw, count: Raw) -> Raw:
    def copy_slot(j: Raw, carry: list[Raw]) -> tuple[bool, list[Raw]]:
        value = load(source, source_start + j)
        return True, [store(carry[0], target_start + j, value, fresh=True)]

    return stage_loop(count, [target], copy_slot)[1][0]
