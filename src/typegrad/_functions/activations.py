"""The nonlinearities of neural networks, and normalised exponentials."""

from __future__ import annotations

import math
from typing import Any, cast, overload

import numpy as np

from typegrad._core.quiet import quietly
from typegrad._core.tracing import Raw
from typegrad._ops import logistic as ops
from typegrad._ops import softmax as normalising
from typegrad._ops.elementwise import maximum, minimum, where
from typegrad._ops.shaping import reshape
from typegrad._ops.special import ndtr
from typegrad._ops.transcendental import expm1
from typegrad._values.base import describe, wrap
from typegrad._values.convert import integer_data
from typegrad._values.kinds import CV, RV, Differentiable, Index, Matrix, Scalar
from typegrad._values.operands import after_reducing, axes_of, elementwise, raw_of, unary
from typegrad._values.typevars import Across, Axes, C, Down, ElementsT, Number, Positions, R, ValueT
from typegrad.errors import ShapeError

__all__ = [
    "cross_entropy",
    "elu",
    "gelu",
    "leaky_relu",
    "log_sigmoid",
    "log_softmax",
    "logsumexp",
    "relu",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
]


def relu(x: ElementsT, /) -> ElementsT:
    """`x` where it is positive, else 0. Its derivative at 0 is 0."""
    return unary("relu", ops.relu, x)


def _leaky_relu(x: Raw, slope: Raw) -> Raw:
    return where(x > 0.0, x, slope * x)


def leaky_relu(x: ElementsT, /, negative_slope: Scalar | Number = 0.01) -> ElementsT:
    """`x` where it is positive, else `negative_slope * x`, whose derivative also holds at 0."""
    return cast(ElementsT, elementwise("leaky_relu", _leaky_relu, x, negative_slope))


def _elu(x: Raw, alpha: Raw) -> Raw:
    positive = x > 0.0
    return where(positive, x, alpha * expm1(where(positive, 0.0, x)))


def elu(x: ElementsT, /, alpha: Scalar | Number = 1.0) -> ElementsT:
    """`x` where it is positive, else `alpha * expm1(x)`, whose derivative also holds at 0."""
    return cast(ElementsT, elementwise("elu", _elu, x, alpha))


def sigmoid(x: ElementsT, /) -> ElementsT:
    """The logistic function, `1 / (1 + exp(-x))`."""
    return unary("sigmoid", ops.expit, x)


def log_sigmoid(x: ElementsT, /) -> ElementsT:
    """`log(sigmoid(x))`, without overflow."""
    return unary("log_sigmoid", ops.log_expit, x)


def softplus(x: ElementsT, /) -> ElementsT:
    """`log(1 + exp(x))`, without overflow."""
    return unary("softplus", ops.softplus, x)


def silu(x: ElementsT, /) -> ElementsT:
    """`x * sigmoid(x)`, also known as swish."""
    return unary("silu", lambda x: x * ops.expit(x), x)


def _approximate_gelu(x: Raw) -> Raw:
    bounded = minimum(maximum(x, -30.0), 30.0)  # Further out, the gate is exactly 0 or 1.
    cubic = bounded * (1.0 + 0.044715 * bounded * bounded)
    return x * ops.expit(math.sqrt(8 / math.pi) * cubic)


def gelu(x: ElementsT, /, *, approximate: bool = False) -> ElementsT:
    """`x` times the normal distribution function, or the usual tanh approximation of that."""
    return unary("gelu", _approximate_gelu if approximate else lambda x: x * ndtr(x), x)


@overload
def logsumexp(x: Differentiable, /, axis: None = None) -> Scalar: ...
@overload
def logsumexp(x: Matrix[R, C], /, axis: Down) -> RV[C]: ...
@overload
def logsumexp(x: Matrix[R, C], /, axis: Across) -> CV[R]: ...
@overload
def logsumexp(x: Differentiable, /, axis: Axes) -> Any: ...
def logsumexp(x: Any, /, axis: Axes = None) -> Any:
    """`log(exp(x).sum(axis))`, without overflow. Of no elements it is `-inf`."""
    raw, axes = raw_of(x, "logsumexp"), axes_of(x, axis, "logsumexp")
    return after_reducing(x, axes, quietly(normalising.logsumexp, raw, axes))


def softmax(x: ValueT, /, axis: Axes = None) -> ValueT:
    """`exp(x)`, scaled so that it sums to 1 over all elements, or along `axis`."""
    raw = raw_of(x, "softmax")
    return cast(
        ValueT, wrap(type(x), quietly(normalising.softmax, raw, axes_of(x, axis, "softmax")))
    )


def log_softmax(x: ValueT, /, axis: Axes = None) -> ValueT:
    """`log(softmax(x, axis))`, without overflow."""
    raw = raw_of(x, "log_softmax")
    return cast(
        ValueT,
        wrap(type(x), quietly(normalising.log_softmax, raw, axes_of(x, axis, "log_softmax"))),
    )


@overload
def cross_entropy(logits: Matrix[R, C], labels: Index[R], /) -> CV[R]: ...
@overload
def cross_entropy(logits: Matrix[R, C], labels: Positions, /) -> CV[R]: ...
@overload
def cross_entropy(logits: CV[C] | RV[C], labels: int | np.integer[Any], /) -> Scalar: ...
def cross_entropy(logits: Any, labels: Any, /) -> Any:
    """A classifier's loss for each row: minus the row's `log_softmax` at its label.

    One vector of logits takes one label. A logit of `-inf` rules its class out, and those of `inf`
    share all of the probability.
    """
    raw = raw_of(logits, "cross_entropy", Matrix, CV, RV)
    positions = integer_data(labels, "cross_entropy")
    if positions.shape != raw.shape[:-1]:
        raise ShapeError(
            f"cross_entropy needs one label per row, but got {describe(logits)} and labels of "
            f"shape {positions.shape}"
        )
    if positions.shape:
        return wrap(CV, quietly(normalising.cross_entropy, raw, positions))
    row, label = reshape(raw, (1, *raw.shape)), reshape(positions, (1,))
    return wrap(Scalar, reshape(quietly(normalising.cross_entropy, row, label), ()))
