"""The residuals of `lstsq` have derivatives where those of its solution are out of range."""

import pytest
from every_path import on_every_path
from numpy.testing import assert_allclose

import typegrad as tg
from typegrad import CV, M, linalg


def misfit(a: M, b: CV) -> tg.Scalar:
    return linalg.lstsq(a, b).residuals[0]


@on_every_path
@pytest.mark.parametrize(
    ("left", "right"), [(1e-200, 1), (1e-300, 1e-150), (1e300, 1e150), (1e-200, 1e-200), (1, 1)]
)
def test_the_gradient_of_the_misfit_of_a_mean(left, right, call, mode):
    # At scale 1 the fit is 2, and leaves r = [1, -1]. The gradients are 2 r x and -2 r.
    a, b = left * M.ones(2, 1), right * CV([1, 3])
    in_a, in_b = (call(tg.grad(misfit, wrt=name, mode=mode), a, b) for name in "ab")
    assert_allclose(in_a / (right / left * right), [[4], [-4]], 1e-14)
    assert_allclose(in_b / right, [-2, 2], 1e-14)


@on_every_path
@pytest.mark.parametrize("scale", [1, 1e100])
def test_the_second_derivative_follows_the_solution(scale, call, mode):
    def along(t):  # It is 10 - (1 + 3 t) ** 2 / (1 + t ** 2), or 9 - 6 t - 8 t ** 2 + ...
        return misfit(scale * M([[1.0], [t]]), CV([1, 3]))

    second = tg.grad(tg.grad(along, mode=mode), mode=mode)
    assert_allclose(call(second, tg.Scalar(0)), -16, 1e-14)
