"""Linear algebra, with NumPy's names and defaults, or else SciPy's.

A `Tensor` is a stack of matrices in its last two axes.
"""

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
    "SlogdetResult",
    "cho_solve",
    "cholesky",
    "det",
    "inv",
    "slogdet",
    "solve",
    "solve_triangular",
]
