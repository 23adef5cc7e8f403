"""From a block of the IR to statements on buffers."""

from __future__ import annotations

import math
from collections.abc import Sequence

from typegrad._compiler.native.costs import is_tiny
from typegrad._compiler.native.emission.operations import is_native
from typegrad._compiler.native.expressions import Buffer, Lazy, filled, whole
from typegrad._compiler.native.lowering import control, elementwise, indexing, reductions, structure
from typegrad._compiler.native.lowering.scope import Rule, Scope
from typegrad._compiler.native.statements import Call, Statement
from typegrad._core.ir import Block, Step, Var
from typegrad._core.primitive import Elementwise
from typegrad._core.tracing import PRIMITIVES

_RULES: dict[str, Rule] = {
    **elementwise.RULES,
    **structure.RULES,
    **indexing.RULES,
    **reductions.RULES,
    **control.RULES,
}
_PASS_ON = frozenset({"stop_gradient", "read", "expect_number", "reshape"})


def lower(block: Block) -> list[Statement]:
    """Statements that compute a block. Its inputs, then its outputs, are numbered as arguments."""
    arguments = [
        whole(Buffer(math.prod(atom.shape), atom.dtype, argument=number), atom.shape)
        for number, atom in enumerate([*block.inputs, *block.outputs])
    ]
    inputs, outputs = arguments[: len(block.inputs)], arguments[len(block.inputs) :]
    scope = Scope(block, _lower_step, {}, ())
    scope.results = _results(block)
    for output, array in zip(outputs, scope.run(inputs)):
        if _can_become_output(scope, array):
            array.load.buffer.argument = output.load.buffer.argument
        else:
            scope.write(output, array)
    return scope.statements


def _results(block: Block) -> set[Var]:
    """The variables that are returned as they are, or reshaped."""
    results = {atom for atom in block.outputs if isinstance(atom, Var)}
    for step in reversed(block.steps):
        passes_on = step.primitive.name in _PASS_ON and step.outputs[0] in results
        if passes_on and isinstance(step.inputs[0], Var):
            results.add(step.inputs[0])
    return results


def _can_become_output(scope: Scope, array: Lazy) -> bool:
    """Whether an array can be computed right where it is returned. Tiny ones prefer registers."""
    if is_tiny(array.shape) or not (array.is_whole and array.is_row_major):
        return False
    return array.load.buffer.is_temporary and array.load.buffer in scope.owned


def _lower_step(scope: Scope, step: Step) -> Sequence[Lazy]:
    if step.outputs and all(0 in var.shape and not var.tape for var in step.outputs):
        return [filled(var.shape, 0, var.dtype) for var in step.outputs]
    # A user's primitive may have any name, but is not registered under it.
    name = step.primitive.name if PRIMITIVES.get(step.primitive.name) is step.primitive else ""
    if name in _RULES:
        return _RULES[name](scope, step)
    if isinstance(step.primitive, Elementwise) and (
        is_native(name, step.inputs[-1].dtype)
        or (name == "power" and elementwise.has_simple_exponent(scope, step))
    ):
        return elementwise.apply(scope, step)
    inputs = [scope.row_major(atom) for atom in step.inputs]
    outputs = [scope.allocate(var.shape, var.dtype) for var in step.outputs]
    scope.emit(Call(step.primitive, step.params, inputs, outputs))
    return outputs
