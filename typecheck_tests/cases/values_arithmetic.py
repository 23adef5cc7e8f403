"""Elementwise operators: what combines with what, and in which dimensions."""

from typing import Any, Literal, TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, M, Real, Scalar, Tensor


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


class Batch(tg.Dim): ...


s = Scalar(2)
y = CV[Row]([1, 2, 3])
w = CV[Feature]([1, 2, 3])
x = M[Row, Feature].ones(3, 3)
t = Tensor[Batch, Row, Feature](np.ones((2, 3, 3)))
unnamed = CV([1.0, s, 3])
array = np.ones(3)

assert_type(s * 2 + 1.5 / s - s**2 % 3 // 1, Scalar)
assert_type(-abs(y) * s + 2 * y - s / y, CV[Row])
assert_type(np.float32(2) * y + np.int64(1) - np.float64(3) / y, CV[Row])
assert_type(x + w.T, M[Row, Feature])
assert_type(y * x, M[Row, Feature])
assert_type(t * t + s, Tensor[Batch, Row, Feature])

# A name wins over an unnamed dimension, on either side.
assert_type(unnamed, CV[Any])
assert_type(unnamed + y, CV[Row])
assert_type(M.ones(3, 3) + y, M[Row, Any])
assert_type(Tensor(np.ones((2, 3, 3))) + t, Tensor[Batch, Row, Feature])

# A constructor takes its dimensions from the context, and renames.
declared: CV[Feature] = CV([1.0, 2.0, 3.0])
assert_type(CV[Row](w) + y, CV[Row])
mixed = [s, 1.0]
assert_type(M([mixed, mixed]), M[Any, Any])
CV(x)  # error: [tg-kind] "x" has 2 axes, which a ColumnVector cannot hold; use M
M[Row, Feature]([1, 2])  # error: [tg-kind] The data has 1 axis, which a Matrix cannot hold
Tensor([y, y])  # error: [tg-kind] The data has 2 axes
CV(3)  # error: [tg-kind] use Scalar

y + w  # error: [tg-dimension] The length of "y" is Row, but the length of "w" is Feature
x + w  # error: [tg-dimension] The rows of "x" are Row, but the length of "w" is Feature
y.T * x  # error: [tg-dimension] The length of "y.T" is Row, but the columns of "x" are Feature
x - x.T  # error: [tg-dimension] The rows of "x" are Row, but the rows of "x.T" are Feature
t / t.T  # error: [tg-dimension] Axis 0 of "t" is Batch, but axis 0 of "t.T" is Feature
y - y.T  # error: [tg-kind] transpose one with .T, or use tg.subtract_outer for all pairs
y.T**y  # error: [tg-kind] "y.T" is a RowVector[Row], but "y" is a ColumnVector[Row]
t + x  # error: [tg-kind] stretch one with tg.broadcast_to
y + array  # error: [tg-kind] "array" is a NumPy array, which "+" does not take; wrap it in CV(...)
array * s  # error: [tg-kind] "array" is a NumPy array
array @ x  # error: [tg-kind] "array" is a NumPy array
array += y  # error: [tg-kind] One side is a NumPy array
_ = array < y  # error: [tg-kind] "array" is a NumPy array
y * [1.0, 2.0, 3.0]  # error: [tg-kind] The right side is a list[float]
y + None  # error: [tg-kind] is None

three = CV[Literal[3]]([1, 2, 3])
assert_type(three + three, CV[Literal[3]])
three + CV[Literal[2]]([1, 2])  # error: [tg-dimension] Literal[3], but

N = TypeVar("N")
K = TypeVar("K")
ValueT = TypeVar("ValueT", bound=tg.Differentiable)


def residual(prediction: CV[N], target: CV[N], other: CV[K]) -> CV[N]:
    prediction - other  # error: [tg-dimension] is N, but the length of "other" is K
    return prediction - target


def halved_square(value: ValueT, scale: Scalar) -> ValueT:
    return scale * value * value / 2


def affine(slope: Real, value: CV[N], shift: Real) -> CV[N]:
    assert_type(slope * shift, Real)
    return slope * value + shift


assert_type(residual(y, y, w), CV[Row])
assert_type(halved_square(x, s), M[Row, Feature])
assert_type(affine(2.0, w, s), CV[Feature])

assert_type(y > 0, tg.Mask[CV[Row]])
assert_type(s <= y, tg.Mask[CV[Row]])
assert_type(0 < y, tg.Mask[CV[Row]])  # noqa: SIM300
assert_type(x != w.T, tg.Mask[M[Row, Feature]])
assert_type(~(y > 0) | (unnamed < 3) & (s > 0), tg.Mask[CV[Row]])
assert_type((y == unnamed).mean(), Scalar)
labels = tg.Index[Row]([0, 2, 1])
assert_type(labels == x.argmax(axis=1), tg.Mask[CV[Row]])
assert_type(labels > 1, tg.Mask[CV[Row]])
_ = y < w  # error: [tg-dimension] The length of "y" is Row, but the length of "w" is Feature
_ = y == y.T  # error: [tg-kind] transpose one with .T
_ = labels == x.argmax(axis=0)  # error: [tg-dimension] is Row, but
(y > 0) & (w > 0)  # error: [tg-dimension] The length of "y > 0" is Row


def has_converged(error: Scalar, gradient: CV[N]) -> bool:
    done = False
    while not done:
        done = error < 1e-6 or (abs(gradient) < 1e-6).all()
        error /= 10
    return 0 <= error < 1


assert has_converged(s, w)
y += w  # error: [tg-dimension] The length of "y" is Row, but the length of "w" is Feature
