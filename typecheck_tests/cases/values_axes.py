"""Reductions, indexing, updates, reshapes and maps."""

from typing import Any, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor


class Batch(tg.Dim): ...


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


class Picked(tg.Dim): ...


y = CV[Row].ones(4)
w = CV[Feature].ones(3)
x = M[Row, Feature].ones(4, 3)
t = Tensor[Batch, Row, Feature](np.ones((2, 4, 3)))
picks = Index[Picked]([0, 1, 1])
labels = Index[Row]([0, 1, 2, 0])

assert_type(x.sum(), Scalar)
assert_type(x.mean(axis=0), RV[Feature])
assert_type(x.std(-1, ddof=1), CV[Row])
assert_type(x.argmax(), int)
assert_type(x.argmin(axis=1), Index[Row])
assert_type(t.max(axis=1), M[Batch, Feature])
assert_type(t.sum(axis=(0, 1)), RV[Feature])
x.sum(axis=2)  # error: [tg-axis] "x" has 2 axes, so it has no axis 2
y.mean(axis=1)  # error: [tg-axis] "y" has 1 axis, so it has no axis 1
t.sum(axis=(0, -3))  # error: [tg-axis] An axis of "t" is given twice
x.sum(axis="rows")  # error: [tg-kind] an axis is an int
x - x.mean(axis=0).T  # error: [tg-dimension] The rows of "x" are Row

assert_type(y[0], Scalar)
assert_type(y[1:], CV[Any])
assert_type(y[picks], CV[Picked])
assert_type(y.T[[0, 2]], RV[Any])
assert_type(x[np.int64(1)], RV[Feature])
assert_type(x[:, 0], CV[Row])
assert_type(x[:2], M[Any, Feature])
assert_type(x[:, picks], M[Row, Picked])
assert_type(x[np.array([0, 1])], M[Any, Feature])
assert_type(x[picks, picks], CV[Picked])
assert_type(x[Index([0, 1])], M[Any, Feature])
assert_type(t[0], M[Row, Feature])
assert_type(t[:, 1:, 0], M[Batch, Any])
assert_type(labels[picks], Index[Picked])
assert_type(labels[0], int)
x[0, 0, 0]  # error: [tg-axis] "x" has 2 axes, but 3 are indexed
x[labels, picks]  # error: [tg-dimension] "labels" is Row, but the length of "picks" is Picked
y[Scalar(1)]  # error: [tg-kind] an index is an int, a slice, an Index or an array of integers
y[0.5]  # error: [tg-kind] "0.5" is a float
y[y > 0]  # error: [tg-kind] choose elements with tg.where
y[0] = 1.0  # error: [index] Unsupported target for indexed assignment

for row in x:
    assert_type(row, RV[Feature])
for layer in t:
    assert_type(layer, M[Row, Feature])
assert_type(x.columns()[0], CV[Row])

assert_type(y.at[0].set(2), CV[Row])
assert_type(x.at[0].add(w.T), M[Row, Feature])
assert_type(x.at[:, 0].set(y), M[Row, Feature])
assert_type(y.at[picks].add(y[picks]), CV[Row])
x.at[:, 0].set(w)  # error: [tg-dimension] The length of "x.at[:, 0]" is Row
y.at[0].set(y)  # error: [tg-kind] "y.at[0]" is a Scalar, but "y" is a ColumnVector[Row]
y.at[0, 0].set(1)  # error: [tg-axis] "y" has 1 axis, but 2 are indexed

assert_type(t.T, Tensor[Feature, Row, Batch])
assert_type(t.transpose(1, 0, 2), Tensor[Row, Batch, Feature])
assert_type(t.transpose((2, 0, 1)), Tensor[Feature, Batch, Row])
t.transpose(1, 0)  # error: [tg-axis] "t" has 3 axes, but 2 are given
assert_type(x.reshape(-1), CV[Any])
assert_type(x.reshape((3, 4)), M[Any, Any])
assert_type(x.reshape(2, 2, 3)[0], M[Any, Any])
assert_type(x.reshape(x.shape), M[Any, Any])

assert_type(x.map(lambda entry: entry if entry > 0 else 0.0), M[Row, Feature])
assert_type(x.map_rows(lambda row: row @ w), CV[Row])
assert_type(x.map_rows(lambda row: row[picks]), M[Row, Picked])
assert_type(x.map_columns(lambda column: column.max()), RV[Feature])
assert_type(x.map_columns(lambda column: column[1:]), M[Any, Feature])
centred: M[Row, Feature] = x.map_rows(lambda row: row - row.mean())
x.map_rows(lambda row: row @ y)  # error: [tg-dimension] The length of "row" is Feature
x.map_rows(lambda row: row.T @ row)  # error: [tg-kind] needs a Scalar or a vector
