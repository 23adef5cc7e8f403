"""Masks: their reductions, and which of them are conditions."""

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
assert_type((x > 0).sum(axis=1), CV[Row])
assert_type((x > 0).any(axis=0), tg.Mask[RV[Feature]])
tg.mean(y > 0, axis=1)  # error: [tg-axis] has no axis 1
tg.var(y > 0)  # error: [tg-kind] needs a typed value

assert (y > 0).all() and 0 < y[0] < 3
assert y > 0  # error: [tg-kind] use .any(), .all() or tg.where
positive = y if y > 0 else -y  # error: [tg-kind] it is no condition
inside = tg.where(0 < y < 2, y, 0)  # error: [tg-kind] it is no condition
