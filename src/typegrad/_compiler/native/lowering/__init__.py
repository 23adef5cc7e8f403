"""From a block of the IR to statements on buffers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typegrad._compiler.native.costs import is_tiny
from typegrad._compiler.native.expressions import Buffer, Lazy, filled, row_major, whole
from typegrad._compiler.native.lowering import (
    control,
    elementwise,
    indexing,
    reductions,
    scans,
    structure,
)
from typegrad._compiler.native.lowering.scope import Rule, Scope
from typegrad._compiler.native.statements import Call, Statement
from typegrad._core.ir import Block, Step, Var, variables
from typegrad._core.primitive import Elementwise
from typegrad._core.tracing import Shape

_RULES: dict[str, Rule] = {
    **elementwise.RULES,
    **structure.RULES,
    **indexing.RULES,
    **reductions.RULES,
    **scans.RULES,
    **control.RULES,
}
_PASS_ON = frozenset({"expect_number", "reshape", "transpose"})


def lower(block: Block) -> list[Statement]:
    """Statements that compute a block. Its inputs, then its outputs, are numbered as arguments."""
    arguments = [
        whole(Buffer(math.prod(atom.shape), atom.dtype, argument=number), atom.shape)
        for number, atom in enumerate([*block.inputs, *block.outputs])
    ]
    inputs, outputs = arguments[: len(block.inputs)], arguments[len(block.inputs) :]
    scope = Scope(block, _lower_step, {}, ())
    scope.orders = _output_orders(block)
    for output, array in zip(outputs, scope.run(inputs)):
        if _can_become_output(scope, array):
            array.load.buffer.argument = output.load.buffer.argument
        else:
            scope.write(output, array)
    return scope.statements


def _output_orders(block: Block) -> dict[Var, Shape]:
    """The layouts in which variables can be returned as they are, reshaped or transposed."""
    orders = {var: row_major(var.shape) for var in variables(block.outputs)}
    for step in reversed(block.steps):
        name = step.primitive.name
        if name not in _PASS_ON or step.outputs[0] not in orders:
            continue
        source, order = step.inputs[0], orders[step.outputs[0]]
        if not isinstance(source, Var):
            continue
        if name == "transpose":
            order = tuple(step.params["axes"][axis] for axis in order)
        orders.setdefault(source, row_major(source.shape) if name == "reshape" else order)
    return orders


def _can_become_output(scope: Scope, array: Lazy) -> bool:
    """Whether an array can be computed right where it is returned. Tiny ones prefer registers."""
    if is_tiny(array.shape) or not (array.is_whole and array.is_row_major):
        return False
    return array.load.buffer.is_temporary and array.load.buffer in scope.owned


def _lower_step(scope: Scope, step: Step) -> Sequence[Lazy]:
    gives_nothing = step.outputs and all(0 in var.shape and not var.tape for var in step.outputs)
    if gives_nothing and not step.blocks:
        return [filled(var.shape, 0, var.dtype) for var in step.outputs]
    name = step.primitive.name
    if name in _RULES:
        return _RULES[name](scope, step)
    if isinstance(step.primitive, Elementwise) and (formula := elementwise.apply(scope, step)):
        return [formula]
    inputs = [scope.dense(atom) for atom in step.inputs]
    outputs = [scope.allocate(var.shape, var.dtype) for var in step.outputs]
    scope.emit(Call(step.primitive, step.params, inputs, outputs))
    return outputs
