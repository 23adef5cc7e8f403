"""`softmax`, `log_softmax`, `logsumexp` and `cross_entropy`.

Each is computed on constants, and then given a derivative that reuses the exponentials.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import OPEN_STAGES, Composite, Primitive
from typegrad._core.straight import LARGEST_STRAIGHT, straight_line
from typegrad._core.tracing import INT, DType, Raw, Shape, Spec, filled
from typegrad._ops.elementwise import equal, exp, log, stop_gradient, where
from typegrad._ops.indexing import in_range, one_hot, take
from typegrad._ops.logistic import difference
from typegrad._ops.reductions import greatest
from typegrad._ops.shaping import broadcast_to, restore_axes, total, without_axes


def _kept_total(x: Raw, axes: Shape) -> Raw:
    return restore_axes(total(x, axes), x.shape, axes)


class _AlongAxes(Primitive):
    """Its result has its first operand's shape, and `evaluate` is written in other primitives."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.formula = self.evaluate

    def infer(self, first: Raw, *others: Raw, **params: Any) -> Spec:
        return Spec(first.shape, first.dtype)

    def batch(
        self, size: int, batched: Sequence[bool], *args: Raw, axes: Shape, **params: Any
    ) -> Raw:
        whole = [x if has else broadcast_to(x, (size, *x.shape)) for x, has in zip(args, batched)]
        return self(*whole, axes=tuple(axis + 1 for axis in axes), **params)


def _weighted_part(x: Raw, weights: Raw, axes: Shape, transposed: bool) -> Raw:
    return weights * _kept_total(x, axes) if transposed else _kept_total(x * weights, axes)


class _Centre(_AlongAxes):
    """`x` minus its mean under `weights` that sum to 1, or the transpose of that map."""

    def evaluate(self, x: Raw, weights: Raw, *, axes: Shape, transposed: bool) -> Raw:
        # Where one weight is nearly 1, the first pass cancels, and the second restores the digits.
        for _ in range(2):
            x = x - _weighted_part(x, weights, axes, transposed)
        return x

    def jvp(self, tangents: Sequence[Raw], result: Raw, x: Raw, weights: Raw, **params: Any) -> Raw:
        of_x, of_weights = tangents
        direct = None if of_x is None else self(of_x, weights, **params)
        if of_weights is None:
            return direct
        indirect = broadcast_to(_weighted_part(x, of_weights, **params), x.shape)
        return -indirect if direct is None else direct - indirect

    def transpose(
        self, cotangent: Raw, x: Spec, weights: Raw, *, axes: Shape, transposed: bool
    ) -> list[Raw]:
        return [self(cotangent, weights, axes=axes, transposed=not transposed), None]

    def spread(self, mask: Raw, source: int, target: int, /, *args: Any, **params: Any) -> Raw:
        return _kept_total(mask, params["axes"])


_centre = _Centre("centre")


class _FromWeights(_AlongAxes):
    """Gives `value`, a function of `x` that is already known, a derivative in `x`.

    The softmax of `x` is `terms` over their `sums`. The rule takes a tangent, that, the axes, and
    any further operands.
    """

    replays = True

    def __init__(self, name: str, rule: Callable[..., Raw]) -> None:
        super().__init__(name)
        self._rule = rule

    def evaluate(self, value: Raw, *others: Raw, axes: Shape) -> Raw:
        return value

    def jvp(self, tangents: Sequence[Raw], result: Raw, value: Raw, *args: Raw, axes: Shape) -> Raw:
        if tangents[1] is None:
            return None
        x, terms, sums, *others = args
        weights = result if self is _softmax else _normalised(x, terms, sums, axes)
        return self._rule(tangents[1], weights, axes, *others)


def _centred(tangent: Raw, weights: Raw, axes: Shape) -> Raw:
    return _centre(tangent, weights, axes=axes, transposed=False)


def _surprise(tangent: Raw, weights: Raw, axes: Shape, marks: Raw) -> Raw:
    # The label's slope is its weight minus 1, which would cancel where the model is sure.
    others = weights - weights * marks
    return total(tangent * (others - marks * _kept_total(others, axes)), axes)


_softmax = _FromWeights("softmax", lambda t, weights, axes: _centred(t, weights, axes) * weights)
_log_softmax = _FromWeights("log_softmax", _centred)
_logsumexp = _FromWeights("logsumexp", lambda t, weights, axes: total(t * weights, axes))
_cross_entropy = _FromWeights("cross_entropy", _surprise)


def _normalised(x: Raw, terms: Raw, sums: Raw, axes: Shape) -> Raw:
    return _softmax(terms / restore_axes(sums, x.shape, axes), x, terms, sums, axes=axes)


def minus_peak(x: Raw, peak: Raw) -> Raw:
    """x - peak, where entries of +inf tie with it."""
    shifted = x - peak
    return np.where(x == np.inf, 0, shifted)[()] if np.count_nonzero(np.isinf(peak)) else shifted


# Unlike `difference`, it gives NaN where all entries are -inf, which rules every class out.
_minus_peak = Composite(
    "minus_peak",
    lambda x, peak: where(equal(x, np.inf), 0.0, x - peak),
    None,
    None,
    evaluate=minus_peak,
)


def _below_peak(x: Raw, axes: Shape) -> Raw:
    x = stop_gradient.unary(x)
    return _minus_peak.binary(x, restore_axes(greatest(x, axes=axes), x.shape, axes))


def softmax(x: Raw, axes: Shape) -> Raw:
    if 0 in x.shape:
        return x
    terms = exp.unary(_below_peak(x, axes))
    return _normalised(x, terms, total(terms, axes), axes)


def log_softmax(x: Raw, axes: Shape) -> Raw:
    if 0 in x.shape:
        return x
    shifted = _below_peak(x, axes)
    terms = exp.unary(shifted)
    sums = total(terms, axes)
    value = shifted - restore_axes(log.unary(sums), x.shape, axes)
    return _log_softmax(value, x, terms, sums, axes=axes)


def logsumexp(x: Raw, axes: Shape) -> Raw:
    if 0 in x.shape:
        return filled(without_axes(x.shape, axes), x.dtype, -np.inf)
    constant = stop_gradient.unary(x)
    peak = greatest(constant, axes=axes)
    terms = exp(difference(constant, restore_axes(peak, x.shape, axes)))
    sums = total(terms, axes)
    return _logsumexp(peak + log.unary(sums), x, terms, sums, axes=axes)


def _labelled_terms(x: Raw, labels: Raw) -> list[Raw]:
    """The value of `cross_entropy`, and the further operands of its derivative."""
    rows, classes = x.shape
    marks = one_hot(in_range(labels, size=classes), classes=classes, dtype=x.dtype)
    shifted = _below_peak(x, (1,))
    terms = exp.unary(shifted)
    sums = total(terms, (1,))
    value = log.unary(sums) - take(shifted, np.arange(rows), labels, axis=0)
    return [value, terms, sums, marks]


@functools.lru_cache(maxsize=256)
def _straight_terms(shape: Shape, dtype: DType) -> Callable[..., list[Raw]]:
    return straight_line(_labelled_terms, [Spec(shape, dtype), Spec(shape[:1], INT)])


def cross_entropy(x: Raw, labels: Raw) -> Raw:
    """Minus the `log_softmax` of each row of a matrix, at that row's label."""
    if not x.shape[0]:
        return total(x, (1,))
    constant = stop_gradient.unary(x)
    is_plain = type(constant) is type(labels) is np.ndarray and not OPEN_STAGES
    is_small = is_plain and 0 < constant.size <= LARGEST_STRAIGHT
    compute = _straight_terms(x.shape, x.dtype) if is_small else _labelled_terms
    value, terms, sums, marks = compute(constant, labels)
    return _cross_entropy.apply((value, x, terms, sums, marks), {"axes": (1,)})
