"""The work in a gradient is of the order of the work in its function."""

import math

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, M, linalg
from typegrad._core.staging import Stage
from typegrad._core.tracing import FLOAT64, Spec
from typegrad._values.base import wrap


def work(function, shape):
    """The number of steps of a staged call, and how many entries they read, write and multiply."""
    with Stage() as stage:
        function(wrap((CV, M)[len(shape) - 1], stage.input(Spec(shape, FLOAT64))))
    entries = 0
    for step in stage.steps:
        entries += sum(math.prod(x.shape) for x in (*step.inputs, *step.outputs))
        if step.primitive.name == "matmul":
            entries += math.prod(step.outputs[0].shape) * step.inputs[0].shape[-1]
    return len(stage.steps), entries


# Functions of a vector whose cost is linear in its length.
LINEAR = {
    "cumprod": tg.cumprod,
    "sort": tg.sort,
    "pad": lambda x: tg.pad(x, 3, "wrap"),
    "convolve": lambda x: tg.convolve(x, x[:5]) ** 2,
    "segment_sum": lambda x: tg.segment_sum(x, np.arange(len(x)), len(x)),
    "norm": linalg.norm,
    "einsum": lambda x: tg.einsum("i,j,j,k,k->i", x, x, x, x, x),
    "einsum of a chain": lambda x: tg.einsum("ij,kj,kl->il", *[x.reshape(-1, 3)] * 3),
    "qr": lambda x: linalg.qr(x.reshape(-1, 3)).Q,
    "svd": lambda x: linalg.svd(x.reshape(3, -1), full_matrices=False).Vh,
    "lstsq": lambda x: linalg.lstsq(x.reshape(-1, 3), x[::3]).x,
    "pinv": lambda x: linalg.pinv(x.reshape(3, -1)),
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_gradient_grows_no_faster_than_its_function(name):
    gradient = tg.grad(lambda x: LINEAR[name](x).sum())
    (steps, entries), (more_steps, more_entries) = work(gradient, (300,)), work(gradient, (3000,))
    assert more_steps == steps
    assert more_entries <= 10.1 * entries


@pytest.mark.parametrize(
    "function",
    [linalg.cholesky, linalg.inv, linalg.det, linalg.eigvalsh, linalg.expm, tg.trace],
)
def test_a_gradient_takes_a_few_matrix_products(function):
    n = 1000
    assert work(tg.grad(lambda a: function(a).sum()), (n, n))[1] <= 2.1 * n**3
