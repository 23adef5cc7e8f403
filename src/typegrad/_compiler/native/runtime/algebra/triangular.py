"""Solving triangular systems."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..emit import Function
from ..engine import finish_as_glue
from ..module import Module, Routine, piece, round_up
from ..target import host
from ..threads import in_parallel
from ..values import Value, bits_of, llvm_type, vector
from .matrix import Matrix, copy, lanes_for, minimum, spans
from .plans import chunks_worth, parts
from .substitution import fail_unless, panel_width, substitute

_MOST_UNROLLED = 64


@piece
def solve_triangular(
    module: Module,
    dtype: np.dtype[Any],
    batch: int,
    n: int,
    columns: int,
    *,
    lower: bool,
    transposed: bool,
) -> Routine:
    """`i32 (ptr a, ptr b, ptr x, ptr scratch)`: solve `a x = b`, or `a.T x = b`.

    `a` is `[batch, n, n]`, and only one triangle of it is read. `b` and `x` are
    `[batch, n, columns]`. A zero on the diagonal gives FAILED.
    """
    system = _System(llvm_type(dtype), n, columns, lower != transposed, transposed)
    is_tiny = n * n * columns <= _MOST_UNROLLED
    cycles = batch * n * (n / 2 + 30) * parts(columns, lanes_for(system.element))
    if is_tiny or columns == 1:
        f = Function(module, "solve_triangular", "i32", ["ptr"] * 4, inline=is_tiny)
        emit = system.unrolled if is_tiny else system.one_column
        chunks = min(chunks_worth(cycles), batch)
        return Routine(f.finish(in_parallel(f, batch, chunks, f.arguments, emit)))
    f = Function(Module(), "solve_triangular", "i32", ["ptr"] * 4, exported=True)
    units = batch * parts(columns, system.width)
    status = in_parallel(f, units, min(chunks_worth(cycles), units), f.arguments, system.one_panel)
    return Routine(finish_as_glue(f, module, status), system.panel_bytes * host().threads)


class _System(NamedTuple):
    element: str
    n: int
    columns: int
    runs_forward: bool
    transposed: bool

    @property
    def width(self) -> int:
        return panel_width(self.element, self.columns)

    @property
    def panel_bytes(self) -> int:
        return round_up(self.n * self.width * bits_of(self.element) // 8)

    def operands(self, arguments: Sequence[Value], item: Value) -> list[Matrix]:
        """`a`, `b` and `x` as they are stored."""
        widths = self.n, self.columns, self.columns
        matrices = (Matrix(start, self.element, width) for start, width in zip(arguments, widths))
        return [matrix.corner(item * self.n) for matrix in matrices]

    def as_lower(self, arguments: Sequence[Value], item: Value) -> list[Matrix]:
        """Views in which the triangle is a lower one, with the unknowns reversed if need be."""
        a, b, x = self.operands(arguments, item)
        a = a.transposed() if self.transposed else a
        if self.runs_forward:
            return [a, b, x]
        a, b, x = (m.corner(self.n - 1)._replace(row=-m.row) for m in (a, b, x))
        return [a.corner(0, self.n - 1)._replace(column=-a.column), b, x]

    def unrolled(self, f: Function, arguments: Sequence[Value], item: Value, _: Value) -> None:
        a, b, x = self.as_lower(arguments, item)
        solved: dict[tuple[int, int], Value] = {}
        for i in range(self.n):
            *factors, diagonal = (a.load(i, j) for j in range(i + 1))
            fail_unless(diagonal.differs(0))
            for column in range(self.columns):
                rest = b.load(i, column)
                for j, factor in enumerate(factors):
                    rest = f.intrinsic("fmuladd", -factor, solved[j, column], rest)
                solved[i, column] = rest / diagonal
                x.store(solved[i, column], i, column)

    def one_column(self, f: Function, arguments: Sequence[Value], item: Value, _: Value) -> None:
        """Go along the stored rows of `a`: each is an equation, or if transposed an unknown."""
        a, b, x = self.operands(arguments, item)
        n, lanes = self.n, lanes_for(self.element)
        f.copy(x.start, b.start, n * bits_of(self.element) // 8)
        with f.loop(n) as step:
            i = step if self.runs_forward else n - 1 - step
            is_lower = self.runs_forward != self.transposed
            start, stop = (f.integer(0), i) if is_lower else (i + 1, f.integer(n))
            diagonal, rest = a.load(i, i), x.load(i, 0)
            fail_unless(diagonal.differs(0))
            if self.transposed:
                x.store(solved := rest / diagonal, i, 0)
                factor = (-solved).splat(lanes)
                with spans(f, start, stop, lanes) as (j, mask):
                    entries, later = a.load(i, j, lanes, mask), x.load(j, 0, lanes, mask)
                    x.store(f.intrinsic("fmuladd", factor, entries, later), j, 0, mask)
            else:
                known = f.variable(f.constant(vector(self.element, lanes), 0))
                with spans(f, start, stop, lanes) as (j, mask):
                    known.value += a.load(i, j, lanes, mask) * x.load(j, 0, lanes, mask)
                x.store((rest - f.total(known.value)) / diagonal, i, 0)

    def one_panel(
        self, f: Function, arguments: Sequence[Value], unit: Value, worker: Value
    ) -> None:
        width, panels = self.width, parts(self.columns, self.width)
        a, b, x = self.as_lower(arguments, unit // panels)
        panel = Matrix(arguments[3].offset(worker * self.panel_bytes), self.element, width)
        # The last panel is moved left to be full, and keeps only the columns that are its own.
        own, used = unit % panels * width, min(width, self.columns)
        left = minimum(f, own, self.columns - used)
        copy(panel, b.corner(0, left), self.n, used, padded=True)
        substitute(a, panel.start, width, 0, self.n)
        copy(x.corner(0, own), panel.corner(0, own - left), self.n, used - (own - left))
