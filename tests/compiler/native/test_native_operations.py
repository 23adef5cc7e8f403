"""Elementwise operations give NumPy's results at the edges, as scalars and in vectors."""

import itertools

import numpy as np
import pytest
from native_blocks import assert_agrees, compiled, small_integers

from typegrad._compiler.status import FAILED, MISSED, UNSAFE
from typegrad._core.primitive import Elementwise
from typegrad._core.structured import stage_cond
from typegrad._core.tracing import PRIMITIVES
from typegrad._ops import checks, indexing, reductions, shaping
from typegrad._ops import elementwise as ops

FLOATS = [0.0, -0.0, 1.0, -1.0, 0.1, 2.5, -7.0, 1e30, 1e-30, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, -1, 2, -2, 7, -7, 2**62, -(2**63), 2**63 - 1]
ARITHMETIC = "add subtract multiply floor_divide remainder maximum minimum"
COMPARISONS = "less less_equal equal not_equal"


def all_pairs(values, dtype):
    return np.array(list(itertools.product(values, repeat=2)), dtype).T.copy()


@pytest.mark.parametrize(
    ("values", "dtype", "binary", "unary"),
    [
        (FLOATS, np.float64, f"{ARITHMETIC} divide", "negative sign absolute sqrt isnan isfinite"),
        (FLOATS, np.float32, f"{ARITHMETIC} divide", "negative sign absolute sqrt isnan isfinite"),
        (INTEGERS, np.int64, ARITHMETIC, "negative sign absolute isnan"),
        ([False, True] * 2, bool, "add multiply logical_and logical_or", "logical_not"),
    ],
)
def test_edge_cases(values, dtype, binary, unary):
    def function(x, y):
        results = [PRIMITIVES[name](x, y) for name in f"{binary} {COMPARISONS}".split()]
        return results + [PRIMITIVES[name](x) for name in unary.split()]

    xs, ys = all_pairs(values, dtype)
    in_vectors = assert_agrees(function, xs, ys)
    on_scalars = compiled(function, xs[0], ys[0])
    np.testing.assert_equal(list(zip(*map(on_scalars, xs, ys))), [tuple(r) for r in in_vectors])


def test_signs_of_zero_in_division_with_remainder():
    xs, ys = all_pairs([0.0, -0.0, 2.0, -2.0, 3.0], np.float64)
    xs, ys = xs[ys != 0], ys[ys != 0]
    results = assert_agrees(lambda x, y: [ops.floor_divide(x, y), ops.remainder(x, y)], xs, ys)
    np.testing.assert_array_equal(np.signbit(results), np.signbit(np.divmod(xs, ys)))


def test_constant_powers():
    exponents = [0.0, 1.0, 2.0, 3.0, 7.0, -1.0, -2.0, 0.5, -0.5, 1.5, -1.5, 2.2]
    assert_agrees(lambda x: [ops.power(x, e) for e in exponents], np.array(FLOATS), rtol=1e-14)
    assert_agrees(lambda n: [ops.power(n, e) for e in (0, 3, ops.absolute(n))], np.arange(-4, 6))


@pytest.mark.parametrize("source", [np.float64, np.float32, np.int64, bool])
def test_casts(source):
    targets = [np.dtype(dtype) for dtype in (np.float64, np.float32, np.int64, bool)]
    x = np.array([0, 1, -1.75, 2.5, 100, -0.25, 7, 8, 9]).astype(source)
    assert_agrees(lambda x: [ops.cast(x, dtype=dtype) for dtype in targets], x)


def test_products_are_not_contracted_outside_sums():
    x = np.random.default_rng(0).normal(size=50)
    (difference,) = assert_agrees(lambda a, b: a * a - b * b, x, x.copy())
    assert not difference.any()


@pytest.mark.parametrize("size", [3, 37])
def test_extremes_see_nan(size):
    x = np.arange(2.0 * size).reshape(2, size)
    x[1, [1, 2]] = np.nan

    def function(x):
        extremes = [f(x, axes=(1,)) for f in (reductions.greatest, reductions.least)]
        return extremes + [f(x, axis=1) for f in (reductions.argmax, reductions.argmin)]

    assert_agrees(function, x)


@pytest.mark.parametrize("shape", [(2_000_000,), (700_000, 3)])
def test_long_float32_sums_stay_accurate(shape):
    x = np.full(shape, 0.1, np.float32)
    (total,) = compiled(lambda x: shaping.total(x, [0]), x)(x)
    np.testing.assert_allclose(total, shape[0] * np.float64(np.float32(0.1)), rtol=2e-7)


@pytest.mark.parametrize("shape", [(), (3,), (21,), (100_000,)])
@pytest.mark.parametrize("culprit", [5, -6, 2**63 - 1, -(2**63)])
def test_an_index_out_of_range_fails(shape, culprit):
    x, index = np.arange(5.0), np.full(shape, -5)
    entry = compiled(lambda x, i: ops.exp(indexing.take(x, i, axis=0)), x, index)
    np.testing.assert_array_equal(entry(x, index)[0], np.ones(shape))
    index.flat[-1] = culprit
    assert entry(x, index) == FAILED


def test_any_index_into_an_empty_array_fails():
    x, index = np.empty(0), np.zeros(9, np.int64)
    assert compiled(lambda x, i: indexing.take(x, i, axis=0), x, index)(x, index) == FAILED


def test_checks_and_guards_end_the_run_in_their_order():
    def function(x):
        checks.guard(ops.less(shaping.total(x), 100.0))
        checks.check(
            ops.less(indexing.take(x, np.int64(0), axis=0), 2.0), error=ValueError, message=""
        )
        return x

    entry = compiled(function, np.ones(20))
    assert isinstance(entry(np.ones(20)), tuple)
    assert (entry(np.full(20, 3.0)), entry(np.full(20, 9.0))) == (FAILED, MISSED)


@pytest.mark.parametrize("size", [1, 11, 100_003])
def test_an_unexpected_nan_is_unsafe_but_one_in_an_unused_lane_is_not(size):
    x = np.ones(size)
    entry = compiled(lambda x: ops.expect_number(x / x), x)
    np.testing.assert_array_equal(entry(x)[0], x)
    x[-1] = 0
    assert entry(x) == UNSAFE


def test_a_primitive_without_lowering_runs_in_numpy():
    successor = Elementwise("successor", lambda x: x + 1, None, register=False)
    x = np.arange(12.0).reshape(3, 4)
    (result,) = assert_agrees(lambda x: successor(shaping.swap_last(x) * 2.0) * 3.0, x)
    np.testing.assert_array_equal(result, (x.T * 2 + 1) * 3)


@pytest.mark.parametrize("shape", [(2,), (12,), (3, 2), (21, 11), (3000, 9)])
def test_running_products_and_recurrences(shape):
    def function(x, links):
        recurrences = [PRIMITIVES["recurrence"](links, x, reverse=r) for r in (False, True)]
        return [PRIMITIVES["cumprod"](x), *recurrences]

    assert_agrees(
        function, small_integers(0, *shape), small_integers(1, *shape[:-1], shape[-1] - 1)
    )


def test_a_branch_whose_results_are_empty_still_runs_its_checks():
    def function(x, nothing):
        def checked():
            checks.check(ops.less(x, 2.0), error=ValueError, message="")
            return [nothing * x]

        return stage_cond(ops.less(0.0, x), checked, lambda: [nothing])

    entry = compiled(function, np.float64(1), np.empty(0))
    assert entry(1.0, np.empty(0))[0].shape == (0,)
    assert entry(3.0, np.empty(0)) == FAILED


def test_constants_that_only_seem_to_have_a_pattern():
    zeros, extremes = np.array([0.0, -0.0] * 5), np.array([-(2**63), 2**63 - 1])
    assert_agrees(lambda x, n: [x / zeros, n + extremes], np.float64(1), np.int64(0))
