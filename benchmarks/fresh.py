"""The time and memory of a first call, each measured in a new process."""

import gc
import importlib
import multiprocessing
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import typegrad as tg
from benchmarks.contenders import TORCH_COMPILE, prepare
from benchmarks.peers import Peer
from benchmarks.timing import seconds_per_call
from benchmarks.workload import Call, Jit, Row, Workload

_STATUS = Path("/proc/self/status")


@dataclass(frozen=True)
class FirstCall:
    seconds: float
    megabytes: float | None  # None where the system cannot reset a process's peak.


class WarmUp(Workload):
    """A trivial derivative, which makes each library finish importing and starting itself."""

    def ours(self, jit: Jit) -> Call:
        def square(x: tg.CV) -> tg.Scalar:
            return (x * x).sum()

        gradient = jit(tg.grad(square))
        return lambda: gradient(tg.CV.ones(2))

    def theirs(self, peer: Peer) -> Call:
        return peer.timed(peer.grad(lambda x: (x * x).sum()), np.ones(2))


def first_call(contender: str, row: Row, limit: float | None = None) -> FirstCall | None:
    """Measure in a new process. None if that takes more than `limit` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pending = pool.apply_async(_measure, (contender, row))
        pending.wait(limit)
        if not pending.ready():
            return None
        pool.close()  # Let the process end by itself, and clean up after torch.compile.
        pool.join()
        return pending.get()


def _measure(contender: str, row: Row) -> FirstCall:
    for module in ("scipy.linalg", "scipy.special"):
        importlib.import_module(module)
    if contender != TORCH_COMPILE:  # Its warm-up would use up the row's time limit.
        _prepared(contender, WarmUp())()
    workload = row.make()
    call = _prepared(contender, workload)
    gc.collect()
    before = _reset_peak()
    seconds = seconds_per_call(call)
    return FirstCall(seconds, None if before is None else _peak() - before)


def _prepared(contender: str, workload: Workload) -> Call:
    call = prepare(contender, workload)
    assert call is not None
    return call


def _reset_peak() -> float | None:
    try:
        _STATUS.with_name("clear_refs").write_text("5")
    except OSError:
        return None
    return _peak()


def _peak() -> float:
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", _STATUS.read_text())
    return int(kilobytes) / 1024
