"""The base of the primitives that NumPy or SciPy computes on whole vectors and matrices."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from typegrad._core.primitive import Primitive
from typegrad._core.tracing import Raw
from typegrad._ops import lapack
from typegrad._ops.matrices import matrix_sums
from typegrad._ops.shaping import batch_all, reshape, sum_to
from typegrad.errors import LinAlgError


class LibraryRoutine(Primitive):
    """Applies `routine`, a self-contained function of NumPy and SciPy, to stacks of operands.

    The operands have one precision and the same leading axes. `source` prints `routine`, while
    `small`, if there is one, gives the same sooner for operands that suit `lapack`.
    """

    routine: ClassVar[Callable[..., Raw]]
    small: ClassVar[Callable[..., Raw] | None] = None
    failure: ClassVar[str] = (
        "a decomposition did not converge; does the matrix hold NaN or infinity?"
    )
    may_raise = True

    def evaluate(self, *args: Raw, **params: Any) -> Raw:
        small = type(self).small
        try:
            return (small if small and lapack.suits(args) else type(self).routine)(*args, **params)
        except np.linalg.LinAlgError:
            raise LinAlgError(self.failure) from None

    def batch(self, size: int, batched: Sequence[bool], *args: Raw, **params: Any) -> Raw:
        return self(*batch_all(size, batched, args), **params)

    def spread(self, mask: Raw, source: int, target: int, /, *args: Raw, **params: Any) -> Raw:
        """Within one matrix of a stack, all entries meet all."""
        marks = reshape(matrix_sums(mask), (*mask.shape[:-2], 1, 1))
        return marks if target == -1 else sum_to(marks, (*args[target].shape[:-2], 1, 1))
