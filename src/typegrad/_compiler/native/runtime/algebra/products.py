"""Matrix products with any strides and batch axes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..emit import Function
from ..module import Kernel, Module, piece, round_up
from ..target import host
from ..threads import in_parallel
from ..values import Operand, Value, llvm_type, vector
from . import tiles
from .matrix import Matrix, copy, lanes_for, minimum
from .plans import Plan, Product, parts, plan

_MOST_UNROLLED = 64


class _Operands(NamedTuple):
    a: Matrix
    b: Matrix
    c: Matrix
    addend: Matrix
    alpha: Value


@piece
def matmul(module: Module, product: Product) -> Kernel:
    """`void (ptr a, ptr b, ptr c, ptr addend, T alpha, ptr scratch)`.

    The addend may be `c` itself, and is ignored if the product has none. `c` overlaps neither
    `a` nor `b`. Large products use several threads, unless they are `serial`.
    """
    is_tiny = product.m * product.n * max(product.k, 1) <= _MOST_UNROLLED
    parameters = [*["ptr"] * 4, llvm_type(product.dtype), "ptr"]
    f = Function(module, "matmul", "void", parameters, inline=is_tiny)
    scratch = 0
    if product.m * product.n * product.batch_size == 0:
        pass
    elif is_tiny:
        with f.loop(product.batch_size) as item:
            position = _digits(item, [axis.size for axis in product.batch])
            _unrolled(product, _operands(product, f.arguments, position))
    elif product.k == 0:
        _place_results(f, product, f.arguments, [])
    else:
        scratch = _Blocked(plan(product)).emit(f)
    return Kernel(f.finish(), scratch)


def _operands(
    product: Product, arguments: Sequence[Value], position: Sequence[Operand]
) -> _Operands:
    """The matrices at one position of the batch."""
    *starts, alpha, _ = arguments
    strides = product.a, product.b, product.c, product.addend or (0, 0)
    a, b, c, addend = (
        Matrix(start.offset(_dot(position, steps), alpha.type), alpha.type, *layout)
        for start, layout, *steps in zip(starts, strides, *(axis[1:] for axis in product.batch))
    )
    if product.addend is None:
        addend = addend._replace(start=alpha.function.constant("ptr", 0))
    return _Operands(a, b, c, addend, alpha)


def _dot(position: Sequence[Operand], steps: Sequence[int]) -> Operand:
    return sum((index * step for index, step in zip(position, steps) if step), start=0)


def _digits(number: Value, sizes: Sequence[int]) -> list[Operand]:
    """A flat position as one index for each axis."""
    digits: list[Operand] = []
    for size in reversed(sizes):
        digits.insert(0, number % size if size > 1 else 0)
        number //= size
    return digits


def _unrolled(product: Product, operands: _Operands) -> None:
    a, b, c, addend, alpha = operands
    a_rows = [[a.load(i, p) for p in range(product.k)] for i in range(product.m)]
    b_columns = [[b.load(p, j) for p in range(product.k)] for j in range(product.n)]
    for i, j in np.ndindex(product.m, product.n):
        total = alpha.like(0)
        for left, right in zip(a_rows[i], b_columns[j]):
            total = alpha.function.intrinsic("fmuladd", left, right, total)
        total *= alpha
        c.store(total if product.addend is None else total + addend.load(i, j), i, j)


def _place_results(
    f: Function, product: Product, arguments: Sequence[Value], staged: Sequence[Value]
) -> None:
    """Write the sum of the addend and some dense arrays `[batch, m, n]` to `c`."""
    element, n = llvm_type(product.dtype), product.n
    is_plain = product.c[1] == 1 and (product.addend or (0, 0))[1] in (0, 1)
    lanes = lanes_for(element) if is_plain else 1
    with f.loop(product.batch_size) as item, f.loop(product.m) as i:
        position = _digits(item, [axis.size for axis in product.batch])
        _, _, c, addend, _ = _operands(product, arguments, position)
        with f.loop(n, step=lanes) as j:
            mask = f.first_lanes(n - j, lanes) if n % lanes else None
            total = f.constant(vector(element, lanes), 0)
            for part in staged:
                total += Matrix(part, element, n).load(item * product.m + i, j, lanes, mask)
            if product.addend is not None and product.addend[1] == 0:
                total += addend.load(i, j).splat(lanes)
            elif product.addend is not None:
                total += addend.load(i, j, lanes, mask)
            c.store(total, i, j, mask)


class _Blocked:
    """Emits a plan. Scratch memory holds the staged results, then a panel for each thread."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.product = product = plan.product
        self.element = llvm_type(product.dtype)
        size = np.dtype(product.dtype).itemsize
        self.split_bytes = round_up(product.batch_size * product.m * product.n * size)
        self.staged_bytes = plan.splits * self.split_bytes if plan.is_staged else 0
        self.panel_bytes = round_up(plan.depth * plan.width * size) if plan.packs_b else 0

    def emit(self, f: Function) -> int:
        """Emit the product and give its need of scratch memory."""
        plan, arguments = self.plan, list(f.arguments)
        if plan.is_transposed:
            arguments[:2] = arguments[1], arguments[0]
        in_parallel(f, math.prod(plan.grid), plan.chunks, arguments, self._unit)
        if plan.is_staged:
            staged = [arguments[-1].offset(s * self.split_bytes) for s in range(plan.splits)]
            _place_results(f, self.product, arguments, staged)
        return self.staged_bytes + self.panel_bytes * (host().threads if plan.chunks > 1 else 1)

    def _unit(self, f: Function, arguments: Sequence[Value], unit: Value, worker: Value) -> None:
        plan, product, scratch = self.plan, self.product, arguments[-1]
        *position, split, down, across = _digits(unit, plan.grid)
        a, b, c, addend, alpha = _operands(product, arguments, position)
        if plan.is_staged:
            item = unit // math.prod(plan.grid[-3:])
            c = Matrix(scratch.offset(split * self.split_bytes), self.element, product.n)
            c, addend = c.corner(item * product.m), c._replace(start=f.constant("ptr", 0))
        packed = scratch.offset(worker * self.panel_bytes + self.staged_bytes)

        top, left = down * plan.rows, across * plan.columns
        rows = minimum(f, product.m - top, plan.rows)
        first, last = (s * product.k // plan.splits for s in (split, split + 1))
        with f.loop(last, first, plan.depth) as p:
            depth, is_first = minimum(f, last - p, plan.depth), p.equals(first)
            with f.loop(minimum(f, left + plan.columns, product.n), left, plan.width) as j:
                columns = minimum(f, product.n - j, plan.width)
                panel, block = b.corner(p, j), c.corner(top, j)
                if plan.packs_b:
                    panel = Matrix(packed, self.element, plan.width)
                    copy(panel, b.corner(p, j), depth, columns, padded=True)
                start = addend.start if plan.is_staged or not product.addend else addend.at(top, j)
                so_far = Matrix(
                    is_first.select(start, block.start),
                    self.element,
                    is_first.select(f.integer(addend.row), block.row),
                )
                update = tiles.Update(
                    rows, columns, depth, a.corner(top, p), panel, block, so_far, alpha
                )
                self._multiply(f, update)

    def _multiply(self, f: Function, update: tiles.Update) -> None:
        """Call the inner loop for a whole panel, or the one for a narrower last panel."""
        n, width = self.product.n, self.plan.width
        whole, last = (self._inner_loop(f.module, w) for w in (min(n, width), (n - 1) % width + 1))
        is_whole = f.integer(update.columns).equals(width)
        update.call(
            whole if whole == last else is_whole.select(f.pointer(whole), f.pointer(last)).text
        )

    def _inner_loop(self, module: Module, columns: int) -> str:
        if self.plan.uses_dots:
            return tiles.dots(module, self.element, self.plan.height, columns)
        vectors = parts(columns, lanes_for(self.element))
        return tiles.panel(module, self.element, self.plan.height, vectors)
