"""`primitive`: operations made from NumPy routines."""

import math
import pickle

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, derive
from typegrad.errors import DifferentiationError, KindError, ShapeError, UsageError
from typegrad.testing import check_derivatives


@tg.primitive(derivative=lambda y, x: tg.sqrt(1 + y * y))
def sinh(x):
    return np.sinh(x)


dawson = tg.primitive(scipy.special.dawsn, derivative=lambda y, x: 1 - 2 * x * y)


@tg.primitive(derivative=lambda z, x, y, *, scale: (scale * y, scale * x))
def times(x, y, *, scale):
    return scale * x * y


@tg.primitive(
    jvp=lambda tangents, x, a, b: solve(a, tangents[1] - tangents[0] @ x),
    transpose=lambda cotangent, a: solve(a.T, cotangent),
)
def solve(a, b):
    return scipy.linalg.solve(a, b)


@tg.primitive(transpose=lambda cotangent: running(cotangent[::-1])[::-1])
def running(x):
    return np.cumsum(x)


def polar_jvp(tangents, result, v):
    (dv,), (radius, unit) = tangents, result
    d_radius = unit.T @ dv
    return d_radius, (dv - unit * d_radius) / radius


@tg.primitive(jvp=polar_jvp)
def polar(v):
    return np.linalg.norm(v), v / np.linalg.norm(v)


@tg.primitive(jvp=lambda tangents, y, x, index: tangents[0][index])
def pick(x, index):
    return x[index]


A, X = M([[3, 1, 0], [1, 4, -1], [0.5, 0, 2]]), CV([0.5, -1, 2])
PICKS = Index([2, 2, 0])


def polar_parts(v):
    return tg.sqrt(v.T @ v), v / tg.sqrt(v.T @ v)


# A function of a vector with a new operation, and the same without.
PAIRS = {
    "elementwise": (lambda x: sinh(x), lambda x: tg.sinh(x)),
    "a Scalar": (lambda x: sinh(x[0]) * x, lambda x: tg.sinh(x[0]) * x),
    "broadcast": (lambda x: times(A, x.T, scale=2) ** 2, lambda x: (2 * A * x.T) ** 2),
    "two operands": (lambda x: times(x, x[1], scale=0.5), lambda x: 0.5 * x * x[1]),
    "solve": (lambda x: solve(A * x, x * x), lambda x: tg.linalg.solve(A * x, x * x)),
    "linear": (lambda x: running(x * x) ** 2, lambda x: tg.cumsum(x * x) ** 2),
    "two results": (lambda x: math.prod(polar(x)) ** 3, lambda x: x**3),
    "one of two results": (lambda x: polar(x)[1], lambda x: polar_parts(x)[1]),
    "an Index": (lambda x: pick(x, PICKS) * x, lambda x: x[PICKS] * x),
}


def assert_same(result, expected):
    assert (type(result), result.dtype) == (type(expected), expected.dtype)
    np.testing.assert_allclose(result.numpy(), expected.numpy(), rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("name", PAIRS)
def test_third_derivative(name, mode, run):
    def third(f):
        return derive(derive(derive(f, mode=mode), mode="reverse"), mode=mode)

    new, known = PAIRS[name]
    assert_same(run(third(new), X), third(known)(X))


@pytest.mark.parametrize("name", PAIRS)
def test_derivative_of_a_batch(name, mode):
    def of_batch(f):
        return derive(lambda m: tg.vmap(f)(m), mode=mode)

    new, known = PAIRS[name]
    batch = M([X, 2 * X])
    assert_same(of_batch(new)(batch), of_batch(known)(batch))
    assert_same(tg.jit(of_batch(new), strict=True)(batch), of_batch(known)(batch))
    assert tg.vmap(new)(M.zeros(0, 3)).shape == (0, *known(X).shape)


def test_in_a_compiled_loop(mode):
    def repeated(solver, bend):
        def f(x, steps=20):
            for _ in range(steps):
                x = bend(solver(A, x)) + 0.1
            return x.sum()

        return derive(f, mode=mode)

    result = tg.jit(repeated(solve, sinh), strict=True)(X)
    assert_same(result, repeated(tg.linalg.solve, tg.sinh)(X))


def test_a_routine_that_refuses_made_up_values_still_runs_under_jit():
    @tg.primitive(jvp=lambda tangents, y, x: tangents[0] / x)
    def logarithm(x):
        if (x < 1).any():
            raise ValueError("too small")
        return np.log(x)

    compiled = tg.jit(derive(lambda x: logarithm(x).sum()), strict=True)
    assert_same(compiled(CV([2, 4])), CV([0.5, 0.25]))
    with pytest.raises(ValueError, match="too small"):
        compiled(CV([2, 0]))


def test_kinds_and_precision():
    assert sinh(0.5) == math.sinh(0.5)
    assert type(sinh(RV([1, 2]))) is RV
    single = CV(X, dtype=np.float32)
    assert derive(lambda x: dawson(running(x)).sum())(single).dtype == np.float32


def test_a_routine_for_single_numbers_is_applied_to_each():
    @tg.primitive(derivative=lambda y, x: y)
    def exp(x: float) -> float:
        return math.exp(x)

    assert_same(derive(lambda m: exp(m).sum())(A), tg.exp(A))
    assert_same(derive(exp)(0.0), Scalar(1))


def test_a_routine_that_is_annotated_with_kinds_gets_them():
    @tg.primitive(jvp=lambda tangents, y, x: 2 * tangents[0].T)
    def doubled(x: CV) -> RV:
        return RV(2 * x.numpy())

    assert_same(doubled(X), 2 * X.T)


def test_what_was_not_selected_contributes_nothing(mode, run):
    root = tg.primitive(np.sqrt, derivative=lambda y, x: 0.5 / y)
    assert_same(run(derive(lambda x: root(x)[1], mode=mode), CV([0, 4])), CV([0, 0.25]))


def test_a_routine_may_write_to_its_input_and_keep_its_output(run):
    buffer = np.empty(3)

    @tg.primitive(derivative=lambda y, x: y)
    def exp(x):
        out = buffer[: x.size].reshape(x.shape) if x.size <= 3 else None
        result = np.exp(x, out=out)
        x[...] = 0
        return result

    x = CV([0.5, -1, 2])
    assert_same(run(lambda x: exp(x) + exp(2 * x) + x, x), tg.exp(X) + tg.exp(2 * X) + X)
    assert_same(x, X)


@pytest.mark.parametrize("operation", [sinh, dawson, running])
def test_pickling(operation):
    assert_same(derive(pickle.loads(pickle.dumps(operation)))(X), derive(operation)(X))


CAPTURING = {
    "routine": lambda a: tg.primitive(lambda x: a * x, derivative=lambda y, x: y / x),
    "routine, as a float": lambda a: tg.primitive(lambda x: float(a) * x, jvp=lambda t, y, x: t),
    "derivative": lambda a: tg.primitive(lambda x: 2 * x, derivative=lambda y, x: a),
    "jvp": lambda a: tg.primitive(lambda x: 2 * x, jvp=lambda t, y, x: a * t[0]),
}


@pytest.mark.filterwarnings("ignore::typegrad.errors.CompileWarning")
@pytest.mark.parametrize("name", CAPTURING)
def test_capturing_a_differentiated_value_raises(name, mode):
    derivative = derive(lambda a: CAPTURING[name](a)(a), mode=mode)
    for function in (derivative, tg.jit(derivative)):
        with pytest.raises(DifferentiationError, match="being differentiated"):
            function(2.0)


BAD = {
    "elementwise": ({"derivative": lambda y, x: 1}, np.sum, ShapeError),
    "must give 1 partial derivative, not 2": (
        {"derivative": lambda y, x: (1, 2)},
        np.exp,
        UsageError,
    ),
    "no derivative": ({"derivative": lambda y, x: None}, np.exp, DifferentiationError),
    "wrap it in": ({"derivative": lambda y, x: np.ones(3)}, np.exp, KindError),
    "must give the shape": ({"jvp": lambda t, y, x: t[0]}, np.sum, ShapeError),
    "must be linear": ({"jvp": lambda t, y, x: t[0] * t[0]}, np.exp, UsageError),
    "complex": ({"jvp": lambda t, y, x: t[0]}, np.fft.fft, KindError),
    "needs either": ({}, np.exp, UsageError),
    "takes a function": ({"derivative": 1.0}, np.exp, KindError),
}


@pytest.mark.parametrize("message", BAD)
def test_mistakes_are_named(message):
    rules, routine, error = BAD[message]
    with pytest.raises(error, match=message):
        operation = tg.primitive(routine, **rules)
        derive(lambda x: operation(x))(X)


def test_an_array_is_no_option():
    with pytest.raises(KindError, match="by position"):
        times(X, X, scale=np.ones(3))


def test_the_rules_here_pass_the_check():
    for function in (lambda x: dawson(x), lambda x: solve(A * x, x), lambda x: polar(x)):
        assert check_derivatives(function, X, order=3) is None


def test_the_rule_of_a_routine_for_single_numbers_may_branch(mode, run):
    @tg.primitive(derivative=lambda y, x: 2 * x if x > 0 else 0)
    def ramp(x: float) -> float:
        return max(x, 0) ** 2

    assert_same(run(derive(lambda x: ramp(x).sum(), mode=mode), X), CV([1, 0, 4]))


def test_an_operand_may_be_named():
    assert_same(derive(solve, wrt="b")(A, b=X), tg.linalg.inv(A).T)


def test_jit_never_freezes_a_routine():
    scale = [2.0]
    scaled = tg.primitive(lambda x: scale[0] * x, derivative=lambda y, x: scale[0])
    compiled = tg.jit(tg.grad(lambda x: scaled(x) + x * scaled(1.0)), strict=True)
    assert_same(compiled(Scalar(1)), Scalar(4))
    scale[0] = 3.0
    assert_same(compiled(Scalar(1)), Scalar(6))


@pytest.mark.parametrize("operation", [sinh, running])
def test_source_refuses_a_routine(operation):
    with pytest.raises(tg.CompileError, match=operation.__name__):
        tg.source(lambda x: operation(x), X)
