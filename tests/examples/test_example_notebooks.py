"""Runs each notebook in a kernel, and holds what it computed against independent results."""

import json
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from scipy.integrate import solve_ivp
from scipy.special import expit

EXAMPLES = Path(__file__).parents[2] / "examples"

_REPORT = """
import dataclasses, json, numpy
def as_json(x):
    return dataclasses.astuple(x) if dataclasses.is_dataclass(x) else numpy.asarray(x).tolist()
print(json.dumps([{}], default=as_json))
"""


def run_notebook(name, expressions):
    """The values that the comma-separated `expressions` have at the notebook's end, as arrays."""
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(_REPORT.format(expressions)))
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": EXAMPLES}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    report = "".join(output.text for output in notebook.cells[-1].outputs)
    return [np.array(value) for value in json.loads(report)]


def test_every_notebook_has_a_test():
    for path in EXAMPLES.glob("*.ipynb"):
        assert f"test_{path.stem}" in globals()


def test_tour():
    compiled, above, below = run_notebook(
        "tour", "fast(1.0, 0.2), *(last_angle(Scalar(1 + h), Scalar(0.2)) for h in (1e-6, -1e-6))"
    )
    assert compiled[0] == pytest.approx((above - below) / 2e-6, rel=1e-6)


def test_mnist():
    guesses, labels = run_notebook("mnist", "guesses, test.labels")
    assert (guesses == labels).mean() > 0.9


def test_newton():
    x, fuel, one_step, is_american, logistic = run_notebook(
        "newton", "x, cars.fuel, one_step, cars.is_american, paths['Newton'][-1]"
    )
    np.testing.assert_allclose(one_step, np.linalg.lstsq(x, fuel)[0], rtol=1e-10)
    np.testing.assert_allclose(x.T @ (expit(x @ logistic) - is_american), 0, atol=1e-9)


def assert_mean_is(samples, expected):
    """To within four Monte Carlo errors, estimated from the means of consecutive batches."""
    means = samples.reshape(50, -1, samples.shape[1]).mean(axis=1)
    error = means.std(axis=0, ddof=1) / np.sqrt(len(means))
    np.testing.assert_array_less(abs(means.mean(axis=0) - expected), 4 * error)


def test_bayesian_regression():
    x, y, noise, prior, *chains = run_notebook(
        "bayesian_regression", "x, cars.fuel, NOISE, PRIOR_SPREAD, *draws.values()"
    )
    covariance = np.linalg.inv(x.T @ x / noise**2 + np.eye(3) / prior**2)
    mean = covariance @ x.T @ y / noise**2
    assert len(chains) == 4
    for draws in chains:
        assert_mean_is(draws, mean)
        products = np.einsum("ni,nj->nij", draws - mean, draws - mean)
        assert_mean_is(products.reshape(-1, 9), covariance.ravel())


def test_simulation():
    truth, fitted, distance = run_notebook("simulation", "truth, fitted, truth(Scalar(0.5))")
    np.testing.assert_allclose(fitted, truth, rtol=0.1)

    def rates(_, state):
        airspeed = state[2:] - [wind, 0]
        return [*state[2:], *(-drag * np.hypot(*airspeed) * airspeed - [0, 9.81])]

    speed, drag, wind = truth
    start = [0, 1, speed * np.cos(0.5), speed * np.sin(0.5)]
    flight = solve_ivp(rates, (0, 5), start, events=lambda _, state: state[1], rtol=1e-8)
    assert distance == pytest.approx(flight.y_events[0][0, 0], rel=0.02)


def test_gaussian_process():
    wavenumber, true, smooth, wavy = run_notebook(
        "gaussian_process", "tg.exp(wavy.log_wavenumber), *pictures.values()"
    )
    assert wavenumber == pytest.approx(2, rel=0.01)
    assert (wavy - true).std() < 0.4 * (smooth - true).std()
