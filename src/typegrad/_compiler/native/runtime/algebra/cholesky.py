"""The Cholesky factorisation."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..emit import Function
from ..engine import finish_as_glue
from ..module import Module, Routine, piece, round_up
from ..target import host
from ..threads import Body, in_parallel
from ..values import Operand, Value, bits_of, llvm_type
from .matrix import Matrix, copy, lanes_for, minimum
from .plans import chunks_worth, parts
from .substitution import fail_unless, panel_width, substitute

_LARGEST_UNROLLED = 5
_SMALLEST_SHARED = 160  # From this size on, threads share the work on one matrix.


@piece
def cholesky(module: Module, dtype: np.dtype[Any], batch: int, n: int) -> Routine:
    """`i32 (ptr a, ptr lower, ptr scratch)` on `[batch, n, n]`, reading `a`'s lower triangle.

    A matrix that is not positive definite gives FAILED.
    """
    problem = _Problem(llvm_type(dtype), n, is_shared=n >= _SMALLEST_SHARED)
    cycles = batch * n * (n * n / 6 / lanes_for(problem.element) + n + 30)
    chunks = 1 if problem.is_shared else min(chunks_worth(cycles), batch)
    if n <= _LARGEST_UNROLLED:
        f = Function(module, "cholesky", "i32", ["ptr"] * 3, inline=True)
        return Routine(f.finish(in_parallel(f, batch, chunks, f.arguments, problem.unrolled)))
    f = Function(Module(), "cholesky", "i32", ["ptr"] * 3, exported=True)
    status = in_parallel(f, batch, chunks, f.arguments, problem.blocked)
    threads = host().threads if chunks > 1 else 1
    return Routine(finish_as_glue(f, module, status), problem.scratch * threads)


class _Problem(NamedTuple):
    """The transposed factor is built in panels, each the solution of a system in earlier ones."""

    element: str
    n: int
    is_shared: bool

    @property
    def width(self) -> int:
        return panel_width(self.element, self.n)

    @property
    def panels(self) -> int:
        return parts(self.n, self.width)

    @property
    def scratch(self) -> int:
        return round_up(self._bytes(self.width**2 * self.panels * (self.panels + 1) // 2))

    def unrolled(self, f: Function, arguments: Sequence[Value], item: Value, _: Value) -> None:
        a, lower = (Matrix(x, self.element, self.n).corner(item * self.n) for x in arguments[:2])
        factor: dict[tuple[int, int], Value] = {}
        for i, j in np.ndindex(self.n, self.n):
            if j > i:
                lower.store(f.constant(self.element, 0), i, j)
                continue
            rest = a.load(i, j)
            for p in range(j):
                rest = f.intrinsic("fmuladd", -factor[i, p], factor[j, p], rest)
            if i == j:
                fail_unless(rest > 0)
            factor[i, j] = f.intrinsic("sqrt", rest) if i == j else rest / factor[j, j]
            lower.store(factor[i, j], i, j)

    def blocked(self, f: Function, arguments: Sequence[Value], item: Value, worker: Value) -> None:
        a, lower = (x.offset(item * self.n**2, self.element) for x in arguments[:2])
        scratch = arguments[2].offset(worker * self.scratch)
        last = self._panel(scratch, self.panels - 1)
        f.clear(last.start, self._bytes(self.n * self.width))  # It may have unused columns.
        self._each(f, self.panels, [a, scratch], self._load)
        with f.loop(self.panels) as step:
            self._solve_rows(f, scratch, step, step, factors=True)
            if self.panels > 1:
                self._each(f, self.panels - 1 - step, [scratch, step], self._solve_later)
        self._each(f, self.panels, [lower, scratch], self._store)

    def _each(self, f: Function, count: Operand, shared: Sequence[Value], emit: Body) -> None:
        f.leave_on(in_parallel(f, count, None if self.is_shared else 1, shared, emit))

    def _load(self, f: Function, shared: Sequence[Value], number: Value, _: Value) -> None:
        first, stop = self._range(f, number)
        rows = Matrix(shared[0], self.element, self.n).corner(first)
        copy(self._panel(shared[1], number), rows.transposed(), stop, stop - first)

    def _solve_later(self, f: Function, shared: Sequence[Value], later: Value, _: Value) -> None:
        scratch, step = shared
        self._solve_rows(f, scratch, step, step + 1 + later, factors=False)

    def _solve_rows(
        self, f: Function, scratch: Value, step: Value, number: Value, factors: bool
    ) -> None:
        """Solve the rows of panel `number` that cross the diagonal in panel `step`."""
        first, stop = self._range(f, step)
        lower = self._panel(scratch, step).transposed().corner(-first)
        panel = self._panel(scratch, number).start
        substitute(lower, panel, self.width, first, stop, factors=factors)

    def _store(self, f: Function, shared: Sequence[Value], number: Value, _: Value) -> None:
        first, stop = self._range(f, number)
        lower = Matrix(shared[0], self.element, self.n)
        copy(lower.corner(first), self._panel(shared[1], number).transposed(), stop - first, stop)
        with f.loop(stop, first) as i:
            f.clear(lower.at(i, i + 1), self._bytes(1) * (self.n - 1 - i))

    def _range(self, f: Function, number: Value) -> tuple[Value, Operand]:
        return number * self.width, minimum(f, (number + 1) * self.width, self.n)

    def _panel(self, scratch: Value, number: Operand) -> Matrix:
        """Each panel ends at the diagonal, so it is one square longer than the one before."""
        squares = number * (number + 1) // 2
        return Matrix(
            scratch.offset(squares * self.width**2, self.element), self.element, self.width
        )

    def _bytes(self, elements: int) -> int:
        return elements * bits_of(self.element) // 8
