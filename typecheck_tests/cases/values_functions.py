"""typegrad's functions, whose checks and messages follow from their annotations."""

from typing import Any, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M, Real, Scalar, Tensor


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


class Batch(tg.Dim): ...


s = Scalar(2)
y = CV[Row]([1, 2, 3])
w = CV[Feature]([1, 2])
x = M[Row, Feature].ones(3, 2)
gram = M[Feature, Feature].eye(2)
t = Tensor[Batch, Row, Feature].ones(4, 3, 2)
unnamed = CV([1, 2])


def squash(value: Real) -> Real:
    assert_type(tg.tanh(value), Real)
    return tg.maximum(tg.tanh(value), 0.0)


assert_type(tg.exp(x), M[Row, Feature])
assert_type(tg.exp(2), float)
assert_type(tg.asin(y / 4), CV[Row])
assert_type(x.map(tg.exp), M[Row, Feature])
assert_type(x.map_rows(tg.softmax), M[Row, Feature])
assert_type(x.map_columns(tg.logsumexp), RV[Feature])
tg.exp(np.ones(2))  # error: [tg-kind] "tg.exp" needs a typed value or a number; wrap it in CV(...)
tg.exp([1.0, 2.0])  # error: [tg-kind] Argument 1 is a list[float]

assert_type(tg.maximum(0, y), CV[Row])
assert_type(tg.maximum(unnamed, w), CV[Feature])
assert_type(tg.hypot(x, y), M[Row, Feature])
assert_type(tg.where(x > 0, y, w.T), M[Row, Feature])
assert_type(tg.where(s > 0, 1.0, 0.0), Scalar)
assert_type(tg.where(len(y) > 2, 1.0, 0.0), Scalar)
assert_type(tg.clip(y, min=0, max=None), CV[Row])
assert_type(tg.clip(s, 0, y), CV[Row])
tg.maximum(y, w)  # error: [tg-dimension] The length of "y" is Row, but the length of "w" is Feature
tg.minimum(y, y.T)  # error: [tg-kind] "tg.minimum" does not broadcast them
tg.where(y > 0, w, 0.0)  # error: [tg-dimension] The length of "y > 0" is Row
tg.where(y, y, 0.0)  # error: [tg-kind] "tg.where" takes a comparison
tg.clip(y, w, None)  # error: [tg-dimension] the length of "w" is Feature

assert_type(tg.logsumexp(x, axis=0), RV[Feature])
assert_type(tg.logsumexp(t, axis=-1), M[Batch, Row])
tg.softmax(x, axis=2)  # error: [tg-axis] "x" has 2 axes, so it has no axis 2

assert_type(tg.outer(y, w), M[Row, Feature])
assert_type(tg.linalg.solve(gram, unnamed), CV[Feature])
assert_type(tg.linalg.solve(b=x.T, a=M.eye(2)), M[Feature, Row])
assert_type(tg.linalg.slogdet(gram).logabsdet, Scalar)
assert_type(tg.linalg.solve(*(gram, w)), CV[Feature])
tg.dot(y, w)  # error: [tg-dimension] The length of "y" is Row, but the length of "w" is Feature
tg.dot(y, x)  # error: [tg-kind] "tg.dot" needs a ColumnVector or a RowVector
tg.linalg.inv(x)  # error: [tg-dimension] The rows of "x" are Row, but the columns of "x" are
tg.linalg.solve(gram, y)  # error: [tg-dimension] "gram" are Feature, but the length of "y" is Row
tg.linalg.solve(gram, w.T)  # error: [tg-kind] transpose it with .T
tg.linalg.cho_solve((gram, True), y)  # error: [tg-dimension] The rows of "gram" are Feature

assert_type(tg.concatenate([y, w]), CV[Any])
assert_type(tg.concatenate([x, gram]), M[Any, Feature])
assert_type(tg.concatenate((x, x), axis=1), M[Row, Any])
assert_type(tg.stack([s, 1.0]), CV[Any])
assert_type(tg.stack([unnamed, *[w, w]]), M[Any, Feature])
assert_type(tg.stack([k * x for k in range(2)]), Tensor[Any, Row, Feature])
assert_type(tg.split(x, 2, axis=1), list[M[Row, Any]])
parts = [y, w]  # mypy joins their types, which must not make a false error.
tg.concatenate(parts)
tg.stack([y, w])  # error: [tg-dimension] The length of "y" is Row, but the length of "w" is Feature
tg.concatenate([x, gram], axis=1)  # error: [tg-dimension] the rows of "gram" are Feature
tg.concatenate([y, y.T])  # error: [tg-kind] transpose it with .T

assert_type(tg.einsum("rf,f->r", x, w), CV[Row])
assert_type(tg.einsum("brf,rg->bfg", t, x), Tensor[Batch, Feature, Feature])
assert_type(tg.einsum("...f,f", t, unnamed), M[Batch, Row])
assert_type(tg.einsum("ii", gram), Scalar)
tg.einsum("ij,jk->ik", x, x)  # error: [tg-dimension] The columns of "x" are Feature, but the rows
tg.einsum("ijk->i", x)  # error: [tg-axis] "x" has 2 axes, but its subscripts are "ijk"
tg.einsum("i,i->", y)  # error: [tg-axis] is for 2 operands, but the call has 1
tg.einsum("i->j", y)  # error: [tg-axis] has "j", which no operand has
tg.einsum("i=>i", y)  # error: [tg-axis] is not of the form
