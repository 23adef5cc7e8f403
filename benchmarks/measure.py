"""Everything that is measured on one row."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks.contenders import (
    AUTOGRAD,
    FLOOR,
    JAX,
    JIT,
    PEERS,
    TORCH,
    TORCH_COMPILE,
    UNCOMPILED,
    prepare,
)
from benchmarks.fresh import FirstCall, first_call
from benchmarks.timing import Effort, agree, median_times
from benchmarks.workload import Call, Row, Workload

# An uncompiled first call that takes this many seconds serves as the only sample.
_TOO_SLOW_TO_REPEAT = 3.0
_COMPILING = (JIT, JAX, TORCH_COMPILE)


@dataclass
class Result:
    """The figures of one row, by contender."""

    row: Row
    seconds: dict[str, float] = field(default_factory=dict)
    first: dict[str, FirstCall] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def compiled_speedup(self) -> float | None:
        return self.speedup(JIT, list(PEERS))

    @property
    def uncompiled_speedup(self) -> float | None:
        return self.speedup(UNCOMPILED, [TORCH, AUTOGRAD])

    def megabytes(self, contender: str) -> float | None:
        return self.first[contender].megabytes if contender in self.first else None

    def speedup(self, ours: str, peers: Sequence[str]) -> float | None:
        """The time of the fastest of `peers` over ours."""
        times = [self.seconds[peer] for peer in peers if peer in self.seconds]
        return min(times) / self.seconds[ours] if times and ours in self.seconds else None


def measure(
    row: Row, contenders: Sequence[str], effort: Effort, *, fresh: bool, compile_limit: float
) -> Result:
    """Time `row`. With `fresh`, also measure first calls in new processes."""
    result = Result(row)
    if TORCH_COMPILE in contenders:
        # A process of its own can be stopped, and leaves a warm cache for this one.
        _add_first_call(result, TORCH_COMPILE, compile_limit)
    workload = row.make()
    calls = _checked_calls(result, workload, [c for c in contenders if c not in result.failures])
    result.seconds |= median_times(calls, effort)
    for contender in (JIT, JAX, UNCOMPILED, TORCH) if fresh else ():
        if contender in result.seconds:
            _add_first_call(result, contender)
    return result


def _add_first_call(result: Result, contender: str, limit: float | None = None) -> None:
    try:
        first = first_call(contender, result.row, limit)
    except Exception as error:
        _record_failure(result, contender, error)
        return
    if first is None:
        result.failures[contender] = f"did not compile in {limit:.0f} s"
    else:
        result.first[contender] = first


def _checked_calls(
    result: Result, workload: Workload, contenders: Sequence[str]
) -> dict[str, Call]:
    """The calls that run and give the reference's answer, which is a peer's if there is one."""
    calls, reference = {}, None
    for contender in sorted(contenders, key=lambda name: (name == JIT, name == UNCOMPILED)):
        try:
            if (call := prepare(contender, workload)) is None:
                continue
            start = time.perf_counter()
            answer = call()
            seconds = time.perf_counter() - start
        except Exception as error:
            _record_failure(result, contender, error)
            continue
        if contender != FLOOR:
            reference = reference or (contender, answer)
            if not agree(answer, reference[1], workload.tolerance):
                result.failures[contender] = f"its answer differs from that of {reference[0]}"
                continue
        if seconds > _TOO_SLOW_TO_REPEAT and contender not in _COMPILING:
            result.seconds[contender] = seconds
        else:
            calls[contender] = call
    return calls


def _record_failure(result: Result, contender: str, error: Exception) -> None:
    if contender in (JIT, UNCOMPILED):
        traceback.print_exception(error)
    headline = str(error).partition("\n")[0]
    result.failures[contender] = f"{type(error).__name__}: {headline}"
