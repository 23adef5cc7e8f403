"""Decompositions of small matrices in float64, by the routines of LAPACK that NumPy calls too.

So vectors have the signs that they have uncompiled. Larger matrices stay with NumPy, which then
takes no longer, and whose threads SciPy's would compete with.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..emit import Function
from ..module import Module, Routine, piece, round_up
from ..target import host
from ..threads import in_parallel
from ..values import Value
from . import fortran
from .matrix import Matrix, copy
from .plans import chunks_worth
from .substitution import fail_unless

_MOST_ENTRIES = 1024
_ELEMENT = "double"
_WORDS = 8192  # Of each work array, which is more than any of these routines needs.
_ARRAYS = 4

# It gets the outputs for one matrix, a copy of that matrix by columns, and more work arrays.
_Decompose = Callable[..., None]


@piece
def eigh(module: Module, dtype: np.dtype[Any], batch: int, n: int) -> Routine | None:
    """`i32 (ptr a, ptr values, ptr vectors, ptr scratch)`, from the lower triangles."""

    def decompose(values: Matrix, vectors: Matrix, a: Matrix, *work: Value) -> None:
        _call("dsyevd", "V", "L", n, a.start, n, values.start, work[0], _WORDS, work[1], _WORDS)
        copy(vectors, a, n, n)

    return _for_each(module, dtype, batch, [(n, n), (1, n), (n, n)], decompose)


@piece
def svd(module: Module, dtype: np.dtype[Any], batch: int, m: int, n: int) -> Routine | None:
    """`i32 (ptr a, ptr u, ptr s, ptr vh, ptr scratch)` in reduced form, for `m >= n`."""

    def decompose(u: Matrix, s: Matrix, vh: Matrix, a: Matrix, *work: Value) -> None:
        with a.start.function.loop(m * n) as i:
            fail_unless(abs(a.load(i, 0)) < np.inf)
        left, right = _by_columns(work[0], m), _by_columns(work[0].offset(m * n, _ELEMENT), n)
        factors = s.start, left.start, m, right.start, n
        _call("dgesdd", "S", m, n, a.start, m, *factors, work[1], _WORDS, work[2])
        copy(u, left, m, n)
        copy(vh, right, n, n)

    return _for_each(module, dtype, batch, [(m, n), (m, n), (1, n), (n, n)], decompose)


@piece
def qr(module: Module, dtype: np.dtype[Any], batch: int, m: int, n: int) -> Routine | None:
    """`i32 (ptr a, ptr q, ptr r, ptr scratch)` in reduced form, for `m >= n`."""

    def decompose(q: Matrix, r: Matrix, a: Matrix, scales: Value, work: Value, _: Value) -> None:
        f = work.function
        _call("dgeqrf", m, n, a.start, m, scales, work, _WORDS)
        with f.loop(n) as i, f.loop(n) as j:
            r.store((i <= j).select(a.load(i, j), 0), i, j)
        _call("dorgqr", m, n, n, a.start, m, scales, work, _WORDS)
        copy(q, a, m, n)

    return _for_each(module, dtype, batch, [(m, n), (m, n), (n, n)], decompose)


def _for_each(
    module: Module,
    dtype: np.dtype[Any],
    batch: int,
    shapes: Sequence[tuple[int, int]],
    decompose: _Decompose,
) -> Routine | None:
    """A routine on stacks of matrices of these shapes, the first of which is its input."""
    m, n = shapes[0]
    if dtype != np.float64 or not 0 < m * n <= _MOST_ENTRIES:
        return None
    size = round_up(_ARRAYS * _WORDS * dtype.itemsize)

    def one(f: Function, arguments: Sequence[Value], item: Value, worker: Value) -> None:
        given, *results = (
            Matrix(start, _ELEMENT, columns).corner(item * rows)
            for start, (rows, columns) in zip(arguments, shapes)
        )
        scratch = arguments[-1].offset(worker * size)
        first, *work = (scratch.offset(i * _WORDS, _ELEMENT) for i in range(_ARRAYS))
        a = _by_columns(first, m)
        copy(a.transposed(), given.transposed(), n, m)
        decompose(*results, a, *work)

    f = Function(module, "lapack", "i32", ["ptr"] * (len(shapes) + 1))
    chunks = min(chunks_worth(batch * (2000 + 20 * m * n * n)), batch)
    name = f.finish(in_parallel(f, batch, chunks, f.arguments, one))
    return Routine(name, size * (host().threads if chunks > 1 else 1))


def _by_columns(start: Value, rows: int) -> Matrix:
    return Matrix(start, _ELEMENT, 1, rows)


def _call(name: str, *arguments: str | int | Value) -> None:
    """Emit a call, and fail unless the status that LAPACK puts in one more argument is 0."""
    f = next(x.function for x in arguments if isinstance(x, Value))
    info = f.pack([f.constant("i32", 0)])
    fortran.call(f, "lapack", name, *arguments, info)
    fail_unless(f.load("i32", info).equals(0))
