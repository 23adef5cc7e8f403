"""Functions that are homogeneous keep their derivatives at any scale that can represent them."""

import numpy as np
import pytest
from operation_rows import sample

import typegrad as tg
from typegrad import CV, M, linalg

SQUARE = sample(4, 4, low=-0.6, high=0.6) + np.diag([2.0, 4, 6, 8])

# A function of a matrix, and the power of a factor on the matrix by which it grows.
HOMOGENEOUS = {
    "lstsq": (lambda a: linalg.lstsq(a[:, :2], a[:, 2]).x, 0),
    "lstsq, wide": (lambda a: linalg.lstsq(a[:2], a[2:, :2]).x, 0),
    "lstsq, truncated": (lambda a: linalg.lstsq(a[:, :3], a[:, 3], 0.5).x, 0),
    "pinv": (lambda a: linalg.pinv(a[:, :2]), -1),
    "pinv of a stack": (lambda a: linalg.pinv(tg.stack([a[:2], a[2:]])), -1),
    "solve": (lambda a: linalg.solve(a, a[0].T), 0),
    "solve_triangular": (lambda a: linalg.solve_triangular(a, a.T), 0),
    "inv": (linalg.inv, -1),
    "cholesky": (linalg.cholesky, 0.5),
    "slogdet": (lambda a: linalg.slogdet(a).logabsdet - linalg.slogdet(a + a.T).logabsdet, 0),
    "eigenvalues": (linalg.eigvalsh, 1),
    "eigenvectors": (lambda a: linalg.eigh(a).eigenvectors ** 2, 0),
    "singular values": (linalg.svdvals, 1),
    "left vectors": (lambda a: linalg.svd(a[:, :2], False).U ** 2, 0),
    "right vectors": (lambda a: linalg.svd(a[:, :2]).Vh ** 2, 0),
    "Q": (lambda a: linalg.qr(a[:, :2], "complete").Q, 0),
    "R": (lambda a: linalg.qr(a[:2]).R, 1),
    "norm": (lambda a: linalg.norm(a, axis=1), 1),
    "3-norm": (lambda a: linalg.norm(a[0], 3), 1),
    "nuclear norm": (lambda a: linalg.norm(a, "nuc"), 1),
    "median": (lambda a: tg.median(a, 0), 1),
    "interp": (lambda a: tg.interp(tg.diag(a)[:2] * 1.25, tg.diag(a), a[0]), 1),
}
SCALES = {np.float64: [2.0**-800, 2.0**800], np.float32: [2.0**-90, 2.0**90]}


@pytest.mark.parametrize("dtype", SCALES, ids=lambda dtype: dtype.__name__)
@pytest.mark.parametrize("name", HOMOGENEOUS)
def test_derivatives_do_not_depend_on_the_scale(name, dtype, mode, compiled_or_not):
    function, degree = HOMOGENEOUS[name]
    point, step = M(SQUARE, dtype), M(sample(4, 4, seed=1), dtype)
    weights = type(function(point))(sample(*function(point).shape, seed=2), dtype)

    def along(t, scale, undo):
        return (function((point + t * step) * scale) * undo * weights).sum()

    slope = compiled_or_not(tg.grad(along, wrt=0, mode=mode))
    expected = slope(*CV([0, 1, 1], dtype)).item()
    for scale in SCALES[dtype]:
        result = slope(*CV([0, scale, scale**-degree], dtype)).item()
        assert result == pytest.approx(expected, 2000 * float(np.finfo(dtype).eps))


@pytest.mark.parametrize("scale", [1e-300, 1e-160, 1e160, 1e300])
def test_the_gradient_of_a_fitted_mean(scale, mode, run):
    def fitted(a):
        return linalg.lstsq(a, scale * CV([1, 3])).x[0]

    gradient = run(tg.grad(fitted, mode=mode), scale * M.ones(2, 1))
    np.testing.assert_allclose(gradient.numpy() * scale, [[-1.5], [-0.5]], 1e-14)


def test_cofactors_keep_the_digits_that_a_subnormal_determinant_lost(mode, run):
    gradient = run(tg.grad(lambda a: linalg.det(a), mode=mode), M(1e-81 * SQUARE))
    cofactors = np.linalg.det(SQUARE) * np.linalg.inv(SQUARE).T
    np.testing.assert_allclose(gradient.numpy() / 1e-243, cofactors, 1e-11)


@pytest.mark.parametrize("decimals", [-400, -2, 2, 30, 400])
def test_rounding_never_overflows(decimals, compiled_or_not):
    numbers = [0.0, -1234.5678, 1e300, np.inf, np.nan]
    result = compiled_or_not(lambda x: tg.round(x, decimals))(CV(numbers))
    np.testing.assert_allclose(result.numpy(), [round(x, decimals) for x in numbers], 1e-15)
