"""Forward substitution in a panel: a dense strip of columns, a few vectors wide."""

from typegrad._compiler.status import FAILED

from ..emit import Function
from ..engine import shared
from ..module import Module
from ..values import Operand, Value
from . import tiles
from .matrix import Matrix, lanes_for, minimum
from .plans import even_size, parts

_WIDEST = 3


def panel_width(element: str, columns: int) -> int:
    """The width of the panels that share out so many columns."""
    lanes = lanes_for(element)
    return even_size(parts(columns, lanes), _WIDEST) * lanes


def fail_unless(condition: Value) -> None:
    """Emit the end of a routine whose matrix is singular or not positive definite."""
    f = condition.function
    with f.when(~condition, rarely=True):
        f.leave(FAILED)


def substitute(
    lower: Matrix, panel: Value, width: int, first: Operand, stop: Operand, *, factors: bool = False
) -> None:
    """Emit the solving of rows `first` to `stop` in place, given that earlier rows are solved.

    With `factors`, the triangle is a transposed view of the panel itself, so each diagonal entry
    arrives squared. That is Cholesky's method.
    """
    f = panel.function
    name = _substitute(f.module, lower.element, width, factors)
    f.leave_on(f.call("i32", name, lower.start, lower.row, lower.column, panel, first, stop))


@shared
def _substitute(module: Module, element: str, width: int, factors: bool) -> str:
    f = Function(
        module, "substitute", "i32", ["ptr", "i64", "i64", "ptr", "i64", "i64"], exported=True
    )
    start, row_stride, column_stride, panel_start, first, stop = f.arguments
    lower = Matrix(start, element, row_stride, column_stride)
    panel = Matrix(panel_start, element, width)
    lanes = lanes_for(element)
    offsets = range(0, width, lanes)
    height = tiles.tile_height(len(offsets))
    with f.loop(stop, first, height) as top:
        rows, block = minimum(f, stop - top, height), panel.corner(top)
        with f.when(top > 0):
            subtracting = f.integer(1), f.constant(element, -1)
            update = tiles.Update(rows, width, top, lower.corner(top), panel, block, *subtracting)
            update.call(tiles.panel(module, element, height, len(offsets), False))
        with f.loop(top + rows, top) as i:
            row = [f.variable(panel.load(i, offset, lanes)) for offset in offsets]
            diagonal = f.variable(lower.load(i, i))
            with f.loop(i, top) as j:
                entry = lower.load(i, j)
                factor = (-entry).splat(lanes)
                for part, offset in zip(row, offsets):
                    solved = panel.load(j, offset, lanes)
                    part.value = f.intrinsic("fmuladd", factor, solved, part.value)
                if factors:
                    diagonal.value = f.intrinsic("fmuladd", -entry, entry, diagonal.value)
            pivot = diagonal.value
            fail_unless(pivot > 0 if factors else pivot.differs(0))
            divisor = (f.intrinsic("sqrt", pivot) if factors else pivot).splat(lanes)
            for part, offset in zip(row, offsets):
                panel.store(part.value / divisor, i, offset)
    return f.finish(0)
