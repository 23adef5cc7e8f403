"""Run NumPy without floating-point warnings, for a tenth of what `np.errstate` costs.

NumPy keeps its settings in a context variable, so entering a copy of a prepared context is enough.
"""

import contextvars
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")

IEEE = contextvars.Context()
IEEE.run(np.seterr, all="ignore")
((_SETTINGS, _IGNORING),) = IEEE.items()

# For elementwise work. NumPy copies sliced and broadcast operands whose rows are shorter than its
# buffer, which from about this length takes longer than it saves. Sums want the usual one.
ENTRYWISE = IEEE.copy()
ENTRYWISE.run(np.setbufsize, 512)


def quietly(function: Callable[..., T], *args: Any, **keywords: Any) -> T:
    """Call engine code whose NumPy arithmetic may overflow or divide by zero."""
    return IEEE.copy().run(function, *args, **keywords)


class Silence:
    """`np.errstate(all="ignore")`, for code that may call users' and must keep their context."""

    def __enter__(self) -> None:
        self._token = _SETTINGS.set(_IGNORING)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        _SETTINGS.reset(self._token)
