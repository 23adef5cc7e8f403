"""A compiled function raises what the function itself does, and goes on working."""

import math

import numpy as np
import pytest
from jit_helpers import WEIGHTS, assert_same, runs_compiled

import typegrad as tg
from typegrad import CV, M, Scalar


def raises_late(x):
    for i in range(20):
        x = x * 2
        if x > 1000:
            raise OverflowError(f"{x.item():.0f} in step {i}")
    return x


def asserts(x):
    assert x < 1, "too large"
    return x


def reads_unbound(x):
    if x < 1:
        y = x
    return y


def wrong_shape_in_a_branch(x):
    return (WEIGHTS + CV([x, x])).sum() if x > 1 else x


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (raises_late, OverflowError, "1024 in step 8"),
        (asserts, AssertionError, "too large"),
        (reads_unbound, UnboundLocalError, "'y'"),
        (wrong_shape_in_a_branch, tg.ShapeError, "40"),
        (lambda x: x + 1 / (x.item() - 2), ZeroDivisionError, "division"),
        (lambda x: x + math.sqrt(1 - x.item()), ValueError, "domain|nonnegative"),
        (lambda x: WEIGHTS[int(x * 30)], IndexError, "60"),
        (lambda x: tg.linalg.cholesky(M([[1 - x]])), np.linalg.LinAlgError, "definite"),
    ],
)
@pytest.mark.parametrize("fails_first", [False, True])
def test_errors_are_the_real_ones(function, error, message, fails_first):
    compiled = tg.jit(function, strict=True)
    if not fails_first:
        compiled(Scalar(-0.5))
    with pytest.raises(error, match=message):
        compiled(Scalar(2))
    assert_same(compiled(Scalar(-0.5)), function(Scalar(-0.5)))
    assert runs_compiled(compiled, Scalar(-0.5))
