"""The inner loops of matrix products, which keep a tile of the result in registers.

Sizes and strides are run-time values, so that all products share these loops.
"""

from typing import NamedTuple, TypeVar

from ..emit import Function, Variable
from ..engine import shared, shared_glue
from ..module import Module
from ..target import host
from ..values import Operand, Value, vector
from .matrix import Matrix, lanes_for, minimum, run_copy

_Count = TypeVar("_Count", int, Value)
_Place = tuple[Operand, Value | None]  # A vector's first column, and its mask.

_MOST_ROWS = 8  # Each takes an address register, and eight sums hide the latency of one.


class Update(NamedTuple):
    """`c = alpha * a @ b`, or with `+=` unless the integer `adds` is 0."""

    rows: Operand
    columns: Operand
    depth: Operand
    a: Matrix
    b: Matrix
    c: Matrix
    adds: Value
    alpha: Value

    def call(self, name: str, *further: Operand) -> None:
        """Emit a call of a function from this module."""
        layouts = [part for m in (self.a, self.b, self.c) for part in (m.start, m.row, m.column)]
        sizes = self.rows, self.columns, self.depth
        self.alpha.function.call("void", name, *sizes, *layouts, self.adds, self.alpha, *further)


def _start(module: Module, stem: str, element: str, *further: str) -> tuple[Function, Update]:
    """The function that `Update.call` calls. Rows of `c` are contiguous."""
    parameters = [*["i64"] * 3, *["ptr", "i64", "i64"] * 3, "i64", element]
    f = Function(module, stem, "void", [*parameters, *further], exported=True)
    rows, columns, depth, *layouts, adds, alpha = f.arguments[: len(parameters)]
    a, b, c = (Matrix(layouts[i], element, *layouts[i + 1 : i + 3]) for i in (0, 3, 6))
    return f, Update(rows, columns, depth, a, b, c._replace(column=1), adds, alpha)


def tile_height(vectors: int) -> int:
    """The most rows whose sums fit in registers, beside a row of `b` and an entry of `a`."""
    return min((host().registers - vectors - 1) // vectors, _MOST_ROWS)


def reads_past_edge() -> bool:
    """Whether `panel` needs the rows of `b` padded to whole vectors, as masks are slow."""
    return not host().has_masked_loads


@shared_glue
def sweep(module: Module, element: str) -> str:
    """An update of any size, a panel at a time.

    The further arguments are a panel's depth and width, the inner loops for a whole panel and
    for a narrower one, and for `a.T` and `b` a `copier`, or null, and room for its copy.
    """
    f, update = _start(module, "sweep", element, "i64", "i64", *["ptr"] * 6)
    deepest, widest, whole, narrow, pack_a, packed_a, pack_b, packed_b = f.arguments[-8:]
    with f.loop(update.depth, step=deepest) as p:
        depth, adds = minimum(f, update.depth - p, deepest), update.adds | p
        room = Matrix(packed_a, element, spaced(f.integer(update.rows), lanes_for(element)))
        a = _packed(pack_a, room, update.a.corner(0, p).transposed(), depth, update.rows)
        with f.loop(update.columns, step=widest) as j:
            width, c = minimum(f, update.columns - j, widest), update.c.corner(0, j)
            room = Matrix(packed_b, element, widest)
            b = _packed(pack_b, room, update.b.corner(p, j), depth, width)
            part = Update(update.rows, width, depth, a.transposed(), b, c, adds, update.alpha)
            part.call(widest.equals(width).select(whole, narrow).text)
    return f.finish()


def spaced(columns: _Count, lanes: int) -> _Count:
    """A row length of an odd number of vectors, which spreads a column over the whole cache."""
    return ((columns + (lanes - 1)) // lanes | 1) * lanes


def _packed(copier: Value, room: Matrix, source: Matrix, rows: Operand, columns: Operand) -> Matrix:
    """The copy of `source`, or `source` itself if the copier is null."""
    with copier.function.when(packs := copier.differs(0)):
        run_copy(copier.text, room, source, rows, columns)
    return source._replace(
        start=packs.select(room.start, source.start), row=packs.select(room.row, source.row)
    )


@shared
def panel(module: Module, element: str, height: int, vectors: int, distance: bool) -> str:
    """An update by outer products, for `b` with contiguous rows that end in the last vector."""
    f, update = _start(module, "panel", element)
    lanes, b = lanes_for(element), update.b._replace(column=1)
    type = vector(element, lanes)
    places = _places(f, update.columns, vectors, lanes)
    tile = Matrix(f.stack(type, height * vectors), element, vectors * lanes)
    with f.loop(update.rows, step=height) as top:
        a_rows = _rows_from(f, update.a, top, height, update.rows)
        sums = _zeros(f, type, height, vectors)
        with f.loop(update.depth) as p:
            b_row = [b.load(p, j, lanes, None if reads_past_edge() else m) for j, m in places]
            for a_row, row_sums in zip(a_rows, sums):
                _accumulate(row_sums, a_row.load(0, p).splat(lanes), b_row, distance)
        # Going through memory lets a short loop write however many rows there are.
        for i, row_sums in enumerate(sums):
            for v, total in enumerate(row_sums):
                tile.store(total.value, i, v * lanes)
        with f.loop(minimum(f, update.rows - top, height)) as row:
            totals = [tile.load(row, v * lanes, lanes) for v in range(vectors)]
            _write(f, update, top + row, totals, places)
    return f.finish()


def _places(f: Function, columns: Operand, vectors: int, lanes: int) -> list[_Place]:
    """The vectors that cover a row. Where masks are slow, the last overlaps the one before it."""
    last = (vectors - 1) * lanes
    whole: list[_Place] = [(j, None) for j in range(0, last, lanes)]
    if whole and not host().has_avx512:
        return [*whole, (columns - lanes, None)]
    return [*whole, (last, f.first_lanes(columns - last, lanes))]


@shared
def dots(module: Module, element: str, height: int, width: int, distance: bool) -> str:
    """An update of `width` columns by dot products, for `a` and `b` contiguous along the depth."""
    f, update = _start(module, "dots", element)
    lanes, depth = lanes_for(element), f.integer(update.depth)
    a, b = update.a._replace(column=1), update.b.transposed()._replace(column=1)
    whole = depth & -lanes
    tile = Matrix(f.stack(element, height * width), element, width)

    def add_products(p: Value, mask: Value | None) -> None:
        b_columns = [b.load(j, p, lanes, mask) for j in range(width)]
        for a_row, row_sums in zip(a_rows, sums):
            _accumulate(row_sums, a_row.load(0, p, lanes, mask), b_columns, distance)

    with f.loop(update.rows, step=height) as top:
        a_rows = _rows_from(f, a, top, height, update.rows)
        sums = _zeros(f, vector(element, lanes), height, width)
        with f.loop(whole, step=lanes) as p:
            add_products(p, None)
        with f.when(whole < depth):
            add_products(whole, f.first_lanes(depth - whole, lanes))
        for i, row_sums in enumerate(sums):
            for j, total in enumerate(row_sums):
                tile.store(f.total(total.value), i, j)
        with f.loop(minimum(f, update.rows - top, height)) as row:
            totals = [tile.load(row, j) for j in range(width)]
            _write(f, update, top + row, totals, [(j, None) for j in range(width)])
    return f.finish()


def _rows_from(f: Function, a: Matrix, top: Value, height: int, rows: Operand) -> list[Matrix]:
    """The rows of a tile. Below the matrix, its last row stands in."""
    return [a.corner(minimum(f, top + i, rows - 1)) for i in range(height)]


def _zeros(f: Function, type: str, height: int, width: int) -> list[list[Variable]]:
    return [[f.variable(f.constant(type, 0)) for _ in range(width)] for _ in range(height)]


def add_term(total: Value, a: Value, b: Value, distance: bool) -> Value:
    """Add `a * b`, or for a distance `(a - b) ** 2`."""
    if distance:
        a = b = a - b
    return total.function.intrinsic("fmuladd", a, b, total)


def _accumulate(sums: list[Variable], factor: Value, terms: list[Value], distance: bool) -> None:
    for total, term in zip(sums, terms):
        total.value = add_term(total.value, factor, term, distance)


def _write(
    f: Function, update: Update, i: Value, totals: list[Value], places: list[_Place]
) -> None:
    """Finish row `i` of the result. All reads come first, since places may overlap."""
    lanes = totals[0].lanes
    results = [f.variable(total * update.alpha.splat(lanes)) for total in totals]
    with f.when(update.adds.differs(0)):
        for result, (j, mask) in zip(results, places):
            result.value += update.c.load(i, j, lanes, mask)
    for result, (j, mask) in zip(results, places):
        update.c.store(result.value, i, j, mask)
