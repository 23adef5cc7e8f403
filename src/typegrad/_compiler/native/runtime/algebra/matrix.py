"""Strided matrices in generated code, and copies between their layouts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from ..emit import Function
from ..engine import shared
from ..module import Module
from ..target import host
from ..values import Operand, Value, bits_of, vector

_WIDEST_TRANSPOSE = 8


def lanes_for(element: str) -> int:
    """How many elements fill a vector register."""
    return host().vector_bytes * 8 // bits_of(element)


def minimum(f: Function, a: Operand, b: Operand) -> Operand:
    """The lesser of two counts, which stays a plain number if both are."""
    if isinstance(a, Value) or isinstance(b, Value):
        return f.intrinsic("smin", f.integer(a), b)
    return min(a, b)


class Matrix(NamedTuple):
    """Where a matrix starts, and the distances between its rows and its columns in elements."""

    start: Value
    element: str
    row: Operand
    column: Operand = 1

    def at(self, i: Operand, j: Operand = 0) -> Value:
        """The address of an entry."""
        return self.start.offset(i * self.row + j * self.column, self.element)

    def corner(self, i: Operand, j: Operand = 0) -> Self:
        """The part whose first entry is (i, j)."""
        return self._replace(start=self.at(i, j))

    def transposed(self) -> Self:
        """The same memory with rows and columns exchanged."""
        return self._replace(row=self.column, column=self.row)

    def load(self, i: Operand, j: Operand, lanes: int = 1, mask: Value | None = None) -> Value:
        """An entry, and with more lanes the ones that follow it in memory."""
        return self.start.function.load(vector(self.element, lanes), self.at(i, j), mask)

    def store(self, value: Value, i: Operand, j: Operand, mask: Value | None = None) -> None:
        """Write an entry, or a vector from it onwards."""
        f, target = self.start.function, self.at(i, j)
        if mask is None or host().has_avx512:
            f.store(value, target, mask)
            return
        is_partial = f.any(~mask)  # A masked store can take ten times as long as a plain one.
        with f.when(is_partial):
            f.store(value, target, mask)
        with f.when(~is_partial):
            f.store(value, target)


@contextmanager
def spans(
    f: Function, start: Operand, stop: Operand, lanes: int
) -> Iterator[tuple[Value, Value | None]]:
    """Emit a loop over a range by vectors, giving each one's position and mask."""
    with f.loop(stop, start, lanes) as j:
        yield j, f.first_lanes(stop - j, lanes)


def copy(
    target: Matrix, source: Matrix, rows: Operand, columns: Operand, *, padded: bool = False
) -> None:
    """Emit a copy into a matrix with contiguous rows.

    With `padded`, each row is filled up to a whole vector with numbers that are harmless to
    compute with.
    """
    run_copy(copier(target.start.function.module, source, padded), target, source, rows, columns)


def copier(module: Module, source: Matrix, padded: bool) -> str:
    """The function that copies from this layout."""
    if _is_one(source.column):
        return _copy_rows(module, source.element, padded)
    if _is_one(source.row):
        return _copy_transposed(module, source.element, padded)
    return _copy_entries(module, source.element, padded)


def run_copy(name: str, target: Matrix, source: Matrix, rows: Operand, columns: Operand) -> None:
    """Emit a call of a `copier`."""
    layouts = target.start, target.row, source.start, source.row, source.column
    target.start.function.call("void", name, *layouts, rows, columns)


def _is_one(stride: Operand) -> bool:
    return not isinstance(stride, Value) and stride == 1


def _start_copy(module: Module, element: str) -> tuple[Function, Matrix, Matrix, Value, Value]:
    f = Function(module, "copy", "void", ["ptr", "i64", "ptr", *["i64"] * 4], exported=True)
    target, target_row, source, source_row, source_column, rows, columns = f.arguments
    matrices = (
        Matrix(target, element, target_row),
        Matrix(source, element, source_row, source_column),
    )
    return f, *matrices, rows, columns


def _padded_width(columns: Value, element: str) -> Value:
    lanes = lanes_for(element)
    return (columns + (lanes - 1)) & -lanes


@shared
def _copy_rows(module: Module, element: str, padded: bool) -> str:
    f, target, source, rows, columns = _start_copy(module, element)
    lanes, source = lanes_for(element), source._replace(column=1)
    whole = columns & -lanes
    mask = f.first_lanes(columns - whole, lanes)
    with f.loop(rows) as i:
        with f.loop(whole, step=lanes) as j:
            target.store(source.load(i, j, lanes), i, j)
        with f.when(whole < columns):
            target.store(source.load(i, whole, lanes, mask), i, whole, None if padded else mask)
    return f.finish()


@shared
def _copy_entries(module: Module, element: str, padded: bool) -> str:
    f, target, source, rows, columns = _start_copy(module, element)
    with f.loop(rows) as i, f.loop(_padded_width(columns, element) if padded else columns) as j:
        target.store(source.load(i, minimum(f, j, columns - 1)), i, j)
    return f.finish()


@shared
def _copy_transposed(module: Module, element: str, padded: bool) -> str:
    """Square blocks turned in registers. Past an edge, the last row or column is repeated."""
    f, target, source, rows, columns = _start_copy(module, element)
    size, source = min(lanes_for(element), _WIDEST_TRANSPOSE), source._replace(row=1)
    with f.loop(_padded_width(columns, element) if padded else columns, step=size) as j:
        starts = [source.corner(0, minimum(f, j + t, columns - 1)) for t in range(size)]
        in_width = None if padded else f.first_lanes(columns - j, size)
        with f.loop(rows, step=size) as i:
            in_height = f.first_lanes(rows - i, size)
            block = _transpose(f, [start.load(i, 0, size, in_height) for start in starts])
            for t in reversed(range(size)):  # Backwards, so that the true last row is written last.
                target.store(block[t], minimum(f, i + t, rows - 1), j, in_width)
    return f.finish()


def _transpose(f: Function, block: list[Value]) -> list[Value]:
    """Interleaving the first half with the second, log2(size) times, transposes a square."""
    size = len(block)
    half = size // 2
    order = [lane + side for lane in range(half) for side in (0, size)]
    orders = order, [lane + half for lane in order]
    rows = [f.variable(row) for row in block]
    with f.loop(size.bit_length() - 1):  # Unrolled, LLVM spends long on simplifying the chain.
        old = [row.value for row in rows]
        for t, row in enumerate(rows):
            row.value = old[t // 2].shuffle(orders[t % 2], old[t // 2 + half])
    return [row.value for row in rows]
