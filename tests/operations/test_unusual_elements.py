"""Every elementwise function on zeros, infinities, NaN, plain numbers, nothing, and bad input."""

import itertools
import subprocess
import sys

import numpy as np
import pytest
import scipy.special
from table_elementwise import ENTRY_BY_ENTRY

import typegrad as tg
from typegrad import CV, RV, M, Scalar
from typegrad.errors import KindError, ShapeError, UsageError

UNUSUAL = [0.0, -0.0, 1.0, -1.0, -2.0, 1e-30, 1e30, -1e30, np.inf, -np.inf, np.nan]

every_function = pytest.mark.parametrize("row", ENTRY_BY_ENTRY, ids=lambda row: row.name)


def combinations(row):
    return np.transpose(list(itertools.product(UNUSUAL, repeat=len(row.args))))


@every_function
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_are_the_references(row, dtype, compiled_or_not):
    arrays = combinations(row).astype(dtype)
    with np.errstate(all="ignore"):
        expected = row.reference(*arrays)
    result = compiled_or_not(row.function)(*map(CV, arrays)).numpy()
    tolerance = 100 * np.finfo(dtype).eps
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


@every_function
def test_entries_that_are_not_selected_change_no_derivative(row, mode):
    def hessian(function, points):
        return tg.hessian(lambda m: function(*m.rows())[0], mode=mode)(M(points)).numpy()

    clean = np.array([x.numpy()[-1:] for x in row.args])
    # A few at a time keep the Hessian small.
    for unusual in np.array_split(combinations(row), 4 ** (len(row.args) - 1), axis=1):
        result = hessian(row.function, np.hstack([clean, unusual]))
        expected = np.zeros_like(result)
        expected[:, :1, :, :1] = hessian(row.function, clean)
        np.testing.assert_allclose(result, expected, rtol=1e-12)


@every_function
def test_plain_numbers_give_a_float(row):
    numbers = [x[-1].item() for x in row.args]
    result = row.function(*numbers)
    assert type(result) is float
    assert result == pytest.approx(row.reference(*np.array(numbers)), rel=1e-13)


@every_function
def test_no_entries(row):
    second = tg.hessian(lambda x: row.function(*[x] * len(row.args)).sum())
    assert second(RV([])).shape == (0, 0)


@every_function
@pytest.mark.parametrize("bad", [np.ones(2), 1j, "1", None], ids=type)
def test_other_operands_are_refused_by_name(row, bad):
    with pytest.raises(KindError, match=row.function.__name__):
        row.function(*[bad] * len(row.args))


@pytest.mark.parametrize("name", ["logsumexp", "softmax", "log_softmax"])
def test_exponentials_of_unusual_rows(name, run):
    rows = np.array([[0, -np.inf], [-np.inf, -np.inf], [1e300, 1e300], [-800, 800], [np.nan, 1]])
    with np.errstate(all="ignore"):
        expected = getattr(scipy.special, name)(rows, axis=1)
    function = getattr(tg, name)
    np.testing.assert_allclose(run(lambda m: function(m, axis=1), M(rows)).numpy(), expected)


def test_exponentials_of_nothing(mode):
    assert tg.logsumexp(M.zeros(2, 0), axis=1).numpy().tolist() == [-np.inf, -np.inf]
    for function in (tg.logsumexp, tg.softmax, tg.log_softmax):
        gradient = tg.grad(lambda m, f=function: f(m, axis=1).sum(), mode=mode)
        assert gradient(M.zeros(2, 0)).shape == (2, 0)


def test_stop_gradient_leaves_every_differentiation_and_takes_structures(mode, run):
    def f(x):
        stopped = tg.stop_gradient({"x": [x], "label": "kept"})
        assert stopped["label"] == "kept"
        return stopped["x"][0] * x * x

    assert run(tg.derive(tg.derive(f, mode=mode), mode=mode), Scalar(3)).item() == 6


def test_nan_to_num_takes_replacements(run):
    result = run(lambda x: tg.nan_to_num(x, nan=1, neginf=-2), CV([np.nan, -np.inf, np.inf, 3]))
    assert result.numpy().tolist() == [1, -2, np.finfo(float).max, 3]


def test_bad_options_are_named():
    with pytest.raises(ShapeError, match="axis=2"):
        tg.softmax(M.ones(2, 2), axis=2)
    with pytest.raises(ShapeError, match="clip cannot combine"):
        tg.clip(CV([1, 2]), CV([1, 2, 3]))
    with pytest.raises(KindError, match="comparison"):
        tg.where(CV([1, 0]), 1, 2)
    with pytest.raises(UsageError, match="order"):
        tg.special.polygamma(-1, 2.0)


def test_sigmoid_and_the_distances_of_few_points_import_no_scipy():
    code = (
        "import sys, typegrad as tg; tg.sigmoid(1); "
        "tg.grad(lambda x: tg.sqdist(x, x).sum())(tg.M.ones(50, 3)); "
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_cross_entropy_checks_its_labels(compiled_or_not):
    loss, logits = compiled_or_not(lambda x, labels: tg.cross_entropy(x, labels)), M.zeros(2, 3)
    with pytest.raises(tg.OutOfRangeError, match="index 3 is out of range"):
        loss(logits, tg.Index([0, 3]))
    with pytest.raises(ShapeError, match="one label per row"):
        loss(logits, tg.Index([0, 1, 2]))
    with pytest.raises(KindError, match="takes integers"):
        loss(logits, CV([0, 1]))
    assert loss(M.zeros(0, 3), tg.Index([])).shape == (0,)
