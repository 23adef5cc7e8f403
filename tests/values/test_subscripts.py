import random

import numpy as np
import pytest
from operation_helpers import typed

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor


def random_key(rng, shape):
    def item(size):
        bounds = [rng.choice([None, *range(-size - 1, size + 2)]) for _ in "ab"]
        return rng.choice(
            [
                rng.randrange(-size, size),
                slice(None),
                slice(*bounds, rng.choice([None, 2, -1])),
                np.array([rng.randrange(-size, size) for _ in range(3)]),
            ]
        )

    return tuple(map(item, shape[: rng.randint(1, len(shape))]))


@pytest.mark.parametrize("shape", [(5,), (4, 3), (3, 4, 2), (2, 3, 2, 3)])
def test_subscripts_and_updates_mean_what_they_do_in_numpy(shape):
    rng, data = random.Random(0), np.random.default_rng(0).normal(size=shape)
    for _ in range(150):
        key = random_key(rng, shape)
        part = np.arange(np.size(data[key]), dtype=float).reshape(np.shape(data[key]))
        replaced, added, weights = data.copy(), data.copy(), np.zeros(shape)
        replaced[key] = part
        np.add.at(added, key, part)
        np.add.at(weights, key, 2 * data[key])
        x = typed(data)
        np.testing.assert_array_equal(x[key].numpy(), data[key], strict=True)
        np.testing.assert_array_equal(x.at[key].set(typed(part)).numpy(), replaced)
        np.testing.assert_allclose(x.at[key].add(typed(part)).numpy(), added)
        gradient = tg.grad(lambda x, key=key: (x[key] ** 2).sum())(x)
        np.testing.assert_allclose(gradient.numpy(), weights)


def test_the_kind_of_a_part_follows_the_axis_that_remains():
    m, picks = M.ones(3, 4), Index([0, 2])
    parts = [m[0], m[:, 0], m[picks, 0], m[0, picks], m[picks, picks], m[picks], m[0, 0], m[0][1:]]
    assert list(map(type, parts)) == [RV, CV, CV, RV, CV, M, Scalar, RV]
    assert type(Tensor.ones(2, 3, 4)[0]) is M
    assert type(picks[0]) is int


@pytest.mark.parametrize("key", [3, -4, [0, 3], Index([-4]), (0, 0)])
def test_an_index_out_of_range_raises(key):
    x = CV([1, 2, 3])
    for use in (lambda: x[key], lambda: x.at[key].set(0), lambda: x.at[key].add(0)):
        with pytest.raises(tg.OutOfRangeError):
            use()


def test_a_mask_is_no_index():
    with pytest.raises(TypeError, match=r"tg\.where"):
        CV([1, 2])[CV([1, 2]) > 1]


@pytest.mark.parametrize("labels", [["a", "b"], np.array(["a"]), np.array(["a"], object)])
def test_an_index_of_labels_asks_for_integers(labels):
    with pytest.raises(tg.KindError, match="Index takes integers, but got text"):
        tg.Index(labels)


def test_an_array_of_booleans_is_refused_with_advice_that_works():
    x, flags = CV([1, 2, 3]), np.array([True, False, True])
    with pytest.raises(tg.KindError, match=r"np\.flatnonzero"):
        x[flags]
    assert x[np.flatnonzero(flags)].numpy().tolist() == [1, 3]
    with pytest.raises(tg.KindError, match=r"Mask\(data\)"):
        tg.where(flags, x, 0)
    assert tg.where(tg.Mask(flags), x, 0).numpy().tolist() == [1, 0, 3]
