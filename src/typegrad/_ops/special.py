"""Special functions. SciPy is slow to import, so that waits until one is evaluated."""

from __future__ import annotations

import math

from typegrad._core.primitive import Composite, Elementwise
from typegrad._core.tracing import Raw
from typegrad._ops.elementwise import exp


def _ndtr(x: Raw) -> Raw:
    from scipy import special

    return special.ndtr(x)


_density = Composite(
    "density", lambda x: exp(-0.5 * x * x) / math.sqrt(math.tau), lambda y, x: -x * y
)
ndtr = Elementwise("ndtr", _ndtr, lambda y, x: _density(x))
