"""`source`: the printed code is right for all inputs, and reads well."""

import ast
import enum
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from jit_helpers import agree, printed

import typegrad as tg
from typegrad import CV, M, Scalar, derive


def pendulum(angle: Scalar, stiffness: Scalar, steps: int = 10) -> Scalar:
    speed = Scalar(0)
    for _ in range(steps):
        speed = speed - 0.1 * stiffness * tg.sin(angle)
        angle = angle + 0.1 * speed
    return angle


def root(a: Scalar) -> Scalar:
    if a < 0:
        raise ValueError("a is negative")
    x = a
    while abs(x * x - a) > 1e-13 * a:
        x = (x + a / x) / 2
    return x


def smoothed(x: CV) -> Scalar:
    for i in range(1, len(x)):
        before = x[: len(x)]
        x = x.at[i].set(x[i] * before[i - 1])
    return x.sum()


@dataclass
class Line:
    slope: CV
    offset: Scalar
    power: int = 2


def misfit(line: Line, x: M) -> Scalar:
    return ((x @ line.slope + line.offset) ** line.power).sum()


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_loops_and_branches_stay_and_serve_other_inputs(mode):
    text = tg.source(derive(root, mode=mode), 2.0)
    assert "while " in text
    assert printed(text)(1e6) == pytest.approx(0.5e-3)
    assert printed(tg.source(derive(derive(root, mode=mode)), 2.0))(4.0) == pytest.approx(-1 / 32)
    with pytest.raises(ValueError, match="a is negative"):
        printed(text)(-1.0)


def test_the_code_has_the_users_names_and_nothing_dead():
    text = tg.source(derive(pendulum), 1.0, 2.0, 1000)
    *others, function = ast.parse(text).body
    assert [ast.unparse(node) for node in others] == ["import numpy as np"]
    assert [arg.arg for arg in function.args.args] == ["angle", "stiffness", "steps"]
    names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
    assigned = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    assert {"speed", "d_speed", "d_angle"} <= assigned
    assert assigned <= {name.id for name in names if isinstance(name.ctx, ast.Load)}
    assert len(text.splitlines()) < 40
    one_step = (1 - 0.02 * math.cos(1), -0.01 * math.sin(1))
    assert printed(text)(1.0, 2.0, 1) == pytest.approx(one_step)


def test_updates_in_place_leave_the_arguments_alone():
    x = np.arange(1.0, 13.0) / 4
    products = np.cumprod(x)
    assert printed(tg.source(smoothed, x))(x) == pytest.approx(products.sum())
    gradient = printed(tg.source(derive(smoothed), x))(x)
    np.testing.assert_allclose(gradient, np.cumsum(products[::-1])[::-1] / x)
    np.testing.assert_array_equal(x, np.arange(1.0, 13.0) / 4)


def test_results_are_fresh_and_writable():
    x = np.ones(3)
    for result in printed(tg.source(lambda v: (v, v[1:], v.T, derive(CV.sum)(v)), CV(x)))(x):
        result += 1
    assert x.tolist() == [1, 1, 1]


def test_a_record_goes_in_and_comes_out_by_its_fields():
    text = tg.source(derive(misfit, wrt="line"), Line(CV([1, 1]), Scalar(0)), np.ones((3, 2)))
    gradient = printed(text)(Line(np.array([1.0, 2.0]), 1.0), np.ones((3, 2)))
    assert (gradient.slope.tolist(), gradient.offset, gradient.power) == ([24, 24], 24, 2)


def test_the_rules_at_the_edges_hold():
    f = derive(lambda x: tg.where(x > 0, x * tg.log(x), 0).sum() + 1 / x[0])
    assert printed(tg.source(f, np.ones(2)))(np.array([-2.0, 1.0])).tolist() == [-0.25, 1]
    assert printed(tg.source(lambda s: 1 / s, Scalar(1)))(0.0) == math.inf


def test_a_last_update_that_nothing_reads_adds_nothing():
    def f(x: Scalar) -> Scalar:
        total, size = x, x
        for i in range(3):
            total, size = total + size, tg.sqrt(x - 2 * i)
        return total

    assert printed(tg.source(derive(f, mode="reverse"), 9.0))(4.0) == pytest.approx(2.25 + 8**-0.5)


def test_captured_values_and_special_functions_are_written_out():
    weights = CV(np.linspace(0, 1, 30))
    text = tg.source(derive(lambda s: (weights * tg.special.gammaln(s)).sum()), 2.0)
    assert printed(text)(1.0) == pytest.approx(-15 * np.euler_gamma)


def test_an_option_that_shaped_the_code_is_checked_and_stays_text():
    option = "'); raise SystemExit  # \n"

    def f(x: Scalar, np: str):
        return {option: x * x if np == option else x}

    function = printed(tg.source(f, 1.0, option))
    assert function(3.0, option) == {option: 9}
    with pytest.raises(ValueError, match="printed for"):
        function(3.0, "other")


def halved(x):
    return x if x < 1 else halved(x / 2)


@pytest.mark.parametrize("f", [halved, lambda x: x * np.random.default_rng().random()])
def test_what_holds_only_for_some_inputs_is_refused(f):
    with pytest.raises(tg.CompileError, match="cannot print"):
        tg.source(derive(f), 5.0)


@pytest.mark.parametrize("size", [3, np.int64(3)])
def test_an_integer_that_shapes_the_code_is_refused_unless_it_is_bound(size):
    def padded(x, size):
        return tg.concatenate([x, CV.zeros(size)])

    with pytest.raises(tg.CompileError, match="for every size"):
        tg.source(padded, CV([1]), size)
    assert printed(tg.source(lambda x: padded(x, size), CV([1])))([2]).tolist() == [2, 0, 0, 0]


def test_an_enum_that_shaped_the_code_is_checked():
    sign = enum.Enum("sign", "plus minus")
    function = printed(tg.source(lambda x, s: x if s is sign.plus else -x, Scalar(1), sign.minus))
    assert function(2.0, sign.minus) == -2
    with pytest.raises(ValueError, match="printed for"):
        function(2.0, sign.plus)


def taylor(x, n):
    total, factorial = 0.0, 1
    for k in range(1, n):
        factorial *= k
        total += x[0] ** k / factorial
    return total


def scrambled(x, n):
    state, total = tg.Index([3, 2**40])[n % 2], 0.0
    for t in x:
        state = (state * 6364136223846793 + n) % 2**61
        total += t * state / 2**61
    return total


@pytest.mark.parametrize(
    "function",
    [
        taylor,
        scrambled,
        lambda x, n: x[0] * 2**n + x[1] * (-1) ** n + x[2] * n**4,
        lambda x, n: x[n : n + 3].mean() * x[0],
        lambda x, n: (x[:n] ** 2).sum() + x[n:].prod(),
        lambda x, n: sum((x[i : i + 2] ** 2).sum() for i in range(n)),
    ],
)
def test_an_integer_argument_may_have_any_value(function):
    x = np.linspace(1, 2, 6)
    both = tg.value_and_grad(function, wrt="x")
    text = tg.source(both, x, 2)
    for n in (2, 4, 5, 70, -5):
        for found, expected in zip(printed(text)(x, n), both(x, n)):
            np.testing.assert_allclose(found, np.asarray(expected), rtol=1e-12)


def test_a_moving_slice_meets_a_vector_of_its_usual_length():
    function = printed(tg.source(lambda x, i: tg.dot(x[i : i + 2], CV([1, 10])), CV.ones(5), 0))
    assert [function(np.arange(5.0), i) for i in (3, -3)] == [43, 32]
    with pytest.raises(ValueError, match="too short"):
        function(np.arange(5.0), 4)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, i: x[i : i + 2],
        lambda x, i: x.at[i : i + 2].set(0.0),
        lambda x, i: [i**k for k in range(9)],
    ],
)
def test_what_some_integers_would_break_is_refused(function):
    with pytest.raises(tg.CompileError, match="cannot print"):
        tg.source(function, CV.ones(5), 1)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_last_update_that_overflows_unread_adds_nothing(mode):
    def f(x: Scalar) -> Scalar:
        total, size = 0.0, x
        for _ in range(3):
            total, size = total + size, tg.exp(size)
        return total

    expected = 1 + math.exp(3) * (1 + math.exp(math.exp(3)))
    assert printed(tg.source(derive(f, mode=mode), 0.1))(3.0) == pytest.approx(expected)


def test_a_large_constant_with_few_unusual_elements_is_short():
    weights = np.ones((100, 100))
    weights[3, 4], weights[50, 0] = 0, np.nan
    text = tg.source(lambda s: M(weights) * s, Scalar(1))
    np.testing.assert_array_equal(printed(text)(2.0), 2 * weights)
    assert len(text.splitlines()) < 30


@pytest.mark.parametrize("example", [CV([1, 2]), CV.ones(2), M.eye(2)[:, 0], CV([1, 2])[::-1]])
def test_a_derivative_is_named_after_its_parameter_whatever_its_layout(example):
    assert "return d_weights\n" in tg.source(
        tg.grad(lambda weights: tg.sin(weights).sum() ** 2), example
    )


def test_a_handler_that_only_some_inputs_reach_is_refused():
    def lookup(x, i):
        try:
            return x[i]
        except IndexError:
            return x[0]

    x = CV(np.linspace(1, 2, 50))
    agree(lookup, (x, 3), (x, 4))
    with pytest.raises(tg.CompileError, match="may catch an error"):
        tg.source(lookup, x, 3)


def test_a_search_that_counts_without_end_is_printed():
    def halvings(t):
        for k in itertools.count():
            if t < 1:
                return t * k
            t = t / 2

    assert printed(tg.source(halvings, Scalar(3)))(40.0) == 40 / 64 * 6
