"""The way from Python into machine code and back: arguments, results, memory and signals."""

import contextlib
import gc
import pickle
import signal
import sys
import threading
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from typegrad._compiler.native.runtime import RAISED, Array, Module, callback, poll, reserve
from typegrad._compiler.status import FAILED, MISMATCH, UNSAFE

VECTOR = Array((3,), np.dtype(float))


@pytest.fixture
def identity(build):
    def identity(example, **options):
        def emit(f, run, workspace, source, target):
            f.copy(target, source, np.asarray(example).nbytes)

        return build(emit, [example], [example], **options)

    return identity


@pytest.fixture
def calling(build):
    """An entry that calls `function` on a vector which has been through the workspace."""

    def calling(function, **options):
        def emit(f, run, workspace, x, y, saved):
            f.copy(workspace, x, 24)
            status = f.call("i32", callback(f.module, function, [VECTOR], [VECTOR]), run, x, y)
            f.copy(saved, workspace, 24)
            return status

        return build(emit, [np.ones(3)], [np.ones(3)] * 2, workspace=24, **options)

    return calling


def sum_through_a_buffer(f, run, workspace, count, total):
    count = f.load("i64", count)
    with f.loop(count) as i:
        buffer = f.call("ptr", reserve(f.module), run, 1, (i + 1) * 8)
        f.store(i, buffer.offset(i, "i64"))
    buffer, result = f.call("ptr", reserve(f.module), run, 1, 0), f.variable(f.integer(0))
    with f.loop(count) as i:
        result.value += f.load("i64", buffer.offset(i, "i64"))
    f.store(result.value, total)


@pytest.mark.parametrize(
    "given", [1.5, np.float64(2), np.float32(0.1), -7, np.int64(3), True, np.False_, np.array(4.0)]
)
def test_scalars_come_back_as_numpy_scalars(identity, given):
    (result,) = identity(given)(given)
    assert result == given
    assert type(result) is np.asarray(given).dtype.type


@pytest.mark.parametrize("shape", [(0, 3), (2, 3), (300, 100)])
def test_arrays_come_back_fresh(identity, shape):
    x = np.random.default_rng(0).random(shape)
    (result,) = identity(x)(pickle.loads(pickle.dumps(x)))
    np.testing.assert_array_equal(result, x, strict=True)
    assert result.flags.writeable


def test_inputs_that_do_not_fit_are_refused(identity):
    x = np.ones((2, 3))
    entry = identity(x)
    unaligned = np.zeros(49, np.uint8)[1:].view(float).reshape(2, 3)
    others = [x.T.copy(), x[0], x[None], np.asfortranarray(x), np.ones((2, 6))[:, ::2], unaligned]
    others += [x.astype(dtype) for dtype in (np.float32, np.int64, x.dtype.newbyteorder())]
    others += [np.ma.array(x), x.tolist(), 1.0, None]
    assert [entry(other) for other in others] == [MISMATCH] * len(others)
    assert entry() == entry(x, x) == MISMATCH
    assert identity(1)(2**70) == identity(1)(1.0) == identity(1.0)(1) == MISMATCH
    assert identity(np.float32(1))(1.0) == identity(np.float32(1))(None) == MISMATCH


def test_large_outputs_are_reused_only_when_dead(identity):
    x = np.zeros(50_000)
    entry = identity(x)
    views = [entry(x + i)[0][5:] for i in range(20)]
    assert [view[0] for view in views] == list(range(20))
    places = {view.ctypes.data for view in views}
    del views
    assert entry(x)[0][5:].ctypes.data in places


def test_no_exit_leaks(build, calling):
    def interrupt(x):
        raise KeyboardInterrupt

    x = np.ones(3)
    unsafe = build(lambda *_: UNSAFE, [x], [x, 1.0])
    works, fails, raises = calling(lambda x: [x]), calling(lambda x: [][0]), calling(interrupt)

    def call_all():
        for _ in range(1000):
            assert (unsafe(x), unsafe(1), fails(x), len(works(x))) == (UNSAFE, MISMATCH, FAILED, 2)
            with contextlib.suppress(KeyboardInterrupt):
                pytest.fail(f"gave {raises(x)} and did not raise")
        gc.collect()
        clear_caches()  # CPython keeps up to 4,096 names of attributes that were looked up.
        return tracemalloc.get_traced_memory()[0]

    clear_caches = getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache
    tracemalloc.start()
    references = sys.getrefcount(x)
    before, after = call_all(), call_all()
    tracemalloc.stop()
    assert after - before < 8_000  # Less than the smallest object for each call.
    assert sys.getrefcount(x) == references


def test_code_and_constants_die_with_the_entry(build):
    module = Module()
    table = module.constant(np.arange(6.0)[::2])
    entry = build(lambda f, run, _, y: f.copy(y, f.pointer(table), 24), [], [np.ones(3)], module)
    constant = weakref.ref(module.kept[0])
    del module
    gc.collect()
    assert entry()[0].tolist() == [0, 2, 4]
    del entry
    gc.collect()
    assert constant() is None


@pytest.mark.parametrize("work", [0, 1e9])
def test_a_callback_may_call_its_own_entry(calling, work):
    entry = calling(lambda x: [entry(x - 1)[0] + x if x[0] else x], work=work)
    total, saved = entry(np.full(3, 4.0))
    assert (total.tolist(), saved.tolist()) == ([10] * 3, [4] * 3)


def test_a_callback_cannot_change_its_input(calling):
    x = np.ones(3)
    assert calling(lambda x: [np.negative(x, out=x)])(x)[0].tolist() == [-1] * 3
    assert x.tolist() == [1] * 3


def test_buffers_grow_apart_in_each_thread(build):
    entry = build(sum_through_a_buffer, [1], [1], buffers=2, work=1e9)
    counts = [0, 1, *range(100_000, 100_040)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(entry, counts)) == [(n * (n - 1) // 2,) for n in counts]


def test_lack_of_memory_raises(build):
    def emit(f, run, workspace):
        buffer = f.call("ptr", reserve(f.module), run, 0, 1 << 60)
        return buffer.equals(0).select(f.constant("i32", RAISED), 0)

    for entry in (build(emit, buffers=1), build(lambda *_: 0, workspace=1 << 60)):
        with pytest.raises(MemoryError):
            entry()


def test_an_endless_loop_lets_threads_run_and_stops_at_ctrl_c(build):
    def emit(f, run, workspace):
        with f.forever():
            f.leave_on(f.call("i32", poll(f.module), run, 100))

    entry = build(emit)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.05, signal.raise_signal, [signal.SIGINT])
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            entry()
    finally:
        signal.signal(signal.SIGINT, previous)


def test_threads_may_compile_at_once(identity):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda n: identity(np.ones(n))(np.ones(n))[0].sum(), range(16))
    assert list(results) == list(range(16))
