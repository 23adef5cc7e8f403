"""Rules for arithmetic and logic. None changes a result by more than rounding, NaN included."""

from __future__ import annotations

import numpy as np

from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.tracing import BOOL, Raw, Tracer
from typegrad._ops import elementwise as ops
from typegrad._ops.shaping import broadcast_to


def _sized(x: Raw, made: Made) -> Raw:
    """`x` in the shape of the result that it replaces."""
    return broadcast_to(x, made.shape)


@rule("stop_gradient", "read")
def marks_for_derivatives(facts: Facts, made: Made) -> Raw:
    return made.args[0]


@rule("moves")
def moved_entries(facts: Facts, made: Made) -> Raw:
    return ops.not_equal(made.args[0], 0.0)


@rule("expect_number")
def repeated_expectation(facts: Facts, made: Made) -> Raw | None:
    return made.args[0] if facts.made(made.args[0], "expect_number") else None


_NEUTRAL = {"add": 0, "logical_or": 0, "multiply": 1, "logical_and": 1}
_NEUTRAL_ON_THE_RIGHT = {"subtract": 0, "divide": 1, "power": 1}


@rule(*_NEUTRAL, *_NEUTRAL_ON_THE_RIGHT)
def neutral_operand(facts: Facts, made: Made) -> Raw | None:
    name, (a, b) = made.primitive.name, made.args
    if facts.equals(b, (_NEUTRAL | _NEUTRAL_ON_THE_RIGHT)[name]):
        return _sized(a, made)
    return _sized(b, made) if name in _NEUTRAL and facts.equals(a, _NEUTRAL[name]) else None


@rule("logical_and", "logical_or")
def decided_logic(facts: Facts, made: Made) -> Raw | None:
    a, b = made.args
    deciding = not _NEUTRAL[made.primitive.name]
    if facts.equals(a, deciding) or facts.equals(b, deciding):
        return _sized(np.bool_(deciding), made)
    return a if a is b else None


@rule("negative", "logical_not")
def double_negation(facts: Facts, made: Made) -> Raw | None:
    inner = facts.made(made.args[0], made.primitive.name)
    return inner.args[0] if inner else None


@rule("maximum")
def repeated_bound(facts: Facts, made: Made) -> Raw | None:
    x, bound = made.args
    inner = facts.made(x, "maximum") if isinstance(bound, np.generic) else None
    return x if inner and facts.equals(inner.args[1], bound) else None


@rule("absolute")
def magnitude_of_a_negation(facts: Facts, made: Made) -> Raw | None:
    negated = facts.made(made.args[0], "negative")
    return made.on(*negated.args) if negated else None


@rule("add", "subtract")
def negated_term(facts: Facts, made: Made) -> Raw | None:
    """`a + -b` is `a - b`, and so on."""
    (a, b), is_sum = made.args, made.primitive is ops.add
    if negated := facts.made(b, "negative"):
        return (ops.subtract if is_sum else ops.add)(a, negated.args[0])
    if is_sum and (negated := facts.made(a, "negative")):
        return ops.subtract(b, negated.args[0])
    return None


@rule("multiply", "divide")
def negated_factor(facts: Facts, made: Made) -> Raw | None:
    """Move signs outwards, where they cancel or turn a sum into a difference."""
    for order in (1, -1):
        x, other = made.args[::order]
        if made.primitive is ops.multiply and facts.equals(x, -1):
            return _sized(ops.negative(other), made)
        if (negated := facts.made(x, "negative")) and x.ndim >= other.ndim:
            if not isinstance(other, Tracer):
                return made.on(*[negated.args[0], ops.negative(other)][::order])
            return ops.negative(made.on(*[negated.args[0], other][::order]))
    return None


@rule("multiply")
def reciprocal_factor(facts: Facts, made: Made) -> Raw | None:
    """`a * (1 / b)` reads better as `a / b`, though several such products are faster."""
    for x, other in (made.args, made.args[::-1]) if facts.readable else ():
        if (quotient := facts.made(x, "divide")) and facts.equals(quotient.args[0], 1):
            return _sized(ops.divide(other, quotient.args[1]), made)
    return None


@rule("where")
def decided_selection(facts: Facts, made: Made) -> Raw | None:
    condition, a, b = made.args
    if facts.equals(condition, True) or a is b:
        return _sized(a, made)
    if facts.equals(condition, False):
        return _sized(b, made)
    if a.dtype == BOOL and facts.equals(a, True) and facts.equals(b, False):
        return _sized(condition, made)
    inner = facts.made(a, "where")
    if inner and inner.args[0] is condition:
        return _sized(ops.where(condition, inner.args[1], b), made)
    return None


@rule("*")
def stretched_operand(facts: Facts, made: Made) -> Raw | None:
    """Work on the small value, and broadcast afterwards if that is still needed."""
    small = [facts.unstretched(x) for x in made.args]
    if all(a is b for a, b in zip(small, made.args)) or made.primitive is ops.expect_number:
        return None
    return _sized(made.on(*small), made)
