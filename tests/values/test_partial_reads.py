"""Many small reads of a large value cost no more than a few passes over it."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import typegrad as tg
from typegrad import Tensor
from typegrad._ops.indexing import add_at
from typegrad._ops.slicing import Placed

SHAPE = (2000, 4, 5)
KEYS = {
    "a position and a slice": lambda i: np.s_[i, 1:3],
    "a ragged slice": lambda i: np.s_[-i, ::-1, : i % 5],
    "a position without axes": lambda i: np.s_[np.array(-1 - i), 1:],
    "an array and a slice": lambda i: np.s_[[i, -i], 1:3],
    "an array and a position": lambda i: np.s_[[i, -i], 1],
    "arrays around a slice": lambda i: np.s_[[i, i], :2, [-1, 4]],
}


@pytest.mark.parametrize("name", KEYS)
def test_reads_by_mixed_subscripts(name, monkeypatch):
    a, direction = np.random.default_rng(0).normal(size=(2, *SHAPE))
    keys = [KEYS[name](i) for i in range(100)]
    counts = np.zeros(SHAPE)
    for key in keys:
        np.add.at(counts, key, 1)

    written = []
    scatter, place = add_at.evaluate, Placed.add_to

    def counted_scatter(x, *args, axis):
        written.append(x.size)
        return scatter(x, *args, axis=axis)

    def counted_place(piece, array):
        written.append(piece.value.size)
        place(piece, array)

    monkeypatch.setattr(add_at, "evaluate", counted_scatter)
    monkeypatch.setattr(Placed, "add_to", counted_place)

    def f(x):
        return sum((x[key] ** 3).sum() for key in keys)

    assert_allclose(tg.grad(f)(Tensor(a)).numpy(), 3 * counts * a**2)
    (product,) = tg.hvp(f, (Tensor(a),), (Tensor(direction),))
    assert_allclose(product.numpy(), 6 * counts * a * direction)
    assert sum(written) < 8 * math.prod(SHAPE)
