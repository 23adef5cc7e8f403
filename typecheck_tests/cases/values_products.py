"""The `@` operator."""

from typing import Any, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Scalar


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


class Hidden(tg.Dim): ...


x = M[Row, Feature].ones(4, 3)
w = M[Feature, Hidden].ones(3, 2)
y = CV[Row].ones(4)
b = CV[Feature].ones(3)

assert_type(x @ w, M[Row, Hidden])
assert_type(x @ b, CV[Row])
assert_type(y.T @ x, RV[Feature])
assert_type(y.T @ x @ b, Scalar)
assert_type(y @ b.T, M[Row, Feature])
assert_type(x @ CV([1, 2, 3]), CV[Row])
assert_type(x @ M.eye(3), M[Row, Any])
assert_type(M.ones(2, 3) @ w, M[Any, Hidden])

w @ x  # error: [tg-dimension] The columns of "w" are Hidden, but the rows of "x" are Row; the other
x @ w.T  # error: [tg-dimension] the rows of "w.T" are Hidden; transposing "w.T" would fit
x @ y  # error: [tg-dimension] the length of "y" is Row; transposing "x" would fit
y.T @ b  # error: [tg-dimension] The length of "y.T" is Row, but the length of "b" is Feature
b @ b  # error: [tg-kind] write a.T @ b or tg.dot(a, b) for a Scalar, a @ b.T for a Matrix
b.T @ b.T  # error: [tg-kind] write a @ b.T or tg.dot(a, b)
y @ x  # error: [tg-kind] transpose the vector with .T
x @ b.T  # error: [tg-kind] transpose the vector with .T
x @ Scalar(2)  # error: [tg-kind] scale with "*"
x @ np.ones(3)  # error: [tg-kind] "np.ones(3)" is a NumPy array

# One mistake gets one error, however deep it lies.
((x @ w.T + 1) ** 2).mean() * 2  # error: [tg-dimension] The columns of "x" are Feature
y.map(lambda entry: entry * (b @ b))  # error: [tg-kind] "@" cannot multiply


def mistaken_loss(residual: CV[Row]) -> Scalar:
    spread = residual - residual.T  # error: [tg-kind] does not broadcast
    squares = residual @ residual  # error: [tg-kind] Both sides are a ColumnVector[Row]
    hidden = w @ x  # error: [tg-dimension] The columns of "w" are Hidden
    return spread.sum() + squares + hidden.sum()
