"""Rules that bring systems and cofactors down to few eliminations, all in machine code."""

from __future__ import annotations

import math

import numpy as np

from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.primitive import Primitive, as_dtype
from typegrad._core.structured import stage_cond
from typegrad._core.tracing import FLOAT64, INT, Raw, Spec, Tracer
from typegrad._ops import elementwise as ops
from typegrad._ops.determinants import det
from typegrad._ops.indexing import take
from typegrad._ops.matrices import as_columns, diagonal
from typegrad._ops.shaping import swap_last, total
from typegrad._ops.solving import inverse, solve_triangular

# Below these, one elimination takes less time than a factorisation and two substitutions.
_SMALLEST = 32
_SMALLEST_REUSED = 8
_FEWEST_ENTRIES = 1 << 14  # Of the right-hand sides.


class _Lu(Primitive):
    """`lower`, `upper`, `order` and `back`: `a[order] = lower @ upper`, which `back` undoes."""

    several_outputs = True

    def evaluate(self, a: Raw) -> list[Raw]:
        from scipy import linalg

        back, lower, upper = linalg.lu(a, check_finite=False, p_indices=True)
        return [lower, upper, np.argsort(back).astype(INT), back.astype(INT)]

    def infer(self, a: Raw) -> list[Spec]:
        return [Spec(a.shape, a.dtype)] * 2 + [Spec(a.shape[:1], INT)] * 2


_lu = _Lu("lu", register=False)


def _can_factor(facts: Facts, a: Raw) -> bool:
    return not facts.readable and len(a.shape) == 2 and bool(a.dtype == FLOAT64)


@rule("solve")
def factored_system(facts: Facts, made: Made) -> Raw | None:
    """As a step of its own, the factorisation is shared, and leaves loops that do not change it."""
    a, b = made.args
    if not _can_factor(facts, a):
        return None
    is_from_outside = isinstance(b, Tracer) and getattr(a, "trace", None) is not b.trace
    smallest = _SMALLEST_REUSED if is_from_outside else _SMALLEST
    if a.shape[0] < smallest and math.prod(b.shape) < _FEWEST_ENTRIES:
        return None
    if turned := facts.made(a, "transpose"):
        lower, upper, _, back = _lu(*turned.args)
        half = solve_triangular(upper, b, lower=False, transposed=True)
        return take(solve_triangular(lower, half, lower=True, transposed=True), back, axis=0)
    lower, upper, order, _ = _lu(a)
    half = solve_triangular(lower, take(b, order, axis=0), lower=True, transposed=False)
    return solve_triangular(upper, half, lower=False, transposed=False)


@rule("slogdet", "det")
def factored_determinant(facts: Facts, made: Made) -> Raw | None:
    """Its derivative, and any system in the same matrix, then share the factorisation."""
    (a,) = made.args
    if not _can_factor(facts, a) or a.shape[0] < _SMALLEST:
        return None
    turned = facts.made(a, "transpose")
    _, upper, order, _ = _lu(*(turned or made).args)
    pivots, places = diagonal(upper), np.arange(a.shape[0])
    inversions = (as_columns(order) > order) & (as_columns(places) < places)
    flips = total(as_dtype(inversions, INT)) + total(as_dtype(pivots < 0.0, INT))
    is_singular = total(ops.equal(pivots, 0.0))
    sign = ops.where(is_singular, 0.0, 1.0 - 2.0 * as_dtype(ops.remainder(flips, 2), FLOAT64))
    logarithm = ops.where(is_singular, -np.inf, total(ops.log(ops.absolute(pivots))))
    return [sign, logarithm] if made.primitive.several_outputs else sign * ops.exp(logarithm)


@rule("cofactors")
def cofactors_from_the_inverse(facts: Facts, made: Made) -> Raw | None:
    """The usual case of that primitive, where the determinant and the inverse round alike."""
    a, *directions = made.args
    is_alike = a.shape[-1] > 3 and (a.shape[-1] < _SMALLEST or _can_factor(facts, a))
    if facts.readable or directions or not is_alike:
        return None
    determinant = det(a)

    def by_inverse() -> list[Raw]:
        cofactors = as_columns(as_columns(determinant)) * swap_last(inverse(a))
        return stage_cond(total(~ops.isfinite(cofactors)), made.in_library, lambda: [cofactors])

    is_normal = ops.absolute(determinant) >= float(np.finfo(a.dtype).tiny)
    return stage_cond(total(~is_normal), made.in_library, by_inverse)[0]
