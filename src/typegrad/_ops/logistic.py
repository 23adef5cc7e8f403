"""The rectifier, the logistic function and its relatives, and sums of exponentials.

The formulas all go through exp(-|x|), so machine code computes it once for a value and its
derivatives. The plain functions beside them make fewer passes under NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from typegrad._core.primitive import Composite, Only, Primitive
from typegrad._core.tracing import Raw, Shape, Spec, filled
from typegrad._ops.elementwise import (
    absolute,
    equal,
    exp,
    log,
    maximum,
    minimum,
    not_equal,
    stop_gradient,
    where,
)
from typegrad._ops.reductions import greatest
from typegrad._ops.shaping import broadcast_to, restore_axes, total, without_axes
from typegrad._ops.transcendental import log1p, tanh

relu = Composite("relu", lambda x: maximum(x, 0.0), lambda y, x: Only(not_equal(y, 0.0)))


def _decay(x: Raw) -> Raw:
    return exp(-absolute(x))


def _expit_formula(x: Raw) -> Raw:
    decay = _decay(x)
    return where(x < 0.0, decay, 1.0) * (1.0 / (1.0 + decay))


def _expit_slope_formula(y: Raw, x: Raw) -> Raw:
    decay = _decay(x)
    larger = 1.0 / (1.0 + decay)
    return decay * larger * larger


def sigmoid(x: Raw) -> Raw:
    """The logistic function."""
    return 1 / (1 + np.exp(-x))


def sigmoid_slope(y: Raw, x: Raw) -> Raw:
    """y * (1 - y) for y = sigmoid(x), without the cancellation."""
    return y / (1 + np.exp(x))


_expit_slope = Composite(
    "expit_slope",
    _expit_slope_formula,
    None,
    lambda s, y, x: -s * tanh(0.5 * x),
    evaluate=sigmoid_slope,
)
expit = Composite("expit", _expit_formula, _expit_slope, evaluate=sigmoid)
softplus = Composite(
    "softplus", lambda x: maximum(x, 0.0) + log1p(_decay(x)), lambda y, x: expit(x)
)
log_expit = Composite(
    "log_expit", lambda x: minimum(x, 0.0) - log1p(_decay(x)), lambda y, x: expit(-x)
)


def gap(x: Raw, y: Raw) -> Raw:
    """x - y, where equal infinities count as a tie."""
    return x - y if np.isfinite(y).all() else np.where(x == y, 0, x - y)[()]


_gap = Composite(
    "gap",
    lambda x, y: where(equal(x, y), 0.0, x - y),
    lambda z, x, y: 1.0,
    lambda z, x, y: -1.0,
    evaluate=gap,
)
logaddexp = Composite(
    "logaddexp",
    lambda x, y: maximum(x, y) + log1p(_decay(_gap(x, y))),
    lambda z, x, y: expit(_gap(x, y)),
    lambda z, x, y: expit(-_gap(x, y)),
)


class _FromWeights(Primitive):
    """Gives `value`, a function of `x` that is already known, a derivative in `x`.

    The softmax of `x` is `terms` over their `sums`. The rule takes a tangent, that, and the axes.
    """

    def __init__(self, name: str, rule: Callable[[Raw, Raw, Shape], Raw]) -> None:
        super().__init__(name)
        self._rule = rule
        self.formula = self.evaluate

    def evaluate(self, value: Raw, x: Raw, terms: Raw, sums: Raw, *, axes: Shape) -> Raw:
        return value

    def infer(self, value: Raw, *others: Raw, axes: Shape) -> Spec:
        return Spec(value.shape, value.dtype)

    def batch(self, size: int, batched: Sequence[bool], *args: Raw, axes: Shape) -> Raw:
        args = tuple(
            arg if mapped else broadcast_to(arg, (size, *arg.shape))
            for arg, mapped in zip(args, batched)
        )
        return self(*args, axes=tuple(axis + 1 for axis in axes))

    def jvp(self, tangents: Sequence[Raw], result: Raw, value: Raw, *args: Raw, axes: Shape) -> Raw:
        if tangents[1] is None:
            return None
        weights = result if self is _softmax else _normalised(*args, axes)
        return self._rule(tangents[1], weights, axes)


def _centred(tangent: Raw, weights: Raw, axes: Shape) -> Raw:
    # Where one weight is nearly 1, the first pass cancels, and the second restores the digits.
    for _ in range(2):
        tangent = tangent - restore_axes(total(tangent * weights, axes), weights.shape, axes)
    return tangent


_softmax = _FromWeights("softmax", lambda t, weights, axes: _centred(t, weights, axes) * weights)
_log_softmax = _FromWeights("log_softmax", _centred)
_logsumexp = _FromWeights("logsumexp", lambda t, weights, axes: total(t * weights, axes))


def _normalised(x: Raw, terms: Raw, sums: Raw, axes: Shape) -> Raw:
    return _softmax(terms / restore_axes(sums, x.shape, axes), x, terms, sums, axes=axes)


def _below_peak(x: Raw, axes: Shape) -> Raw:
    x = stop_gradient(x)
    return x - restore_axes(greatest(x, axes=axes), x.shape, axes)


def softmax(x: Raw, axes: Shape) -> Raw:
    if 0 in x.shape:
        return x
    terms = exp(_below_peak(x, axes))
    return _normalised(x, terms, total(terms, axes), axes)


def log_softmax(x: Raw, axes: Shape) -> Raw:
    if 0 in x.shape:
        return x
    shifted = _below_peak(x, axes)
    terms = exp(shifted)
    sums = total(terms, axes)
    value = shifted - restore_axes(log(sums), x.shape, axes)
    return _log_softmax(value, x, terms, sums, axes=axes)


def logsumexp(x: Raw, axes: Shape) -> Raw:
    if 0 in x.shape:
        return filled(without_axes(x.shape, axes), x.dtype, -np.inf)
    constant = stop_gradient(x)
    peak = greatest(constant, axes=axes)
    terms = exp(_gap(constant, restore_axes(peak, x.shape, axes)))
    sums = total(terms, axes)
    return _logsumexp(peak + log(sums), x, terms, sums, axes=axes)
