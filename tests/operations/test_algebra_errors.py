"""Bad input to linear algebra and the structural functions names its cause."""

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor, linalg
from typegrad.errors import KindError, LinAlgError, OutOfRangeError, ShapeError, UsageError

U, V, A, SQUARE, STACK = CV([1, 2]), CV([1, 2, 3]), M.ones(2, 3), M.eye(2), Tensor.ones(3, 2, 2)

REFUSED = [
    (lambda: tg.concatenate([]), ShapeError, "at least one"),
    (lambda: tg.concatenate([U, U.T]), KindError, "one kind"),
    (lambda: tg.concatenate([U, np.ones(2)]), KindError, "wrap it in CV"),
    (lambda: tg.concatenate([A, SQUARE]), ShapeError, "2 x 3 and a Matrix of size 2 x 2"),
    (lambda: tg.concatenate([U, U], axis=1), ShapeError, "axis=1"),
    (lambda: tg.stack([U, V]), ShapeError, "one shape"),
    (lambda: tg.stack([U, U], 2), ShapeError, "axis=2"),
    (lambda: tg.stack(Scalar(1)), KindError, "list of values"),
    (lambda: tg.stack_columns([A]), KindError, "CV or RV"),
    (lambda: tg.split(V, 2), ShapeError, "2 equal parts"),
    (lambda: tg.broadcast_to(V, (2, 3)), ShapeError, "transpose it"),
    (lambda: tg.full_like(U, U), KindError, "Scalar or a number"),
    (lambda: tg.one_hot([0.5], 2), KindError, "integers"),
    (lambda: tg.arange(0, 1, 0), UsageError, "step"),
    (lambda: tg.arange(np.inf), UsageError, "finite"),
    (lambda: tg.linspace(0, 1, -1), UsageError, "negative"),
    (lambda: tg.diag(STACK), KindError, "Tensor"),
    (lambda: tg.tril(U), KindError, "Matrix or Tensor"),
    (lambda: tg.dot(U, V), ShapeError, "one length"),
    (lambda: tg.dot(SQUARE, U), KindError, "CV or RV"),
    (lambda: tg.matmul(STACK, STACK[:1]), ShapeError, "stacks of one size"),
    (lambda: tg.sqdist(A, SQUARE), ShapeError, "as many columns"),
    (lambda: tg.cross(U, U), ShapeError, "length 3"),
    (lambda: tg.kron(STACK, A), ShapeError, "number of axes"),
    (lambda: tg.einsum("ij,jk", A, A), ShapeError, '"j" has the sizes 3 and 2'),
    (lambda: tg.einsum("i,i", U, CV([1])), ShapeError, "sizes 2 and 1"),
    (lambda: tg.einsum("i", A), ShapeError, r"shape \(2, 3\)"),
    (lambda: tg.einsum("i,j", U), UsageError, "2 operands"),
    (lambda: tg.einsum("i->j", U), UsageError, "no operand has it"),
    (lambda: tg.einsum("i->ii", U), UsageError, "twice"),
    (lambda: tg.einsum("i1", A), UsageError, "not of the form"),
    (lambda: tg.einsum(U, "i"), KindError, "subscripts first"),
    (lambda: tg.diff(U, -1), UsageError, "negative"),
    (lambda: tg.roll(U, 0.5), KindError, "integers"),
    (lambda: tg.roll(A, (1, 2, 3), (0, 1)), ShapeError, "3 shifts"),
    (lambda: tg.pad(U, -1), UsageError, "negative"),
    (lambda: tg.pad(U, (1, 2, 3)), ShapeError, "a pair"),
    (lambda: tg.pad(U, 1, "mirror"), UsageError, "'reflect'"),
    (lambda: tg.pad(U, 1, constant_values=U), KindError, "pad takes a Scalar"),
    (lambda: tg.repeat(V, [1, 2]), ShapeError, "2 counts"),
    (lambda: tg.convolve(U, CV([])), ShapeError, "at least one"),
    (lambda: tg.interp(0.5, U, V), ShapeError, "one length"),
    (lambda: tg.take_along_axis(A, Index([0, 1, 0]), 1), ShapeError, "each line"),
    (lambda: tg.segment_sum(V, Index([0, 1]), 2), ShapeError, "one id for each"),
    (lambda: tg.median(CV([])), ShapeError, "at least one"),
    (lambda: tg.sum([Scalar(1)]), KindError, "wrap it"),
    (lambda: linalg.solve(A, U), ShapeError, "square"),
    (lambda: linalg.solve(SQUARE, V), ShapeError, "as many rows"),
    (lambda: linalg.solve(SQUARE, RV([1, 2])), KindError, "an RV"),
    (lambda: linalg.solve(STACK, STACK[:2]), ShapeError, "stacks of one size"),
    (lambda: linalg.solve_triangular(SQUARE, U, "X"), UsageError, "trans"),
    (lambda: linalg.inv(np.eye(2)), KindError, r"wrap it in M\("),
    (lambda: linalg.lstsq(A, V), ShapeError, "as many rows"),
    (lambda: linalg.pinv(A, "small"), KindError, "rcond"),
    (lambda: linalg.eigh(SQUARE, "X"), UsageError, "UPLO"),
    (lambda: linalg.qr(A, "raw"), UsageError, "'complete'"),
    (lambda: linalg.norm(U, "fro"), UsageError, "must be a number"),
    (lambda: linalg.norm(Scalar(2), "nuc"), UsageError, "must be a number"),
    (lambda: linalg.norm(A, 3), UsageError, "'nuc'"),
    (lambda: linalg.norm(STACK, 1), ShapeError, "one or two axes"),
]


@pytest.mark.parametrize(("call", "error", "words"), REFUSED)
def test_bad_arguments_are_refused(call, error, words):
    with pytest.raises(error, match=words):
        call()


def last_replaced(n, value):
    return tg.diag(CV([1] * (n - 1) + [value]))


# The function, the entry that spoils an identity matrix for it, and the words of the error.
FAILURES = {
    "solve": (lambda a: linalg.solve(a, a[:, 0]), 0, "singular"),
    "inv": (linalg.inv, 0, "singular"),
    "solve_triangular": (lambda a: linalg.solve_triangular(a, a), 0, "singular"),
    "cho_solve": (lambda a: linalg.cho_solve(a, a[:, 0]), 0, "singular"),
    "cholesky": (linalg.cholesky, -1, "not positive definite"),
    "an unused cholesky": (lambda a: (linalg.cholesky(a), a)[1], 0, "not positive definite"),
    "svd": (linalg.svdvals, np.inf, "NaN or infinity"),
    "the gradient of slogdet": (tg.grad(lambda a: linalg.slogdet(a).logabsdet), 0, "singular"),
}


@pytest.mark.parametrize("n", [2, 9, 40])
@pytest.mark.parametrize("name", FAILURES)
def test_a_failed_factorisation_raises(name, n, compiled_or_not):
    function, spoiler, words = FAILURES[name]
    function = compiled_or_not(function)
    assert np.isfinite(function(last_replaced(n, 1)).numpy()).all()
    with pytest.raises(LinAlgError, match=words):
        function(last_replaced(n, spoiler))


def test_one_bad_matrix_fails_a_batch(compiled_or_not):
    with pytest.raises(LinAlgError):
        compiled_or_not(tg.vmap(linalg.cholesky))(tg.stack([SQUARE, -SQUARE]))


@pytest.mark.parametrize(
    "function",
    [
        lambda i: tg.one_hot(i, 2),
        lambda i: tg.segment_sum(U, i, 2),
        lambda i: tg.take(U, i),
        lambda i: tg.take_along_axis(SQUARE, i, 1),
    ],
)
def test_a_position_out_of_range_raises(function, compiled_or_not):
    function = compiled_or_not(function)
    assert function(Index([0, 1])).shape[0] == 2
    with pytest.raises(OutOfRangeError, match="index 2"):
        function(Index([0, 2]))


def test_interp_refuses_knots_out_of_order(compiled_or_not):
    with pytest.raises(UsageError, match="ascending"):
        compiled_or_not(lambda knots: tg.interp(0.5, knots, U))(CV([1, 0]))
