"""Rules that bring systems and cofactors down to few eliminations, all in machine code."""

from __future__ import annotations

import math

import numpy as np

from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.primitive import Primitive
from typegrad._core.structured import stage_cond
from typegrad._core.tracing import FLOAT64, INT, Raw, Spec, Tracer
from typegrad._ops import elementwise as ops
from typegrad._ops.determinants import det
from typegrad._ops.indexing import take
from typegrad._ops.matrices import as_columns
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


@rule("solve")
def factored_system(facts: Facts, made: Made) -> Raw | None:
    """As a step of its own, the factorisation is shared, and leaves loops that do not change it."""
    a, b = made.args
    if facts.readable or a.ndim != 2 or a.dtype != FLOAT64:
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


@rule("cofactors")
def cofactors_from_the_inverse(facts: Facts, made: Made) -> Raw | None:
    """The usual case of that primitive, where one kind of elimination gives both factors."""
    a, *directions = made.args
    if facts.readable or directions or not 3 < a.shape[-1] < _SMALLEST:
        return None
    determinant = det(a)

    def by_inverse() -> list[Raw]:
        cofactors = as_columns(as_columns(determinant)) * swap_last(inverse(a))
        return stage_cond(total(~ops.isfinite(cofactors)), made.in_library, lambda: [cofactors])

    is_normal = ops.absolute(determinant) >= float(np.finfo(a.dtype).tiny)
    return stage_cond(total(~is_normal), made.in_library, by_inverse)[0]
