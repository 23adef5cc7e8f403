"""Running sums and products, and linear recurrences."""

from __future__ import annotations

from typegrad._compiler.native import views
from typegrad._compiler.native.expressions import Apply, Lazy, filled
from typegrad._compiler.native.lowering.scope import Rule, Scope
from typegrad._compiler.native.statements import RECURRENCE, Store
from typegrad._core.ir import Step


def _in_direction(array: Lazy, axis: int, step: Step) -> Lazy:
    if not step.params.get("reverse"):
        return array
    return views.window_along(array, axis, range(array.shape[axis])[::-1])


def _scan(scope: Scope, step: Step, terms: Lazy, axis: int, combine: str) -> list[Lazy]:
    """Give each running result of combining terms, which are already in the step's direction."""
    results = scope.allocate_like(terms, scope.orders.get(step.outputs[0]))
    target = _in_direction(results, axis, step).load
    scope.emit(
        Store(
            shape=terms.shape,
            target=target,
            value=terms.expression,
            combine=combine,
            fresh=True,
            scan=axis,
        )
    )
    return [results]


def _running(combine: str) -> Rule:
    def rule(scope: Scope, step: Step) -> list[Lazy]:
        array = scope.cheap(step.inputs[0])
        axis = step.params.get("axis", len(array.shape) - 1)
        if array.shape[axis] == 1:
            return [array]
        return _scan(scope, step, _in_direction(array, axis, step), axis, combine)

    return rule


def _recurrence(scope: Scope, step: Step) -> list[Lazy]:
    """`y[i] = b[i] + links[i - 1] * y[i - 1]` along the last axis, or the same from its end."""
    addends = scope.cheap(step.inputs[1])
    axis, length = len(addends.shape) - 1, addends.shape[-1]
    if length == 1:
        return [addends]
    addends = _in_direction(addends, axis, step)
    links = _in_direction(scope.read(step.inputs[0]), axis, step)
    factors = scope.allocate_like(addends)
    first = views.window_along(factors, axis, range(1))
    scope.write(first, filled(first.shape, 0, first.dtype))
    scope.write(views.window_along(factors, axis, range(1, length)), links)
    terms = Apply(RECURRENCE, (factors.expression, addends.expression), addends.dtype)
    return _scan(scope, step, Lazy(addends.shape, terms), axis, "add")


RULES: dict[str, Rule] = {
    "cumsum": _running("add"),
    "cumprod": _running("multiply"),
    "recurrence": _recurrence,
}
