"""Checks that the contenders of a row agree, then times them in turns."""

import dataclasses
import gc
import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.workload import Call


@dataclass(frozen=True)
class Effort:
    """How long to measure. Durations are in seconds."""

    rounds: int
    turn: float  # How long each contender runs in each round.
    pause: float  # OpenBLAS's idle threads spin for 2**28 cycles, and would tax the next turn.
    patience: float  # A contender gets no more rounds once it has run for this long.


FULL = Effort(rounds=5, turn=0.04, pause=0.15, patience=1.5)
QUICK = Effort(rounds=3, turn=0.015, pause=0.15, patience=0.3)


def arrays_in(answer: Any) -> list[NDArray[np.float64]]:
    """The arrays of any library's answer, in order, each flattened."""
    if dataclasses.is_dataclass(answer):
        answer = [getattr(answer, field.name) for field in dataclasses.fields(answer)]
    if isinstance(answer, tuple | list):
        return [array for part in answer for array in arrays_in(part)]
    return [np.asarray(answer).astype(np.float64).ravel()]


def agree(answer: object, reference: object, tolerance: float) -> bool:
    """Whether each array is finite and within `tolerance` of the reference, by relative norm."""
    ours, theirs = arrays_in(answer), arrays_in(reference)
    return [a.size for a in ours] == [b.size for b in theirs] and all(
        np.linalg.norm(a - b) <= tolerance * np.linalg.norm(b) for a, b in zip(ours, theirs)
    )


def seconds_per_call(call: Call, count: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count


def median_times(calls: Mapping[str, Call], effort: Effort) -> dict[str, float]:
    """The median seconds per call of each contender, over rounds in which they take turns."""
    samples: dict[str, list[float]] = {name: [] for name in calls}
    spent = dict.fromkeys(calls, 0.0)
    gc.collect()
    gc.freeze()  # So that a collection never walks the other libraries' objects.
    for _ in range(effort.rounds):
        for name, call in calls.items():
            if spent[name] < effort.patience:
                time.sleep(effort.pause)
                start = time.perf_counter()
                samples[name] += _turn(call, effort)
                spent[name] += time.perf_counter() - start
    gc.unfreeze()
    return {name: statistics.median(times) for name, times in samples.items()}


def _turn(call: Call, effort: Effort) -> list[float]:
    """Samples of about a millisecond or one call, after a call that wakes threads and caches."""
    waking = seconds_per_call(call)
    if waking > 5 * effort.turn:
        return [waking]
    samples = [seconds_per_call(call)]
    count = max(1, round(1e-3 / samples[0]))
    end = time.perf_counter() + effort.turn
    while time.perf_counter() < end:
        samples.append(seconds_per_call(call, count))
    return samples
