"""Sum a likelihood's gradient over shards of data, then run chains side by side, on Dask."""

import argparse
import operator
from dataclasses import dataclass
from typing import TypeVar

import cloudpickle  # type: ignore[import-untyped]
import numpy as np
import samplers
from distributed import Client, Future
from samplers import Chain, Vector
from scipy.optimize import minimize

import typegrad as tg
from typegrad import CV, M, Scalar

# Dask's client has no annotations.
# mypy: allow-untyped-calls

T = TypeVar("T")

TRUE_WEIGHTS = np.array([1.5, -2.0, 0.5, 0.0])
SHARDS, CASES_PER_SHARD, CHAINS = 8, 5000, 4


class Case(tg.Dim): ...


class Feature(tg.Dim): ...


@dataclass(frozen=True)
class Shard:
    x: M[Case, Feature]
    y: CV[Case]


def load_shard(number: int) -> Shard:
    """Simulated cases of a logistic regression. Your own version would read a file."""
    rng = np.random.default_rng(number)
    x = rng.normal(size=(CASES_PER_SHARD, len(TRUE_WEIGHTS)))
    return Shard(M(x), CV(rng.logistic(size=CASES_PER_SHARD) < x @ TRUE_WEIGHTS))


def log_likelihood(w: CV[Feature], shard: Shard) -> Scalar:
    logits = shard.x @ w
    return (shard.y * logits - tg.softplus(logits)).sum()


class ShardedLoss:
    """The negative log likelihood of all shards and its gradient, as `minimize` wants them."""

    def __init__(self, client: Client) -> None:
        self.client = client
        # The scheduler keeps the recipe of whatever is submitted, and follows it again if a worker
        # dies. What is scattered would be lost with the worker.
        self.shards = client.map(load_shard, range(SHARDS))
        self.function = keep_on_cluster(client, tg.jit(tg.value_and_grad(log_likelihood, wrt="w")))

    def __call__(self, w: Vector) -> tuple[float, Vector]:
        parts = [self.client.submit(operator.call, self.function, w, s) for s in self.shards]
        results: list[tuple[Scalar, CV[Feature]]] = self.client.gather(parts)
        values, gradients = zip(*results)
        return -CV(values).sum().item(), -tg.stack_columns(gradients).sum(axis=1).numpy()


def keep_on_cluster(client: Client, value: T) -> Future[T]:
    """Send `value` once. A `jit` function then compiles once per worker, and not per task."""
    future: Future[T] = client.submit(lambda: value, pure=False)
    return future


def run_chain(seed: int, start: Vector, shard: Shard) -> Chain:
    """Sample the weights given one shard, under a flat prior."""
    log_density = tg.jit(tg.plain(log_likelihood, shard=shard))
    gradient = tg.jit(tg.plain(tg.grad(log_likelihood, wrt="w"), shard=shard))
    return samplers.hmc(log_density, gradient, start, draws=300, step=0.02, leaps=5, seed=seed)


def run_chains(client: Client, start: Vector) -> list[Chain]:
    shard = client.submit(load_shard, 0)
    running = [client.submit(run_chain, seed, start, shard) for seed in range(CHAINS)]
    chains: list[Chain] = client.gather(running)
    return chains


def connect(address: str | None) -> Client:
    """A client of the scheduler at `address`, or of a new cluster that only this machine sees."""
    if address is not None:
        return Client(address)
    return Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scheduler", nargs="?", help="its address (default: a local cluster)")
    address = parser.parse_args().scheduler
    try:
        client = connect(address)
    except (OSError, ValueError) as error:
        raise SystemExit(f"error: {error}. Give a running scheduler's tcp://HOST:PORT.") from None

    cloudpickle.register_pickle_by_value(samplers)  # Workers on other machines lack this folder.
    with client, np.printoptions(precision=3, suppress=True):
        start = np.zeros(len(TRUE_WEIGHTS))
        best = minimize(ShardedLoss(client), start, jac=True, method="L-BFGS-B").x
        print(f"true weights:           {TRUE_WEIGHTS}")
        print(f"fitted to {SHARDS} shards:     {best}")
        for number, chain in enumerate(run_chains(client, best), start=1):
            mean, spread = chain.draws.mean(axis=0), chain.draws.std(axis=0)
            print(f"chain {number} on one shard:   {mean} +/- {spread}")


if __name__ == "__main__":
    main()
