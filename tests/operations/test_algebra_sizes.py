"""Linear algebra and the structural functions on empty input, on large input, and their cost."""

import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import scipy.linalg
import scipy.special
from operation_helpers import as_tuple, typed

import typegrad as tg
from typegrad import CV, M, linalg
from typegrad._core.staging import Stage
from typegrad._core.tracing import FLOAT64, Spec
from typegrad._values.base import wrap


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


# Calls that read the same with typegrad and NumPy, and the shapes to make them on.
ON_EMPTY = {
    "cumsum": (lambda xp, x: xp.cumsum(x, 0), [(0,), (2, 0)]),
    "cumprod": (lambda xp, x: xp.cumprod(x, 0), [(0,), (1,), (2, 0)]),
    "sort": (lambda xp, x: xp.sort(x), [(0,), (1,), (0, 2)]),
    "diff": (lambda xp, x: xp.diff(x, 2), [(0,), (1,)]),
    "roll": (lambda xp, x: xp.roll(xp.flip(x), 1), [(0,), (2, 0)]),
    "pad": (lambda xp, x: xp.pad(x, 1), [(0,), (0, 2)]),
    "split": (lambda xp, x: xp.split(xp.concatenate([x, x]), 2), [(0,), (2, 0)]),
    "diag": (lambda xp, x: xp.diag(x, 3), [(0,), (0, 2), (2, 2)]),
    "tril": (lambda xp, x: (xp.tril(x), xp.triu(x), xp.trace(x)), [(0, 0), (0, 2), (2, 0)]),
    "kron": (lambda xp, x: (xp.kron(x, x), xp.outer(x, x), xp.dot(x, x)), [(0,)]),
    "einsum": (lambda xp, x: xp.einsum("ij,kj,kl", x, x, x), [(0, 2), (2, 0)]),
    "interp": (lambda xp, x: xp.interp(x, xp.arange(2), xp.arange(2)), [(0,)]),
    "norm": (lambda xp, x: [xp.linalg.norm(x, p, 0) for p in (1, 2, 3)], [(0,), (0, 2), (2, 0)]),
    "solve": (lambda xp, x: (xp.linalg.solve(x, x), xp.linalg.inv(x)), [(0, 0), (0, 2, 2)]),
    "cholesky": (lambda xp, x: xp.linalg.cholesky(x), [(0, 0), (0, 2, 2)]),
    "det": (lambda xp, x: (xp.linalg.det(x), *xp.linalg.slogdet(x)), [(0, 0), (0, 4, 4)]),
    "eigh": (lambda xp, x: xp.linalg.eigh(x), [(0, 0), (0, 2, 2)]),
    "qr": (lambda xp, x: xp.linalg.qr(x, "complete"), [(0, 2), (2, 0), (0, 3, 2)]),
    "svd": (lambda xp, x: xp.linalg.svd(x), [(0, 2), (2, 0), (0, 3, 2)]),
    "pinv": (lambda xp, x: xp.linalg.pinv(x), [(0, 2), (2, 0), (0, 3, 2)]),
}


@pytest.mark.parametrize(
    ("name", "shape"), [(name, shape) for name, (_, shapes) in ON_EMPTY.items() for shape in shapes]
)
def test_empty_input(name, shape, compiled_or_not):
    call, x = ON_EMPTY[name][0], normal(*shape)

    def total(x):
        results = as_tuple(call(tg, x))
        return sum([y.sum() for y in results]), results

    gradient, results = compiled_or_not(tg.grad(total, has_aux=True))(typed(x))
    assert gradient.shape == shape
    for result, expected in zip(results, as_tuple(call(np, x)), strict=True):
        np.testing.assert_array_equal(result.numpy(), expected, strict=True)


def test_empty_input_to_the_other_functions():
    nothing = M.zeros(0, 0)
    assert linalg.expm(nothing).shape == (0, 0)
    assert linalg.cho_solve(M.eye(2), M.zeros(2, 0)).shape == (2, 0)
    assert linalg.lstsq(M.zeros(0, 2), CV([])).x.numpy().tolist() == [0, 0]
    assert tg.sqdist(M.zeros(2, 0), M.zeros(1, 0)).numpy().tolist() == [[0], [0]]
    assert tg.segment_sum(CV([]), [], 2).numpy().tolist() == [0, 0]
    assert tg.one_hot([], 3).shape == (0, 3)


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
    for result, expected in zip(as_tuple(results), as_tuple(getattr(np.linalg, name)(*arrays))):
        np.testing.assert_allclose(result.numpy(), expected, 0, 1e-13, strict=True)


def test_eigenvalues_alone_do_not_overlook_a_nan():
    assert np.isnan(linalg.eigvalsh(M([[np.nan, 0], [0, 1]])).numpy()).any()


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


def test_distances_of_few_points_import_no_scipy():
    code = (
        "import sys, typegrad as tg; tg.grad(lambda x: tg.sqdist(x, x).sum())(tg.M.ones(50, 3)); "
        "sys.exit('scipy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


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


def work(function, shape):
    """The number of steps of a staged call, and how many entries they read, write and multiply."""
    with Stage() as stage:
        function(wrap((CV, M)[len(shape) - 1], stage.input(Spec(shape, FLOAT64))))
    entries = 0
    for step in stage.steps:
        entries += sum(math.prod(x.shape) for x in (*step.inputs, *step.outputs))
        if step.primitive.name == "matmul":
            entries += math.prod(step.outputs[0].shape) * step.inputs[0].shape[-1]
    return len(stage.steps), entries


# Functions of a vector whose cost is linear in its length.
LINEAR = {
    "cumprod": tg.cumprod,
    "sort": tg.sort,
    "pad": lambda x: tg.pad(x, 3, "wrap"),
    "convolve": lambda x: tg.convolve(x, x[:5]) ** 2,
    "segment_sum": lambda x: tg.segment_sum(x, np.arange(len(x)), len(x)),
    "norm": linalg.norm,
    "einsum": lambda x: tg.einsum("i,j,j,k,k->i", x, x, x, x, x),
    "einsum of a chain": lambda x: tg.einsum("ij,kj,kl->il", *[x.reshape(-1, 3)] * 3),
    "qr": lambda x: linalg.qr(x.reshape(-1, 3)).Q,
    "svd": lambda x: linalg.svd(x.reshape(3, -1), full_matrices=False).Vh,
    "lstsq": lambda x: linalg.lstsq(x.reshape(-1, 3), x[::3]).x,
    "pinv": lambda x: linalg.pinv(x.reshape(3, -1)),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_gradient_grows_no_faster_than_its_function(name):
    gradient = tg.grad(lambda x: LINEAR[name](x).sum())
    (steps, entries), (more_steps, more_entries) = work(gradient, (300,)), work(gradient, (3000,))
    assert more_steps == steps
    assert more_entries <= 10.1 * entries


@pytest.mark.parametrize(
    "function",
    [linalg.cholesky, linalg.inv, linalg.det, linalg.eigvalsh, linalg.expm, tg.trace],
)
def test_a_gradient_takes_a_few_matrix_products(function):
    n = 1000
    assert work(tg.grad(lambda a: function(a).sum()), (n, n))[1] <= 2.1 * n**3


@pytest.mark.parametrize("classes", [3, 64, 65, 500])
def test_one_hot_and_cross_entropy_for_few_and_many_classes(classes):
    logits = np.random.default_rng(classes).normal(size=(40, classes))
    labels = np.arange(-20, 20) % (2 * classes) - classes
    marks = np.arange(classes) == labels[:, None] % classes
    slopes = scipy.special.softmax(logits, axis=1) - marks

    def both(x, y):
        return tg.one_hot(y, classes), tg.grad(lambda x: tg.cross_entropy(x, y).sum())(x)

    for function in both, tg.jit(both, strict=True):
        hot, gradient = function(M(logits), tg.Index(labels))
        np.testing.assert_array_equal(hot, marks)
        np.testing.assert_allclose(gradient, slopes, rtol=1e-12)


@pytest.mark.parametrize("rows", [64, 101])
def test_a_thin_product_in_bands(monkeypatch, rows):
    monkeypatch.setattr("typegrad._ops.products._USES_BANDS", True)
    rng = np.random.default_rng(rows)
    a, b = rng.integers(-9, 9, (rows, 784)), rng.integers(-9, 9, (784, 36))
    np.testing.assert_array_equal(M(a) @ M(b), a @ b)
