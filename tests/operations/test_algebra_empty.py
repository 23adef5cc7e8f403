"""Linear algebra and the structural functions on input without entries."""

import numpy as np
import pytest
from operation_helpers import as_tuple, normal, typed

import typegrad as tg
from typegrad import CV, M, linalg

# Calls that read the same with typegrad and NumPy, and the shapes to make them on.
ON_EMPTY = {
    "cumsum": (lambda xp, x: xp.cumsum(x, 0), [(0,), (2, 0)]),
    "cumprod": (lambda xp, x: xp.cumprod(x, 0), [(0,), (1,), (2, 0)]),
    "sort": (lambda xp, x: xp.sort(x), [(0,), (1,), (0, 2)]),
    "diff": (lambda xp, x: xp.diff(x, 2), [(0,), (1,)]),
    "roll": (lambda xp, x: xp.roll(xp.flip(x), 1), [(0,), (2, 0)]),
    "pad": (lambda xp, x: xp.pad(x, 1), [(0,), (0, 2)]),
    "split": (lambda xp, x: xp.split(xp.concatenate([x, x]), 2), [(0,), (2, 0)]),
    "diag": (lambda xp, x: xp.diag(x, 3), [(0,), (0, 2), (2, 2)]),
    "tril": (lambda xp, x: (xp.tril(x), xp.triu(x), xp.trace(x)), [(0, 0), (0, 2), (2, 0)]),
    "kron": (lambda xp, x: (xp.kron(x, x), xp.outer(x, x), xp.dot(x, x)), [(0,)]),
    "einsum": (lambda xp, x: xp.einsum("ij,kj,kl", x, x, x), [(0, 2), (2, 0)]),
    "interp": (lambda xp, x: xp.interp(x, xp.arange(2), xp.arange(2)), [(0,)]),
    "norm": (lambda xp, x: [xp.linalg.norm(x, p, 0) for p in (1, 2, 3)], [(0,), (0, 2), (2, 0)]),
    "solve": (lambda xp, x: (xp.linalg.solve(x, x), xp.linalg.inv(x)), [(0, 0), (0, 2, 2)]),
    "cholesky": (lambda xp, x: xp.linalg.cholesky(x), [(0, 0), (0, 2, 2)]),
    "det": (lambda xp, x: (xp.linalg.det(x), *xp.linalg.slogdet(x)), [(0, 0), (0, 4, 4)]),
    "eigh": (lambda xp, x: xp.linalg.eigh(x), [(0, 0), (0, 2, 2)]),
    "qr": (lambda xp, x: xp.linalg.qr(x, "complete"), [(0, 2), (2, 0), (0, 3, 2)]),
    "svd": (lambda xp, x: xp.linalg.svd(x), [(0, 2), (2, 0), (0, 3, 2)]),
    "pinv": (lambda xp, x: xp.linalg.pinv(x), [(0, 2), (2, 0), (0, 3, 2)]),
}


@pytest.mark.parametrize(
    ("name", "shape"), [(name, shape) for name, (_, shapes) in ON_EMPTY.items() for shape in shapes]
)
def test_empty_input(name, shape, compiled_or_not):
    call, x = ON_EMPTY[name][0], normal(*shape)

    def total(x):
        results = as_tuple(call(tg, x))
        return sum([y.sum() for y in results]), results

    gradient, results = compiled_or_not(tg.grad(total, has_aux=True))(typed(x))
    assert gradient.shape == shape
    for result, expected in zip(results, as_tuple(call(np, x)), strict=True):
        np.testing.assert_array_equal(result.numpy(), expected, strict=True)


def test_empty_input_to_the_other_functions():
    nothing = M.zeros(0, 0)
    assert linalg.expm(nothing).shape == (0, 0)
    assert linalg.cho_solve(M.eye(2), M.zeros(2, 0)).shape == (2, 0)
    assert linalg.lstsq(M.zeros(0, 2), CV([])).x.numpy().tolist() == [0, 0]
    assert tg.sqdist(M.zeros(2, 0), M.zeros(1, 0)).numpy().tolist() == [[0], [0]]
    assert tg.segment_sum(CV([]), [], 2).numpy().tolist() == [0, 0]
    assert tg.one_hot([], 3).shape == (0, 3)
