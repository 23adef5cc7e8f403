"""Elementary and special functions in machine code, against mpmath and at their edges."""

import functools

import mpmath as mp
import numpy as np
import pytest
import scipy.special

from typegrad._compiler.native.runtime import Module, elementwise, host, llvm_type

# The exact function, and the error allowed in units of the last place.
EXACT = {
    "exp": (mp.exp, 1.5),
    "expm1": (mp.expm1, 2.5),
    "tanh": (mp.tanh, 3),
    "exp2": (lambda x: 2**x, 1.5),
    "log": (mp.log, 1.5),
    "log1p": (mp.log1p, 2),
    "log2": (lambda x: mp.log(x, 2), 2.5),
    "log10": (mp.log10, 2),
    "logit": (lambda x: mp.log(x / (1 - x)), 3),
    "sin": (mp.sin, 2.5),
    "cos": (mp.cos, 3),
    "tan": (mp.tan, 4),
    "arctan": (mp.atan, 2.5),
    "arcsin": (mp.asin, 3),
    "arccos": (mp.acos, 3),
    "sinh": (mp.sinh, 3),
    "cosh": (mp.cosh, 2),
    "arcsinh": (mp.asinh, 3),
    "arccosh": (mp.acosh, 3),
    "arctanh": (mp.atanh, 3),
    "erf": (mp.erf, 2.5),
    "erfc": (mp.erfc, 6),
    "ndtr": (mp.ncdf, 6),
}
# The exact function, and the interval where our own code computes it.
SPECIAL = {
    "gammaln": (mp.loggamma, 1e-30, 1e30),
    "digamma": (mp.digamma, 1e-30, 1e30),
    "erfcx": (lambda x: mp.erfc(x) * mp.exp(x * x), -9, 1e9),
    "log_ndtr": (lambda x: mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x)), -1e15, 38),
    "erfinv": (mp.erfinv, -1, 1),
    "erfcinv": (lambda x: mp.erfinv(1 - x), 1e-20, 2),
    "ndtri": (lambda x: mp.sqrt(2) * mp.erfinv(2 * x - 1), 1e-20, 1),
    "i0": (lambda x: mp.besseli(0, x), -91, 91),
    "i1": (lambda x: mp.besseli(1, x), -91, 91),
    "i0e": (lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), -1e15, 1e15),
    "i1e": (lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), -1e15, 1e15),
}
GAUSSIAN = {"erf", "erfc", "ndtr"}  # Far out, these are compared with SciPy and not with mpmath.
PRECISIONS = [np.float64, np.float32]


def reference(name):
    return getattr(scipy.special if name in SPECIAL or name not in dir(np) else np, name)


def edges(dtype):
    info = np.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny / 3, info.tiny, 0.5, 1, 2, 3, info.max, np.inf]
    return np.array([np.nan, *sizes, *(-size for size in map(dtype, sizes))], dtype)


def samples(dtype):
    rng, info, count = np.random.default_rng(0), np.finfo(dtype), 100
    limit = np.log(info.max)
    sizes = [
        rng.uniform(0, 2, 2 * count),
        rng.uniform(0, 40, count),
        rng.uniform(0.9 * limit, 1.06 * limit, count // 2),
        np.exp(rng.uniform(-25, 25, count)),
        np.exp(rng.uniform(np.log(info.smallest_subnormal), limit, count // 2)),
        np.pi / 2 * rng.integers(1, 10_000, count // 2),
    ]
    x = np.concatenate(sizes)
    return (x * rng.choice([-1, 1], x.size)).astype(dtype)


@pytest.fixture
def apply(build):
    def apply(name, lanes, *arguments):
        size, dtype = arguments[0].size, arguments[0].dtype
        padded = [np.resize(x, size + -size % lanes) for x in arguments]
        type, element = llvm_type(dtype, lanes), llvm_type(dtype)

        def emit(f, run, workspace, *arrays):
            with f.loop(padded[0].size, step=lanes) as i:
                values = [f.load(type, array.offset(i, element)) for array in arrays[:-1]]
                result = f.call(type, elementwise(f.module, name, dtype, lanes), *values)
                f.store(result, arrays[-1].offset(i, element))

        return build(emit, padded, padded[:1])(*padded)[0][:size]

    return apply


@functools.cache
def exact_at(exact, *point):
    """Cached, since each processor and each width is tried at the same points."""
    with mp.workdps(40):
        return exact(*map(mp.mpf, point))


def worst_error(found, exact, *arguments):
    with mp.workdps(40):
        errors = [
            abs(float(y) - exact_at(exact, *map(float, point))) / float(np.spacing(abs(y)))
            for y, *point in zip(found, *arguments)
        ]
    return float(max(errors))


def assert_same_edges(found, expected):
    np.testing.assert_allclose(found, expected, rtol=16 * np.finfo(found.dtype).eps, atol=0)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("name", EXACT)
def test_accuracy_and_edges(apply, cpu, name, dtype):
    exact, allowed = EXACT[name]
    x, special = samples(dtype), edges(dtype)
    with np.errstate(all="ignore"):
        rough, expected = reference(name)(x), reference(name)(special)
    ordinary = np.isfinite(rough) & (rough != 0) & ((abs(x) < 1e4) | (name not in GAUSSIAN))
    if name == "ndtr" and not cpu.has_fma:
        allowed = 3000  # SciPy's own, which rounds x / sqrt(2) in the far tail.
    for lanes in (cpu.lanes(dtype), 1):
        found = apply(name, lanes, np.concatenate([x, special]))
        assert_same_edges(found[x.size :], expected)
        found = found[: x.size]
        assert worst_error(found[ordinary], exact, x[ordinary]) <= allowed
        np.testing.assert_allclose(found[~ordinary], rough[~ordinary], atol=np.finfo(dtype).tiny)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(apply, name, dtype):
    exact, least, most = SPECIAL[name]
    x, special, lanes = samples(dtype), edges(dtype), host().lanes(dtype)
    x = x[(least < x) & (x < most)]
    assert worst_error(apply(name, lanes, x), exact, x) <= 8
    # SciPy's gammaln overflows at the least number, and digamma has a root beside -0.5.
    special = special[(abs(special) != np.finfo(dtype).smallest_subnormal) & (special != -0.5)]
    special = np.append(special, dtype([-0.3, -1.75, -4.2]))
    for width in (lanes, 1):
        assert_same_edges(apply(name, width, special), reference(name)(special))


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(("name", "exact"), [("arctan2", mp.atan2), ("hypot", mp.hypot)])
def test_functions_of_a_point(apply, cpu, name, exact, dtype):
    x, lanes = samples(dtype), cpu.lanes(dtype)
    y = np.roll(x, 1)
    assert worst_error(apply(name, lanes, x, y), exact, x, y) <= 3
    x, y = (grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype)))
    with np.errstate(all="ignore"):
        assert_same_edges(apply(name, lanes, x, y), reference(name)(x, y))


@pytest.mark.parametrize("name", EXACT)
def test_vectors_of_any_width_agree(apply, name):
    x = samples(np.float64)
    np.testing.assert_array_equal(apply(name, 2, x), apply(name, host().lanes(x.dtype), x))


@pytest.mark.parametrize(("dtype", "count"), [(np.float64, 23), (np.float32, 11)])
def test_powers_of_ten_have_whole_logarithms(apply, cpu, dtype, count):
    x = np.array([float(10**k) for k in range(count)], dtype)
    np.testing.assert_array_equal(apply("log10", cpu.lanes(dtype), x), np.arange(count))


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_power(apply, cpu, dtype):
    rng, limit, lanes = np.random.default_rng(1), np.log(np.finfo(dtype).max), cpu.lanes(dtype)
    x = np.concatenate([rng.uniform(0.5, 2, 300), np.exp(rng.uniform(-limit, limit, 200))])
    x = x.astype(dtype)
    y = (rng.uniform(-1.03, 0.99, x.size) * limit / np.log(x)).astype(dtype)
    assert worst_error(apply("power", lanes, x, y), mp.power, x, y) <= 1.1

    x, y = (grid.ravel() for grid in np.meshgrid(edges(dtype), edges(dtype)))
    with np.errstate(all="ignore"):
        assert_same_edges(apply("power", lanes, x, y), np.power(x, y))

    x, y = (grid.ravel() for grid in np.meshgrid(np.arange(1, 28), np.arange(6)))
    np.testing.assert_array_equal(apply("power", lanes, x.astype(dtype), y.astype(dtype)), x**y)


@pytest.mark.parametrize("dtype", PRECISIONS)
@pytest.mark.parametrize(
    ("name", "arity"),
    [("log10", 1), ("cbrt", 1), ("arctan2", 2), ("dawsn", 1), ("digamma", 1), ("betaln", 2)],
)
def test_library_functions(apply, name, arity, dtype):
    arguments = np.random.default_rng(2).uniform(3, 9, (arity, 21)).astype(dtype)
    for lanes in (1, 4):
        assert_same_edges(apply(name, lanes, *arguments), reference(name)(*arguments))


def test_unknown_functions_and_integers_have_no_code():
    assert elementwise(Module(), "no_such_function", np.dtype(float), 4) is None
    assert elementwise(Module(), "power", np.dtype(np.int64), 4) is None
