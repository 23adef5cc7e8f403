"""One step of gradient descent on a perceptron with one hidden layer, and a whole MNIST epoch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from examples.digits import load_digits

import typegrad as tg
from benchmarks.peers import Array, Function, Peer
from benchmarks.workload import Call, Jit, Row, Workload
from typegrad import RV, Index, M, Scalar

RATE = 0.1


class Batch(tg.Dim): ...


class Pixel(tg.Dim): ...


class Hidden(tg.Dim): ...


class Digit(tg.Dim): ...


@dataclass(frozen=True)
class Network:
    w1: M[Pixel, Hidden]
    b1: RV[Hidden]
    w2: M[Hidden, Digit]
    b2: RV[Digit]


Loss = Callable[[Network, M[Batch, Pixel], Index[Batch]], Scalar]
Step = Callable[[Network, M[Batch, Pixel], Index[Batch]], Network]


def loss(net: Network, images: M[Batch, Pixel], labels: Index[Batch]) -> Scalar:
    logits = tg.relu(images @ net.w1 + net.b1) @ net.w2 + net.b2
    return tg.cross_entropy(logits, labels).mean()


def relu(x: Scalar) -> tg.Real:
    return x if x > 0 else 0.0


def softmax(logits: RV[Digit]) -> RV[Digit]:
    weights = tg.exp(logits - logits.max())
    return weights / weights.sum()


def mapped_loss(net: Network, images: M[Batch, Pixel], labels: Index[Batch]) -> Scalar:
    """The same loss as ScalaGrad writes it."""
    hidden = (images @ net.w1 + net.b1).map(relu)
    chances = (hidden @ net.w2 + net.b2).map_rows(softmax)
    return -(tg.log(chances) * tg.one_hot(labels, 10, dtype=chances.dtype)).sum(axis=1).mean()


def our_step(objective: Loss) -> Step:
    gradient = tg.grad(objective, wrt=0)

    def step(net: Network, images: M[Batch, Pixel], labels: Index[Batch]) -> Network:
        return tg.tree_map(lambda p, g: p - RATE * g, net, gradient(net, images, labels))

    return step


def their_step(peer: Peer) -> Function:
    def objective(net: Array, images: Array, labels: Array) -> Array:
        w1, b1, w2, b2 = net
        return peer.cross_entropy(peer.relu(images @ w1 + b1) @ w2 + b2, labels)

    gradient = peer.grad(objective)
    return lambda net, *batch: tuple(p - RATE * g for p, g in zip(net, gradient(net, *batch)))


def initial_weights(hidden: int, dtype: type) -> tuple[Array, ...]:
    rng = np.random.default_rng(0)
    w1 = rng.normal(0, np.sqrt(2 / 784), (784, hidden))
    w2 = rng.normal(0, np.sqrt(2 / hidden), (hidden, 10))
    return tuple(x.astype(dtype) for x in (w1, np.zeros(hidden), w2, np.zeros(10)))


def network(weights: tuple[Array, ...]) -> Network:
    w1, b1, w2, b2 = weights
    return Network(M(w1), RV(b1), M(w2), RV(b2))


class Perceptron(Workload):
    def __init__(self, hidden: int, batch: int, dtype: type, objective: Loss = loss) -> None:
        rng = np.random.default_rng(1)
        self.weights = initial_weights(hidden, dtype)
        self.images: Array = rng.random((batch, 784)).astype(dtype)
        self.labels = rng.integers(10, size=batch)
        self.objective = objective
        self.tolerance = 1e-4 if dtype is np.float32 else 1e-8

    def ours(self, jit: Jit) -> Call:
        step = jit(our_step(self.objective))
        return partial(step, network(self.weights), M(self.images), Index(self.labels))

    def theirs(self, peer: Peer) -> Call:
        return peer.timed(their_step(peer), self.weights, self.images, self.labels)

    def floor(self) -> Call:
        """The two large products."""
        images, w1 = self.images, self.weights[0]
        return lambda: images.T @ (images @ w1)


class Epoch(Workload):
    """ScalaGrad's network in float32, once through the training digits in ready-made batches."""

    tolerance = 0.1  # Rounding flips a ReLU now and then, and a thousand steps amplify that.

    def __init__(self, folder: Path) -> None:
        digits, _ = load_digits(folder)
        count = len(digits.labels) // 64 * 64
        self.images = digits.images[:count].reshape(-1, 64, 784)
        self.labels = digits.labels[:count].reshape(-1, 64)
        self.weights = initial_weights(36, np.float32)

    def ours(self, jit: Jit) -> Call:
        step, start = jit(our_step(loss)), network(self.weights)
        batches = [(M(images), Index(labels)) for images, labels in zip(self.images, self.labels)]

        def epoch() -> Network:
            net = start
            for images, labels in batches:
                net = step(net, images, labels)
            return net

        return epoch

    def theirs(self, peer: Peer) -> Call:
        step = their_step(peer) if peer.compiles_loops else peer.compile(their_step(peer))
        epoch = partial(peer.fold, lambda net, batch: step(net, *batch))
        if peer.compiles_loops:
            return peer.timed(epoch, self.weights, (self.images, self.labels))
        return partial(epoch, *peer.convert((self.weights, tuple(zip(self.images, self.labels)))))


def epoch_row(folder: Path) -> Row:
    return Row("mnist-epoch", "large", "784-36-10, float32, batch 64", partial(Epoch, folder))


SMALL, LARGE = "784-36-10, batch 64", "784-512-10, batch 256"
ROWS = [
    Row("perceptron", "small", SMALL, partial(Perceptron, 36, 64, np.float64)),
    Row("perceptron", "large", LARGE, partial(Perceptron, 512, 256, np.float64), blas_bound=True),
    Row("perceptron-float32", "small", SMALL, partial(Perceptron, 36, 64, np.float32)),
    Row(
        "perceptron-float32",
        "large",
        LARGE,
        partial(Perceptron, 512, 256, np.float32),
        blas_bound=True,
    ),
    Row("perceptron-map", "small", SMALL, partial(Perceptron, 36, 64, np.float64, mapped_loss)),
    Row(
        "perceptron-map",
        "large",
        LARGE,
        partial(Perceptron, 512, 256, np.float64, mapped_loss),
        blas_bound=True,
    ),
]
