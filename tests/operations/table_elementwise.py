"""Functions that work entry by entry, and the normalised exponentials."""

import numpy as np
from operation_rows import Row, column, matrix, row, scalar, tensor
from scipy import special

import typegrad as tg
from typegrad import CV, RV, Matrix, Scalar, Tensor

# No entry lies near 0, a whole number or a half.
X = CV([-1.7, -0.8, -0.3, 0.2, 0.7, 1.4, 2.6])
Y = CV([0.6, -1.3, 0.9, 1.9, -0.45, 0.75, 1.1])
POSITIVE = column(7, low=0.4, high=4)
UNIT = column(5, low=-0.8, high=0.8)
PROBABILITY = column(5, low=0.15, high=0.85)

NUMPY = {
    (X,): "abs negative sign square reciprocal floor ceil trunc rint exp exp2 expm1 cbrt sin cos "
    "arctan sinc deg2rad rad2deg sinh cosh tanh arcsinh nan_to_num",
    (POSITIVE,): "log log2 log10 log1p sqrt",
    (UNIT,): "tan arcsin arccos arctanh",
    (POSITIVE + 1,): "arccosh",
    (X, Y): "maximum minimum fmax fmin copysign heaviside remainder fmod hypot arctan2 logaddexp "
    "logaddexp2",
    (POSITIVE, Y): "power",
}
SCIPY = {
    (X,): "erf erfc erfcx ndtr log_ndtr i0 i1 i0e i1e",
    (CV([-2.5, -0.4, 0.6, 1.3, 4.0]),): "gamma gammaln digamma",
    (UNIT,): "erfinv",
    (PROBABILITY,): "erfcinv ndtri logit",
    (POSITIVE, POSITIVE * 0.5 + 1): "betaln",
    (X, POSITIVE): "xlogy xlog1py",
}
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.01 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "sigmoid": special.expit,
    "log_sigmoid": special.log_expit,
    "softplus": lambda x: np.logaddexp(0, x),
    "silu": lambda x: x * special.expit(x),
    "gelu": lambda x: x * special.ndtr(x),
}


def namesakes(table, ours, theirs, prefix=""):
    return [
        Row(prefix + name, getattr(ours, name), getattr(theirs, name), args, CV)
        for args, names in table.items()
        for name in names.split()
    ]


def along_an_axis(name, x, axis, kind):
    ours, theirs = getattr(tg, name), getattr(special, name)
    return Row(
        f"{name}: {type(x).__name__}, axis {axis}",
        lambda x: ours(x, axis=axis),
        lambda x: theirs(x, axis=axis),
        (x,),
        kind,
    )


ENTRY_BY_ENTRY = [
    *namesakes(NUMPY, tg, np),
    *namesakes(SCIPY, tg.special, special, "special."),
    *(Row(name, getattr(tg, name), f, (X,), CV) for name, f in ACTIVATIONS.items()),
]
ROWS = [
    *ENTRY_BY_ENTRY,
    Row(
        "gelu: approximate",
        lambda x: tg.gelu(x, approximate=True),
        lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
        (X,),
    ),
    Row(
        "special.polygamma",
        lambda x: tg.special.polygamma(2, x),
        lambda x: special.polygamma(2, x),
        (CV([-1.5, 0.6, 1.3, 14.0]),),
    ),
    Row("round", lambda x: tg.round(x * 100, -1), lambda x: np.round(x * 100, -1), (X,)),
    Row("clip", tg.clip, np.clip, (X, Scalar(-0.5), Y + 1.2), CV),
    Row("clip: one bound", lambda x: tg.clip(x, max=1), lambda x: np.minimum(x, 1), (X,), CV),
    Row(
        "where",
        lambda x, m, y: tg.where(x > 0, m, y),
        lambda x, m, y: np.where(x[:, None] > 0, m, y),
        (X, matrix(7, 2), row(2)),
        Matrix,
    ),
    Row(
        "isnan isinf isfinite",
        lambda x: tg.where(tg.isnan(tg.log(x)) | tg.isinf(x) | ~tg.isfinite(x), x * x, tg.log(x)),
        lambda x: np.where(x < 0, x * x, np.log(abs(x))),
        (X,),
    ),
    Row(
        "stop_gradient",
        lambda x: x * tg.floor(tg.stop_gradient(x)),
        lambda x: x * np.floor(x),
        (X,),
    ),
    Row("hypot: each row", tg.hypot, np.hypot, (matrix(2, 3), row(3, low=1)), Matrix),
    Row("logaddexp: a Scalar", tg.logaddexp, np.logaddexp, (scalar(), tensor(2, 1, 2)), Tensor),
    along_an_axis("logsumexp", X, None, Scalar),
    along_an_axis("logsumexp", matrix(3, 4), 0, RV),
    along_an_axis("logsumexp", tensor(2, 3, 2), (0, 2), CV),
    along_an_axis("softmax", row(4), None, RV),
    along_an_axis("softmax", matrix(3, 4), 0, Matrix),
    along_an_axis("log_softmax", matrix(3, 4), -1, Matrix),
    along_an_axis("log_softmax", tensor(2, 3, 2), None, Tensor),
    Row(
        "cross_entropy",
        lambda x: tg.cross_entropy(x, tg.Index([2, 0, -1])),
        lambda x: np.log(np.exp(x).sum(1)) - x[[0, 1, 2], [2, 0, 3]],
        (matrix(3, 4),),
        CV,
    ),
    Row(
        "cross_entropy: one label",
        lambda x: tg.cross_entropy(x, 1),
        lambda x: np.log(np.exp(x).sum()) - x[1],
        (row(3),),
        Scalar,
    ),
]
