"""Decides which outside numbers are inputs of the machine code, and which are constants."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from typegrad._compiler.frontend.origins import Argument, Origin, ancestry


@dataclass
class Generality:
    """Floats are always inputs. An int is a constant until a later trace finds it changed.

    With `arguments`, every int and bool that is reached from an argument is an input at once.
    """

    arguments: bool = False
    _seen: dict[Origin, int | None] = field(default_factory=dict)

    def copy(self) -> Generality:
        return Generality(self.arguments, dict(self._seen))

    def expect_changes(self, origin: Origin) -> None:
        self._seen[origin] = None

    def is_input(self, origin: Origin, value: Any) -> bool:
        if type(value) in (float, np.float64, np.float32):
            return True
        is_whole = type(value) in (int, bool) or isinstance(value, np.signedinteger)
        if not is_whole or abs(int(value)) >= 2**62:
            return False
        if self.arguments:
            return any(isinstance(part, Argument) for part in ancestry(origin))
        if type(value) is not bool and self._seen.setdefault(origin, value) != value:
            self._seen[origin] = None
        return self._seen.get(origin, value) is None
