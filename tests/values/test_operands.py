import math
import operator

import numpy as np
import pytest
import scipy.special

import typegrad as tg
from typegrad import CV, RV, M, Scalar

GRID = np.arange(6.0).reshape(2, 3)


def test_a_matrix_combines_with_rows_and_columns():
    np.testing.assert_array_equal((M(GRID) + RV([1, 2, 3])).numpy(), GRID + np.array([1, 2, 3]))
    np.testing.assert_array_equal((CV([1, 2]) * M(GRID)).numpy(), GRID * [[1], [2]])


@pytest.mark.parametrize(
    ("a", "combine", "b", "error", "words"),
    [
        (CV([1, 2]), operator.sub, RV([1, 2]), TypeError, r"\.T"),
        (CV([1, 2]), operator.add, CV([1]), ValueError, r"\(2,\) and \(1,\)"),
        (M(GRID), operator.add, M(GRID[:1]), ValueError, "broadcast_to"),
        (M(GRID), operator.add, CV([1, 2, 3]), ValueError, r"is a \.T missing"),
        (M(GRID), operator.add, CV([1, 2, 3, 4]), ValueError, "sizes must match"),
        (tg.Tensor([GRID]), operator.matmul, CV([1, 2, 3]), TypeError, "tg.einsum"),
        (CV([1, 2]), operator.matmul, CV([1, 2]), TypeError, "tg.dot"),
        (M(GRID), operator.matmul, M(GRID), ValueError, "as many columns"),
        (CV([1, 2]), operator.mul, np.ones(2), TypeError, r"CV\("),
        (np.ones(2), operator.mul, CV([1, 2]), TypeError, r"CV\("),
        (GRID, operator.matmul, CV([1, 2, 3]), TypeError, r"M\("),
        (Scalar(1), operator.add, 1j, TypeError, "complex"),
        (CV([1]), operator.mul, CV([1]) > 0, TypeError, "tg.where"),
    ],
)
def test_what_does_not_combine_is_refused_with_a_fix(a, combine, b, error, words):
    with pytest.raises(error, match=words) as caught:
        combine(a, b)
    assert isinstance(caught.value, tg.TypegradError)


def test_other_classes_get_their_turn():
    class Quantity:
        def __rmul__(self, factor):
            return "scaled"

    assert Scalar(2) * Quantity() == "scaled"


def test_arithmetic_is_ieee():
    assert (1 / Scalar(0)).item() == math.inf == (Scalar(10) ** 400).item()
    assert math.isnan((Scalar(-8) ** 0.5).item())
    assert math.isnan((Scalar(1) % 0).item())


def test_scalar_comparisons_act_as_truth_values():
    one, two = Scalar(1), Scalar(2)
    assert max(one, two) is two
    assert not ~(one < two)
    assert sum(x > 1 for x in (one, two)) == 1
    with pytest.raises(TypeError, match=r"any\(\)"):
        bool(CV([1, 2]) > 0)


def test_divmod_follows_python():
    assert [x.item() for x in divmod(Scalar(-7), 2) + divmod(7, Scalar(-2))] == [-4, 1, -4, -1]


@pytest.mark.parametrize("name", ["any", "all", "sum", "mean"])
@pytest.mark.parametrize("axis", [None, 0, 1])
def test_masks_reduce_along_an_axis(name, axis):
    data = np.array([[1, -2, 3], [4, -5, -6]])
    result = getattr(M(data) > 0, name)(axis)
    np.testing.assert_allclose(result.numpy(), getattr(data > 0, name)(axis))
    assert type(tg.where(result, 1, 0) if name in ("any", "all") else result) is type(
        M(data).sum(axis)
    )


@pytest.mark.parametrize(
    ("ufunc", "message"),
    [
        (np.exp, r"^np\.exp .* use tg\.exp,"),
        (scipy.special.erf, r"^erf .* use tg\.special\.erf,"),
        (scipy.special.j0, r"^j0 .* or tg\.primitive,"),
    ],
)
def test_a_ufunc_is_refused_with_advice_that_works(ufunc, message):
    with pytest.raises(tg.KindError, match=message):
        ufunc(CV([1, 2]))
