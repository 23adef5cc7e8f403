"""Generated factorisations and solvers against NumPy's, on each kind of processor."""

import numpy as np
import pytest

from typegrad._compiler.native.runtime import Module, cholesky, solve, solve_triangular
from typegrad._compiler.status import FAILED

PRECISIONS = [np.dtype(np.float64), np.dtype(np.float32)]


@pytest.fixture
def routine(build):
    """Compile a routine whose result has the shape of its last input."""

    def routine(make, inputs, *sizes, **options):
        module = Module()
        kernel = make(module, inputs[0].dtype, *sizes, **options)

        def emit(f, run, workspace, *arrays):
            return f.call("i32", kernel.name, *arrays, workspace)

        return build(emit, inputs, inputs[-1:], module=module, workspace=kernel.scratch)

    return routine


def positive_definite(batch, n):
    root = np.random.default_rng(n).standard_normal((batch, n, n))
    return root @ root.mT / max(n, 1) + np.eye(n)


def assert_close(found, expected):
    tolerance = 100 * np.finfo(found.dtype).eps
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(
    ("batch", "n"), [(2, 0), (1, 1), (900, 3), (1, 6), (60, 20), (3, 50), (2, 211)]
)
def test_cholesky(routine, cpu, dtype, batch, n):
    a = positive_definite(batch, n)
    given = np.where(np.tri(n, dtype=bool), a, np.nan).astype(dtype)
    entry = routine(cholesky, [given], batch, n)
    assert_close(entry(given)[0], np.linalg.cholesky(a))
    if n:
        given[-1, -1, -1] = -1
        assert entry(given) == FAILED


@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("transposed", [True, False])
@pytest.mark.parametrize(
    ("batch", "n", "columns"),
    [(2, 3, 0), (700, 3, 2), (2, 37, 1), (1, 2, 1001), (3, 20, 5), (1, 150, 131), (1, 301, 290)],
)
def test_solve_triangular(routine, cpu, batch, n, columns, lower, transposed):
    dtype = PRECISIONS[(n + lower) % 2]
    a, used = np.linalg.cholesky(positive_definite(batch, n)), np.tri(n, dtype=bool)
    a, used = (a, used) if lower else (a.mT, used.T)
    given = np.where(used, a, np.nan).astype(dtype, order="C")
    b = np.random.default_rng(0).standard_normal((batch, n, columns)).astype(dtype)
    options = {"lower": lower, "transposed": transposed}
    entry = routine(solve_triangular, [given, b], batch, n, columns, **options)
    assert_close(entry(given, b)[0], np.linalg.solve(a.mT if transposed else a, b))
    if columns:
        given[-1, 1, 1] = 0
        assert entry(given, b) == FAILED


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(("batch", "n", "columns"), [(1, 1, 1), (500, 3, 1), (2, 21, 19)])
def test_solve_pivots(routine, cpu, dtype, batch, n, columns):
    rng = np.random.default_rng(0)
    a = positive_definite(batch, n)[:, rng.permutation(n)].astype(dtype, order="C")
    if n > 1:
        a[0] = np.roll(np.eye(n), 1, axis=0)
    b = rng.standard_normal((batch, n, columns)).astype(dtype)
    entry = routine(solve, [a, b], batch, n, columns)
    assert_close(entry(a, b)[0], np.linalg.solve(a.astype(float), b))
    a[-1, :, 0] = 0
    assert entry(a, b) == FAILED


def test_large_systems_are_left_to_lapack():
    assert solve(Module(), np.dtype(float), 1, 1000, 1) is None
