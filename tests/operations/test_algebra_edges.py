"""The rules of docs/numerics.md for linear algebra and the structural functions."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from operation_helpers import nth, typed

import typegrad as tg
from typegrad import CV, Index, M, derive, linalg

INF, NAN = math.inf, math.nan
ROTATION = np.linalg.qr(np.arange(9.0).reshape(3, 3) ** 2 + 1).Q


def squared_eigenvalues(t):
    return (linalg.eigvalsh(2 * M.eye(2) + t * M([[1, 3], [3, 1]])) ** 2).sum()


def padded(a):
    """The same determinant, from a matrix too large to be expanded."""
    return tg.pad(a, (0, 2)) + tg.diag(CV([0] * len(a) + [1, 1]))


def distances(x):
    return tg.sqdist(x, x)


def many_copies(x):
    """Enough points that distances go through matrix products."""
    return tg.tile(tg.pad(x, ((0, 0), (0, 20))), (25, 1))


SINGULAR = [[1, 2, 3], [2, 4, 6], [0, 1, 5]]
COFACTORS = [[14, -10, 2], [-7, 5, -1], [0, 0, 0]]
ZEROS = [[0, 0], [0, 0]]
SPOILED = [[[4, 0], [0, 1]], [[NAN, NAN], [NAN, NAN]]]
# The function, the point, the order and the derivative.
CASES = {
    # What was not selected contributes nothing.
    "tril": (lambda a: tg.tril(tg.sqrt(a)).sum(), [[1, 0], [4, 1]], 1, [[0.5, 0], [0.25, 0.5]]),
    "trace": (lambda a: tg.trace(tg.log(a)), [[1, 0], [-1, 2]], 1, [[1, 0], [0, 0.5]]),
    "diag": (lambda x: tg.sqrt(tg.diag(x)).sum(), [1, 4], 1, [0.5, 0.25]),
    "pad": (lambda x: tg.sqrt(tg.pad(x, 1)).sum(), [1, 4], 1, [0.5, 0.25]),
    "einsum": (lambda a: tg.einsum("ii", tg.log(a)), [[1, 0], [0, 2]], 1, [[1, 0], [0, 0.5]]),
    "split": (lambda x: tg.split(tg.log(x), 2)[1].sum(), [0, 4], 1, [0, 0.25]),
    "sort": (lambda x: tg.sort(tg.sqrt(x))[1], [4, 0, -1], 1, [0.25, 0, 0]),
    "median": (lambda x: tg.median(tg.log(x)), [4, 0, 9], 1, [0.25, 0, 0]),
    "cumsum": (lambda x: tg.cumsum(tg.sqrt(x))[0], [4, 0], 1, [0.25, 0]),
    "cumprod": (lambda x: tg.cumprod(x)[1], [2, 3, INF, NAN], 1, [3, 2, 0, 0]),
    "diff": (lambda x: tg.diff(tg.sqrt(x))[1], [0, 1, 4], 1, [0, -0.5, 0.25]),
    "convolve": (lambda x: tg.convolve(x, x)[1], [2, 3, NAN], 1, [6, 4, 0]),
    "outer": (lambda x: tg.outer(x, x)[0, 0], [3, INF], 1, [6, 0]),
    "kron": (lambda x: tg.kron(x, x)[0], [3, NAN], 1, [6, 0]),
    "cross": (
        lambda a: tg.cross(a[0], a[1])[2],
        [[1, 2, NAN], [3, 4, INF]],
        1,
        [[4, -3, 0], [-2, 1, 0]],
    ),
    "segment_sum": (lambda x: tg.segment_sum(tg.log(x), [1, 0], 2)[0], [0, 4], 1, [0, 0.25]),
    "interp": (lambda x: tg.interp(x, CV([0, 1]), CV([0, 3])).sum(), [INF, 0.5], 1, [0, 3]),
    "interp, in its table": (
        lambda y: tg.interp(0.25, CV([0, 1, 2]), y),
        [1, 2, NAN],
        1,
        [0.75, 0.25, 0],
    ),
    "norm of a row": (
        lambda a: linalg.norm(a, axis=1)[0],
        [[3, 4], [INF, NAN]],
        1,
        [[0.6, 0.8], [0, 0]],
    ),
    "sqdist": (lambda x: distances(x)[0, 1], [[1], [3], [NAN]], 1, [[-4], [4], [0]]),
    "sqdist of many": (
        lambda x: distances(many_copies(x))[0, 1],
        [[1], [3], [NAN]],
        1,
        [[-4], [4], [0]],
    ),
    "a column of solve": (
        lambda b: linalg.solve(2 * M.eye(2), tg.sqrt(b))[:, 0].sum(),
        *([[1, 0], [1, -1]], 1, [[0.25, 0], [0.25, 0]]),
    ),
    "a row of solve_triangular": (
        lambda b: linalg.solve_triangular(M([[2, 0], [1, 1]]), tg.sqrt(b), lower=True)[0],
        *([1, 0], 1, [0.25, 0]),
    ),
    "a triangle that cholesky ignores": (
        lambda a: tg.trace(linalg.cholesky(tg.sqrt(a))),
        *([[1, -1], [0.25, 1.5625]], 1, [[0.25 + 0.0625, 0], [-0.5, 0.2]]),
    ),
    "one det of a stack": (
        lambda t: linalg.det(tg.vmap(padded)(t))[0],
        *(SPOILED, 1, [[[1, 0], [0, 4]], ZEROS]),
    ),
    "one inverse of a stack": (
        lambda t: tg.trace(linalg.inv(t)[0]),
        *(SPOILED, 1, [[[-1 / 16, 0], [0, -1]], ZEROS]),
    ),
    "one expm of a stack": (lambda t: linalg.expm(t)[0, 0, 0], [[[0]], [[NAN]]], 1, [[[1]], [[0]]]),
    "the eigenvector of a simple eigenvalue": (
        lambda t: linalg.eigh(M([[1, 0, 0], [0, 1, 0], [t, 0, 3]]))[1][::2, 2].prod(),
        *(0, 1, 0.5),
    ),
    # Nothing is divided by what may be zero.
    "det": (linalg.det, SINGULAR, 1, COFACTORS),
    "det of a larger matrix": (lambda a: linalg.det(padded(a)), SINGULAR, 1, COFACTORS),
    "det at 0": (lambda t: linalg.det(t * M.eye(4)), 0, 4, 24),
    "det that underflows": (
        lambda x: linalg.det(tg.diag(x)) * 1e200,
        *([1e-200, 1e-200, 1, 1], 1, [1, 1, 0, 0]),
    ),
    "det of one entry": (linalg.det, [[0]], 1, [[1]]),
    "cumprod at a zero": (lambda x: tg.cumprod(x).sum(), [5, 0, 7], 1, [1, 40, 0]),
    "cumprod at zeros": (
        lambda x: tg.cumprod(x)[2],
        [0, 0, 7],
        2,
        [[0, 7, 0], [7, 0, 0], [0, 0, 0]],
    ),
    "repeated eigenvalues": (squared_eigenvalues, 0, 1, 8),
    "repeated singular values": (lambda a: linalg.norm(a, "nuc"), np.eye(2), 1, np.eye(2)),
    "lstsq at repeated singular values": (
        lambda t: linalg.lstsq(t * M([[1, 0], [0, 1], [0, 0]]), CV([1, 2, 3])).x.sum(),
        *(1, 3, -18),
    ),
    "lstsq at lower rank": (
        lambda t: linalg.lstsq(t * M.ones(3, 2), CV([1, 2, 3])).x,
        1,
        1,
        [-1, -1],
    ),
    "interp at a jump": (
        lambda x: tg.interp(x, CV([0, 1, 1]), CV([0, 2, 5])).sum(),
        [0.5, 1],
        1,
        [2, 0],
    ),
    "expm at 0": (lambda t: linalg.expm(t * M([[0, 1], [-1, 0]]))[0], 0, 3, [0, -1]),
    # Rules keep their accuracy at any scale.
    "norm of large numbers": (linalg.norm, [3e200, -4e200], 1, [0.6, -0.8]),
    "norm of small numbers": (linalg.norm, [3e-200, -4e-200], 1, [0.6, -0.8]),
    "curvature of norm": (lambda x: linalg.norm(x * 1e200) / 1e200, [0, 2], 2, [[0.5, 0], [0, 0]]),
    "3-norm": (lambda x: linalg.norm(x, 3), [1e-200, 1e-200], 1, [2 ** (-2 / 3)] * 2),
    "cumprod of extremes": (
        lambda x: tg.cumprod(x)[3],
        [1e-200, 1e100, 1e100, 1],
        1,
        [1e200, 1e-100, 1e-100, 1],
    ),
    "sqdist far from the origin": (
        lambda x: distances(many_copies(x))[0, 1],
        *([[1e12], [1e12 + 0.5]], 1, [[-1], [1]]),
    ),
    "sqdist of equal points": (
        lambda x: tg.sqrt(distances(many_copies(x)) + 1e-60).mean(),
        *([[0.1], [0.7]], 1, [[-0.5], [0.5]]),
    ),
    "sqdist of equal points, twice": (
        lambda x: distances(many_copies(x.reshape(2, 1)))[0, 1],
        *([0.3, 0.3], 2, [[2, -2], [-2, 2]]),
    ),
    "eigenvalues of NaN": (lambda t: linalg.eigvalsh(M([[1, 0], [t, 2]])).sum(), NAN, 1, NAN),
    # Kinks.
    "sort at a tie": (lambda x: tg.dot(tg.sort(x), CV([1, 10, 100])), [4, 1, 4], 1, [55, 1, 55]),
    "sort of rows": (lambda a: tg.sort(a)[0, 1], [[1, 2], [2, 2]], 1, [[0, 1], [0, 0]]),
    "equal eigenvalues": (lambda a: linalg.eigvalsh(a)[1], np.eye(2), 1, np.eye(2) / 2),
    "interp at knots": (
        lambda x: tg.interp(x, CV([0, 1, 2]), CV([0, 1, 4])).sum(),
        [0, 1, 2],
        1,
        [1, 3, 3],
    ),
    **{
        f"norm {order} at 0": (lambda a, order=order: linalg.norm(a, order), ZEROS, 1, ZEROS)
        for order in ("fro", "nuc", 2, 1, INF)
    },
    "0-norm of a number": (lambda t: t * linalg.norm(t, 0), -3, 1, 1),
    "3-norm at 0": (lambda x: linalg.norm(x, 3), [0, 0], 1, [0, 0]),
}


@pytest.mark.parametrize("name", CASES)
def test_derivative(name, mode, run):
    function, point, order, expected = CASES[name]
    result = run(nth(order, function, mode), typed(point)).numpy()
    np.testing.assert_allclose(result, np.array(expected, float), 1e-12, 1e-13, strict=True)


def rotated(t):
    return M(ROTATION) @ (2 * M.eye(3) + t * tg.diag(CV([1, 2, 3]))) @ M(ROTATION.T)


# The function, the point, and the only second derivative that may stand in place of NaN.
CURVATURES = {
    "equal eigenvalues": (squared_eigenvalues, 0, 40),
    "eigenvalues equal within rounding": (
        lambda t: (linalg.eigvalsh(rotated(t)) ** 2).sum(),
        0,
        28,
    ),
    "equal singular values": (lambda t: (linalg.svdvals(rotated(t)) ** 2).sum(), 0, 28),
    "a vanishing singular value": (lambda t: linalg.svdvals(M([[t], [t]]))[0] ** 2, 0, 4),
    **{
        f"square of norm {order}": (lambda t, p=order: linalg.norm(CV([t, 0]), p) ** 2, 0, 2)
        for order in (1, 2, 3, INF)
    },
}


@pytest.mark.parametrize("name", CURVATURES)
def test_a_second_derivative_is_right_or_nan(name, mode, run):
    function, point, expected = CURVATURES[name]
    result = run(nth(2, function, mode), typed(point)).item()
    assert math.isnan(result) or result == pytest.approx(expected)


@pytest.mark.parametrize("rank", range(4))
def test_the_hessian_of_det_holds_the_minors(rank, mode):
    rng = np.random.default_rng(rank)
    a = rng.normal(size=(4, rank)) @ rng.normal(size=(rank, 4))
    expected = np.zeros((4,) * 4)
    for (i, k), (j, m) in itertools.product(itertools.permutations(range(4), 2), repeat=2):
        minor = np.linalg.det(np.delete(np.delete(a, [i, k], 0), [j, m], 1))
        expected[i, j, k, m] = (-1) ** (i + j + k + m) * np.sign((k - i) * (m - j)) * minor
    np.testing.assert_allclose(nth(2, linalg.det, mode)(M(a)).numpy(), expected, atol=1e-12)


@pytest.mark.parametrize(
    "function", [linalg.cholesky, linalg.eigvalsh, lambda a: linalg.eigh(a).eigenvectors ** 2]
)
def test_entries_agree_with_differences_one_by_one(function, mode):
    a = np.array([[4, 9, -7], [1, 3, 5], [0.5, -1, 6]])
    result = derive(function, mode=mode)(M(a)).numpy()
    for step, entry in zip(1e-6 * np.eye(9).reshape(9, 3, 3), np.ndindex(3, 3)):
        expected = (function(M(a + step)) - function(M(a - step))).numpy() / 2e-6
        np.testing.assert_allclose(result[entry], expected, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_norm_spans_the_whole_range(dtype, compiled_or_not):
    limits = np.finfo(dtype)
    units = np.geomspace(1024 * float(limits.smallest_subnormal), float(limits.max) / 8, 60)
    points = np.outer(units, [3, -4]).astype(dtype)
    lengths = compiled_or_not(lambda x: linalg.norm(x, axis=1))
    expected = [float(mpmath.hypot(*map(float, point))) for point in points]
    tolerances = 4 * limits.eps, limits.smallest_subnormal
    np.testing.assert_allclose(lengths(M(points)).numpy(), expected, *tolerances)
    unusual = lengths(M([[INF, 1], [NAN, 1], [0, 0]], dtype))
    np.testing.assert_array_equal(unusual.numpy(), [INF, NAN, 0])


@pytest.mark.parametrize("coordinates", [2, 12, 40])
def test_sqdist_is_accurate_in_distant_clusters(coordinates, compiled_or_not):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(80, coordinates)) + 1e8 * rng.integers(0, 3, (80, 1))
    expected = ((x[:, None] - x) ** 2).sum(2)
    np.testing.assert_allclose(compiled_or_not(distances)(M(x)).numpy(), expected, 1e-13)


@pytest.mark.parametrize("values", [[1, 1e17, 1], [-INF, 2, INF]])
def test_interp_is_exact_at_its_knots(values, run):
    result = run(lambda x, y: tg.interp(x, x, y), CV([1, 2, 3]), CV(values))
    assert result.numpy().tolist() == values


def test_the_null_space_has_a_derivative(mode):
    def projector(a):
        null = linalg.svd(a).Vh[1:]
        return null.T @ null

    # The projector is 1 - v v' / s, where v is the only row and s = v' v.
    for v in np.array([[1.0, 2, -2], [1, 0, 0]]):
        s, moved = v @ v, np.einsum("ki,j->kij", np.eye(3), v)
        expected = 2 * np.einsum("k,i,j->kij", v, v, v) / s**2 - (moved + moved.mT) / s
        result = derive(projector, mode=mode)(M([v])).numpy()
        np.testing.assert_allclose(result, [expected], atol=1e-14)


def test_positions_may_differ_between_calls_and_elements(compiled_or_not):
    def at(i, x):
        return tg.roll(x, i) + tg.one_hot(i, 3) + tg.take(x, i)

    x, positions = np.array([1.0, 10, 100]), [2, 0, -1, 1]
    expected = [np.roll(x, i) + np.eye(3)[i] + x[i] for i in positions]
    batch = compiled_or_not(lambda i, x: tg.vmap(lambda i: at(i, x))(i))
    np.testing.assert_array_equal(batch(Index(positions), CV(x)).numpy(), expected)
    single = compiled_or_not(at)
    np.testing.assert_array_equal([single(i, CV(x)).numpy() for i in positions], expected)


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("length", range(8))
def test_a_batched_search_agrees_with_numpy(side, length):
    table = np.array([-INF, 1, 2, 2, 2, 5, NAN])[:length]
    points = np.array([-INF, 0, 1, 1.5, 2, 5, INF, NAN])
    found = tg.vmap(lambda x: tg.searchsorted(CV(table), x, side))(CV(points))
    np.testing.assert_array_equal(found.numpy(), np.searchsorted(table, points, side))


@pytest.mark.parametrize("levels", [3, 1000, 10**9])
def test_a_long_argsort_keeps_ties_in_order(levels):
    x = np.random.default_rng(levels).integers(levels, size=5000).astype(float)
    if levels == 3:
        x[::7], x[::11], x[::13] = NAN, -0.0, INF
    expected = sorted(range(len(x)), key=lambda i: (np.isnan(x[i]), np.nan_to_num(x[i])))
    np.testing.assert_array_equal(tg.argsort(CV(x)).numpy(), expected)


def test_eigenvalues_alone_do_not_overlook_a_nan():
    assert np.isnan(linalg.eigvalsh(M([[NAN, 0], [0, 1]])).numpy()).any()
