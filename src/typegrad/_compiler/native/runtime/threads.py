"""A pool of threads for large loops.

A job is a range of chunks. The caller claims chunks from the front and the workers from the
back, so each core tends to meet the data that it had last time, and the caller never waits for
a worker that has not started. Idle workers spin for a moment, then sleep on a lock. Threads and
locks come from Python's portable C interface, and never touch the interpreter.
"""

import os
import sys
from collections.abc import Callable, Sequence

from typegrad._core.threads import MOST_THREADS

from .cpython import Layout, call_api, immortal
from .emit import Function
from .engine import shared_glue
from .module import Module, address, aligned_bytes, piece, pointer
from .target import host
from .values import Operand, Value

Body = Callable[[Function, Sequence[Value], Value, Value], None]

_POOL = Layout(
    unclaimed="i64",  # The first chunk in the low half, and the end in the high half.
    task="ptr",
    environment="ptr",
    unfinished="i64",
    status="i64",
    in_use="i64",
    started="i64",
)
_WORKER = Layout(asleep="i64", lock="ptr")
_WORKERS_START = 16  # In words, so that the workers' flags have cache lines of their own.

_HALF = 32
# An idle worker soon offers its core to other threads, such as BLAS's. A caller whose result is
# nearly ready does not: on a busy machine it would get the core back milliseconds later.
_WORKER_PATIENCE = 1 << 8
_CALLER_PATIENCE = 1 << 13
_SPINS_BEFORE_SLEEP = 1 << 13

_state = immortal(aligned_bytes(8 * (_WORKERS_START + _WORKER.size * MOST_THREADS)))
_state.fill(0)
if hasattr(os, "register_at_fork"):  # A child has no workers, and starts its own.
    os.register_at_fork(after_in_child=lambda: _state.fill(0))


@piece
def _parallel_for(module: Module) -> str:
    """`i32 (ptr task, ptr environment, i64 chunks)`: run every chunk and give the largest status.

    The task is `i32 (ptr environment, i64 chunk, i64 worker)`. Calls that overlap in time have
    different workers, all below `host().threads`. While the pool is busy, further jobs run on
    their callers' threads.
    """
    if host().threads > 1:
        return _pooled_for(module)
    f = Function(module, "serial_for", "i32", ["ptr", "ptr", "i64"])
    return f.finish(_run_serially(f))


def in_parallel(
    f: Function, units: Operand, chunks: int | None, shared: Sequence[Value], emit: Body
) -> Value:
    """Emit a loop over `units`, cut into `chunks` for the threads, and give its status.

    If `chunks` is None, each unit is one. `emit(function, shared, unit, worker)` emits the body,
    which sees the `shared` scalars alone and may leave its function with a status.
    """
    is_serial = chunks is not None and chunks <= 1
    task = Function(f.module, "task", "i32", ["ptr", "i64", "i64"], inline=is_serial)
    environment, chunk, worker = task.arguments
    if chunks is None:
        emit(task, task.unpack(environment, [value.type for value in shared]), chunk, worker)
    else:
        shared, count = [f.integer(units), *shared], max(chunks, 1)
        total, *inputs = task.unpack(environment, [value.type for value in shared])
        with task.loop((chunk + 1) * total // count, chunk * total // count) as unit:
            emit(task, inputs, unit, worker)
    name, record = task.finish(0), f.pack(shared)
    if is_serial:
        return f.call("i32", name, record, 0, 0)
    return f.call("i32", _parallel_for(f.module), f.pointer(name), record, chunks or units)


@shared_glue
def _pooled_for(module: Module) -> str:
    f = Function(module, "parallel_for", "i32", ["ptr", "ptr", "i64"], exported=True)
    task, environment, chunks = f.arguments
    pool = _pool(f)
    alone = f.label()
    f.jump_if((chunks < 2) | (chunks >= 1 << (_HALF - 1)), alone)
    f.jump_if(_update(f, "xchg", _POOL.field(pool, "in_use"), 1).differs(0), alone)
    _start_workers(f, pool)
    _POOL.write(pool, "task", task)
    _POOL.write(pool, "environment", environment)
    _POOL.write(pool, "unfinished", chunks)
    _POOL.write(pool, "status", 0)
    _update(f, "xchg", _POOL.field(pool, "unclaimed"), chunks << _HALF)
    with f.loop(f.intrinsic("smin", chunks, host().threads), 1) as number:
        _wake(f, _worker(pool, number))
    f.call("void", _run_chunks(module), 0)

    spins = f.variable(f.integer(0))
    with f.forever() as finished:
        f.jump_if(_read(f, _POOL.field(pool, "unfinished")).equals(0), finished)
        spins.value = _spin(f, spins.value, _CALLER_PATIENCE)
    status = _POOL.read(pool, "status")
    _update(f, "xchg", _POOL.field(pool, "in_use"), 0)
    f.leave(status.convert("trunc", "i32"))

    f.place(alone)
    return f.finish(_run_serially(f))


def _run_serially(f: Function) -> Value:
    task, environment, chunks = f.arguments
    status = f.variable(f.constant("i32", 0))
    with f.loop(chunks) as chunk:
        result = f.call("i32", task.text, environment, chunk, 0)
        status.value = f.intrinsic("smax", status.value, result)
    return status.value


def _start_workers(f: Function, pool: Value) -> None:
    """Start the threads at the first job. If the system refuses one, the rest do its share."""
    with f.when(_POOL.read(pool, "started").equals(0)):
        _POOL.write(pool, "started", 1)
        with f.loop(host().threads, 1) as number:
            lock = call_api(f, "ptr", "PyThread_allocate_lock")
            with f.when(lock.differs(0)):
                _acquire(f, lock)
                _WORKER.write(_worker(pool, number), "lock", lock)
                main, argument = f.pointer(_work(f.module)), number.convert("inttoptr", "ptr")
                call_api(f, "void", "PyThread_start_new_thread", main, argument)


def _work(module: Module) -> str:
    """The life of a worker, whose number comes as a pointer."""
    f = Function(module, "work", "void", ["ptr"])
    pool, number = _pool(f), f.arguments[0].convert("ptrtoint", "i64")
    worker, unclaimed = _worker(pool, number), _POOL.field(pool, "unclaimed")
    spins = f.variable(f.integer(0))
    with f.forever():
        with f.when(_has_chunks(_read(f, unclaimed))):
            f.call("void", _run_chunks(module), number)
            spins.value = f.integer(0)
        spins.value = _spin(f, spins.value, _WORKER_PATIENCE)
        with f.when(spins.value > _SPINS_BEFORE_SLEEP):
            _update(f, "xchg", _WORKER.field(worker, "asleep"), 1)
            with f.when(_has_chunks(_read(f, unclaimed))):  # Its caller may have missed the flag.
                _wake(f, worker)
            _acquire(f, _WORKER.read(worker, "lock"))
            spins.value = f.integer(0)
    return f.finish()


@piece
def _run_chunks(module: Module) -> str:
    """`void (i64 worker)`: claim and run chunks until none is left."""
    f = Function(module, "run_chunks", "void", ["i64"])
    pool, number = _pool(f), f.arguments[0]
    unclaimed, is_caller = _POOL.field(pool, "unclaimed"), number.equals(0)
    with f.forever() as finished:
        seen = _read(f, unclaimed)
        f.jump_if(~_has_chunks(seen), finished)
        rest = is_caller.select(seen + 1, seen - (1 << _HALF))
        swap = f.assign("{i64, i1}", f"cmpxchg {unclaimed}, {seen}, {rest} seq_cst seq_cst")
        # A job cannot end while one of its chunks is claimed, so its fields are now safe to read.
        with f.when(f.assign("i1", f"extractvalue {swap}, 1")):
            chunk = is_caller.select(_first(seen), rest >> _HALF)
            task, environment = _POOL.read(pool, "task"), _POOL.read(pool, "environment")
            status = f.call("i32", task.text, environment, chunk, number)
            with f.when(status.differs(0)):
                _update(f, "max", _POOL.field(pool, "status"), status.convert("sext", "i64"))
            _update(f, "sub", _POOL.field(pool, "unfinished"), 1)
    return f.finish()


def _spin(f: Function, spins: Value, patience: int) -> Value:
    """Wait an instant, and after every `patience` instants offer the core to other threads."""
    if host().is_x86:
        f.external("void", "llvm.x86.sse2.pause")
    with f.when((spins % patience).equals(patience - 1)):
        f.external("i32", "SwitchToThread" if sys.platform == "win32" else "sched_yield")
    return spins + 1


def _wake(f: Function, worker: Value) -> None:
    with f.when(_update(f, "xchg", _WORKER.field(worker, "asleep"), 0).differs(0)):
        call_api(f, "void", "PyThread_release_lock", _WORKER.read(worker, "lock"))


def _acquire(f: Function, lock: Value) -> None:
    call_api(f, "i32", "PyThread_acquire_lock", lock, f.constant("i32", 1))


def _pool(f: Function) -> Value:
    return f.pointer(pointer(address(_state)))


def _worker(pool: Value, number: Value) -> Value:
    return pool.offset(number * _WORKER.size + _WORKERS_START, "i64")


def _first(unclaimed: Value) -> Value:
    return unclaimed & ((1 << _HALF) - 1)


def _has_chunks(unclaimed: Value) -> Value:
    return _first(unclaimed) < (unclaimed >> _HALF)


def _read(f: Function, word: Value) -> Value:
    return f.assign("i64", f"load atomic i64, {word} seq_cst, align 8")


def _update(f: Function, operation: str, word: Value, operand: Operand) -> Value:
    """Change a word atomically and give what it held."""
    return f.assign("i64", f"atomicrmw {operation} {word}, {f.integer(operand)} seq_cst")
