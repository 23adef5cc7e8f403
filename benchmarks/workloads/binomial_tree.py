"""The sensitivities of an American put option on a binomial tree, one year from expiry."""

from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, Scalar

STRIKE = 105.0


def price(spot: Scalar, rate: Scalar, volatility: Scalar, *, heights: CV) -> Scalar:
    """`heights` are the rises minus the falls on the way to each leaf."""
    steps = len(heights) - 1
    up, growth = tg.exp(volatility * steps**-0.5), tg.exp(rate / steps)
    of_rise = (growth - 1 / up) / (up - 1 / up) / growth
    of_fall = 1 / growth - of_rise
    prices = spot * up**heights
    values = tg.relu(STRIKE - prices)
    for _ in range(steps):
        prices = up * prices[:-1]
        values = tg.maximum(of_rise * values[1:] + of_fall * values[:-1], STRIKE - prices)
    return values[0]


class BinomialTree(Workload):
    def __init__(self, steps: int) -> None:
        self.heights = np.arange(-steps, steps + 1, 2.0)
        self.market = (np.array(100.0), np.array(0.05), np.array(0.2))

    def ours(self, jit: Jit) -> Call:
        greeks = jit(tg.grad(price))
        return partial(greeks, *map(Scalar, self.market), heights=CV(self.heights))

    def theirs(self, peer: Peer) -> Call:
        xp, steps = peer.xp, len(self.heights) - 1

        def objective(market: Array, heights: Array) -> Array:
            spot, rate, volatility = market
            up, growth = xp.exp(volatility * steps**-0.5), xp.exp(rate / steps)
            of_rise = (growth - 1 / up) / (up - 1 / up) / growth
            of_fall = 1 / growth - of_rise

            def step(level: Array) -> Array:
                prices, values = level
                if peer.compiles_loops:  # Its state must keep its shape.
                    above = xp.roll(values, -1)
                else:
                    prices, values, above = prices[:-1], values[:-1], values[1:]
                prices = up * prices
                return prices, xp.maximum(of_rise * above + of_fall * values, STRIKE - prices)

            prices = spot * up**heights
            return peer.repeat(step, (prices, peer.relu(STRIKE - prices)), steps)[1][0]

        return peer.timed(peer.grad(objective), self.market, self.heights)


ROWS = [
    Row("binomial-tree", "small", "50 steps", partial(BinomialTree, 50)),
    Row("binomial-tree", "large", "1,000 steps", partial(BinomialTree, 1000)),
]
