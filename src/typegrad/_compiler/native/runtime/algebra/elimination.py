"""Small general matrices, by Gaussian elimination with partial pivoting."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..emit import Function
from ..engine import shared
from ..maths import elementwise
from ..module import Module, Routine, piece, round_up
from ..target import host
from ..threads import in_parallel
from ..values import Operand, Value, llvm_type
from .matrix import Matrix, copy, lanes_for, minimum
from .plans import chunks_worth
from .substitution import fail_unless

_LARGEST_SYSTEM_BYTES = 1 << 22  # Beyond this, LAPACK's blocked method wins.


@piece
def solve(module: Module, dtype: np.dtype[Any], batch: int, n: int, columns: int) -> Routine | None:
    """`i32 (ptr a, ptr b, ptr x, ptr scratch)`: solve `a x = b`, or None if it is too large.

    `a` is `[batch, n, n]`, and `b` and `x` are `[batch, n, columns]`. A singular matrix gives
    FAILED.
    """
    shape = _Shape(np.dtype(dtype), n, columns)

    def solve_one(f: Function, arrays: Sequence[Value], item: Value, system: Matrix) -> None:
        b, x = (Matrix(start, system.element, columns).corner(item * n) for start in arrays)
        sides = system.corner(0, shape.middle)
        copy(sides, b, n, columns, padded=True)
        fail_unless(shape.eliminate(f, system).differs(0))
        _substitute_backwards(f, system, n, shape.middle, shape.width)
        copy(x, sides, n, columns)

    return shape.for_each_matrix(module, batch, 2, solve_one)


@piece
def lu(module: Module, dtype: np.dtype[Any], batch: int, n: int) -> Routine | None:
    """`i32 (ptr a, ptr lower, ptr upper, ptr order, ptr back, ptr scratch)`, unless too large.

    `a[order] = lower @ upper`, where what lies below the diagonal of `upper` means nothing, and
    `back` undoes the order. A singular matrix leaves a zero on that diagonal.
    """
    shape = _Shape(np.dtype(dtype), n, 0)

    def factor(f: Function, arrays: Sequence[Value], item: Value, system: Matrix) -> None:
        lower, upper = (Matrix(start, system.element, n).corner(item * n) for start in arrays[:2])
        order, back = (Matrix(start, "i64", 1).corner(item * n) for start in arrays[2:])
        with f.loop(n) as i:
            order.store(i, i, 0)
        shape.eliminate(f, system, order.start)
        copy(upper, system, n, n)
        f.clear(lower.start, n * n * shape.dtype.itemsize)
        with f.loop(n) as i:
            copy(lower.corner(i), system.corner(i), 1, i)
            lower.store(f.constant(lower.element, 1), i, i)
            back.store(i, order.load(i, 0), 0)

    return shape.for_each_matrix(module, batch, 4, factor)


@piece
def slogdet(module: Module, dtype: np.dtype[Any], batch: int, n: int) -> Routine | None:
    """`i32 (ptr a, ptr sign, ptr logarithm, ptr scratch)` on `[batch, n, n]`, unless too large."""
    shape = _Shape(np.dtype(dtype), n, 0)

    def measure(f: Function, arrays: Sequence[Value], item: Value, system: Matrix) -> None:
        for array, result in zip(arrays, shape.log_determinant(f, system)):
            f.store(result, array.offset(item, system.element))

    return shape.for_each_matrix(module, batch, 2, measure)


@piece
def det(module: Module, dtype: np.dtype[Any], batch: int, n: int) -> Routine | None:
    """`i32 (ptr a, ptr determinant, ptr scratch)` on `[batch, n, n]`, unless too large."""
    shape = _Shape(np.dtype(dtype), n, 0)

    def measure(f: Function, arrays: Sequence[Value], item: Value, system: Matrix) -> None:
        sign, logarithm = shape.log_determinant(f, system)  # A product could overflow on its way.
        f.store(sign * shape.apply("exp", logarithm), arrays[0].offset(item, system.element))

    return shape.for_each_matrix(module, batch, 1, measure)


class _Shape(NamedTuple):
    """A system in scratch memory: each row of the matrix, and then its right-hand sides."""

    dtype: np.dtype[Any]
    n: int
    columns: int

    @property
    def middle(self) -> int:
        return round_up(self.n, host().lanes(self.dtype))

    @property
    def width(self) -> int:
        return self.middle + round_up(self.columns, host().lanes(self.dtype))

    def for_each_matrix(
        self,
        module: Module,
        batch: int,
        array_count: int,
        emit: Callable[[Function, Sequence[Value], Value, Matrix], None],
    ) -> Routine | None:
        """A routine on matrices and so many more arrays. `emit` gets a copy of one matrix."""
        n, element = self.n, llvm_type(self.dtype)
        size = round_up(n * self.width * self.dtype.itemsize)
        if size > _LARGEST_SYSTEM_BYTES:
            return None

        def one(f: Function, arguments: Sequence[Value], item: Value, worker: Value) -> None:
            matrices, *arrays, scratch = arguments
            system = Matrix(scratch.offset(worker * size), element, self.width)
            copy(system, Matrix(matrices, element, n).corner(item * n), n, n, padded=True)
            emit(f, arrays, item, system)

        f = Function(module, "elimination", "i32", ["ptr"] * (array_count + 2))
        chunks = min(chunks_worth(batch * n * n * (self.width / lanes_for(element) + 8)), batch)
        name = f.finish(in_parallel(f, batch, chunks, f.arguments, one))
        return Routine(name, size * host().threads)

    def eliminate(self, f: Function, system: Matrix, *order: Value) -> Value:
        name = _eliminate(f.module, system.element, bool(order))
        return f.call(system.element, name, system.start, self.n, self.width, *order)

    def log_determinant(self, f: Function, system: Matrix) -> tuple[Value, Value]:
        sign = self.eliminate(f, system)
        logarithm = f.variable(sign.like(0))
        with f.loop(self.n) as i:
            logarithm.value += self.apply("log", abs(system.load(i, i)))
        return sign, sign.equals(0).select(-np.inf, logarithm.value)

    def apply(self, name: str, x: Value) -> Value:
        callee = elementwise(x.function.module, name, self.dtype, 1)
        assert callee is not None
        return x.function.call(x.type, callee, x)


@shared
def _eliminate(module: Module, element: str, keeps_order: bool) -> str:
    """`T (ptr system, i64 n, i64 width)`: make it triangular, giving its determinant's sign.

    The work stops at a pivot of zero. With `keeps_order`, one more pointer gives a number for each
    row, which moves with it, as do the multipliers that are left below the diagonal.
    """
    parameters = ["ptr", "i64", "i64", *["ptr"] * keeps_order]
    f = Function(module, "eliminate", element, parameters, exported=True)
    memory, n, width, *order = f.arguments
    system, lanes = Matrix(memory, element, width), lanes_for(element)
    sign = f.variable(f.constant(element, 1))
    with f.loop(n, 0, lanes) as start:
        # A panel is one vector wide. The columns after it then take all of its rows in one pass.
        stop, rest = minimum(f, start + lanes, n), start + lanes
        with f.loop(stop, start) as i:
            best = _largest_below(system, i, n)
            pivot = system.load(best, i)
            with f.when(pivot.equals(0), rarely=True):
                f.leave(0)
            sign.value = (best.differs(i) ^ (pivot < 0)).select(-sign.value, sign.value)
            with f.loop(width, 0 if order else start, lanes) as j:
                _exchange(system, i, best, j, lanes)
            if order:
                _exchange(Matrix(order[0], "i64", 1), i, best, 0)
            columns, place = f.lane_numbers(lanes), (i - start).splat(lanes)
            pivots = system.load(i, start, lanes)
            with f.loop(n, i + 1) as row:
                old, factor = system.load(row, start, lanes), system.load(row, i) / pivot
                new = f.intrinsic("fmuladd", (-factor).splat(lanes), pivots, old)
                kept = columns.equals(place).select(factor.splat(lanes), old)
                system.store((columns > place).select(new, kept), row, start)
        with f.loop(stop, start + 1) as row, f.loop(row, start) as i:
            _subtract_rows(system, row, [i], rest, width)
        with f.loop(n, rest) as row:
            _subtract_rows(system, row, [start + k for k in range(lanes)], rest, width)
    return f.finish(sign.value)


def _largest_below(system: Matrix, i: Value, n: Value) -> Value:
    """The row of the pivot in column `i`. A NaN wins."""
    f = i.function
    best, largest = f.variable(i), f.variable(abs(system.load(i, i)))
    with f.loop(n, i + 1) as row:
        size = abs(system.load(row, i))
        is_better = (size > largest.value) | size.differs(size)
        best.value = is_better.select(row, best.value)
        largest.value = is_better.select(size, largest.value)
    return best.value


def _exchange(matrix: Matrix, row: Value, other: Value, column: Operand, lanes: int = 1) -> None:
    first, second = matrix.load(row, column, lanes), matrix.load(other, column, lanes)
    matrix.store(first, other, column)
    matrix.store(second, row, column)


def _substitute_backwards(f: Function, system: Matrix, n: int, middle: int, width: int) -> None:
    lanes = lanes_for(system.element)
    with f.loop(n) as step:
        i = n - 1 - step
        pivot = system.load(i, i).splat(lanes)
        with f.loop(width, middle, lanes) as j:
            system.store(system.load(i, j, lanes) / pivot, i, j)
        with f.loop(i) as row:
            _subtract_rows(system, row, [i], middle, width)


def _subtract_rows(
    system: Matrix, target: Value, sources: Sequence[Value], start: Operand, stop: Operand
) -> None:
    """Between two columns, subtract each source `i` times the entry `(target, i)`."""
    f, lanes = target.function, lanes_for(system.element)
    factors = [(-system.load(target, i)).splat(lanes) for i in sources]
    with f.loop(stop, start, lanes) as j:
        rest = system.load(target, j, lanes)
        for i, factor in zip(sources, factors):
            rest = f.intrinsic("fmuladd", factor, system.load(i, j, lanes), rest)
        system.store(rest, target, j)
