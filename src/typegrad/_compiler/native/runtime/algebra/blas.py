"""Large products through SciPy's BLAS, on processors where it beats our own loops.

With 256-bit vectors or wider, ours are as fast, and need neither SciPy's import nor a second
pool of threads. Narrower processors often have a matrix unit that only their BLAS can reach.
"""

from ..emit import Function
from ..target import host
from . import fortran
from .matrix import Matrix
from .plans import Product, Strides

_LEAST_WORK = 1 << 24
_LARGEST_INT = (1 << 31) - 1


def suits(product: Product) -> bool:
    """Whether BLAS is the better choice, and can take these strides."""
    m, n, k = product.m, product.n, product.k
    layouts = _layout(product.a, m, k), _layout(product.b, k, n), _layout(product.c, m, n)
    is_large = m * n * k >= _LEAST_WORK and min(m, n, k) >= 16
    is_wanted = host().vector_bytes < 32 and is_large and not product.serial
    is_plain = None not in layouts and product.c[1] == 1 and not product.measures_distance
    return is_wanted and is_plain


def gemm(f: Function, product: Product, a: Matrix, b: Matrix, c: Matrix) -> None:
    """Emit `c += a @ b`. BLAS counts by columns, so it is given the transposed product."""
    name = "dgemm" if c.element == "double" else "sgemm"
    m, n, k = product.m, product.n, product.k
    a_layout, b_layout = _layout(product.a, m, k), _layout(product.b, k, n)
    assert a_layout and b_layout
    (a_flag, a_step), (b_flag, b_step) = a_layout, b_layout
    one = f.pack([f.constant(c.element, 1)])
    operands = one, b.start, b_step, a.start, a_step, one, c.start, product.c[0]
    fortran.call(f, "blas", name, b_flag, a_flag, n, m, k, *operands)


def _layout(strides: Strides, rows: int, columns: int) -> tuple[str, int] | None:
    """BLAS's transposition flag and leading dimension, if it has them for these strides."""
    if strides[1] == 1 and columns <= strides[0] and max(rows, strides[0]) <= _LARGEST_INT:
        return "N", strides[0]
    if strides[0] == 1 and rows <= strides[1] and max(columns, strides[1]) <= _LARGEST_INT:
        return "T", strides[1]
    return None
