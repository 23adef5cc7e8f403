"""Two gradient-based samplers in plain NumPy. They know nothing of where a gradient comes from."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
LogDensity = Callable[[Vector], float]
Gradient = Callable[[Vector], Vector]


class Chain(NamedTuple):
    draws: NDArray[np.float64]  # One row per draw.
    acceptance: float  # The share of proposals that were accepted.


def hmc(
    log_density: LogDensity,
    gradient: Gradient,
    start: Vector,
    *,
    draws: int,
    step: float,
    leaps: int = 10,
    seed: int = 0,
) -> Chain:
    """Hamiltonian Monte Carlo, with `leaps` leapfrog steps of about `step` per proposal."""

    def propose(position: Vector, rng: np.random.Generator) -> tuple[Vector, float]:
        size = step * rng.uniform(0.7, 1.3)  # A fixed length could lead back to the start.
        initial = rng.standard_normal(position.shape)
        momentum, force = initial, gradient(position)
        for _ in range(leaps):
            momentum = momentum + 0.5 * size * force
            position = position + size * momentum
            force = gradient(position)
            momentum = momentum + 0.5 * size * force
        return position, 0.5 * float(initial @ initial - momentum @ momentum)

    return _metropolis(log_density, propose, start, draws, seed)


def mala(
    log_density: LogDensity,
    gradient: Gradient,
    start: Vector,
    *,
    draws: int,
    step: float,
    seed: int = 0,
) -> Chain:
    """The Metropolis-adjusted Langevin algorithm: a drift uphill, plus noise of size `step`."""

    def drifted(position: Vector) -> Vector:
        return position + 0.5 * step**2 * gradient(position)

    def propose(position: Vector, rng: np.random.Generator) -> tuple[Vector, float]:
        noise = rng.standard_normal(position.shape)
        proposal = drifted(position) + step * noise
        noise_back = (position - drifted(proposal)) / step
        return proposal, 0.5 * float(noise @ noise - noise_back @ noise_back)

    return _metropolis(log_density, propose, start, draws, seed)


def _metropolis(
    log_density: LogDensity,
    propose: Callable[[Vector, np.random.Generator], tuple[Vector, float]],
    start: Vector,
    draws: int,
    seed: int,
) -> Chain:
    """`propose` gives a position, and the log of how much likelier the way back is."""
    rng = np.random.default_rng(seed)
    position, height = start, log_density(start)
    if not math.isfinite(height):
        raise ValueError(f"the log density at the start is {height}; start where it is finite")
    positions, accepted = np.empty((draws, len(start))), 0
    for draw in range(draws):
        proposal, correction = propose(position, rng)
        proposed_height = log_density(proposal)
        if -rng.exponential() < proposed_height - height + correction:  # False for NaN.
            position, height = proposal, proposed_height
            accepted += 1
        positions[draw] = position
    return Chain(positions, accepted / draws)
