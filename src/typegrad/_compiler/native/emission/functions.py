"""Kernels as functions of their buffers."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from typegrad._compiler.native.emission.evaluation import Addresses
from typegrad._compiler.native.emission.kernels import Tile, emit_nest
from typegrad._compiler.native.expressions import Apply, Buffer, Constant, Expression, Inside, Load
from typegrad._compiler.native.runtime import Function, Module, piece
from typegrad._compiler.native.statements import OUTCOME, Kernel, Store


def call_kernel(f: Function, address: Addresses, kernel: Kernel, tile: Tile | None = None) -> None:
    """Equal kernels, such as those of a loop that Python unrolled, are emitted once."""
    buffers, names = kernel.buffers, _names(f.module)
    key = (_fingerprint(kernel, buffers), tile and tile.size)
    if key not in names:
        parameters = ["ptr noalias"] * len(buffers) + ["i64", "i64"] * bool(tile)
        callee = Function(f.module, "kernel", "i32", parameters)
        own_tile = tile and Tile(tile.size, *callee.arguments[-2:])
        emit_nest(callee, dict(zip(buffers, callee.arguments)).__getitem__, kernel, own_tile)
        names[key] = callee.finish(0)
    rows = (tile.start, tile.stop) if tile else ()
    status = f.call("i32", names[key], *map(address, buffers), *rows)
    if OUTCOME in kernel.reads:
        f.leave_on(status)


@piece
def _names(module: Module) -> dict[Hashable, str]:
    """The functions of a module, by the fingerprints of their kernels."""
    return {}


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
