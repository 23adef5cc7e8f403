"""`check=True`: test reverse mode against forward mode along random directions."""

from __future__ import annotations

import os
from collections.abc import Sequence

import numpy as np

from typegrad._autodiff.jacobians import Function, push, record
from typegrad._autodiff.tangents import Tangent, value_of
from typegrad._core.quiet import quietly
from typegrad._core.tracing import Raw
from typegrad._ops import elementwise as ops
from typegrad._ops.checks import check
from typegrad._ops.shaping import total
from typegrad.errors import DerivativeCheckError


def checks_everything() -> bool:
    return os.environ.get("TYPEGRAD_CHECK", "") not in ("", "0")


def crosscheck(name: str, function: Function, inputs: Sequence[Raw], owners: Sequence[str]) -> None:
    """Compare u . (J v) with (u J) . v, for one v per parameter. `owners` name the inputs'."""
    generator = np.random.default_rng(0)

    def random(like: Raw) -> Raw:
        return np.asarray(generator.standard_normal(like.shape), like.dtype)[()]

    recording = record(name, function, inputs)
    weights = [random(y) for y in recording.values]
    pulled = recording.pull(weights, careful=True)
    epsilon = max(float(np.finfo(x.dtype).eps) for x in [np.float64(), *inputs, *weights])
    for owner in dict.fromkeys(owners):
        directions = [random(x) if own == owner else None for x, own in zip(inputs, owners)]
        _, pushed, _ = push(name, function, inputs, directions, careful=True)
        forward, forward_size = quietly(_paired, weights, pushed)
        reverse, reverse_size = quietly(_paired, directions, pulled)
        # The second term allows for terms that cancel to a derivative of nothing but rounding.
        _, output_size = quietly(_paired, weights, recording.values)
        allowed = epsilon**0.4 * (forward_size + reverse_size) + 1e3 * epsilon * (1 + output_size)
        difference = ops.absolute(ops.subtract(forward, reverse))
        check(
            ~(ops.isfinite(difference) & ops.less(allowed, difference)),
            error=DerivativeCheckError,
            message=f"forward and reverse mode disagree on {name} in its parameter {owner}; "
            "the function may be random, or a derivative rule wrong",
        )


def _paired(weights: Sequence[Raw | None], tangents: Sequence[Tangent]) -> tuple[Raw, Raw]:
    """The inner product, and the size of its terms."""
    product = size = np.float64(0)
    for weight, tangent in zip(weights, tangents):
        if weight is not None and tangent is not None:
            terms = ops.cast(ops.stop_gradient(weight * value_of(tangent)), dtype=product.dtype)
            product, size = product + total(terms), size + total(ops.absolute(terms))
    return product, size
