"""Linear algebra, with NumPy's names and defaults, or else SciPy's.

A `Tensor` is a stack of matrices in its last two axes.
"""

from typegrad._functions.decompositions import (
    EighResult,
    LstsqResult,
    QRResult,
    SVDResult,
    eigh,
    eigvalsh,
    expm,
    lstsq,
    matrix_power,
    pinv,
    qr,
    svd,
    svdvals,
)
from typegrad._functions.norms import norm
from typegrad._functions.systems import (
    SlogdetResult,
    cho_solve,
    cholesky,
    det,
    inv,
    slogdet,
    solve,
    solve_triangular,
)

__all__ = [
    "EighResult",
    "LstsqResult",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "cho_solve",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "expm",
    "inv",
    "lstsq",
    "matrix_power",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
]
