"""Large arrays take other ways than small ones, on several threads, and give the same numbers."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

import typegrad as tg
from typegrad import CV, RV, Index, M, Tensor
from typegrad._core import threads

ROWS, COLUMNS = 1301, 643  # Enough for three threads.


@pytest.fixture(params=[1, 3])
def cores(request, monkeypatch):
    with ThreadPoolExecutor(2) as pool:
        monkeypatch.setattr(threads, "thread_count", lambda: request.param)
        monkeypatch.setattr(threads, "_pool", lambda: pool)
        yield


def normal(*shape, dtype=np.float64):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


FUNCTIONS = {
    "a number on the left": (lambda m: 2 - m, lambda a: 2 - a),
    "two matrices": (lambda m: m * -m, lambda a: a * -a),
    "each row": (lambda m: m / m[0], lambda a: a / a[0]),
    "each column": (lambda m: m[:, 0] - m, lambda a: a[:, :1] - a),
    "a Scalar": (lambda m: m + m[0, 0], lambda a: a + a[0, 0]),
    "a strided part": (lambda m: tg.sin(m[::-1, 1:]), lambda a: np.sin(a[::-1, 1:])),
    "one row": (lambda m: abs(m.reshape(1, -1)), lambda a: abs(a.reshape(1, -1))),
    "a comparison": (lambda m: (m < 0) | (m >= 1), lambda a: (a < 0) | (a >= 1)),
    "a formula": (lambda m: tg.relu(m) ** 2, lambda a: np.maximum(a, 0) ** 2),
    "a function of SciPy": (tg.special.erf, special.erf),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_elementwise_results_are_those_of_numpy(cores, name, dtype):
    ours, theirs = FUNCTIONS[name]
    a = normal(ROWS, COLUMNS, dtype=dtype)
    m = M(a)
    assert_array_equal(ours(m).numpy(), theirs(a), strict=True)
    assert_array_equal(ours(m.T).numpy(), theirs(a.T), strict=True)
    assert_array_equal(m.numpy(), a)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_derivatives_of_shared_work(cores, mode):
    a, b = normal(ROWS, COLUMNS), normal(COLUMNS)

    def f(s):
        m = s * M(a)
        return (tg.sin(m) * RV(b) - tg.softplus(m) - m[::-1] * m).sum()

    expected = (a * np.cos(a / 2) * b - a * special.expit(a / 2) - a[::-1] * a).sum()
    assert_allclose(tg.derive(f, mode=mode)(0.5).item(), expected, rtol=1e-11)


def test_workers_do_not_warn(cores):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(5):
            assert np.isnan(tg.log(-M.ones(2000, 2000)).numpy()).all()


SCRIPT = """
import atexit, multiprocessing, os
import typegrad as tg

def total():
    return tg.exp(tg.CV.zeros(2**20)).sum().item()

def in_child():
    os._exit(total() != 2**20)

atexit.register(lambda: print(total()))
print(total())
if hasattr(os, "fork"):
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join()
    assert child.exitcode == 0
"""


def test_large_work_goes_on_in_a_forked_child_and_at_exit():
    environment = {**os.environ, "TYPEGRAD_THREADS": "3"}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout.split()) == (0, ["1048576.0"] * 2), done.stderr


@pytest.mark.parametrize("shape", [(5000, 7), (7, 5000), (300, 300), (40, 9, 70)])
def test_many_running_sums_are_those_of_numpy(shape):
    a = normal(*shape)
    a.flat[[3, 1000]] = np.inf, np.nan
    x = (M if a.ndim == 2 else Tensor)(a)
    for axis in range(a.ndim):
        assert_array_equal(tg.cumsum(x, axis=axis).numpy(), a.cumsum(axis))
        _, pullback = tg.vjp(lambda x, axis=axis: tg.cumsum(x, axis=axis), x)
        assert_array_equal(pullback(x)[0].numpy(), np.flip(np.flip(a, axis).cumsum(axis), axis))


@pytest.mark.parametrize("shape", [(6,), (6, 1), (6, 3), (6, 2, 5), (6, 300)])
def test_gathered_rows_send_their_cotangents_back(shape):
    rows = np.array([5, -1, 0, 2, -6, 2])
    weights = normal(len(rows), *shape[1:])
    kind = (CV, M, Tensor)[len(shape) - 1]
    expected = np.zeros(shape)
    np.add.at(expected, rows, weights)
    gradient = tg.grad(lambda x: (x[Index(rows)] * kind(weights)).sum())(kind.ones(*shape))
    assert_allclose(gradient.numpy(), expected)


LAYOUTS = {
    "rows with columns": lambda a: (a, np.asfortranarray(a)),
    "reversed columns": lambda a: (a.T[::-1], a.T[::-1]),
    "permuted axes": lambda a: (a[1:].reshape(4, -1, COLUMNS).swapaxes(0, 1),) * 2,
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_results_lie_in_memory_as_numpy_has_them_so_that_sums_agree(cores, name):
    a, b = LAYOUTS[name](normal(ROWS, COLUMNS))
    product = threads.in_pieces(np.multiply, a, b)
    assert_array_equal(product, a * b)
    assert product.strides == (a * b).strides


def test_a_worker_that_cannot_start_repeats_no_work(monkeypatch):
    class Exhausted:
        """As the standard pool does, it queues the work before it fails to add a thread."""

        def submit(self, function, *args):
            function(*args)
            raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "thread_count", lambda: 3)
    monkeypatch.setattr(threads, "_pool", Exhausted)
    a = normal(ROWS, COLUMNS)
    gradient = tg.grad(lambda m: tg.sin(3 * m).sum() * 2)(M(a))
    assert_allclose(gradient.numpy(), 6 * np.cos(3 * a))


def test_a_large_operand_with_an_empty_one():
    assert (M.ones(2**18, 0) ** CV.ones(2**18)).shape == (2**18, 0)
