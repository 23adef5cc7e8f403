"""Differentiations inside, beside and after one another."""

import itertools
import math
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, Scalar, derive

MIXES = [mix for n in (1, 2, 3, 4) for mix in itertools.product(["forward", "reverse"], repeat=n)]


def nested(f, mix):
    for mode in mix:
        f = derive(f, mode=mode)
    return f


@pytest.mark.parametrize("mix", MIXES)
def test_any_mix_of_modes(mix):
    expected = (0.5 + len(mix)) * math.exp(0.5)
    assert nested(lambda x: x * tg.exp(x), mix)(0.5).item() == pytest.approx(expected, rel=1e-14)


@pytest.mark.parametrize("mix", [mix for mix in MIXES if len(mix) == 3])
def test_third_derivatives_of_a_vector_function(mix):
    a = np.array([1.0, -2.0])
    third = nested(lambda x: tg.exp(CV(a).T @ x[::-1][::-1]), mix)(np.zeros(2))
    np.testing.assert_allclose(third.numpy(), np.einsum("i,j,k", a, a, a))


def confusing(outer, inner):
    """x times the derivative of x y² / 2 in y at y = x is x³."""
    return derive(lambda x: x * derive(lambda y: x * y * y / 2, mode=inner)(x), mode=outer)


@pytest.mark.parametrize("mix", [mix for mix in MIXES if len(mix) == 2])
def test_closures_over_outer_variables_from_eight_threads(mix):
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda x: confusing(*mix)(x).item(), range(200))
    assert list(results) == [3 * x * x for x in range(200)]


def test_a_function_may_use_threads_itself():
    def f(x):
        with ThreadPoolExecutor(4) as pool:
            return sum(pool.map(lambda n: x**n, range(4)))

    assert derive(f)(2).item() == 1 + 4 + 12


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_kept_value_can_be_read_but_not_used_even_after_an_error(mode):
    kept = []
    with pytest.raises(ZeroDivisionError):
        derive(lambda x: kept.append(x * 2) or 1 / 0, mode=mode)(3)
    assert float(kept[0]) == 6
    for use in (lambda y: y * kept[0], lambda y: kept[0]):
        with pytest.raises(tg.DifferentiationError, match="finished"):
            derive(use)(1)
    assert confusing(mode, mode)(3).item() == 27


def test_auto_runs_the_function_once_and_forward_mode_once_per_many_directions():
    calls = []

    def f(x):
        calls.append(1)
        return tg.concatenate([x, x * x])

    derive(f)(np.ones(50))
    derive(f, mode="forward")(np.ones(50))
    assert len(calls) == 2


@pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])
def test_a_jacobian_in_several_passes(mode, monkeypatch):
    monkeypatch.setattr("typegrad._autodiff.jacobians._ELEMENTS_PER_PASS", 64)
    x = np.arange(20.0)
    in_s, in_x = derive(lambda s, x: s * x[::-1] ** 2, mode=mode)(2, x)
    np.testing.assert_array_equal(in_s.numpy(), x[::-1] ** 2)
    np.testing.assert_array_equal(in_x.numpy(), np.diag(4 * x)[:, ::-1])


def test_check_catches_modes_that_disagree(monkeypatch):
    factors = itertools.count(1)

    def drifting(a: Scalar, b: Scalar) -> Scalar:
        return a + b * next(factors)

    assert abs(derive(lambda x: tg.sin(x) ** 2 + tg.cos(x) ** 2, check=True)(1).item()) < 1e-15
    monkeypatch.setenv("TYPEGRAD_CHECK", "1")
    with pytest.raises(tg.DerivativeCheckError, match=r"drifting.* parameter b"):
        derive(drifting)(1, 1)


def test_a_traceback_three_transforms_deep_is_short(monkeypatch):
    def mistaken(x):
        return (x + CV([1, 2, 3])).sum()

    def frames():
        with pytest.raises(tg.ShapeError) as caught:
            tg.vmap(derive(tg.grad(mistaken)))(np.ones((2, 2)))
        return [frame.name for frame in traceback.extract_tb(caught.value.__traceback__)]

    assert "mistaken" in frames()
    assert len(frames()) <= 2 + 3 + 1
    monkeypatch.setenv("TYPEGRAD_TRACEBACK", "full")
    assert len(frames()) > 10


@pytest.mark.parametrize("mix", [mix for mix in MIXES if len(mix) == 3])
def test_checkpoint_at_higher_order(mix):
    assert nested(lambda x: tg.checkpoint(lambda y: y * y * x)(x) * x, mix)(2).item() == 48


def test_checkpoint_notices_a_different_recomputation():
    noise = itertools.count()
    _, pullback = tg.vjp(tg.checkpoint(lambda x: x * next(noise)), 1.0)
    with pytest.raises(tg.DifferentiationError, match="recomputed"):
        pullback(1.0)
