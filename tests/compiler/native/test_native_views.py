"""Views as changes of strides pick the elements that NumPy's views do."""

import numpy as np
import pytest

from typegrad._compiler.native import views
from typegrad._compiler.native.expressions import allocate

NUMBERS = np.arange(120).reshape(4, 5, 6)
ARRAY = allocate(NUMBERS.shape, NUMBERS.dtype)


def elements(array):
    offset, strides = array.load.position
    return offset + np.tensordot(strides, np.indices(array.shape), 1)


def test_views_compose():
    window = views.window(ARRAY, [range(3, 0, -1), range(2, 3), range(0, 6, 2)])
    result = views.broadcast(views.transpose(window, [2, 1, 0]), (2, 3, 7, 3))
    expected = np.broadcast_to(NUMBERS[3:0:-1, 2:3, ::2].T, (2, 3, 7, 3))
    np.testing.assert_array_equal(elements(result), expected)


@pytest.mark.parametrize("shape", [(60,), (20, 3), (2, 2, 15), (1, 4, 1, 5, 3), (3, 20)])
@pytest.mark.parametrize("columns", [range(3), range(0, 6, 2), range(5, 2, -1)])
def test_a_reshape_is_a_view_exactly_where_numpy_makes_one(shape, columns):
    result = views.reshape(views.window_along(ARRAY, 2, columns), shape)
    expected = NUMBERS[:, :, columns.start : columns.stop : columns.step].reshape(shape)
    assert (result is not None) == np.shares_memory(expected, NUMBERS)
    if result is not None:
        np.testing.assert_array_equal(elements(result), expected)
