"""Sum the series of a matrix exponential. SciPy starts slowly, and its threads fight NumPy's."""

from __future__ import annotations

import math

import numpy as np

from typegrad._autodiff.jacobians import push
from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.primitive import as_dtype
from typegrad._core.structured import stage_cond, stage_loop
from typegrad._core.tracing import INT, Raw
from typegrad._ops import elementwise as ops
from typegrad._ops.matrix_exponential import expm
from typegrad._ops.products import matmul
from typegrad._ops.reductions import greatest
from typegrad._ops.shaping import all_axes, total
from typegrad._ops.transcendental import exp2, log2

_LARGEST_NORM = 64.0  # Each squaring doubles the error, which SciPy has ways to limit.
_TERMS = 20  # Enough for a norm of 1.
_POWERS = 4


@rule("expm", "expm_derivative")
def summed_exponential(facts: Facts, made: Made) -> Raw | None:
    a, *direction = made.args
    if facts.readable or 0 in a.shape:
        return None
    norms = total(ops.absolute(a), [a.ndim - 1])
    norm = greatest(norms, axes=all_axes(norms.ndim))

    def by_series() -> list[Raw]:
        squarings = ops.ceil(log2(ops.minimum(ops.maximum(norm, 1.0), _LARGEST_NORM)))
        if made.primitive is expm:
            return [_exponential(a, squarings)]
        return push("expm", lambda x: [_exponential(x[0], squarings)], [a], direction, False)[1]

    return stage_cond(norm <= _LARGEST_NORM, by_series, made.in_library)[0]


def _exponential(a: Raw, squarings: Raw) -> Raw:
    """Paterson and Stockmeyer's scheme: Horner's rule in a power, on sums of the lower ones."""
    powers = [np.eye(a.shape[-1], dtype=a.dtype), a * exp2(-squarings)]
    while len(powers) <= _POWERS:
        powers.append(matmul(powers[-1], powers[1]))
    result = None
    for first in reversed(range(0, _TERMS, _POWERS)):
        terms = [powers[k] * (1 / math.factorial(first + k)) for k in reversed(range(_POWERS))]
        result = sum(terms, 0.0 if result is None else matmul(result, powers[-1]))
    count = as_dtype(squarings, INT)
    return stage_loop(count, [result], lambda _, x: (True, [matmul(x[0], x[0])]))[1][0]
