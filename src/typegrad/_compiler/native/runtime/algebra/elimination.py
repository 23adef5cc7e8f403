"""Solving small general systems by Gaussian elimination with partial pivoting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..emit import Function
from ..module import Kernel, Module, piece, round_up
from ..target import host
from ..threads import in_parallel
from ..values import Value, llvm_type
from .matrix import Matrix, copy, lanes_for
from .plans import chunks_worth
from .substitution import fail_unless

_LARGEST_SYSTEM_BYTES = 1 << 18  # Beyond this, LAPACK's blocked method wins.


@piece
def solve(module: Module, dtype: np.dtype[Any], batch: int, n: int, columns: int) -> Kernel | None:
    """`i32 (ptr a, ptr b, ptr x, ptr scratch)`: solve `a x = b`, or None if it is too large.

    `a` is `[batch, n, n]`, and `b` and `x` are `[batch, n, columns]`. A singular matrix gives
    FAILED.
    """
    element = llvm_type(dtype)
    lanes = lanes_for(element)
    middle = round_up(n, lanes)  # Where the right-hand sides start in a row of the system.
    width = middle + round_up(columns, lanes)
    size = round_up(n * width * np.dtype(dtype).itemsize)
    if size > _LARGEST_SYSTEM_BYTES:
        return None

    def solve_one(f: Function, arguments: Sequence[Value], item: Value, worker: Value) -> None:
        a, b, x = (
            Matrix(start, element, stride).corner(item * n)
            for start, stride in zip(arguments, (n, columns, columns))
        )
        system = Matrix(arguments[3].offset(worker * size), element, width)
        copy(system, a, n, n, padded=True)
        copy(system.corner(0, middle), b, n, columns, padded=True)
        _eliminate(f, system, n, width)
        _substitute_backwards(f, system, n, middle, width)
        copy(x, system.corner(0, middle), n, columns)

    f = Function(module, "solve", "i32", ["ptr"] * 4)
    chunks = min(chunks_worth(batch * n * n * (width / lanes + 8)), batch)
    name = f.finish(in_parallel(f, batch, chunks, f.arguments, solve_one))
    return Kernel(name, size * host().threads)


def _eliminate(f: Function, system: Matrix, n: int, width: int) -> None:
    """Make the system upper triangular. What is left below the diagonal is never read again."""
    lanes = lanes_for(system.element)
    with f.loop(n) as i:
        best, largest = f.variable(i), f.variable(abs(system.load(i, i)))
        with f.loop(n, i + 1) as row:
            size = abs(system.load(row, i))
            is_better = size > largest.value
            best.value = is_better.select(row, best.value)
            largest.value = is_better.select(size, largest.value)
        fail_unless(largest.value > 0)
        pivot, start = system.load(best.value, i), i & -lanes
        with f.loop(width, start, lanes) as j:
            upper, lower = system.load(i, j, lanes), system.load(best.value, j, lanes)
            system.store(upper, best.value, j)
            system.store(lower, i, j)
        with f.loop(n, i + 1) as row:
            _subtract_row(f, system, row, i, system.load(row, i) / pivot, start, width)


def _substitute_backwards(f: Function, system: Matrix, n: int, middle: int, width: int) -> None:
    lanes = lanes_for(system.element)
    with f.loop(n) as step:
        i = n - 1 - step
        pivot = system.load(i, i).splat(lanes)
        with f.loop(width, middle, lanes) as j:
            system.store(system.load(i, j, lanes) / pivot, i, j)
        with f.loop(i) as row:
            _subtract_row(f, system, row, i, system.load(row, i), middle, width)


def _subtract_row(
    f: Function,
    system: Matrix,
    target: Value,
    source: Value,
    factor: Value,
    start: Value | int,
    stop: int,
) -> None:
    lanes = lanes_for(system.element)
    factors = (-factor).splat(lanes)
    with f.loop(stop, start, lanes) as j:
        terms = system.load(source, j, lanes), system.load(target, j, lanes)
        system.store(f.intrinsic("fmuladd", factors, *terms), target, j)
