"""Judge a claimed derivative by finite differences, with no step size given.

Steps shrink from large to tiny. Where several in a row give nearly the same estimate, that
estimate supports the claim or refutes it, and the sharper evidence decides.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]

_SHRINK = 3.7  # Not a power of 2, so that rounded values do not give equal slopes by chance.
_CONCLUSIVE = 1e-7  # An estimate's relative uncertainty, below which no more steps are needed.
_USABLE = 1e-3


class Verdict(NamedTuple):
    """For each entry: whether the claim was confirmed or refuted, and the refuting estimate."""

    confirmed: NDArray[np.bool_]
    refuted: NDArray[np.bool_]
    estimate: Floats


class _Estimate(NamedTuple):
    step: float
    slope: Floats
    uncertainty: Floats
    is_flat: NDArray[np.bool_]


def _estimates(
    along: Callable[[float], Floats], smallest: float, epsilon: float
) -> Iterator[_Estimate]:
    centre = along(0.0)
    central: list[Floats] = []
    for count in itertools.count(1):
        step = 0.3 / _SHRINK**count
        if step < smallest:
            return
        after, before = along(step), along(-step)
        central = [*central[-3:], (after - before) / (2 * step)]
        if len(central) == 4:
            # Richardson's extrapolation removes the error that is quadratic in the step.
            slopes = [b + (b - a) / (_SHRINK**2 - 1) for a, b in itertools.pairwise(central)]
            rounding = epsilon * (abs(after) + abs(before)) / step
            is_flat = (after == centre) & (before == centre)
            yield _Estimate(step, slopes[1], np.ptp(slopes, axis=0) + rounding, is_flat)


def judge(
    along: Callable[[float], Floats], claimed: Floats, smallest: float, epsilon: float
) -> Verdict:
    """Is `claimed` the derivative of `along` at 0? Steps end at `smallest`."""
    # The relative uncertainty of the best evidence on each side.
    support, objection = np.full((2, len(claimed)), np.inf)
    estimate = np.zeros_like(claimed)
    # Beside a function that never moves, a smaller claim may be a sum that cancelled.
    is_noticeable = ~(abs(claimed) <= epsilon**0.5 * (1 + abs(along(0.0))))
    for step, slope, uncertainty, is_flat in _estimates(along, smallest, epsilon):
        size = np.fmax(abs(slope), abs(claimed))
        is_usable = uncertainty < _USABLE * size
        agrees = np.isfinite(claimed) & (
            abs(slope - claimed) <= 10 * uncertainty + _CONCLUSIVE * size
        )
        support = np.where(is_usable & agrees, np.fmin(support, uncertainty / size), support)
        support[is_flat & (claimed == 0) & (step > epsilon**0.5)] = 0
        sharpness = np.fmin(uncertainty / abs(slope), _USABLE)
        # A slope of about 0 counts only for long steps, since short ones get lost in rounding.
        objects = is_usable & ~agrees & ((sharpness < _USABLE) | (is_noticeable & (step > 1e-4)))
        estimate = np.where(objects & (sharpness < objection), slope, estimate)
        objection = np.where(objects, np.fmin(objection, sharpness), objection)
        if (support <= _CONCLUSIVE).all():
            break
    refuted = (support > _CONCLUSIVE) & (100 * objection < support)
    return Verdict(np.isfinite(support) & ~refuted, refuted, estimate)
