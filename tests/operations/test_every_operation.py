"""Every public operation against NumPy or SciPy, in value and derivatives to third order.

Derivatives are compared along a random line through the arguments, with random weights on the
results. The expected ones are those of a polynomial through the reference's values on that line.
"""

import functools
import importlib
import inspect
from pathlib import Path

import numpy as np
import pytest
from operation_helpers import as_tuple

import typegrad as tg
from typegrad import CV, Scalar, _functions

ROWS = [
    row
    for table in sorted(Path(__file__).parent.glob("table_*.py"))
    for row in importlib.import_module(table.stem).ROWS
]
TOLERANCES = {np.float64: [1e-12, 1e-9, 1e-7, 2e-5], np.float32: [2e-5, 1e-4, 5e-4, 2e-3]}
FORWARD, REVERSE = ["forward"] * 3, ["reverse"] * 3

every_row = pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
both_precisions = pytest.mark.parametrize("dtype", TOLERANCES, ids=lambda dtype: dtype.__name__)
only_float64 = pytest.mark.parametrize("dtype", [np.float64], ids=["float64"])


class Line:
    """A row as a function of one number `t`."""

    def __init__(self, row, dtype):
        rng = np.random.default_rng(0)
        self.row, self.dtype = row, dtype
        self.args = [type(x)(x, dtype=dtype) for x in row.args]
        self.points = [x.numpy().astype(np.float64) for x in self.args]
        self.steps = [rng.uniform(-1, 1, x.shape) for x in self.points]
        self.values = self.reference(0.0)
        self.weights = [rng.uniform(0.5, 1.5, y.shape) for y in self.values]

    def reference(self, t):
        moved = [x + t * step for x, step in zip(self.points, self.steps)]
        return [np.asarray(y, np.float64) for y in as_tuple(self.row.reference(*moved))]

    def function(self):
        function, dtype, weights = self.row.function, self.dtype, self.weights
        pairs = [(x, type(x)(step, dtype=dtype)) for x, step in zip(self.args, self.steps)]

        def along(t):
            results = as_tuple(function(*[x + t * step for x, step in pairs]))
            return sum([(y * type(y)(w, dtype=dtype)).sum() for y, w in zip(results, weights)])

        return along

    def derivatives(self, t=0.0):
        """The expected value and three derivatives."""

        def weighted(ts):
            return [sum((y * w).sum() for y, w in zip(self.reference(t), self.weights)) for t in ts]

        radius = self.row.radius
        fit = np.polynomial.Chebyshev.interpolate(weighted, 10, domain=[-radius, radius])
        return [weighted([t])[0], *(fit.deriv(order)(t) for order in (1, 2, 3))]

    def check(self, results, t=0.0):
        size = sum(np.abs(y).sum() for y in self.values)
        for order, (result, expected) in enumerate(zip(results, self.derivatives(t))):
            assert result.dtype == self.dtype
            tolerance = TOLERANCES[self.dtype][order] * (1 + size + abs(expected))
            assert abs(float(result) - expected) <= tolerance, f"order {order}"

    def check_values(self, results):
        tolerance = 10 * TOLERANCES[self.dtype][0]
        for result, expected in zip(as_tuple(results), self.values, strict=True):
            assert (result.shape, result.dtype) == (expected.shape, self.dtype)
            np.testing.assert_allclose(result.numpy(), expected, tolerance, tolerance)


line_of = functools.cache(Line)


@pytest.fixture
def line(row, dtype):
    return line_of(row, dtype)


def tower(function, modes):
    """The function of `t` that gives the value, and one more derivative for each mode."""
    if not modes:
        return lambda t: (function(t),)
    lower = tower(function, modes[:-1])

    def highest(t):
        results = lower(t)
        return results[-1], results

    differentiated = tg.grad(highest, mode=modes[-1], has_aux=True)

    def extended(t):
        derivative, results = differentiated(t)
        return (*results, derivative)

    return extended


@every_row
@both_precisions
def test_value(row, line):
    result = row.function(*line.args)
    line.check_values(result)
    assert row.kind is None or type(result) is row.kind


@every_row
@both_precisions
def test_derivatives(line, dtype):
    for modes in (FORWARD, REVERSE):
        line.check(tower(line.function(), modes)(Scalar(0, dtype=dtype)))


@every_row
@both_precisions
def test_derivatives_under_vmap(row, line, dtype):
    ts = CV([0, row.radius / 4], dtype=dtype)
    for modes in (["reverse", "forward", "reverse"], ["forward", "reverse", "forward"]):
        results = tg.vmap(tower(line.function(), modes))(ts)
        for i, t in enumerate(ts):
            line.check([result[i] for result in results], float(t))


@every_row
@only_float64
def test_jacobian_of_a_batch_in_each_argument_alone(row, line):
    ts = CV([0, 0, 0])
    for position, x in enumerate(line.args):
        step = type(x)(line.steps[position])

        def moved(t, position=position, x=x, step=step):
            args = [*line.args[:position], x + t * step, *line.args[position + 1 :]]
            results = as_tuple(row.function(*args))
            return sum((y * type(y)(w)).sum() for y, w in zip(results, line.weights))

        alone = Line(row, np.float64)
        alone.steps = [v if i == position else 0 * v for i, v in enumerate(line.steps)]
        expected = alone.derivatives()[1] * np.eye(3)
        for mode in ("forward", "reverse"):
            jacobian = tg.jacobian(lambda ts: tg.vmap(moved)(ts), mode=mode)(ts).numpy()
            np.testing.assert_allclose(jacobian, expected, rtol=1e-7, atol=1e-7)


@every_row
@only_float64
def test_an_element_of_a_batch_that_is_not_selected_changes_nothing(line, mode):
    batched, ts = tg.vmap(line.function()), CV([0, np.nan])
    try:
        batched(ts)
    except tg.TypegradError:  # The operation refuses NaN.
        ts = CV([0, 0])
    hessian = tg.hessian(lambda ts: batched(ts)[0], mode=mode)(ts).numpy()
    assert hessian[0, 0] == pytest.approx(line.derivatives()[2], rel=1e-5, abs=1e-5)
    assert hessian.ravel()[1:].tolist() == [0, 0, 0]


@every_row
@both_precisions
def test_derivatives_under_jit(line, dtype):
    # The highest order holds the work of all lower ones, in both modes.
    modes = ["reverse", "forward", "reverse"] if dtype is np.float64 else ["forward", "reverse"]
    line.check(tg.jit(tower(line.function(), modes), strict=True)(Scalar(0, dtype=dtype)))


@every_row
@only_float64
def test_derivatives_as_printed_source(line):
    module = {}
    exec(tg.source(tower(line.function(), ["reverse", "forward"]), Scalar(0)), module)
    *_, printed = module.values()
    line.check([np.asarray(result) for result in printed(0.0)])


def public_operations():
    """The names that each public function or method goes by."""
    found = {}
    exported = [name for name in vars(_functions) if inspect.isfunction(getattr(tg, name, None))]
    for name in exported:
        found.setdefault(getattr(tg, name), set()).add(name)
    for prefix, module in {"linalg": tg.linalg, "special": tg.special}.items():
        for name in module.__all__:
            if inspect.isfunction(function := getattr(module, name)):
                found.setdefault(function, set()).add(f"{prefix}.{name}")
    for kind in (tg.Scalar, tg.CV, tg.RV, tg.Matrix, tg.Tensor):
        for name in set(dir(kind)) - set(dir(type("Empty", (), {}))) | COMPARISONS:
            if name.startswith("__") or not name.startswith("_"):
                found[name] = {f".{name}"}
    return [names for key, names in found.items() if key not in NO_OPERATIONS]


COMPARISONS = {"__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"}
# These describe a value, hand it to other code, or refuse.
NO_OPERATIONS = {
    *["shape", "dtype", "ndim", "size", "numpy", "item", "__len__", "__setitem__", "__bool__"],
    *["__float__", "__int__", "__round__", "__array__", "__array_ufunc__", "__array_function__"],
    *["__copy__", "__deepcopy__", "__class_getitem__", "__pandas_priority__", "__slots__"],
    *["__annotations__", "__orig_bases__", "__parameters__", "__firstlineno__"],
    "__static_attributes__",
}


def test_every_operation_has_a_row():
    covered = {name for row in ROWS for name in row.covers}
    assert sorted(min(names) for names in public_operations() if not names & covered) == []
