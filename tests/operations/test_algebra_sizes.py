"""Linear algebra and the structural functions at the sizes where they change their method."""

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from operation_helpers import as_tuple, normal, typed

import typegrad as tg
from typegrad import CV, M, linalg


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "shape", [(50, 50), (150, 90), (90, 1), (600, 3), (2, 20, 300), (2, 30, 5), (9, 4, 2)]
)
def test_each_way_of_substituting(shape, dtype):
    *stack, n, _ = shape
    a, b = (normal(*stack, n, n) / n + np.eye(n)).astype(dtype), normal(*shape).astype(dtype)
    for lower in (False, True):
        for trans in "NT":
            expected = scipy.linalg.solve_triangular(a, b, trans, lower)
            result = linalg.solve_triangular(typed(a), typed(b), trans, lower).numpy()
            np.testing.assert_allclose(result, expected, 0, 200 * np.finfo(dtype).eps, strict=True)


@pytest.mark.parametrize("n", [1, 32, 33])
@pytest.mark.parametrize("name", ["cholesky", "qr", "solve", "inv", "eigvalsh", "svdvals"])
def test_small_and_large_matrices_agree_with_numpy(name, n):
    a = normal(n, n) / n + 3 * np.eye(n)
    arrays = [a, normal(n)] if name == "solve" else [a]
    results = getattr(linalg, name)(*map(typed, arrays))
    references = getattr(np.linalg, name)(*arrays)
    for result, expected in zip(as_tuple(results), as_tuple(references), strict=True):
        np.testing.assert_allclose(result.numpy(), expected, 0, 1e-13, strict=True)


@pytest.mark.parametrize("size", [1e-3, 1, 30, 1e4])
def test_the_derivative_of_a_large_exponential(size, mode):
    turn, step = np.linalg.qr(normal(40, 40)).Q, normal(40, 40)[::-1]
    rates = -size * np.linspace(0, 1, 40)
    gaps = rates[:, None] - rates
    slopes = np.exp(np.maximum.outer(rates, rates)) * scipy.special.exprel(-abs(gaps))
    expected = turn @ (slopes * (turn.T @ step @ turn)) @ turn.T
    gradient = tg.grad(lambda a, w: (linalg.expm(a) * w).sum(), wrt=0, mode="reverse")
    a = M(turn * rates @ turn.T)
    if mode == "forward":
        result = tg.jvp(lambda a: linalg.expm(a), (a,), (M(step),))[1]
    else:
        result = gradient(a, M(step))
    np.testing.assert_allclose(result.numpy(), expected, 0, 1e-11)
    assert np.isnan(gradient(a, M(step * np.nan)).numpy()).all()


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("order", [1, 2, 7])
def test_polygamma_of_few_and_many_entries(order, copies):
    points = [1e-30, 0.3, 9.5, 2e4, 2e8, 1e30]
    result = tg.special.polygamma(order, CV(points * copies)).numpy()
    np.testing.assert_allclose(
        result, [float(mpmath.psi(order, x)) for x in points] * copies, 1e-14
    )


def test_substitution_stays_stable_and_keeps_infinities_in_place():
    points = np.linspace(0, 1, 100)
    covariance = np.exp(-((points[:, None] - points) ** 2))
    factor = np.linalg.cholesky(covariance + 1e-12 * np.eye(100))
    x = linalg.solve_triangular(M(factor), M(covariance), lower=True).numpy()
    np.testing.assert_allclose(factor @ x, covariance, 0, 1e-14)
    spoiled = M.ones(100, 100).at[10, 3].set(np.inf)
    x = linalg.solve_triangular(M.eye(100), spoiled, lower=True).numpy()
    assert (x[:10] == 1).all()


def test_a_large_cholesky_factor_is_differentiated_by_halves(mode, compiled_or_not):
    a, step = normal(301, 301) / 50 + np.eye(301), normal(301, 301)[::-1] / 50
    whole, moved = (np.tril(x) + np.tril(x, -1).T for x in (a, step))
    ratio = np.linalg.solve(whole, moved)

    def log_det(t):
        return 2 * tg.log(tg.diag(linalg.cholesky(M(a) + t * M(step)))).sum()

    both = tg.value_and_grad(tg.grad(log_det, mode=mode), mode=mode)
    slope, curvature = compiled_or_not(both)(tg.Scalar(0))
    assert slope.item() == pytest.approx(np.trace(ratio), 1e-10)
    assert curvature.item() == pytest.approx(-np.trace(ratio @ ratio), 1e-10)


def test_long_slices_add_up_where_positions_repeat():
    x = normal(3, 400)
    np.testing.assert_array_equal(tg.segment_sum(M(x), [1, 0, -1], 2).numpy(), [x[1], x[0] + x[2]])
    gradient = tg.grad(lambda a: (tg.take(a, [1, 0, 1], 1) * M(x.T)).sum())(M.ones(400, 2))
    np.testing.assert_array_equal(gradient.numpy().T, [x[1], x[0] + x[2]])


def test_random_subscripts_agree_with_numpy():
    rng = np.random.default_rng(0)
    for _ in range(300):
        sizes = dict(zip("abcde", rng.integers(1, 4, 5)))
        terms = [
            "".join(rng.choice(list(sizes), rng.integers(1, 4))) for _ in range(rng.integers(1, 8))
        ]
        used = rng.permutation(sorted(set("".join(terms))))
        subscripts = ",".join(terms) + "->" + "".join(used[: rng.integers(0, 4)])
        arrays = [rng.normal(size=[sizes[letter] for letter in term]) for term in terms]
        result = tg.einsum(subscripts, *map(typed, arrays)).numpy()
        np.testing.assert_allclose(result, np.einsum(subscripts, *arrays), 0, 1e-10, strict=True)


@pytest.mark.parametrize("classes", [3, 64, 65, 500])
def test_one_hot_and_cross_entropy_for_few_and_many_classes(classes, compiled_or_not):
    logits = np.random.default_rng(classes).normal(size=(40, classes))
    labels = np.arange(-20, 20) % (2 * classes) - classes
    marks = np.arange(classes) == labels[:, None] % classes
    slopes = scipy.special.softmax(logits, axis=1) - marks

    def both(x, y):
        return tg.one_hot(y, classes), tg.grad(lambda x: tg.cross_entropy(x, y).sum())(x)

    hot, gradient = compiled_or_not(both)(M(logits), tg.Index(labels))
    np.testing.assert_array_equal(hot, marks)
    np.testing.assert_allclose(gradient, slopes, rtol=1e-12)


@pytest.mark.parametrize("rows", [64, 101])
def test_a_thin_product_in_bands(monkeypatch, rows):
    monkeypatch.setattr("typegrad._ops.products._USES_BANDS", True)
    rng = np.random.default_rng(rows)
    a, b = rng.integers(-9, 9, (rows, 784)), rng.integers(-9, 9, (784, 36))
    np.testing.assert_array_equal(M(a) @ M(b), a @ b)
