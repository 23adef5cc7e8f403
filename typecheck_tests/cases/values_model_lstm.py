"""An LSTM that reads a sequence of tokens and predicts each next one."""

from dataclasses import dataclass
from typing import assert_type

import typegrad as tg
from typegrad import CV, Index, M, Scalar


class Time(tg.Dim): ...


class Token(tg.Dim): ...


class Embedded(tg.Dim): ...


class Hidden(tg.Dim): ...


class Gates(tg.Dim): ...


@dataclass(frozen=True)
class Lstm:
    embedding: M[Token, Embedded]
    from_input: M[Gates, Embedded]
    from_state: M[Gates, Hidden]
    bias: CV[Gates]
    readout: M[Token, Hidden]


State = tuple[CV[Hidden], CV[Hidden]]


def step(net: Lstm, state: State, x: CV[Embedded]) -> State:
    hidden, cell = state
    net.from_input @ hidden  # error: [tg-dimension] The columns of "net.from_input" are Embedded
    keep, write, show, new = tg.split(net.from_input @ x + net.from_state @ hidden + net.bias, 4)
    cell = tg.sigmoid(keep) * cell + tg.sigmoid(write) * tg.tanh(new)
    return tg.sigmoid(show) * tg.tanh(cell), cell


def loss(net: Lstm, tokens: Index[Time], targets: Index[Time]) -> Scalar:
    size = net.readout.shape[1]
    state = (CV[Hidden].zeros(size), CV[Hidden].zeros(size))
    outputs = []
    for x in net.embedding[tokens]:
        step(net, state, x)  # error: [arg-type] "RowVector[Embedded]"
        state = step(net, state, x.T)
        outputs.append(state[0])
    tg.stack(outputs) @ net.readout  # error: [tg-dimension] transposing "net.readout" would fit
    scores = tg.log_softmax(tg.stack(outputs) @ net.readout.T, axis=1)
    chosen = scores * tg.one_hot(targets, len(net.readout))
    assert_type(chosen, M[Time, Token])
    return -chosen.sum(axis=1).mean()


net = Lstm(M.ones(5, 3), M.ones(8, 3), M.ones(8, 2), CV.zeros(8), M.ones(5, 2))
assert_type(tg.grad(loss, wrt="net")(net, Index([0, 3, 1]), Index([3, 1, 4])), Lstm)
