"""What a body may ask of its run: more memory, a look at Ctrl-C, and a call into Python."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

from typegrad._compiler.status import FAILED

from .cpython import call_api, call_object, refer, release
from .emit import Function
from .engine import shared_glue
from .module import Array, Module, Shaped, byte_size, piece
from .run import BUFFER, RUN, Run
from .values import Operand, Value

RAISED: Final = 5  # The status of a body that stopped with a Python exception set.

# In rough floating-point operations: tens of microseconds, and tens of milliseconds. Polls are
# far apart because taking the GIL back from a busy thread takes milliseconds.
WORK_WITH_GIL: Final = 1 << 18
WORK_BETWEEN_POLLS: Final = 1 << 27


def drop_gil(f: Function, run: Value) -> None:
    """Emit the release of the GIL."""
    RUN.write(run, "thread_state", call_api(f, "ptr", "PyEval_SaveThread"))
    RUN.write(run, "fuel", WORK_BETWEEN_POLLS)


def take_gil(f: Function, run: Value) -> Value:
    """Emit what it takes to hold the GIL, and give whether it had been released."""
    state = RUN.read(run, "thread_state")
    released = state.differs(0)
    with f.when(released):
        call_api(f, "void", "PyEval_RestoreThread", state)
        RUN.write(run, "thread_state", 0)
    return released


@piece
def poll(module: Module) -> str:
    """`i32 (ptr run, i64 work)`: count work, and now and then drop the GIL and handle signals."""
    f = Function(module, "poll", "i32", ["ptr", "i64"], inline=True)
    run, work = f.arguments
    fuel = RUN.read(run, "fuel") - work
    RUN.write(run, "fuel", fuel)
    with f.when(fuel < 0, rarely=True):
        f.leave(f.call("i32", _check_signals(module), run))
    return f.finish(0)


def buffer_field(run: Value, number: Operand, name: str) -> Value:
    """Emit a load of the data or the capacity of one of a run's buffers."""
    return BUFFER.read(RUN.read(run, "buffers").offset(number * BUFFER.size, "i64"), name)


@piece
def reserve(module: Module) -> str:
    """`ptr (ptr run, i64 number, i64 size)`: a buffer of at least `size` bytes, or null."""
    f = Function(module, "reserve", "ptr", ["ptr", "i64", "i64"], inline=True)
    run, number, size = f.arguments
    with f.when(size >= buffer_field(run, number, "capacity"), rarely=True):
        grow = refer(f, Run.grow)
        with f.when(f.call("i32", _call_python(module), run, grow, number, size).differs(0)):
            f.leave(0)
    return f.finish(buffer_field(run, number, "data"))


def callback(
    module: Module,
    function: Callable[..., Sequence[Any]],
    inputs: Sequence[Shaped],
    outputs: Sequence[Shaped],
) -> str:
    """`i32 (ptr run, ptr input..., ptr output...)`: call `function` on copies of the inputs."""
    arrays = [Array(array.shape, np.dtype(array.dtype)) for array in (*inputs, *outputs)]
    input_count = len(inputs)

    @functools.lru_cache(maxsize=8)  # A loop passes the same places again and again.
    def views_at(locations: bytes) -> list[NDArray[Any]]:
        return [*map(_view, memoryview(locations).cast("q"), arrays)]

    def evaluate(_: Run, table: int, count: int) -> int:
        views = views_at(ctypes.string_at(table, 8 * count))
        try:
            results = function(
                *(view.copy() if view.ndim else view[()] for view in views[:input_count])
            )
            for view, result in zip(views[input_count:], results, strict=True):
                view[...] = result
        except Exception:  # The uncompiled rerun raises it again, with a useful traceback.
            return FAILED
        return 0

    f = Function(module, "callback", "i32", ["ptr"] * (1 + len(arrays)))
    run, *pointers = f.arguments
    table = f.pack(pointers).convert("ptrtoint", "i64")
    callee = refer(f, evaluate)
    return f.finish(f.call("i32", _call_python(module), run, callee, table, len(arrays)))


def _view(location: int, array: Array) -> NDArray[Any]:
    memory = (ctypes.c_char * byte_size(array)).from_address(location)
    return np.ndarray(array.shape, array.dtype, memoryview(memory))


@shared_glue
def _check_signals(module: Module) -> str:
    f = Function(module, "check_signals", "i32", ["ptr"], exported=True)
    (run,) = f.arguments
    take_gil(f, run)
    failed = call_api(f, "i32", "PyErr_CheckSignals").differs(0)
    drop_gil(f, run)
    return f.finish(failed.select(f.constant("i32", RAISED), 0))


@shared_glue
def _call_python(module: Module) -> str:
    """`i32 (ptr run, ptr callee, i64, i64)`: the status that `callee` returns, if any."""
    f = Function(module, "call_python", "i32", ["ptr", "ptr", "i64", "i64"], exported=True)
    run, callee, first, second = f.arguments
    released = take_gil(f, run)
    result = call_object(f, callee, RUN.read(run, "object"), first, second)
    status = f.variable(result.equals(0).select(f.integer(RAISED), 0))
    with f.when(result.differs(0) & result.differs(refer(f, None))):
        status.value = call_api(f, "i64", "PyLong_AsLongLong", result)
    release(f, result)
    with f.when(released):
        drop_gil(f, run)
    return f.finish(status.value.convert("trunc", "i32"))
