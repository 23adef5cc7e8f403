"""Calls of the runtime's matrix products."""

from __future__ import annotations

from typegrad._compiler.native import runtime
from typegrad._compiler.native.emission.evaluation import Point
from typegrad._compiler.native.expressions import Load
from typegrad._compiler.native.runtime import Module, Value
from typegrad._compiler.native.statements import Product


def product_routine(module: Module, product: Product, rows: int | None = None) -> runtime.Routine:
    """The routine for a whole product, or for one thread's tile of `rows` rows."""
    shape = [rows if rows and axis == product.rows else n for axis, n in enumerate(product.shape)]
    *batch, m, n, k = shape
    left, right = product.operands

    def strides(access: Load, row: int, column: int) -> tuple[int, int]:
        return access.position.strides[row], access.position.strides[column]

    accesses = (left, right, product.target)
    description = runtime.Product(
        product.target.dtype,
        m,
        n,
        k,
        a=strides(left, -3, -1),
        b=strides(right, -1, -2),
        c=strides(product.target, -3, -2),
        accumulates=not product.fresh,
        batch=tuple(
            runtime.Batch(size, *(access.position.strides[axis] for access in accesses))
            for axis, size in enumerate(batch)
        ),
        serial=rows is not None,
    )
    return runtime.matmul(module, description)


def call_product(point: Point, product: Product, routine: runtime.Routine, scratch: Value) -> None:
    """Multiply the matrices that start at `point`."""
    starts = [point.access(x).first for x in (*product.operands, product.target)]
    point.function.call("void", routine.name, *starts, scratch)
