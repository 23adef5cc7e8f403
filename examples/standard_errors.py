"""Fit a dataclass of parameters with SciPy, and get standard errors from the exact Hessian."""

from dataclasses import dataclass, fields

from cars import Cars, load_cars
from scipy.optimize import minimize

import typegrad as tg
from typegrad import CV, Scalar


@dataclass(frozen=True)
class Model:
    """A car's fuel use is a power of its weight, shrinks year by year, and is log-normal."""

    log_fuel: Scalar  # Of a car of one tonne in 1976.
    exponent: Scalar
    trend: Scalar
    log_noise: Scalar


def negative_log_likelihood(model: Model, cars: Cars) -> Scalar:
    mean = model.log_fuel + model.exponent * tg.log(cars.weight) + model.trend * (cars.year - 1976)
    errors = (tg.log(cars.fuel) - mean) * tg.exp(-model.log_noise)
    return (0.5 * errors**2 + model.log_noise).sum()


def fit(cars: Cars) -> tuple[Model, Model]:
    """The maximum-likelihood estimate and its standard errors."""
    start, unravel = tg.ravel(Model(Scalar(2), Scalar(1), Scalar(0), Scalar(0)))

    def objective(theta: CV) -> Scalar:
        return negative_log_likelihood(unravel(theta), cars)

    both, hessian = tg.plain(tg.value_and_grad(objective)), tg.hessian(objective)
    best = minimize(both, start.numpy(), jac=True, hess=tg.plain(hessian), method="trust-exact").x
    return unravel(best), unravel(tg.sqrt(tg.diag(tg.linalg.inv(hessian(best)))))


if __name__ == "__main__":
    estimate, error = fit(load_cars())
    for name in (field.name for field in fields(Model)):
        print(f"{name:10}{getattr(estimate, name):8.4f} +/- {getattr(error, name):.4f}")
