"""Whole primitives that have kernels of their own, against their evaluation by NumPy."""

from functools import partial

import numpy as np
import pytest
from native_blocks import assert_agrees, compiled, small_integers

from typegrad._compiler.native import runtime
from typegrad._core.tracing import PRIMITIVES
from typegrad._ops import determinants, distances, sequences  # noqa: F401 (They fill PRIMITIVES.)

PRECISIONS = [np.float64, np.float32]


@pytest.fixture(autouse=True)
def without_numpy(monkeypatch):
    monkeypatch.delattr(runtime, "callback")


@pytest.mark.parametrize("name", ["det", "slogdet"])
@pytest.mark.parametrize("shape", [(0, 0), (1, 1), (4, 4), (400, 5, 5), (2, 3, 19, 19)])
def test_determinants(name, shape):
    a = np.random.default_rng(0).standard_normal(shape)
    assert_agrees(PRIMITIVES[name], a, rtol=1e-10)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_determinants_at_the_edges(dtype):
    singular, scaled = [[1, 2, 3], [2, 4, 6], [0, 1, 5]], np.diag([1e30, 1e30, -1e-35])
    a = np.array([singular, scaled, np.diag([1, np.nan, 1])], dtype)
    (result,) = compiled(PRIMITIVES["det"], a)(a)
    np.testing.assert_allclose(result, [0, -1e25, np.nan], rtol=1e-4)
    assert_agrees(PRIMITIVES["slogdet"], a[:2], rtol=1e-6)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(
    ("batch", "m", "n", "coordinates"), [((), 2, 3, 9), ((), 500, 3, 100), ((2,), 70, 90, 11)]
)
def test_squared_distances_do_not_cancel(dtype, batch, m, n, coordinates):
    x, y = (small_integers(k, *batch, k, coordinates, dtype=dtype) + 10**6 for k in (m, n))
    (result,) = compiled(PRIMITIVES["sqdist"], x, y)(x, y)
    np.testing.assert_array_equal(result, ((x[..., None, :] - y[..., None, :, :]) ** 2).sum(-1))


@pytest.mark.parametrize("full", [True, False])
@pytest.mark.parametrize("batch", [(), (3,)])
@pytest.mark.parametrize(("n", "m"), [(1, 1), (5, 3), (7, 20_001), (3000, 2990)])
def test_convolution(full, batch, n, m):
    a, b = small_integers(0, *batch, n), small_integers(1, *batch, m)
    assert_agrees(partial(sequences.convolve, full=full), a, b)


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_padding_never_meets_an_infinity(dtype):
    a, b = np.arange(1, 19, dtype=dtype).reshape(2, 9), np.array([[1, 2, 3], [1, np.inf, 1]], dtype)
    (result,) = compiled(partial(sequences.convolve, full=True), a, b)(a, b)
    np.testing.assert_array_equal(result, list(map(np.convolve, a, b)))
