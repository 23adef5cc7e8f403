"""Typed values beside Python's built-ins, `math` and NumPy."""

import math
from typing import assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, Real, Scalar


class Row(tg.Dim): ...


s = Scalar(2)
y = CV[Row]([1, 2, 3])

assert_type(sum(y), Scalar)
assert_type(sum(entry**2 for entry in y), Scalar)
assert_type(sum([s, s], 0.0), Scalar)
assert_type(sum([y, y]), CV[Row])
assert_type(math.prod([s, s]), Scalar)
assert_type(max(y), Scalar)
assert_type(min(s, y[0], y[1]), Scalar)
assert_type(max(s, 0.0), Real)
assert_type(min(1, s) * y, CV[Row])
assert_type(sorted(y), list[Scalar])
assert_type(max(y, -y, key=tg.linalg.norm), CV[Row])
assert_type(sorted([y, -y], key=lambda each: each[0]), list[CV[Row]])
max(y, 0)  # error: [tg-kind] "max" cannot order values with axes; use tg.maximum
min(y @ y.T)  # error: [tg-kind] "min" cannot order
sorted([y, -y])  # error: [tg-kind] use tg.sort
assert_type(sum([1, 2]), int)
assert_type(max(1.0, 2.0), float)
assert_type(y / len(y) ** 0.5 * 0.9**1.5, CV[Row])

assert_type(divmod(s, 2), tuple[Scalar, Scalar])
assert_type(float(s), float)
assert_type(list(map(float, y)), list[float])
assert math.isclose(s, 2.0)
assert_type(math.sin(s.item()), float)
math.sin(s)  # error: [tg-foreign] "math.sin" turns a Scalar into a plain number
math.hypot(1.0, s)  # error: [tg-foreign] which has no derivative
math.fsum(entry**2 for entry in y)  # error: [tg-foreign] "math.fsum"
y.map(math.exp)  # error: [tg-foreign] "math.exp"
math.sqrt(y)  # error: [arg-type] incompatible type "ColumnVector[Row]"

np.exp(y.numpy())
np.asarray(y)
np.exp(y)  # error: [tg-foreign] "np.exp" does not take typed values
np.log(s)  # error: [tg-foreign] "np.log" does not take typed values
np.maximum(np.ones(3), y)  # error: [tg-foreign] "np.maximum" does not take typed values
np.abs(y)  # error: [tg-foreign] use tg.abs
np.multiply(y, 2)  # error: [tg-foreign] use the operator "*"


def log_density(value: Scalar, count: int) -> Scalar:
    return -0.5 * np.log(2 * np.pi) - value**2 / np.sqrt(count)


def accumulate(values: CV[Row]) -> Scalar:
    total = Scalar(0)
    either: Real = 0.0
    plain = 0.0
    product = 1
    for value in values:
        total += value
        either += value
        plain += value.item()
        plain += value  # error: [tg-kind] start it as Scalar(0)
        product = product * value  # error: [tg-kind] start it as Scalar(1)
        plain += values  # error: [tg-kind] start it as tg.zeros_like(...)
    return total + either


log_density(accumulate(y), 3)


# Terms that the stubs leave as Any are floats in a formula with a typed value, and only there.
k, array = len(y), np.ones(3)
assert_type((-1) ** k * s / 2**k, Scalar)
assert_type(array[0] * array[1] * y.sum() - array.mean(), Scalar)
assert_type(sum(array[i] * s**i for i in range(k)), Scalar)
assert_type(y / np.std(y.numpy(), ddof=1) - np.percentile(y.numpy(), 5), CV[Row])
assert_type(np.dot(array, array) * y / np.sqrt(array[0]), CV[Row])
y - np.quantile(array, [0.1, 0.5, 0.9])  # error: [tg-kind] is a NumPy array
assert list(range(2**k * (3**k - 26)))
