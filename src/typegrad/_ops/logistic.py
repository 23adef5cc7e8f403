"""The rectifier, and the logistic function with its relatives.

The formulas all go through exp(-|x|), so machine code computes it once for a value and its
derivatives. The plain functions beside them make fewer passes under NumPy.
"""

from __future__ import annotations

import numpy as np

from typegrad._core.primitive import Composite, Only
from typegrad._core.tracing import Raw
from typegrad._ops.elementwise import (
    absolute,
    equal,
    exp,
    maximum,
    minimum,
    not_equal,
    where,
)
from typegrad._ops.transcendental import log1p, tanh

relu = Composite(
    "relu", lambda x: maximum.binary(x, 0.0), lambda y, x: Only(not_equal.binary(y, 0.0))
)


def _decay(x: Raw) -> Raw:
    return exp.unary(-absolute.unary(x))


def _expit_formula(x: Raw) -> Raw:
    decay = _decay(x)
    return where(x < 0.0, decay, 1.0) * (1.0 / (1.0 + decay))


def _expit_slope_formula(y: Raw, x: Raw) -> Raw:
    decay = _decay(x)
    larger = 1.0 / (1.0 + decay)
    return decay * larger * larger


def sigmoid(x: Raw) -> Raw:
    """The logistic function."""
    return np.reciprocal(1.0 + np.exp(-x))


def sigmoid_slope(y: Raw, x: Raw) -> Raw:
    """y * (1 - y) for y = sigmoid(x), without the cancellation."""
    return y / (1.0 + np.exp(x))


_expit_slope = Composite(
    "expit_slope",
    _expit_slope_formula,
    None,
    lambda s, y, x: -s * tanh(0.5 * x),
    evaluate=sigmoid_slope,
)
expit = Composite("expit", _expit_formula, _expit_slope.binary, evaluate=sigmoid)
softplus = Composite(
    "softplus",
    lambda x: maximum.binary(x, 0.0) + log1p.unary(_decay(x)),
    lambda y, x: expit.unary(x),
)
log_expit = Composite(
    "log_expit", lambda x: minimum(x, 0.0) - log1p(_decay(x)), lambda y, x: expit(-x)
)


def difference_or_tie(x: Raw, y: Raw) -> Raw:
    """x - y, where equal infinities count as a tie."""
    return x - y if np.isfinite(y).all() else np.where(x == y, 0, x - y)[()]


difference = Composite(
    "difference",
    lambda x, y: where(equal(x, y), 0.0, x - y),
    lambda z, x, y: 1.0,
    lambda z, x, y: -1.0,
    evaluate=difference_or_tie,
)
logaddexp = Composite(
    "logaddexp",
    lambda x, y: maximum(x, y) + log1p(_decay(difference(x, y))),
    lambda z, x, y: expit(difference(x, y)),
    lambda z, x, y: expit(-difference(x, y)),
)
