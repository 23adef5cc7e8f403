import copy
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor, derive


class Row(tg.Dim): ...


CLEAN = np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.tolist(),
        np.asfortranarray(CLEAN),
        np.repeat(CLEAN, 2, axis=1)[:, ::2],
        read_only(CLEAN),
        CLEAN.astype(">f8"),
        CLEAN.astype(np.uint8),
        CLEAN.astype(np.float16),
        CLEAN.astype(object),
        pd.DataFrame(CLEAN),
        pd.DataFrame(CLEAN).astype("Int64"),
        [CV([1, 2, 3]), np.array([4, 5, 6])],
        [[Scalar(1), 2, Fraction(3)], RV([4, 5, 6])],
    ],
)
def test_any_real_data_gives_what_a_clean_array_gives(data):
    matrix = M(data)
    assert matrix.dtype == np.float64
    np.testing.assert_array_equal(matrix.numpy(), CLEAN)


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        ([1, 2j], TypeError, "complex"),
        (np.array([1j]), TypeError, "complex"),
        (["1", "2"], TypeError, "text"),
        (pd.Series(["1", "2"]), TypeError, "text"),
        ([1.0, None], TypeError, "None"),
        ([[1, 2], [3]], ValueError, "ragged"),
        (np.ma.masked_array([1.0, 2.0], [0, 1]), TypeError, "masked"),
        (np.ones((2, 1)), ValueError, "Matrix"),
        (3.0, ValueError, "Scalar"),
    ],
)
def test_bad_data_is_refused_with_its_cause(data, error, cause):
    with pytest.raises(error, match=cause) as caught:
        CV(data)
    assert isinstance(caught.value, tg.TypegradError)


def test_precision_follows_the_data_and_not_plain_numbers():
    single = CV(np.ones(2, ">f4"))
    assert single.dtype == (single * 2.0).dtype == (np.float64(2) * single).dtype == np.float32
    assert CV([single[0], 1.0]).dtype == CV.zeros(2, np.float32).dtype == np.float32
    assert (single * Scalar(2)).dtype == (single + CV([1, 2])).dtype == np.float64
    with pytest.raises(TypeError, match="float64 or float32"):
        CV([1], dtype=int)


def test_values_share_no_memory_with_the_caller():
    data = np.ones(2)
    vector = CV[Row](data)
    data[0] = vector.numpy()[1] = np.asarray(vector)[1] = 7
    assert vector.numpy().tolist() == [1, 1]
    with pytest.raises(TypeError, match="immutable"):
        vector[0] = 1


def test_an_index_takes_only_integers():
    assert list(Index(np.array([2, 0], np.uint8))) == [2, 0]
    with pytest.raises(TypeError, match="integers"):
        Index([0.5])


VALUES = [
    Scalar(2),
    RV([1, 2], np.float32),
    M(CLEAN),
    Tensor.ones(1, 2, 2),
    Index([3]),
    RV([1]) > 0,
]


@pytest.mark.parametrize("value", VALUES)
def test_values_pickle_under_public_names(value):
    stored = pickle.dumps(value)
    restored = pickle.loads(stored)
    assert b"typegrad._" not in stored
    assert (type(restored), restored.dtype) == (type(value), value.dtype)
    np.testing.assert_array_equal(restored.numpy(), value.numpy())


def test_values_print_as_they_are_written():
    assert repr(CV([1, 2], np.float32)) == "CV([1., 2.], dtype=float32)"
    assert f"{Scalar(1 / 3):.2f} {CV([1, 2]):.1f}" == "0.33 [1.0, 2.0]"


@pytest.mark.parametrize("leave", [float, Scalar.item, Scalar.numpy, np.asarray, pickle.dumps])
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_differentiated_value_cannot_leave(leave, mode):
    with pytest.raises(tg.DifferentiationError, match="stop_gradient"):
        derive(lambda x: leave(x) and x, mode=mode)(1)


def test_a_differentiated_value_prints_copies_and_can_be_stopped():
    def f(x):
        assert "mine" in repr(x)
        assert f"{x:.1f}" == "3.0"
        return copy.deepcopy(x) * float(tg.stop_gradient(x))

    assert derive(f, tag="mine")(3).item() == 3
