"""Arrays beside typed values, where only the plugin gets it right."""

from typing import Any, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, M


class N(tg.Dim): ...


v, m = CV[N]([1, 2]), M[N, N].eye(2)

# NumPy's own signatures accept any operand for an array of unknown dtype, such as this one.
array = np.array([1.0, 2.0])
m @ array  # error: [tg-kind] "array" is a NumPy array
below = array < v  # error: [tg-kind] is a NumPy array
same = array == v  # error: [tg-kind] is a NumPy array
(array > 0) & (v > 0)  # error: [tg-kind] "array > 0" is a NumPy array
tg.where(array > 0, v, 0.0)  # error: [tg-kind] wrap it in tg.Mask(...)
v[array > 0]  # error: [tg-kind] holds booleans

# Booleans make a mask.
assert_type(tg.where(tg.Mask(array > 1), v, 0.0), CV[N])
assert_type(tg.Mask([[True], [False]]), tg.Mask[M[Any, Any]])
named: tg.Mask[CV[N]] = tg.Mask(array > 1)
tg.Mask[RV[N]](array > 1)  # error: [tg-kind] makes a column

# NumPy's comparisons read typed values as arrays.
assert np.allclose(v, [1, 2]) and np.isclose(v[0], 1.0)
np.testing.assert_allclose(v, v.numpy())
