"""The rows of the table."""

from pathlib import Path

from benchmarks.workload import Row
from benchmarks.workloads import (
    asian_option,
    binomial_tree,
    bundle,
    curve_fit,
    gaussian_process,
    heat,
    kalman,
    kepler,
    lennard_jones,
    logistic,
    lstm,
    mixture,
    pendulum,
    perceptron,
    posterior,
    rosenbrock,
    runge_kutta,
)


def all_rows(mnist_folder: Path | None = None) -> list[Row]:
    """Every row. The MNIST epoch is among them only if there is a folder with the digits."""
    return [
        *perceptron.ROWS,
        *([perceptron.epoch_row(mnist_folder)] if mnist_folder else []),
        *posterior.ROWS,
        *logistic.ROWS,
        *rosenbrock.ROWS,
        *curve_fit.ROWS,
        *gaussian_process.ROWS,
        *mixture.ROWS,
        *pendulum.ROWS,
        *runge_kutta.ROWS,
        *lstm.ROWS,
        *kepler.ROWS,
        *kalman.ROWS,
        *lennard_jones.ROWS,
        *asian_option.ROWS,
        *heat.ROWS,
        *bundle.ROWS,
        *binomial_tree.ROWS,
    ]
