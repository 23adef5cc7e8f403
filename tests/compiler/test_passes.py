"""What the optimised IR holds, and that it still computes what the function does."""

from collections import Counter

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, Index, M, Scalar, derive
from typegrad._compiler.frontend import Generality, Options, trace
from typegrad._compiler.passes import optimize

DATA = np.random.default_rng(0).uniform(0.5, 1.5, (40, 8))
VECTOR = CV(DATA[:, 0])


def optimised(f, *args):
    expected, compiled = (tg.ravel(g(*args))[0].numpy() for g in (f, tg.jit(f, strict=True)))
    np.testing.assert_allclose(compiled, expected, rtol=1e-10)
    return optimize(trace(f, args, {}, Generality(), Options()).block)


def names(block):
    return Counter(step.primitive.name for step in block.walk())


def bodies(block):
    return [step.params["body"] for step in block.steps if step.primitive.name == "loop"]


def test_equal_steps_are_shared_and_dead_ones_dropped():
    def f(x):
        tg.cos(x)
        return tg.sin(x) * tg.sin(x)

    assert names(optimised(f, VECTOR)) == {"sin": 1, "multiply": 1}


def test_neutral_operands_and_signs_vanish():
    block = optimised(lambda x, y: (x * 1 + 0) / 1 + -(y * -1) * -x, VECTOR, VECTOR * 2)
    assert names(block) == {"multiply": 1, "subtract": 1}


def test_a_product_with_zero_is_kept_for_the_nan_that_it_may_give():
    assert np.isnan(tg.jit(lambda x: x * 0, strict=True)(Scalar(np.inf)).item())


def test_moves_of_entries_merge_or_cancel():
    assert not names(optimised(lambda m: m.T.T.reshape(-1).reshape(40, 8), M(DATA)))
    assert names(optimised(lambda x: x[2:][::2][1:], VECTOR)) == {"window": 1}
    assert names(optimised(lambda a, b: CV([a, a * b])[1], Scalar(2), Scalar(3))) == {"multiply": 1}


def test_an_unused_step_that_may_raise_stays():
    def f(x, picks):
        x[picks]
        return x

    with pytest.raises(IndexError):
        tg.jit(f, strict=True)(VECTOR, Index([40]))


def recurrence(x: CV, rate: Scalar) -> Scalar:
    state = Scalar(1)
    for i in range(len(x)):
        state = tg.sin(state * tg.exp(rate)) + tg.log(x[i])
    return state


def test_a_loop_keeps_only_what_depends_on_earlier_iterations():
    (body,) = bodies(optimised(recurrence, VECTOR, Scalar(0.1)))
    assert names(body) == {"multiply": 1, "sin": 1, "take": 1, "add": 1}


def test_a_reversed_loop_stores_only_what_it_reads():
    forward, _ = bodies(optimised(derive(recurrence, wrt="x"), VECTOR, Scalar(0.1)))
    assert names(forward)["store"] == 1


def test_a_loop_that_only_sums_becomes_array_code():
    def likelihood(x: CV, rate: Scalar) -> Scalar:
        total = Scalar(0)
        for item in x:
            if item > 1:
                total -= tg.exp(rate * item)
            else:
                total += tg.log(item)
        return total

    assert not bodies(optimised(derive(likelihood), VECTOR, Scalar(0.1)))


def test_a_branch_that_may_raise_is_not_run_for_all_iterations():
    def shifted_sum(x: CV) -> Scalar:
        total = Scalar(0)
        for i in range(len(x)):
            if i + 1 < len(x):
                total += tg.exp(x[i + 1])
        return total

    assert bodies(optimised(derive(shifted_sum), VECTOR))


def test_outer_products_are_summed_after_the_loop():
    def unrolled(w: M, inputs: M) -> Scalar:
        state = CV.ones(8)
        for row in inputs:
            state = tg.tanh(w @ state) * row.T
        return state.sum()

    block = optimised(derive(unrolled, wrt="w"), M(DATA[:8] / 8), M(DATA))
    shapes = {var.shape for step in bodies(block)[1].steps for var in step.outputs}
    assert (8, 8) not in shapes


def test_a_checkpoint_is_recomputed_and_not_stored():
    def f(wrap, x: Scalar) -> Scalar:
        for _ in range(50):
            x = wrap(lambda y: tg.sin(tg.sin(tg.sin(y))))(x)
        return x

    def stores(wrap):
        return names(optimised(derive(lambda x: f(wrap, x), mode="reverse"), Scalar(1)))["store"]

    assert (stores(tg.checkpoint), stores(lambda g: g)) == (1, 3)


def test_a_jacobian_multiplies_by_no_identity():
    block = optimised(tg.jacobian(lambda w, x: tg.sin(x @ w), wrt="w"), CV(DATA[0]), M(DATA))
    assert names(block)["matmul"] == 1


SQUARE = np.random.default_rng(1).normal(size=(24, 24)) / 5


@pytest.mark.parametrize("layer", [lambda h, w: h @ w, lambda h, w: h @ w.T, lambda h, w: -(h @ w)])
@pytest.mark.parametrize("batch", [1, 4])
def test_thin_products_are_summed_after_the_loop(layer, batch):
    def unrolled(w: M, state: M) -> Scalar:
        for _ in range(9):
            state = tg.tanh(layer(state, w))
        return state.sum()

    block = optimised(derive(unrolled, wrt="w"), M(SQUARE), M(SQUARE[:batch]))
    assert (24, 24) not in {var.shape for step in bodies(block)[1].steps for var in step.outputs}


def test_zeros_of_both_signs_are_not_one_number():
    compiled = tg.jit(lambda x: x / CV([0.0, -0.0]), strict=True)
    assert compiled(CV([1, 1])).numpy().tolist() == [np.inf, -np.inf]


@pytest.mark.parametrize(("n", "columns"), [(1, 20_000), (5, 4000), (45, 1), (45, 30), (400, 2)])
def test_one_factorisation_serves_a_matrix_and_its_transpose(n, columns):
    def f(a: M, b: M) -> Scalar:
        return tg.sin(tg.linalg.solve(a, b)).sum()

    rng = np.random.default_rng(2)
    a = rng.permutation(rng.uniform(size=(n, n)) + n * np.eye(n))
    found = names(optimised(derive(f), M(a), M(rng.uniform(size=(n, columns)))))
    assert (found["lu"], found["solve"]) == (1, 0)


def implicit_steps(a: M, x: CV) -> Scalar:
    for _ in range(9):
        x = tg.linalg.solve(a, tg.cos(x))
    return x.sum()


def test_a_matrix_is_factored_before_the_loop_that_solves_with_it():
    block = optimised(derive(implicit_steps), M(SQUARE + np.roll(np.eye(24), 5, 0)), CV(SQUARE[0]))
    assert names(block)["lu"] == 1
    assert not any(names(body)["lu"] or names(body)["solve"] for body in bodies(block))


def test_a_singular_matrix_that_was_factored_early_still_raises():
    compiled = tg.jit(implicit_steps, strict=True)
    compiled(M.eye(24), CV.ones(24))
    for singular in (np.ones((24, 24)), np.diag(np.arange(24.0)), np.diag(np.arange(24.0)[::-1])):
        with pytest.raises(tg.LinAlgError, match="singular"):
            compiled(M(singular), CV.ones(24))


def test_a_users_primitive_is_not_taken_for_ours_of_the_same_name():
    @tg.primitive(derivative=lambda y, x: 1)
    def negative(x: np.ndarray) -> np.ndarray:
        return x + 1

    assert tg.jit(lambda x: negative(negative(x)), strict=True)(Scalar(1)).item() == 3


def test_a_bisection_needs_no_range_checks():
    def f(table, x):
        return CV(tg.searchsorted(table, x))

    assert "in_range" not in names(optimised(f, tg.sort(VECTOR), VECTOR + 0.01))


def test_a_slice_at_a_computed_place_is_checked_at_its_start_only():
    def f(x):
        start = x[:30].argmax()
        return x[start : start + 5]

    checks = [step for step in optimised(f, VECTOR).steps if step.primitive.name == "in_range"]
    assert [step.inputs[0].shape for step in checks] == [()]


def test_a_determinant_its_gradient_and_a_system_share_one_factorisation():
    def f(a):
        return tg.linalg.slogdet(a.T)[1] + tg.linalg.det(a) + tg.linalg.solve(a, VECTOR)[0]

    a = M(np.random.default_rng(0).normal(size=(40, 40)) / 4)
    assert names(optimised(tg.value_and_grad(f), a))["lu"] == 1


@pytest.mark.parametrize("n", [33, 400])
def test_a_factored_determinant_has_the_sign_of_its_permutation(n):
    compiled = tg.jit(lambda a: (*tg.linalg.slogdet(a), tg.linalg.det(a)), strict=True)
    cycle = np.roll(np.eye(n), 1, axis=0)
    for first in (2.0, -2.0, 0.0):
        exact = first * (-1) ** (n - 1)
        found = [x.item() for x in compiled(M(cycle * [first, *np.ones(n - 1)]))]
        assert found == pytest.approx([np.sign(exact), np.log(2) if exact else -np.inf, exact])
