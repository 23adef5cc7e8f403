"""Steps that end a run: a failed check raises, and a failed guard asks for another variant."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from typegrad._core.primitive import Discrete
from typegrad._core.staging import call_staged
from typegrad._core.tracing import Raw, Spec
from typegrad._ops.shaping import total


class _Assertion(Discrete):
    several_outputs = True
    may_raise = True

    def infer(self, ok: Raw, **params: Any) -> list[Spec]:
        return []

    def batch(self, size: int, batched: Sequence[bool], ok: Raw, **params: Any) -> Raw:
        return self(~total(~ok), **params)


class _Check(_Assertion):
    def __call__(self, ok: Raw, *, error: type[BaseException], message: str) -> Raw:
        return [] if ok is np.True_ else call_staged(self, ok, error=error, message=message)

    def evaluate(self, ok: Raw, *, error: type[BaseException], message: str) -> list[Raw]:
        if not ok:
            raise error(message)
        return []


class _Guard(_Assertion):
    def evaluate(self, ok: Raw) -> list[Raw]:
        if not ok:
            raise GuardMissed
        return []


class GuardMissed(Exception):
    """A block was evaluated on inputs that take another path than the one it was traced on."""


check = _Check("check")
guard = _Guard("guard")
