"""The gradient of an LSTM's squared error in predicting the next item of a sequence."""

from dataclasses import dataclass
from functools import partial

import numpy as np

import typegrad as tg
from benchmarks.peers import Array, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import CV, M, Scalar


class Time(tg.Dim): ...


class Unit(tg.Dim): ...


class Gate(tg.Dim): ...


@dataclass(frozen=True)
class Weights:
    input: M[Gate, Unit]
    state: M[Gate, Unit]
    bias: CV[Gate]


def loss(w: Weights, inputs: M[Time, Unit], targets: M[Time, Unit]) -> Scalar:
    hidden = cell = CV[Unit].zeros(inputs.shape[1])
    total = Scalar(0)
    for x, target in zip(inputs, targets):
        admit, keep, news, show = tg.split(w.input @ x.T + w.state @ hidden + w.bias, 4)
        cell = tg.sigmoid(keep) * cell + tg.sigmoid(admit) * tg.tanh(news)
        hidden = tg.sigmoid(show) * tg.tanh(cell)
        total += ((hidden - target.T) ** 2).sum()
    return total


class Lstm(Workload):
    def __init__(self, units: int, steps: int) -> None:
        rng = np.random.default_rng(0)
        sequence = rng.normal(size=(steps + 1, units))
        self.units, self.inputs, self.targets = units, sequence[:-1], sequence[1:]
        self.weights = (*rng.normal(0, units**-0.5, (2, 4 * units, units)), np.zeros(4 * units))

    def ours(self, jit: Jit) -> Call:
        w = Weights(M(self.weights[0]), M(self.weights[1]), CV(self.weights[2]))
        return partial(jit(tg.grad(loss, wrt="w")), w, M(self.inputs), M(self.targets))

    def theirs(self, peer: Peer) -> Call:
        xp, zeros = peer.xp, peer.array(np.zeros(self.units))

        def looped(w: Array, inputs: Array, targets: Array) -> Array:
            w_input, w_state, bias = w

            def step(state: Array, item: Array) -> Array:
                hidden, cell, total = state
                drive, target = item
                admit, keep, news, show = (drive + w_state @ hidden).reshape(4, -1)
                cell = peer.sigmoid(keep) * cell + peer.sigmoid(admit) * xp.tanh(news)
                hidden = peer.sigmoid(show) * xp.tanh(cell)
                return hidden, cell, total + ((hidden - target) ** 2).sum()

            drives = inputs @ w_input.T + bias
            return peer.fold(step, (zeros, zeros, zeros.sum()), peer.zip(drives, targets))[2]

        def built_in(w: Array, inputs: Array, targets: Array) -> Array:
            """What `torch.nn.LSTM` calls: one layer, with a second bias that stays zero."""
            start, weights = (zeros[None, None],) * 2, (*w, xp.zeros_like(w[2]))
            hidden = xp.lstm(inputs[:, None], start, weights, True, 1, 0.0, True, False, False)[0]
            return ((hidden[:, 0] - targets) ** 2).sum()

        objective = built_in if hasattr(xp, "lstm") else looped
        return peer.timed(peer.grad(objective), self.weights, self.inputs, self.targets)


ROWS = [
    Row("lstm", "small", "16 units, 50 steps", partial(Lstm, 16, 50)),
    Row("lstm", "large", "128 units, 200 steps", partial(Lstm, 128, 200)),
]
