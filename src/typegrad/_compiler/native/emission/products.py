"""Calls of the runtime's matrix products."""

from __future__ import annotations

from typegrad._compiler.native import runtime
from typegrad._compiler.native.emission.evaluation import Point
from typegrad._compiler.native.expressions import Load
from typegrad._compiler.native.runtime import Module, Value, llvm_type
from typegrad._compiler.native.statements import Product


def product_kernel(module: Module, product: Product, rows: int | None = None) -> runtime.Kernel:
    """The kernel for a whole product, or for one thread's tile of `rows` rows."""
    shape = [rows if rows and axis == product.rows else n for axis, n in enumerate(product.shape)]
    *batch, m, n, k = shape
    left, right = product.operands

    def strides(access: Load, row: int, column: int) -> tuple[int, int]:
        return access.position.strides[row], access.position.strides[column]

    accesses = (left, right, product.target, product.target)
    description = runtime.Product(
        product.target.dtype,
        m,
        n,
        k,
        a=strides(left, -3, -1),
        b=strides(right, -1, -2),
        c=strides(product.target, -3, -2),
        addend=None if product.fresh else strides(product.target, -3, -2),
        batch=tuple(
            runtime.Batch(size, *(access.position.strides[axis] for access in accesses))
            for axis, size in enumerate(batch)
        ),
        serial=rows is not None,
    )
    return runtime.matmul(module, description)


def call_product(point: Point, product: Product, kernel: runtime.Kernel, scratch: Value) -> None:
    """Multiply the matrices that start at `point`."""
    f = point.function
    left, right, target = (point.access(x).first for x in (*product.operands, product.target))
    one = f.constant(llvm_type(product.target.dtype), 1)
    f.call("void", kernel.name, left, right, target, target, one, scratch)
