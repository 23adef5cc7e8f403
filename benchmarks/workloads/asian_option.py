"""The sensitivities of an Asian call option's Monte Carlo price, one year from expiry."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import M, Scalar

STRIKE = 100.0


class Path(tg.Dim): ...


class Date(tg.Dim): ...


def price(spot: Scalar, rate: Scalar, volatility: Scalar, *, shocks: M[Path, Date]) -> Scalar:
    dt = 1 / shocks.shape[1]
    returns = (rate - 0.5 * volatility**2) * dt + volatility * dt**0.5 * shocks
    average = spot * tg.exp(tg.cumsum(returns, axis=1)).mean(axis=1)
    return tg.exp(-rate) * tg.relu(average - STRIKE).mean()


class AsianOption(Workload):
    def __init__(self, paths: int, dates: int) -> None:
        self.shocks = np.random.default_rng(0).normal(size=(paths, dates))
        self.market = (np.array(100.0), np.array(0.03), np.array(0.2))

    def ours(self, jit: Jit) -> Call:
        spot, rate, volatility = map(Scalar, self.market)
        greeks = jit(tg.grad(price, wrt=("spot", "rate", "volatility")))
        return partial(greeks, spot, rate, volatility, shocks=M(self.shocks))

    def theirs(self, peer: Peer) -> Call:
        xp = peer.xp

        def objective(market: Array, shocks: Array) -> Array:
            spot, rate, volatility = market
            dt = 1 / shocks.shape[1]
            returns = (rate - 0.5 * volatility**2) * dt + volatility * dt**0.5 * shocks
            average = spot * xp.exp(xp.cumsum(returns, 1)).mean(axis=1)
            return xp.exp(-rate) * peer.relu(average - STRIKE).mean()

        return peer.timed(peer.grad(objective), self.market, self.shocks)


ROWS = [
    Row("asian-option", "small", "200 paths, 12 dates", partial(AsianOption, 200, 12)),
    Row("asian-option", "large", "20,000 paths, 52 dates", partial(AsianOption, 20_000, 52)),
]
