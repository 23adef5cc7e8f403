"""Give variables Python names, reusing a name as soon as its holder is no longer needed."""

from __future__ import annotations

import builtins
import itertools
import keyword
import unicodedata
from collections.abc import Callable

from typegrad._core.ir import Var

_TAKEN = frozenset(["np", "scipy", "math", "functools", "itertools", "defaultdict", *dir(builtins)])


def identifier(text: str) -> str:
    """A name that is safe to write as code, whatever `text` is."""
    letters = (c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text))
    name = "".join(letters).strip("_") or "value"
    name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN else name


class Names:
    def __init__(self) -> None:
        self.of: dict[Var, str] = {}
        self._holders: dict[str, list[Var]] = {}
        self._reserved: set[str] = set()
        self._numbers = itertools.count(1)

    def reserve(self, wish: str) -> str:
        """A name that no variable will get."""
        name = self._first(identifier(wish), lambda name: name not in self._holders)
        self._reserved.add(name)
        return name

    def hold(self, var: Var, name: str) -> str:
        self.of[var] = name
        self._holders.setdefault(name, []).append(var)
        return name

    def assign(self, var: Var, wish: str | None, is_live: Callable[[Var], bool]) -> str:
        """Name `var` by `wish`, or else after what the user called it."""

        def is_free(name: str) -> bool:
            return not any(map(is_live, self._holders.get(name, ())))

        if wish is not None and is_free(wish):
            return self.hold(var, wish)
        if var.name is not None:
            return self.hold(var, self._first(identifier(var.name), is_free))
        fresh = (f"t{number}" for number in self._numbers)
        return self.hold(
            var, next(n for n in fresh if n not in self._holders and n not in self._reserved)
        )

    def _first(self, base: str, is_free: Callable[[str], bool]) -> str:
        candidates = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
        return next(name for name in candidates if name not in self._reserved and is_free(name))
