"""Share elementwise work on large arrays among the cores. Results do not depend on how."""

from __future__ import annotations

import contextlib
import functools
import math
import operator
import os
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Final

import numpy as np

from typegrad._core.quiet import ENTRYWISE
from typegrad._core.tracing import Raw, common_shape

if TYPE_CHECKING:
    from concurrent.futures import ThreadPoolExecutor

MOST_THREADS: Final = 32

# From these many elements on, a second thread gains more than it costs to wake.
LEAST_CHEAP: Final = 1 << 19  # Arithmetic, which only waits for memory.
LEAST_VECTORISED: Final = 1 << 18
LEAST_SLOW: Final = 1 << 15  # What NumPy and SciPy compute element by element.

_BLOCK = 1 << 15  # A formula's intermediate arrays of this size stay in the cache.

UFUNCS: Final[dict[Any, np.ufunc]] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.neg: np.negative,
    operator.abs: np.absolute,
    operator.lt: np.less,
    operator.le: np.less_equal,
    operator.eq: np.equal,
    operator.ne: np.not_equal,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.invert: np.invert,
}


@functools.cache
def thread_count() -> int:
    """The usable cores, unless the environment asks for another number of threads."""
    for name in ("TYPEGRAD_THREADS", "OMP_NUM_THREADS"):
        setting = os.environ.get(name, "")
        if setting.isdecimal() and int(setting) > 0:
            return min(int(setting), MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MOST_THREADS)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_count() - 1, "typegrad")


if hasattr(os, "register_at_fork"):  # A child has no workers, and starts its own.
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _run_all(tasks: list[Callable[[], None] | None]) -> None:
    """Do each task once, and let go of it. What no worker has done is done here."""
    locks = [threading.Lock() for _ in tasks]

    def run(i: int) -> None:
        with locks[i]:
            if task := tasks[i]:
                task()
                tasks[i] = task = None  # Only an array that no worker refers to can be reused.

    # The interpreter may be shutting down, or be allowed no more threads.
    with contextlib.suppress(RuntimeError):
        for i in range(1, len(tasks)):
            _pool().submit(ENTRYWISE.copy().run, run, i)
    for i in range(len(tasks)):
        run(-i)


def in_pieces(function: Any, *args: Raw, least: float = LEAST_CHEAP, out: Raw = None) -> Raw:
    """`function(*args)`, entry by entry, with a thread for each half of `least` elements.

    `out` may be one of the operands, which is then overwritten.
    """
    function = UFUNCS.get(function, function)
    shape = common_shape([getattr(x, "shape", ()) for x in args])
    threads = min(thread_count(), int(2 * math.prod(shape) / least))
    if 0 in shape:
        return ENTRYWISE.copy().run(function, *args)
    if threads < 2 and isinstance(function, np.ufunc):
        return ENTRYWISE.copy().run(function, *args, out=out)
    return ENTRYWISE.copy().run(_piece_by_piece, function, args, threads, out)


def _empty_result(function: Any, args: Sequence[Raw]) -> Raw:
    """Laid out as NumPy would have it, since later sums add in the order of memory."""
    sample = function(*[x.flat[:1] if type(x) is np.ndarray else x for x in args])
    arrays: list[Any] = [x for x in args if type(x) is np.ndarray]
    dtypes = [x.dtype for x in (*arrays, sample)]
    return np.nditer([*arrays, None], op_dtypes=dtypes).operands[-1]


def _piece_by_piece(function: Any, args: Sequence[Raw], threads: int, out: Raw) -> Raw:
    is_ufunc = isinstance(function, np.ufunc)
    out = _empty_result(function, args) if out is None else out
    axis = max(range(-out.ndim, 0), key=lambda at: (out.shape[at] > 1) * abs(out.strides[at]))
    length, later_axes = out.shape[axis], (slice(None),) * (-1 - axis)
    threads = max(1, min(threads, length))
    step = length if is_ufunc else max(1, _BLOCK * length // out.size)

    def piece(x: Raw, start: int, stop: int) -> Raw:
        is_cut = getattr(x, "ndim", 0) >= -axis and x.shape[axis] == length
        return x[..., start:stop, *later_axes] if is_cut else x

    def work(thread: int) -> None:
        end = length * (thread + 1) // threads
        for start in range(length * thread // threads, end, step):
            target, *parts = [piece(x, start, min(start + step, end)) for x in (out, *args)]
            if is_ufunc:
                function(*parts, out=target)
            else:
                target[...] = function(*parts)

    _run_all([functools.partial(work, thread) for thread in range(threads)])
    return out
