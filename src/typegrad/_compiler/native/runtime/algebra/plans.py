"""What a matrix product is, and how its shape and strides decide the way to compute it."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ..target import host
from .tiles import reads_past_edge, tile_height

Strides = tuple[int, int]

_PANEL_BYTES = 1 << 16  # A panel of `b` is read again for each tile of rows.
_BLOCK_BYTES = 1 << 19  # A block of `a` is read again for each panel, from the second cache.
_BYTES_PER_CYCLE = 32  # From the second cache.
_CHUNK_CYCLES = 8_000  # Less work than this does not repay handing it to another thread.
_CACHE_ALIAS = 1 << 10  # Entries that lie multiples of this apart compete for few cache sets.
_UNITS_PER_THREAD = 4
_MOST_SPLITS = 16
_DEPTH_PER_SIDE = 4  # The least depth of a split, for each row or column of the result.


class Batch(NamedTuple):
    """A batch axis: its length, and how far each operand moves along it, in elements."""

    size: int
    a: int
    b: int
    c: int


class Product(NamedTuple):
    """`c[m, n] = a[m, k] @ b[k, n]`, with strides in elements."""

    dtype: np.dtype[Any]
    m: int
    n: int
    k: int
    a: Strides
    b: Strides
    c: Strides
    accumulates: bool = False  # Whether the product is added to what `c` holds.
    batch: tuple[Batch, ...] = ()
    serial: bool = False
    measures_distance: bool = False  # Whether the terms are (a - b) ** 2 in place of a * b.

    @property
    def batch_size(self) -> int:
        """The number of products in the batch."""
        return math.prod(axis.size for axis in self.batch)

    def transposed(self) -> Self:
        """The product of the transposes in the other order, which fills the same memory."""
        return self._replace(
            m=self.n,
            n=self.m,
            a=self.b[::-1],
            b=self.a[::-1],
            c=self.c[::-1],
            batch=tuple(axis._replace(a=axis.b, b=axis.a) for axis in self.batch),
        )

    @property
    def has_plain_rows(self) -> bool:
        """Whether rows of the result can be finished with vector loads and stores."""
        return self.n == 1 or self.c[1] == 1


class Plan(NamedTuple):
    """A way to compute a product.

    The work is cut into units of `rows` by `columns` of the result, for each of `splits` ranges
    of the depth. A unit goes `depth` at a time through panels that are `width` columns wide.
    """

    product: Product
    is_transposed: bool
    uses_dots: bool
    packs_a: bool
    packs_b: bool
    height: int
    width: int
    depth: int
    rows: int
    columns: int
    splits: int
    chunks: int

    @property
    def is_staged(self) -> bool:
        """Whether results go to scratch memory first, to be added up or put in place later."""
        return self.splits > 1 or not self.product.has_plain_rows

    @property
    def grid(self) -> list[int]:
        """The number of units along the batch axes, the depth, the rows and the columns."""
        product = self.product
        blocks = parts(product.m, self.rows), parts(product.n, self.columns)
        return [*(axis.size for axis in product.batch), self.splits, *blocks]


def parts(total: int, size: int) -> int:
    """How many parts of `size` cover `total`."""
    return -(-total // size)


def chunks_worth(cycles: float) -> int:
    """Into how many chunks for the threads it pays to cut this much work."""
    return max(int(cycles / _CHUNK_CYCLES), 1)


def plan(given: Product) -> Plan:
    """The cheapest way among dot and outer products, on the product or its transpose."""
    ways = [
        (_cycles(product, uses_dots), is_transposed, uses_dots, product)
        for is_transposed, product in ((False, given), (True, given.transposed()))
        for uses_dots in (False, True)
    ]
    cycles, is_transposed, uses_dots, product = min(ways, key=lambda way: way[0])
    height, width = _dot_tile(product) if uses_dots else _panel_tile(product)
    size = np.dtype(product.dtype).itemsize
    cycles = max(cycles, (product.m + product.n) * product.k * size / _BYTES_PER_CYCLE)
    worth = 1 if product.serial else chunks_worth(cycles * product.batch_size)
    splits = _splits(product, worth)
    depth = even_size(parts(product.k, splits), _PANEL_BYTES // (width * size))
    wanted = parts(_units_wanted(worth), product.batch_size * splits)
    rows, columns = _unit(product, height, width, _BLOCK_BYTES // (depth * size), wanted)
    packs_a = product.a[0] == 1 and product.a[1] * size % _CACHE_ALIAS == 0 and columns > 2 * width
    packs_b = _packs_b(product, rows, height, width)
    packing = (False, False) if uses_dots else (packs_a and product.m > 1, packs_b)
    sizes = height, width, depth, rows, columns
    result = Plan(product, is_transposed, uses_dots, *packing, *sizes, splits, chunks=1)
    return result._replace(chunks=min(worth, math.prod(result.grid)))


def _units_wanted(worth: int) -> int:
    """One for each thread, and of long work several, so that a slow thread can do fewer."""
    threads = host().threads
    return min(worth, threads * _UNITS_PER_THREAD if 1 < threads < worth // 32 else threads)


def _cycles(product: Product, uses_dots: bool) -> float:
    """A rough time for one product of the batch."""
    m, n, k, lanes = product.m, product.n, product.k, host().lanes(product.dtype)
    placing = 0 if product.has_plain_rows else 3 * m * n
    if uses_dots:
        if product.a[1] != 1 or product.b[0] != 1:
            return math.inf
        return placing + m * n * (parts(k, lanes) * (0.5 + 0.5 / min(n, 4)) + 4)
    vectors = parts(n, lanes)
    packing = 0 if n == 1 or product.b[1] == 1 else 0.7 * lanes if product.b[0] == 1 else 2 * lanes
    return placing + k * (vectors * packing + max(m * (vectors + 0.25) / 2, 4)) + 2 * m * vectors


def _dot_tile(product: Product) -> tuple[int, int]:
    width = even_size(product.n, 4 if host().registers >= 32 else 3)
    return min(product.m, 4), width


def _panel_tile(product: Product) -> tuple[int, int]:
    lanes = host().lanes(product.dtype)
    widest = 8 // product.m if product.m <= 2 else 4 if host().registers >= 32 else 3
    vectors = even_size(parts(product.n, lanes), min(widest, host().registers // 3))
    return panel_height(product.m, vectors), vectors * lanes


def panel_height(rows: int, vectors: int) -> int:
    """The tallest tile, which other products share, unless it would waste many rows."""
    tallest = tile_height(vectors)
    if -rows % tallest <= rows // 10:
        return tallest
    heights = range(min(rows, tallest // 2 + 1), tallest + 1)
    return min(heights, key=lambda height: parts(rows, height) * (height + 0.25))


def _splits(product: Product, worth: int) -> int:
    """Share out the depth when it dwarfs the result. Rounding then depends on the shape alone.

    Each thread then reads its own part of both operands, where any other cut has all threads
    fetch, and perhaps pack, the whole of one.
    """
    by_shape = product.k // (_DEPTH_PER_SIDE * max(product.m, product.n))
    splits = min(by_shape, worth // product.batch_size, _MOST_SPLITS // product.batch_size)
    return 1 << max(splits, 1).bit_length() - 1


def _unit(
    product: Product, height: int, width: int, most_rows: int, wanted: int
) -> tuple[int, int]:
    """The rows and columns of a unit, so that there are about `wanted` or more."""
    m, n = product.m, product.n
    down, across = parts(m, max(most_rows, height)), 1
    while down * across < wanted or (wanted > 1 and down * across % 2 and down * across < 16):
        can_go_down, can_go_across = down < parts(m, height), across < parts(n, width)
        # Each cut between rows packs `b` once more, but a few panels divide unevenly.
        is_wide = n / across > max(2 * width, m / down / 4)
        if can_go_across and (is_wide or not can_go_down):
            across += 1
        elif can_go_down:
            down += 1
        else:
            break
    return parts(parts(m, height), down) * height, parts(parts(n, width), across) * width


def _packs_b(product: Product, rows: int, height: int, width: int) -> bool:
    """Whether to copy each panel of `b` before use, from need or because it is read often."""
    is_ragged = product.n % host().lanes(product.dtype) != 0
    if (product.b[1] != 1 and product.n > 1) or (is_ragged and reads_past_edge()):
        return True
    return abs(product.b[0]) > 2 * width and rows > 4 * height


def even_size(total: int, most: int) -> int:
    """The size of the fewest equal parts of `total` that do not exceed `most`."""
    return parts(total, parts(total, most))
