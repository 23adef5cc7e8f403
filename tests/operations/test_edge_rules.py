"""The rules of docs/numerics.md: each case in both modes, plain, under `vmap` and under `jit`."""

import functools
import gc
import math
import threading
from dataclasses import dataclass

import numpy as np
import pytest
from operation_helpers import nth, typed

import typegrad as tg
from typegrad import CV, M, Scalar, derive, special
from typegrad.errors import DifferentiationError

INF, NAN = math.inf, math.nan


def assert_close(result, expected):
    np.testing.assert_allclose(result.numpy(), np.array(expected, float), rtol=1e-13, strict=True)


def polynomial(x):
    return 5 * x**0.0 + 3 * x**1.0 + 2 * x**2.0


def power(v):
    return v[0] ** v[1]


def entropy(x):
    return tg.where(x > 0, x * tg.log(x), 0).sum()


def nested_logsumexp(t):
    impossible = tg.logsumexp(CV([t - INF, t - INF]))
    return tg.logsumexp(CV([impossible, 3 * t]))


TINY = math.exp(-50)
SATURATED = [[TINY, -TINY], [-TINY, TINY]]
# The function, the point, the order and the derivative.
CASES = {
    # What was not selected contributes nothing.
    "where": (entropy, [-2, 1], 1, [0, 1]),
    "where, twice": (entropy, [-2, 4], 2, [[0, 0], [0, 0.25]]),
    "index": (lambda x: tg.sqrt(x)[1], [0, 4], 1, [0, 0.25]),
    "index, twice": (lambda x: tg.sqrt(x)[1], [0, 4], 2, [[0, 0], [0, -1 / 32]]),
    "slice": (lambda x: tg.log(x)[1:].sum(), [0, 4], 1, [0, 0.25]),
    "gather": (lambda x: tg.log(x)[[1, 1]].sum(), [0, 4], 1, [0, 0.5]),
    "overwritten": (lambda x: tg.sqrt(x).at[0].set(1.0).sum(), [0, 4], 1, [0, 0.25]),
    "max": (lambda x: tg.sqrt(x).max(), [0, 4], 1, [0, 0.25]),
    "maximum": (lambda x: tg.maximum(tg.log(x), -5).sum(), [0, 4], 1, [0, 0.25]),
    "clip": (lambda x: tg.sqrt(tg.clip(x, 0, 9)).sum(), [-1, 4], 1, [0, 0.25]),
    "relu": (lambda x: tg.sqrt(tg.relu(x)).sum(), [-1, 4], 1, [0, 0.25]),
    "fmax": (lambda x: tg.fmax(tg.sqrt(x), 1).sum(), [-1, 4], 1, [0, 0.25]),
    "nan_to_num": (lambda x: tg.nan_to_num(tg.sqrt(x)).sum(), [-1, 4], 1, [0, 0.25]),
    "branch": (lambda x: x.map(lambda s: tg.sqrt(s) if s > 0 else 0).sum(), [-1, 4], 1, [0, 0.25]),
    "other outputs": (lambda x: tg.sqrt(x), [0, 4], 1, [[INF, 0], [0, 0.25]]),
    "other rows": (lambda m: (m @ m[1].T)[1], [[INF, NAN], [1, 2]], 1, [[0, 0], [2, 4]]),
    "other rows of softmax": (
        lambda m: tg.softmax(m, axis=1)[1, 0],
        [[NAN, 1], [2, 2]],
        1,
        [[0, 0], [0.25, -0.25]],
    ),
    "other rows of logsumexp": (
        lambda m: tg.logsumexp(m, axis=1)[1],
        [[NAN, 1], [2, 2]],
        1,
        [[0, 0], [0.5, 0.5]],
    ),
    # Rules keep relative accuracy.
    "sigmoid": (lambda x: tg.sigmoid(x), 45, 1, 2.8625185805493937e-20),
    "arcsinh": (lambda x: tg.arcsinh(x), 1e200, 1, 1e-200),
    "quotient": (lambda y: 2e-180 / y, 1e-180, 1, -2e180),
    "logaddexp at a tie": (lambda x: tg.logaddexp(0, x), 0, 2, 0.25),
    "logaddexp far out": (lambda x: tg.logaddexp(0, x), -900, 2, 0),
    "log_ndtr": (lambda x: special.log_ndtr(x), -1e6, 1, 1000000.000001),
    "softmax": (lambda x: tg.softmax(x), [0, -50], 1, SATURATED),
    "log_softmax": (lambda x: tg.log_softmax(x)[0], [0, -50], 1, [TINY, -TINY]),
    "cross_entropy": (lambda x: tg.cross_entropy(x, 0), [0, -50], 1, [-TINY, TINY]),
    "cross_entropy, twice": (lambda x: tg.cross_entropy(x, 0), [0, -50], 2, SATURATED),
    "a class ruled out": (lambda x: tg.cross_entropy(x, 0), [1, 1, -INF], 1, [-0.5, 0.5, 0]),
    "logsumexp": (lambda x: tg.logsumexp(x), [0, -50], 2, SATURATED),
    "logsumexp far out": (lambda x: tg.logsumexp(x), [1e300, 1e300], 1, [0.5, 0.5]),
    "std far from 0": (lambda x: x.std(), [1e9 - 1, 1e9 + 1], 1, [-0.5, 0.5]),
    # Nothing is divided by what may be zero.
    "prod": (lambda x: x.prod(), [5, 0, 7], 1, [0, 35, 0]),
    "prod, twice": (lambda x: x.prod(), [0, 0, 7], 2, [[0, 7, 0], [7, 0, 0], [0, 0, 0]]),
    "logaddexp of nothing": (
        lambda t: tg.logaddexp(tg.logaddexp(t - INF, t - INF), 3 * t),
        1,
        1,
        3,
    ),
    "logsumexp of nothing": (nested_logsumexp, 1, 1, 3),
    "logsumexp of nothing, twice": (nested_logsumexp, 1, 2, 0),
    "logsumexp of infinity": (lambda x: tg.logsumexp(x), [INF, 1], 1, [1, 0]),
    "masked logits": (lambda x: tg.log_softmax(x)[0], [1, 1, -INF], 1, [0.5, -0.5, 0]),
    "xlogy": (lambda y: special.xlogy(0, y), 0, 1, 0),
    "xlogy, thrice": (lambda y: special.xlogy(0, y), 0, 3, 0),
    "xlog1py": (lambda y: special.xlog1py(0, y), -1, 2, 0),
    "cbrt": (lambda x: tg.cbrt(x), 0, 1, INF),
    "sinc": (lambda x: tg.sinc(x), 0, 2, -(math.pi**2) / 3),
    "i1e": (lambda x: special.i1e(x), 0, 1, 0.5),
    "i1": (lambda x: special.i1(x), 0, 3, 3 / 8),
    # A special case keeps its own derivative.
    "power at exponent 0": (power, [4, 0], 2, [[0, 0.25], [0.25, math.log(4) ** 2]]),
    "power at base 0": (power, [0, 2], 2, [[2, 0], [0, 0]]),
    "power at 1": (power, [1, 1], 3, [[[0, 1], [1, 0]], [[1, 0], [0, 0]]]),
    "power of a negative base": (lambda x: x ** Scalar(3), -2, 2, -12),
    "powers in a vector": (lambda x: (x ** CV([0, 1, 2, 3])).sum(), 0, 3, 6),
    "polynomial": (polynomial, 0, 1, 3),
    "polynomial, twice": (polynomial, 0, 2, 4),
    "polynomial, thrice": (polynomial, 0, 3, 0),
    "xlogy at x = 0": (lambda v: special.xlogy(v[0], v[1]), [0, 2], 2, [[0, 0.5], [0.5, 0]]),
    "softplus at 0": (lambda x: tg.softplus(x), 0, 4, -1 / 8),
    "log_sigmoid at 0": (lambda x: tg.log_sigmoid(x), 0, 2, -1 / 4),
    "sigmoid at 0": (lambda x: tg.sigmoid(x), 0, 3, -1 / 8),
    "tanh at 0": (lambda x: tg.tanh(x), 0, 3, -2),
    "logsumexp at a tie": (lambda x: tg.logsumexp(x), [3, 3], 2, [[0.25, -0.25], [-0.25, 0.25]]),
    "hypot on an axis": (lambda v: tg.hypot(v[0], v[1]), [2, 0], 2, [[0, 0], [0, 0.5]]),
    "arctan2 on an axis": (lambda v: tg.arctan2(v[0], v[1]), [2, 0], 1, [0, -0.5]),
    # The derivative is that of the function as computed.
    "repeated reads": (lambda x: (x[[1, 0, 1]] * CV([1, 10, 100])).sum(), [1, 2], 1, [10, 101]),
    "repeated writes": (lambda v: CV.zeros(3).at[[1, 1]].set(v).sum(), [1, 2], 1, [0, 1]),
    # The table of kinks.
    "abs at 0": (lambda x: abs(x), 0, 1, 0),
    "relu at 0": (lambda x: tg.relu(x), 0, 1, 0),
    "leaky_relu at 0": (lambda x: tg.leaky_relu(x, 0.25), 0, 1, 0.25),
    "elu at 0": (lambda x: tg.elu(x, 0.25), 0, 1, 0.25),
    "copysign at 0": (lambda x: tg.copysign(x, -1), 0, 1, 0),
    "i0e at 0": (lambda x: special.i0e(x), 0, 1, 0),
    "hypot at 0": (lambda v: tg.hypot(v[0], v[1]), [0, 0], 1, [0, 0]),
    "hypot at 0, twice": (lambda v: tg.hypot(v[0], v[1]), [0, 0], 2, [[NAN, NAN], [NAN, NAN]]),
    "norm at 0": (lambda x: tg.linalg.norm(x), [0, 0], 1, [0, 0]),
    "std of equal entries": (lambda x: x.std(), [3, 3], 1, [0, 0]),
    "max at a tie": (lambda x: x.max(), [4, 4, 1], 1, [0.5, 0.5, 0]),
    "min at a tie": (lambda x: x.min(), [1, 1, 1, 1], 1, [0.25] * 4),
    "maximum at a tie": (lambda v: tg.maximum(v[0], v[1]), [2, 2], 1, [0.5, 0.5]),
    "minimum with itself": (lambda x: tg.minimum(x, x) ** 3, 2, 3, 6),
    "clip at a bound": (lambda x: tg.clip(x, 0, 1).sum(), [0, 1], 1, [0.5, 0.5]),
    "steps": (lambda x: tg.floor(x) + tg.sign(x) + tg.round(x) + x // 1, 0, 1, 0),
    "remainder at a jump": (lambda v: v[0] % v[1], [6, 3], 1, [1, -2]),
    # Differentiations never mix.
    "nested": (lambda x: x * derive(lambda y: x * y * y / 2)(x), 3, 1, 27),
}


@pytest.mark.parametrize("name", CASES)
def test_derivative(name, mode, run):
    function, point, order, expected = CASES[name]
    assert_close(run(nth(order, function, mode), typed(point)), expected)


# The function, the point, the order, and the only derivative that may stand in place of NaN.
COMPUTED_ZEROS = {
    "cos of sqrt": (lambda x: tg.cos(tg.sqrt(x)), 0, 1, -0.5),
    "square of sqrt": (lambda x: tg.sqrt(x) ** 2, 0, 1, 1),
    "sqrt of a fourth power": (lambda x: tg.sqrt(x**4), 0, 2, 2),
    "cube of cbrt": (lambda x: tg.cbrt(x) ** 3, 0, 1, 1),
    "exp of log": (lambda x: tg.exp(tg.log(x)), 0, 1, 1),
    "softplus of log": (lambda x: tg.softplus(tg.log(x)), 0, 1, 1),
    "sigmoid of logit": (lambda x: tg.sigmoid(special.logit(x)), 0, 1, 1),
    "logsumexp of log": (lambda x: tg.logsumexp(tg.log(x)), [0, 2], 1, [0.5, 0.5]),
    "logaddexp of log": (lambda x: tg.logaddexp(tg.log(x), 0), 0, 1, 1),
    "square of norm": (lambda x: tg.linalg.norm(x) ** 2, [0, 0], 2, [[2, 0], [0, 2]]),
    "square of hypot": (lambda v: tg.hypot(v[0], v[1]) ** 2, [0, 0], 2, [[2, 0], [0, 2]]),
    "square of std": (lambda x: x.std() ** 2, [3, 3], 2, [[0.5, -0.5], [-0.5, 0.5]]),
    "power at (0, 1)": (power, [0, 1], 2, [[0, -INF], [-INF, 0]]),
    "xlogy at (0, 0)": (lambda v: special.xlogy(v[0], v[1]), [0, 0], 2, [[0, INF], [INF, 0]]),
}


@pytest.mark.parametrize("name", COMPUTED_ZEROS)
def test_a_computed_zero_gives_the_right_number_or_nan(name, mode, run):
    function, point, order, expected = COMPUTED_ZEROS[name]
    result = run(nth(order, function, mode), typed(point)).numpy()
    assert (np.isnan(result) | np.isclose(result, expected)).all()


def test_a_direction_leaves_its_zeros_untouched(run):
    def along(x, direction):
        return tg.jvp(lambda x: tg.sqrt(x).sum(), (x,), (direction,))[1]

    assert_close(run(along, CV([0, 4]), CV([0, 1])), 0.25)


def test_a_direction_that_is_differentiated_touches_all(mode, run):
    def along(direction):
        return tg.jvp(lambda x: (x * x).sum(), (CV([1, 2]),), (direction,))[1]

    assert_close(run(derive(along, mode=mode), CV([0, 1])), [2, 4])


def test_an_index_out_of_range_raises(mode, run):
    with pytest.raises(IndexError):
        run(derive(lambda x: x[[0, 2]].sum(), mode=mode), CV([1, 2]))


def test_a_buffer_may_be_refilled(mode):
    def f(x):
        buffer, result = np.empty(2), 0
        for k in (1, 2, 3):
            buffer[:] = k
            result += (x * CV(buffer)).sum()
        return result

    assert_close(derive(f, mode=mode)(CV([1, 1])), [6, 6])
    assert_close(tg.vmap(derive(f, mode=mode))(M.ones(1, 2)), [[6, 6]])


def test_a_pullback_owns_its_point():
    array = np.array([1.0, 2.0])
    _, pullback = tg.vjp(lambda x: (x * x).sum(), array)
    array[:] = 9
    assert_close(pullback(1)[0], [2, 4])


def test_another_thread_may_finish_in_the_middle(mode):
    started, may_end = threading.Event(), threading.Event()

    def waiting(x):
        started.set()
        may_end.wait()
        return x

    def f(x):
        may_end.set()
        thread.join()
        return x * derive(lambda y: x * y * y / 2, mode=mode)(x)

    thread = threading.Thread(target=derive(waiting, mode=mode), args=(1,))
    thread.start()
    started.wait()
    assert_close(derive(f, mode=mode)(3), 27)


def test_a_kept_value_is_refused(mode, run):
    kept = []
    derive(lambda x: kept.append(x) or x, mode=mode)(1)
    with pytest.raises(DifferentiationError, match="has finished"):
        run(derive(lambda y: y * kept[0], mode=mode), Scalar(2))


def test_a_cached_helper_serves_two_differentiations(mode):
    cube = functools.cache(lambda x: x**3)
    derivative = derive(lambda x: cube(x) + cube(x), mode=mode)
    assert [derivative(2).item(), derivative(2).item()] == [24, 24]


def test_one_object_in_two_slots(mode, run):
    x = Scalar(1)
    first, second = run(derive(lambda p: 2 * p[0] + 5 * p[1], mode=mode), (x, x))
    assert (first.item(), second.item()) == (2, 5)


@dataclass(frozen=True)
class Positive:
    b: Scalar

    def __post_init__(self):
        assert self.b > 0


def test_an_integer_field_is_converted_and_the_record_not_checked_again(mode, run):
    assert_close(run(derive(lambda p: p.b * -3, mode=mode), Positive(1)).b, -3)


def test_each_input_keeps_its_precision(mode, run):
    def gradient(x, y):
        return derive(lambda x, y: tg.hypot(x, y).sum(), mode=mode)(CV(x, dtype=np.float32), y)

    assert [d.dtype for d in run(gradient, CV([1, 2]), CV([3, 4]))] == [np.float32, np.float64]


def test_jit_sees_a_list_change(mode):
    c = [2.0]
    derivative = tg.jit(derive(lambda x: c[0] * x, mode=mode), strict=True)
    assert_close(derivative(Scalar(1)), 2)
    c[0] = 7.0
    assert_close(derivative(Scalar(1)), 7)


def test_a_chain_of_a_million_operations_needs_no_collector():
    def chain(x):
        for _ in range(1_000_000):
            x = -x
        return x

    gc.collect()
    gc.disable()
    try:
        assert_close(derive(chain, mode="reverse")(1), 1)
        assert gc.collect() < 100
    finally:
        gc.enable()
