"""Matrix products with any strides and batch axes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ..emit import Function
from ..engine import finish_as_glue
from ..module import Module, Routine, piece, round_up
from ..target import host
from ..threads import in_parallel
from ..values import Operand, Value, llvm_type, vector
from . import blas, tiles
from .matrix import Matrix, copier, lanes_for, minimum
from .plans import Plan, Product, panel_height, parts, plan

_MOST_UNROLLED = 64


class _Operands(NamedTuple):
    a: Matrix
    b: Matrix
    c: Matrix


@piece
def matmul(module: Module, product: Product) -> Routine:
    """`void (ptr a, ptr b, ptr c, ptr scratch)`, where `c` overlaps neither `a` nor `b`.

    Large products use several threads, unless they are `serial`.
    """
    f = Function(module, "matmul", "void", ["ptr"] * 4, inline=True)
    if product.m * product.n * product.batch_size == 0:
        return Routine(f.finish())
    scratch = 0
    if product.m * product.n * max(product.k, 1) <= _MOST_UNROLLED:
        with _each_of_batch(f, product, f.arguments) as (_, operands):
            _unrolled(product, operands)
    elif product.k == 0:
        _place_results(f, product, f.arguments, [])
    elif blas.suits(product):
        _place_results(f, product, f.arguments, [])
        with _each_of_batch(f, product, f.arguments) as (_, operands):
            blas.gemm(f, product, *operands)
    else:
        scratch = _Blocked(plan(product)).emit(f)
    return Routine(f.finish(), scratch)


@contextmanager
def _each_of_batch(
    f: Function, product: Product, arguments: Sequence[Value]
) -> Iterator[tuple[Value, _Operands]]:
    with f.loop(product.batch_size) as item:
        position = _digits(item, [axis.size for axis in product.batch])
        yield item, _operands(product, arguments, position)


def _operands(
    product: Product, arguments: Sequence[Value], position: Sequence[Operand]
) -> _Operands:
    """The matrices at one position of the batch."""
    element, strides = llvm_type(product.dtype), (product.a, product.b, product.c)
    return _Operands._make(
        Matrix(start.offset(_dot(position, steps), element), element, *layout)
        for start, layout, *steps in zip(arguments, strides, *(axis[1:] for axis in product.batch))
    )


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
    a, b, c = operands
    a_rows = [[a.load(i, p) for p in range(product.k)] for i in range(product.m)]
    b_columns = [[b.load(p, j) for p in range(product.k)] for j in range(product.n)]
    for i, j in np.ndindex(product.m, product.n):
        total = c.start.function.constant(c.element, 0)
        for left, right in zip(a_rows[i], b_columns[j]):
            total = tiles.add_term(total, left, right, product.measures_distance)
        c.store(total + c.load(i, j) if product.accumulates else total, i, j)


def _place_results(
    f: Function, product: Product, arguments: Sequence[Value], staged: Sequence[Value]
) -> None:
    """Write or add the sum of some dense arrays `[batch, m, n]` to `c`."""
    element, n = llvm_type(product.dtype), product.n
    lanes = lanes_for(element) if product.c[1] == 1 else 1
    with _each_of_batch(f, product, arguments) as (item, operands), f.loop(product.m) as i:
        c = operands.c
        with f.loop(n, step=lanes) as j:
            mask = f.first_lanes(n - j, lanes) if n % lanes else None
            total = f.constant(vector(element, lanes), 0)
            for part in staged:
                total += Matrix(part, element, n).load(item * product.m + i, j, lanes, mask)
            if product.accumulates:
                total += c.load(i, j, lanes, mask)
            c.store(total, i, j, mask)


class _Blocked:
    """Emits a plan. Scratch memory holds the staged results, then the copies of each thread."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.product = product = plan.product
        self.element = llvm_type(product.dtype)
        size = np.dtype(product.dtype).itemsize
        self.split_bytes = round_up(product.batch_size * product.m * product.n * size)
        self.staged_bytes = plan.splits * self.split_bytes if plan.is_staged else 0
        self.b_bytes = round_up(plan.depth * plan.width * size) if plan.packs_b else 0
        a_bytes = round_up(plan.depth * tiles.spaced(plan.rows, lanes_for(self.element)) * size)
        self.thread_bytes = self.b_bytes + (a_bytes if plan.packs_a else 0)

    def emit(self, f: Function) -> int:
        """Emit the product and give its need of scratch memory."""
        plan, arguments = self.plan, list(f.arguments)
        if plan.is_transposed:
            arguments[:2] = arguments[1], arguments[0]
        glue = Function(Module(), "product", "void", ["ptr"] * 4, exported=True)
        in_parallel(glue, math.prod(plan.grid), plan.chunks, glue.arguments, self._unit)
        f.call("void", finish_as_glue(glue, f.module), *arguments)
        if plan.is_staged:
            staged = [arguments[-1].offset(s * self.split_bytes) for s in range(plan.splits)]
            _place_results(f, self.product, arguments, staged)
        return self.staged_bytes + self.thread_bytes * (host().threads if plan.chunks > 1 else 1)

    def _unit(self, f: Function, arguments: Sequence[Value], unit: Value, worker: Value) -> None:
        plan, product, scratch = self.plan, self.product, arguments[-1]
        *position, split, down, across = _digits(unit, plan.grid)
        a, b, c = _operands(product, arguments, position)
        if plan.is_staged:
            item = unit // math.prod(plan.grid[-3:])
            c = Matrix(scratch.offset(split * self.split_bytes), self.element, product.n)
            c = c.corner(item * product.m)
        top, left = down * plan.rows, across * plan.columns
        first, last = (s * product.k // plan.splits for s in (split, split + 1))
        update = tiles.Update(
            minimum(f, product.m - top, plan.rows),
            minimum(f, product.n - left, plan.columns),
            last - first,
            a.corner(top, first),
            b.corner(first, left),
            c.corner(top, left),
            f.integer(int(product.accumulates and not plan.is_staged)),
            f.constant(self.element, 1),
        )
        self._multiply(f, update, scratch.offset(worker * self.thread_bytes + self.staged_bytes))

    def _multiply(self, f: Function, update: tiles.Update, packed: Value) -> None:
        plan, n = self.plan, self.product.n
        whole = self._inner_loop(f.module, min(n, plan.width))
        if n <= plan.width and self.product.k <= plan.depth and not plan.packs_b:
            update.call(whole)
            return
        narrow = self._inner_loop(f.module, (n - 1) % plan.width + 1)
        pack_a = copier(f.module, update.a.transposed(), padded=True) if plan.packs_a else "null"
        pack_b = copier(f.module, update.b, padded=True) if plan.packs_b else "null"
        loops = f.pointer(whole), f.pointer(narrow)
        packing = f.pointer(pack_a), packed.offset(self.b_bytes), f.pointer(pack_b), packed
        update.call(tiles.sweep(f.module, self.element), plan.depth, plan.width, *loops, *packing)

    def _inner_loop(self, module: Module, columns: int) -> str:
        distance = self.product.measures_distance
        if self.plan.uses_dots:
            return tiles.dots(module, self.element, self.plan.height, columns, distance)
        vectors = parts(columns, lanes_for(self.element))
        height = panel_height(min(self.plan.rows, self.product.m), vectors)
        return tiles.panel(module, self.element, height, vectors, distance)
