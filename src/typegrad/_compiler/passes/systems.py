"""Factor a matrix once for all the systems that are solved with it or its transpose."""

from __future__ import annotations

import numpy as np

from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.primitive import Primitive
from typegrad._core.tracing import FLOAT64, INT, Raw, Spec, Tracer
from typegrad._ops.indexing import take
from typegrad._ops.solving import solve_triangular

# Below these, elimination in machine code takes less time than a call of LAPACK.
_LEAST_WORK = 1 << 18
_SMALLEST_REUSED = 12


class _Lu(Primitive):
    """`lower`, `upper`, and the order of rows that makes the matrix their product, and back."""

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
    n, columns = b.shape
    is_from_outside = isinstance(b, Tracer) and getattr(a, "trace", None) is not b.trace
    if n * n * (n // 4 + columns) < _LEAST_WORK and not (is_from_outside and n >= _SMALLEST_REUSED):
        return None
    if turned := facts.made(a, "transpose"):
        lower, upper, _, back = _lu(*turned.args)
        half = solve_triangular(upper, b, lower=False, transposed=True)
        return take(solve_triangular(lower, half, lower=True, transposed=True), back, axis=0)
    lower, upper, order, _ = _lu(a)
    half = solve_triangular(lower, take(b, order, axis=0), lower=True, transposed=False)
    return solve_triangular(upper, half, lower=False, transposed=False)
