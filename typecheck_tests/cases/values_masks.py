"""The reductions of masks, as functions."""

from typing import assert_type

import typegrad as tg
from typegrad import CV, RV, M, Scalar


class Row(tg.Dim): ...


class Feature(tg.Dim): ...


y = CV[Row].ones(4)
x = M[Row, Feature].ones(4, 3)

assert_type(tg.mean(y > 0), Scalar)
assert_type(tg.sum(x > 0), Scalar)
assert_type(tg.sum(y[0] > 0), Scalar)
assert_type(tg.sum(x > 0, axis=0), RV[Feature])
assert_type(tg.sum(x > 0, axis=1), CV[Row])
assert_type(tg.mean(x > 0, 0), RV[Feature])
assert_type(tg.mean(x > 0, axis=-1), CV[Row])
assert_type(tg.mean(y > 0, axis=0), Scalar)
tg.mean(y > 0, axis=1)  # error: [tg-axis] has no axis 1
tg.var(y > 0)  # error: [tg-kind] needs a typed value
