import numpy as np
import standard_errors
from cars import load_cars

import typegrad as tg


def test_estimates_and_errors_are_those_of_linear_regression():
    cars = load_cars()
    count = len(cars.fuel)
    design = np.column_stack(
        [np.ones(count), np.log(cars.weight.numpy()), cars.year.numpy() - 1976]
    )
    weights, (squares,), *_ = np.linalg.lstsq(design, np.log(cars.fuel.numpy()))
    variances = np.diag(squares / count * np.linalg.inv(design.T @ design))

    estimate, error = (tg.ravel(model)[0].numpy() for model in standard_errors.fit(cars))

    np.testing.assert_allclose(estimate, [*weights, np.log(squares / count) / 2], rtol=1e-5)
    np.testing.assert_allclose(error, np.sqrt([*variances, 0.5 / count]), rtol=1e-5)


def test_the_script_prints_each_field(run_example):
    run = run_example("standard_errors.py")
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("+/-") == 4
