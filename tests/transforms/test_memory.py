"""How much memory a differentiation holds while it runs, and afterwards."""

import gc
import tracemalloc

import numpy as np
from numpy.testing import assert_allclose

import typegrad as tg
from typegrad import CV, RV, M, derive


def with_peak_bytes(function, *args):
    tracemalloc.start()
    try:
        return function(*args), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_calls_leave_nothing_for_the_cycle_collector():
    f = tg.hessian(lambda x: (x[1:] * x[:-1]).max())
    f(np.ones(3))
    gc.disable()
    tracemalloc.start()
    try:
        for _ in range(300):
            f(np.ones(3))
        grown, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
        gc.enable()
    assert grown < 100_000


def test_reading_single_elements_costs_no_vector_each():
    x = CV.ones(100_000)
    gradient = derive(lambda x: sum(x[i] * x[i + 1 : i + 3].sum() for i in range(200)))
    _, peak = with_peak_bytes(gradient, x)
    assert peak < 8 * 800_000


def test_the_cotangents_of_many_slices_are_not_kept():
    def f(x):
        return sum(x[i:].sum() * x[i] for i in range(40))

    x = CV(np.linspace(0.5, 1.5, 50_000))
    _, peak = with_peak_bytes(tg.grad(f), x)
    assert peak < 2 * x.numpy().nbytes


def test_products_with_a_wide_matrix_keep_few_cotangents():
    def f(w):
        step = tg.checkpoint(lambda s: tg.sin(RV([s, 1]) @ w).sum())
        return sum(step(float(i)) for i in range(200))

    w, s = M.ones(2, 20_000), np.arange(200)
    gradient, peak = with_peak_bytes(tg.grad(f), w)
    assert_allclose(gradient[:, 0].numpy(), [s @ np.cos(s + 1), np.cos(s + 1).sum()])
    assert peak < 30 * w.numpy().nbytes


def test_checkpoint_saves_memory_and_follows_captured_values():
    def loss(wrap, x, rate):
        def stretch(y):
            for _ in range(10):
                y = tg.sin(y * rate)
            return y

        for _ in range(10):
            x = wrap(stretch)(x)
        return x.sum()

    gradient, x = derive(loss, wrt=("x", "rate")), CV.ones(10_000)
    recomputed, low = with_peak_bytes(gradient, tg.checkpoint, x, 1.01)
    stored, high = with_peak_bytes(gradient, lambda f: f, x, 1.01)
    assert low < high / 3
    for found, expected in zip(recomputed, stored, strict=True):
        assert_allclose(found.numpy(), expected.numpy())
