"""Statements that are calls: of kernels made into functions, of the library, and of NumPy."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

from typegrad._compiler.native import runtime
from typegrad._compiler.native.emission.evaluation import Addresses, Point
from typegrad._compiler.native.emission.kernels import Tile, emit_nest
from typegrad._compiler.native.emission.library import library_kernel, numpy_callback
from typegrad._compiler.native.expressions import Apply, Buffer, Constant, Expression, Inside, Load
from typegrad._compiler.native.runtime import Function, Module, Value, llvm_type
from typegrad._compiler.native.runtime.module import round_up
from typegrad._compiler.native.statements import OUTCOME, Call, Kernel, Product, Store


class Routines:
    """The functions of one module, and the scratch memory that the library's kernels need."""

    def __init__(self, module: Module) -> None:
        self.scratch = 0
        self._module = module
        self._kernels: dict[Hashable, str] = {}

    def call_kernel(
        self, f: Function, address: Addresses, kernel: Kernel, tile: Tile | None
    ) -> None:
        """Equal kernels, such as those of a loop that Python unrolled, share one function."""
        buffers = kernel.buffers
        key = (_fingerprint(kernel, buffers), tile and tile.size)
        if key not in self._kernels:
            parameters = ["ptr noalias"] * len(buffers) + ["i64", "i64"] * bool(tile)
            callee = Function(self._module, "kernel", "i32", parameters)
            own_tile = tile and Tile(tile.size, *callee.arguments[-2:])
            emit_nest(callee, dict(zip(buffers, callee.arguments)).__getitem__, kernel, own_tile)
            self._kernels[key] = callee.finish(0)
        rows = (tile.start, tile.stop) if tile else ()
        status = f.call("i32", self._kernels[key], *map(address, buffers), *rows)
        if OUTCOME in kernel.reads:
            f.leave_on(status)

    def call_product(
        self,
        point: Point,
        product: Product,
        shape: Sequence[int],
        scratch: Value,
        worker: Value | None,
    ) -> None:
        """Multiply the matrices that start at `point`. In a tile, `worker` is the thread."""
        f, dtype = point.function, product.target.dtype
        left, right = product.operands
        target, addend = product.target, None if product.fresh else product.target
        *batch, m, n, k = shape

        def strides(access: Load, *axes: int) -> Any:
            return tuple(access.position.strides[axis] for axis in axes)

        def start(access: Load | None) -> Value:
            return f.constant("ptr", 0) if access is None else point.access(access).first

        accesses = (left, right, target, addend or target)
        plan = runtime.Product(
            dtype,
            m,
            n,
            k,
            a=strides(left, -3, -1),
            b=strides(right, -1, -2),
            c=strides(target, -3, -2),
            addend=addend and strides(addend, -3, -2),
            batch=tuple(
                runtime.Batch(size, *(access.position.strides[axis] for access in accesses))
                for axis, size in enumerate(batch)
            ),
            serial=worker is not None,
        )
        kernel = runtime.matmul(self._module, plan)
        one = f.constant(llvm_type(dtype), 1)
        scratch = self._scratch(kernel, scratch, worker)
        f.call("void", kernel.name, *map(start, (left, right, target, addend)), one, scratch)

    def call_primitive(self, point: Point, call: Call, run: Value, scratch: Value) -> None:
        f = point.function
        pointers = [point.access(array.load).first for array in (*call.inputs, *call.outputs)]
        kernel = library_kernel(self._module, call)
        if kernel is None:
            f.leave_on(f.call("i32", numpy_callback(self._module, call), run, *pointers))
        else:
            f.leave_on(f.call("i32", kernel.name, *pointers, self._scratch(kernel, scratch, None)))

    def _scratch(self, kernel: runtime.Kernel, scratch: Value, worker: Value | None) -> Value:
        size = round_up(kernel.scratch)
        self.scratch = max(self.scratch, size if worker is None else size * runtime.host().threads)
        return scratch if worker is None else scratch.offset(worker * size)


def _fingerprint(kernel: Kernel, buffers: Sequence[Buffer]) -> Hashable:
    """All that a kernel's code depends on, with its buffers known by number."""
    numbers = {buffer: number for number, buffer in enumerate(buffers)}

    def of_node(node: Expression) -> Hashable:
        if isinstance(node, Load):
            number = numbers.setdefault(node.buffer, len(numbers))
            return number, node.dtype.char, node.position, node.shift is None
        if isinstance(node, Apply):
            return node.name, node.dtype.char
        if isinstance(node, Constant):
            return node.value.tobytes(), node.dtype.char
        return node.extent if isinstance(node, Inside) else node

    def of_store(store: Store) -> Hashable:
        form = (store.shape, store.combine, store.fresh, store.scan, store.rows)
        return form, *map(of_node, (store.target, *store.nodes))

    return len(buffers), *map(of_store, kernel.stores)
