"""Kernels as functions of their buffers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from typegrad._compiler.native.emission.evaluation import Addresses
from typegrad._compiler.native.emission.kernels import Tile, emit_nest
from typegrad._compiler.native.expressions import Apply, Buffer, Constant, Expression, Inside, Load
from typegrad._compiler.native.runtime import Function, Module
from typegrad._compiler.native.statements import OUTCOME, Kernel, Store


class Routines:
    """The functions made of a module's kernels."""

    def __init__(self, module: Module) -> None:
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
