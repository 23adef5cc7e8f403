"""Decide whether a sweep needs masks for untouched entries, which cost time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from typegrad._autodiff.tangents import Tangent, masked, value_of
from typegrad._core.staging import call_staged, current_stage
from typegrad._core.tracing import Raw, Tracer
from typegrad._ops.elementwise import expect_number, moves


def is_careful() -> bool:
    """Whether a sweep that cannot be repeated needs masks."""
    stage = current_stage()
    return stage is None or stage.careful


def direction(value: Raw, careful: bool) -> Tangent:
    """A direction as a tangent. Its zeros leave their entries untouched."""
    return masked(value, moves(value)) if careful else value


def _may_have_nan(x: Raw) -> bool:
    if isinstance(x, Tracer):
        return True
    if not x.ndim:
        return math.isnan(x)
    flat = x.ravel("K")
    return x.size > 0 and math.isnan(flat.item(flat.argmax()))  # NaN wins, and nothing is made.


def safeguarded(sweep: Callable[[bool], Sequence[Tangent]], *, can_retry: bool) -> list[Raw | None]:
    """The results of `sweep(careful)`, as they would be with masks.

    `can_retry` says that the sweep has no effects, and will likely give plain arrays.
    """
    stage = current_stage()
    careful = not can_retry if stage is None else stage.careful
    results = [*map(value_of, sweep(careful))]
    if careful:
        return results
    if stage is not None:
        return [
            call_staged(expect_number, x) if x is not None and _may_have_nan(x) else x
            for x in results
        ]
    for x in results:
        if x is not None and _may_have_nan(x):
            return [*map(value_of, sweep(True))]
    return results
