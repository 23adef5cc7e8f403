"""Elementwise operations become formulas; checks become statements that can end the run."""

from __future__ import annotations

import math

from typegrad._compiler.native import views
from typegrad._compiler.native.expressions import Apply, Constant, Lazy, integer
from typegrad._compiler.native.lowering.scope import Rule, Scope
from typegrad._compiler.native.operations import is_native
from typegrad._compiler.native.statements import Require
from typegrad._compiler.status import FAILED, MISSED
from typegrad._core.ir import Atom, Step
from typegrad._core.tracing import Shape

_LARGEST_MULTIPLIED_EXPONENT = 12


def stretched(scope: Scope, atom: Atom, shape: Shape) -> Lazy:
    """An operand broadcast to `shape`. It is stored first if that would repeat its work."""
    array = scope.read(atom)
    if array.shape == shape:
        return array
    if array.size < math.prod(shape):
        array = scope.repeated(atom, math.prod(shape) // array.size)
    return views.broadcast(array, shape)


def apply(scope: Scope, step: Step) -> Lazy | None:
    """The formula of an elementwise step, unless machine code lacks its operation."""
    (result,), name = step.outputs, step.primitive.name
    if name == "power" and _has_simple_exponent(scope, step):
        name = "constant_power"
    elif not is_native(name, step.inputs[-1].dtype):
        return None
    operands = tuple([stretched(scope, atom, result.shape).expression for atom in step.inputs])
    return Lazy(result.shape, Apply(name, operands, result.dtype))


def _has_simple_exponent(scope: Scope, step: Step) -> bool:
    """Whether a few products and a square root give a power."""
    exponent = scope.read(step.inputs[1]).expression
    if not isinstance(exponent, Constant):
        return False
    value = float(exponent.value)
    least = -_LARGEST_MULTIPLIED_EXPONENT if exponent.dtype.kind == "f" else 0
    return least <= value <= _LARGEST_MULTIPLIED_EXPONENT and (2 * value).is_integer()


def _expect_number(scope: Scope, step: Step) -> list[Lazy]:
    array = scope.read(step.inputs[0])
    if array.dtype.kind != "f":
        return [array]
    checked = Lazy(array.shape, Apply("expect_number", (array.expression,), array.dtype))
    if not array.is_view:
        return [checked]
    strides = array.load.position.strides
    order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
    scope.copy(checked, tuple(order))  # Nothing reads the copy, so only the check is left of it.
    return [array]


def _in_range(scope: Scope, step: Step) -> list[Lazy]:
    index = scope.read(step.inputs[0])
    operands = (index.expression, integer(step.params["size"]))
    return [scope.copy(Lazy(index.shape, Apply("in_range", operands, index.dtype)))]


def _require(status: int) -> Rule:
    def rule(scope: Scope, step: Step) -> list[Lazy]:
        scope.emit(Require(scope.read(step.inputs[0]).expression, status))
        return []

    return rule


RULES: dict[str, Rule] = {
    "expect_number": _expect_number,
    "in_range": _in_range,
    "check": _require(FAILED),
    "guard": _require(MISSED),
}
