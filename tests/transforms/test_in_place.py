"""Sweeps overwrite arrays of their own, and never one that is still in use."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import typegrad as tg
from typegrad import CV, Index, M, Scalar

LARGE = 50_000  # Beyond the size from which NumPy reuses an operand, in float32 twice this.


def uniform(*shape, dtype=np.float64):
    return np.random.default_rng(0).uniform(0.5, 1.5, shape).astype(dtype)


SHARING = {
    "a cotangent for two parents": (
        lambda x: (tg.sin(tg.exp(x) + x * x)).sum(),
        lambda x: np.cos(np.exp(x) + x * x) * (np.exp(x) + 2 * x),
    ),
    "one parent twice": (lambda x: tg.sin(x + x).sum(), lambda x: 2 * np.cos(2 * x)),
    "a difference": (
        lambda x: tg.sin(tg.log(x) - 3 * x).sum(),
        lambda x: np.cos(np.log(x) - 3 * x) * (1 / x - 3),
    ),
    "a partial that is also a value": (
        lambda x: tg.exp(3 * x).sum() + (tg.exp(x) * x).sum(),
        lambda x: 3 * np.exp(3 * x) + np.exp(x) * (1 + x),
    ),
    "views of one cotangent": (
        lambda x: tg.sin(tg.concatenate([2 * x, 3 * x])).sum(),
        lambda x: 2 * np.cos(2 * x) + 3 * np.cos(3 * x),
    ),
    "a selection": (
        lambda x: tg.sin(tg.relu(x - 1) + x).sum(),
        lambda x: np.cos(np.maximum(x - 1, 0) + x) * (1 + (x > 1)),
    ),
    "a selection that is summed": (lambda x: tg.relu(x - 1).sum(), lambda x: 1.0 * (x > 1)),
    "squares": (
        lambda x: (tg.sin(x**2) + (1 - x) ** 2).sum(),
        lambda x: 2 * x * np.cos(x * x) - 2 * (1 - x),
    ),
    "a mean": (lambda x: (-2 * x * x).mean() * len(x), lambda x: -4 * x),
    "slices beside the whole": (
        lambda x: (x[1:] * x[:-1]).sum() + tg.exp(x).sum(),
        lambda x: np.r_[0, x[:-1]] + np.r_[x[1:], 0] + np.exp(x),
    ),
}


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", SHARING)
def test_large_sweeps_can_be_repeated_and_change_no_value(name, dtype):
    f, slope = SHARING[name]
    data = uniform(2 * LARGE, dtype=dtype)
    x, expected = CV(data), slope(data.astype(np.float64))
    _, pullback = tg.vjp(f, x)
    for gradient in (tg.grad(f)(x), *pullback(1.0), *pullback(1.0)):
        assert gradient.dtype == dtype
        assert_allclose(gradient.numpy(), expected, atol=1e-3 if dtype is np.float32 else 1e-11)
    assert_array_equal(x.numpy(), data)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_large_squares_have_second_derivatives(mode):
    x = uniform(LARGE)
    slope = tg.derive(lambda s: (((s * CV(x)) ** 2) ** 2).sum(), mode=mode)
    for outer in ("forward", "reverse"):
        assert_allclose(tg.derive(slope, mode=outer)(2.0).item(), 48 * (x**4).sum())


def test_a_pullback_leaves_its_cotangent_alone():
    data = uniform(LARGE)
    cotangent = CV(data)
    _, pullback = tg.vjp(lambda x: -(2 * x + x[::-1]), CV(data))
    assert_allclose(pullback(cotangent)[0].numpy(), -2 * data - data[::-1])
    assert_array_equal(cotangent.numpy(), data)


def test_gradients_that_share_a_cotangent_stay_apart():
    data = uniform(LARGE)
    da, db = tg.grad(lambda a, b: tg.sin(a + b).sum() + a[0])(CV(data), CV(data))
    assert_allclose(db.numpy(), np.cos(2 * data))
    assert_allclose((da - db).numpy(), np.eye(1, LARGE)[0], atol=1e-15)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_scalar_factor_of_a_large_array(dtype):
    data = uniform(400, 250, dtype=dtype)
    slope = tg.grad(lambda s: tg.exp(s * M(data)).sum())(Scalar(0.5, dtype))
    exact = data.astype(np.float64)
    assert slope.dtype == dtype
    assert_allclose(slope.item(), (exact * np.exp(exact / 2)).sum(), rtol=1e-6)


def test_untouched_entries_of_a_large_array_contribute_nothing():
    data = np.r_[-1.0, np.full(LARGE, 4.0)]
    gradient = tg.grad(lambda x: tg.exp(tg.where(x > 0, tg.sqrt(x), 0.0)).sum())(CV(data))
    assert_allclose(gradient.numpy(), np.r_[0, np.full(LARGE, np.exp(2) / 4)])


def test_reads_of_every_kind_add_up():
    def f(m):
        picked = m[:, 1][Index([0, 2, 2])].sum()
        return m[0, 1] + 2 * m[1].sum() + 4 * m[1:, :1].sum() + 8 * picked + 16 * m.sum()

    expected = [[16, 25], [22, 18], [20, 32]]
    assert_array_equal(tg.grad(f)(M.ones(3, 2)).numpy(), expected)
