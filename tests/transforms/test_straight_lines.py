"""Short runs of primitives that are written out as plain Python."""

import numpy as np
import pytest

from typegrad._core.primitive import Elementwise
from typegrad._core.straight import straight_line
from typegrad._core.tracing import FLOAT64, INT, Spec
from typegrad._ops.indexing import in_range
from typegrad._ops.shaping import broadcast_to
from typegrad.errors import OutOfRangeError

COLUMN, TABLE = np.array([[1.0], [2.0]]), np.arange(6.0).reshape(2, 3)
SPECS = [Spec(x.shape, FLOAT64) for x in (COLUMN, TABLE)]


@pytest.fixture
def adding():
    """A sum, and the shapes of the operands that it has met."""
    seen = []

    def add(a, b):
        seen.append((a.shape, b.shape))
        return a + b

    return Elementwise("noted_add", add, register=False), seen


def test_equal_steps_run_once(adding):
    add, seen = adding
    run = straight_line(lambda c, t: [add(c, t) * add(c, t)], SPECS)
    np.testing.assert_array_equal(run(COLUMN, TABLE)[0], (COLUMN + TABLE) ** 2)
    assert len(seen) == 1


def test_a_broadcast_stays_only_where_it_gives_the_shape(adding):
    add, seen = adding

    def function(column, table):
        wide = broadcast_to(column, table.shape)
        return [add(wide, table), add(wide, column), wide]

    wide = COLUMN * np.ones(3)
    results = straight_line(function, SPECS)(COLUMN, TABLE)
    np.testing.assert_array_equal(results, [wide + TABLE, 2 * wide, wide])
    assert seen == [((2, 1), (2, 3)), ((2, 3), (2, 1))]


def test_an_unused_check_still_raises():
    def function(index):
        in_range(index, size=3)
        return [index]

    with pytest.raises(OutOfRangeError, match="index 5"):
        straight_line(function, [Spec((2,), INT)])(np.array([0, 5]))
