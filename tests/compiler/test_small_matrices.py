"""Routines on small matrices that machine code runs without a call into Python."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from operation_helpers import typed

import typegrad as tg
from typegrad import CV, M
from typegrad._core.primitive import Primitive
from typegrad._ops.library import LibraryRoutine


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def natively(function, *arrays):
    """The result of machine code that is not allowed to call NumPy's routines."""
    args = [*map(typed, arrays)]
    compiled = tg.jit(function, strict=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(LibraryRoutine, "evaluate", Primitive.evaluate)
        return compiled(*args)


def exact_exponential(a):
    with mpmath.workdps(60):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), float)


@pytest.mark.parametrize("n", [1, 2, 3, 6])
def test_the_exponential_and_its_derivative(n):
    e = normal(n, n).T
    value_and_slope = tg.jit(lambda a, e: tg.jvp(tg.linalg.expm, (a,), (e,)), strict=True)
    for norm in (0, 1e-9, 1, 1.1, 20, 63, 65, 300):
        a = normal(n, n) * (norm / abs(normal(n, n)).sum(1).max())
        both = exact_exponential(np.block([[a, e], [0 * a, a]]))
        for found, exact in zip(value_and_slope(M(a), M(e)), (both[:n, :n], both[:n, n:])):
            assert_allclose(
                found, exact, rtol=0, atol=(5e-14 if norm < 64 else 1e-11) * abs(exact).max()
            )


@pytest.mark.parametrize(("dtype", "rtol"), [(np.float64, 1e-13), (np.float32, 1e-4)])
def test_a_chain_of_decays_keeps_its_small_entries(dtype, rtol):
    rates = np.diag([-30.0, -1, -0.01]) + np.diag([30.0, 1], 1)
    stack = np.array([rates * time for time in (1e-6, 0.1, 1)], dtype)
    found = natively(tg.linalg.expm, stack)
    assert found.dtype == dtype
    assert_allclose(found, [*map(exact_exponential, stack)], rtol)


def test_the_exponential_of_a_constant_and_of_nan():
    a, e = normal(3, 3), normal(3, 3).T
    found = tg.jit(lambda e: tg.jvp(tg.linalg.expm, (M.eye(3),), (e,))[1], strict=True)(M(e))
    assert_allclose(found, np.e * e, 1e-14)
    a[0, 0] = np.nan
    assert np.isnan(tg.jit(tg.linalg.expm, strict=True)(M(a)).numpy()).all()


@pytest.mark.parametrize(
    "shape", [(1, 1), (5, 5), (32, 32), (1000, 1), (40, 7), (3, 9), (300, 3, 3), (2, 3, 4, 2)]
)
def test_decompositions_have_the_signs_of_numpy(shape):
    a = normal(*shape)
    pairs = [
        (natively(lambda a: tg.linalg.svd(a, False), a), np.linalg.svd(a, False)),
        (natively(tg.linalg.qr, a), np.linalg.qr(a)),
    ]
    if shape[-1] == shape[-2]:
        pairs.append((natively(tg.linalg.eigh, a), np.linalg.eigh(a)))
    if shape[-1] > shape[-2]:  # A wide matrix is decomposed as its transpose.
        v, s, u = np.linalg.svd(a.T, False)
        pairs[0] = pairs[0][0], (u.T, s, v.T)
    for found, expected in pairs:
        for part, exact in zip(found, expected, strict=True):
            assert_allclose(part, exact, atol=1e-11)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_singular_values_of_what_is_not_finite_raise(bad):
    with pytest.raises(np.linalg.LinAlgError, match="NaN or infinity"):
        tg.jit(tg.linalg.svdvals, strict=True)(M([[1, 2], [3, bad]]))


def test_cofactors_of_regular_singular_and_extreme_matrices():
    gradient = tg.grad(lambda a: tg.linalg.det(a))
    a = normal(4, 4)
    minors = [np.delete(np.delete(a, i, 0), j, 1) * (-1) ** (i + j) for i, j in np.ndindex(4, 4)]
    assert_allclose(natively(gradient, a), np.linalg.det(minors).reshape(4, 4), 1e-12)
    compiled = tg.jit(gradient, strict=True)
    assert_allclose(compiled(tg.diag(CV([2, 3, 4, 0]))), np.diag([0, 0, 0, 24]), atol=1e-14)
    for scale in (1e-80, 1e80):
        found = compiled(scale * M.eye(4)).numpy() / scale**3
        assert_allclose(found, np.eye(4), atol=1e-12)


@pytest.mark.parametrize("shape", [(2,), (7,), (100,), (500, 5), (3, 4, 9)])
def test_short_rows_are_sorted_with_ties_in_order_and_nan_last(shape):
    x = np.random.default_rng(0).choice([-np.inf, -1, -0.0, 0, 2, 2.5, np.inf, np.nan], shape)
    assert_array_equal(natively(tg.sort, x), np.sort(x))
    if x.ndim == 1:
        assert_array_equal(natively(tg.argsort, x), x.argsort(kind="stable"))
