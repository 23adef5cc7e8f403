"""Operations that are matrix products in disguise."""

from typing import Any

import numpy as np

from ..emit import Function
from ..module import Module, Routine, piece, round_up
from ..values import Value, bits_of, llvm_type
from .matrix import Matrix
from .plans import Batch, Product
from .products import matmul


@piece
def squared_distances(
    module: Module, dtype: np.dtype[Any], batch: int, m: int, n: int, coordinates: int
) -> Routine:
    """`i32 (ptr x, ptr y, ptr distances, ptr scratch)` between the rows of `x` and of `y`.

    `x` is `[batch, m, coordinates]` and `y` is `[batch, n, coordinates]`.
    """
    strides = (coordinates, 1), (1, coordinates), (n, 1)
    axes = (Batch(batch, m * coordinates, n * coordinates, m * n),)
    product = Product(dtype, m, n, coordinates, *strides, batch=axes, measures_distance=True)
    f = Function(module, "squared_distances", "i32", ["ptr"] * 4, inline=True)
    scratch = _multiply(f, product, *f.arguments)
    return Routine(f.finish(0), scratch)


@piece
def convolve(
    module: Module, dtype: np.dtype[Any], batch: int, n: int, m: int, *, full: bool
) -> Routine:
    """`i32 (ptr a, ptr b, ptr result, ptr scratch)`: NumPy's "full" or "valid" convolution.

    `a` is `[batch, n]` and `b` is `[batch, m]`. The windows of the longer one are the columns of
    a matrix whose strides are both 1. A full convolution pads it with zeros, which only finite
    weights may meet.
    """
    element, size = llvm_type(dtype), np.dtype(dtype).itemsize
    f = Function(module, "convolve", "i32", ["ptr"] * 4)
    long, short, result, scratch = f.arguments
    if n < m:
        long, short, n, m = short, long, m, n
    given, flipped = Matrix(short, element, m), Matrix(scratch, element, m)
    with f.loop(batch) as item, f.loop(m) as j:
        flipped.store(weight := given.load(item, m - 1 - j), item, j)
        if full:
            with f.when(~(abs(weight) < np.inf), rarely=True):
                _convolve_plainly(Matrix(long, element, n), given, result, batch)
                f.leave(0)
    used = round_up(batch * m * size)
    if full:
        padded = Matrix(scratch.offset(used), element, n + 2 * (m - 1))
        with f.loop(batch) as item:
            f.clear(padded.at(item), (m - 1) * size)
            f.copy(padded.at(item, m - 1), long.offset(item * n, element), n * size)
            f.clear(padded.at(item, m - 1 + n), (m - 1) * size)
        long, n = padded.start, n + 2 * (m - 1)
        used += round_up(batch * n * size)
    count = n - m + 1
    product = Product(
        dtype, 1, count, m, (m, 1), (1, 1), (count, 1), batch=(Batch(batch, m, n, count),)
    )
    used += _multiply(f, product, scratch, long, result, scratch.offset(used))
    return Routine(f.finish(0), used)


def _convolve_plainly(a: Matrix, b: Matrix, result: Value, batch: int) -> None:
    """Emit the full convolutions of the rows of two dense matrices, term by term."""
    f, sums = result.function, Matrix(result, a.element, a.row + b.row - 1)
    f.clear(result, batch * sums.row * (bits_of(a.element) // 8))
    with f.loop(batch) as item, f.loop(a.row) as i, f.loop(b.row) as j:
        sums.store(sums.load(item, i + j) + a.load(item, i) * b.load(item, j), item, i + j)


def _multiply(f: Function, product: Product, a: Value, b: Value, c: Value, scratch: Value) -> int:
    routine = matmul(f.module, product)
    f.call("void", routine.name, a, b, c, scratch)
    return routine.scratch
