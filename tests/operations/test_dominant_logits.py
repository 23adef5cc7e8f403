"""`logsumexp` and its relatives, where one entry dominates or is infinite."""

import math

import mpmath
import numpy as np
import pytest
from every_path import on_every_path
from numpy.testing import assert_allclose

import typegrad as tg
from typegrad import Index, M

INF, NAN, LOG_2 = math.inf, math.nan, math.log(2)
ROWS = [
    *([0, -gap, -gap - 1] for gap in (0.5, 2, 3, 4, 10, 20, 36, 50, 80)),
    [-50, 0, -INF],
    [0, 0, -50],
    [0, 0, 0],
    [0, -1e-20, -50],
    [-30, -20, 1e-12],
    [1000, 950, 0],
]


def exact(row):
    """The `logsumexp` and the `log_softmax` of a row."""
    with mpmath.workdps(100):
        entries = [mpmath.mpf(float(x)) for x in row]
        whole = mpmath.log(sum(map(mpmath.exp, entries)))
        return float(whole), [float(x - whole) for x in entries]


@on_every_path
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_are_right_to_a_rounding_error_of_one(call, dtype):
    x, rtol = M(ROWS, dtype), 20 * np.finfo(dtype).eps
    sums, logs = map(np.array, zip(*map(exact, x.numpy())))
    atol = np.finfo(dtype).eps
    for label in range(3):
        losses = call(lambda x, y: tg.cross_entropy(x, y), x, Index([label] * len(ROWS)))
        assert losses.dtype == dtype
        assert_allclose(losses, -logs[:, label], rtol, atol)
    assert_allclose(call(lambda x: tg.logsumexp(x, axis=1), x), sums, rtol, atol)
    assert_allclose(call(lambda x: tg.log_softmax(x, axis=1), x), logs, rtol, atol)


@on_every_path
def test_infinite_logits_share_the_probability(call, mode):
    x = M([[INF, 1, -INF], [INF, INF, 1], [1, INF, 2], [-INF, -INF, -INF], [INF, NAN, 1]])
    labels, unknown = Index([0] * 5), [[NAN] * 3] * 2
    chances = np.array([[1, 0, 0], [0.5, 0.5, 0], [0, 1, 0], *unknown])
    logs = np.array([[0, -INF, -INF], [-LOG_2, -LOG_2, -INF], [-INF, 0, -INF], *unknown])
    assert_allclose(call(lambda x: tg.softmax(x, axis=1), x), chances)
    assert_allclose(call(lambda x: tg.log_softmax(x, axis=1), x), logs)
    assert_allclose(call(lambda x, y: tg.cross_entropy(x, y), x, labels), -logs[:, 0])

    def loss(x: M, y: Index) -> tg.Scalar:
        return tg.cross_entropy(x, y).sum()

    gradient = call(tg.grad(loss, wrt="x", mode=mode), x[:3], labels[:3])
    assert_allclose(gradient, chances[:3] - [1, 0, 0])
