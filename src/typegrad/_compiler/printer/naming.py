"""Give variables Python names, reusing a name as soon as its holder is no longer needed."""

from __future__ import annotations

import itertools
import keyword
import unicodedata
from collections.abc import Callable, Mapping

from typegrad._core.ir import Var

# What printed code uses of the modules and the built-ins.
_TAKEN = frozenset(
    [
        *("np", "scipy", "math", "operator", "functools", "itertools", "defaultdict", "namedtuple"),
        *("abs", "bool", "float", "int", "list", "max", "min", "range", "reversed", "slice", "zip"),
    ]
)


def identifier(text: str) -> str:
    """A name that is safe to write as code, whatever `text` is."""
    letters = (c if f"_{c}".isidentifier() else "_" for c in unicodedata.normalize("NFKC", text))
    name = "".join(letters).strip("_") or "value"
    name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if keyword.iskeyword(name) or name in _TAKEN else name


class Names:
    def __init__(self, descriptions: Mapping[Var, str]) -> None:
        self._descriptions = descriptions
        self.of: dict[Var, str] = {}
        self._holders: dict[str, list[Var]] = {}
        self._reserved: set[str] = set()
        self._numbers = itertools.count(1)

    def reserve(self, wish: str) -> str:
        """A name that no variable will get."""
        name = self._first(identifier(wish), lambda name: name not in self._holders)
        self._reserved.add(name)
        return name

    def parameter(self, wish: str) -> str:
        """A parameter keeps its name, unless the printed code needs that for something else."""
        is_fine = wish.isidentifier() and not keyword.iskeyword(wish) and wish not in _TAKEN
        return self._first(wish if is_fine else identifier(wish), lambda n: n not in self._holders)

    def assign_for_good(self, var: Var) -> str:
        """Give `var` a name that nothing has had so far."""
        return self.assign(var, None, lambda holder: True)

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
        if name := var.name or self._descriptions.get(var):
            return self.hold(var, self._first(identifier(name), is_free))
        fresh = (f"t{number}" for number in self._numbers)
        return self.hold(
            var, next(n for n in fresh if n not in self._holders and n not in self._reserved)
        )

    def _first(self, base: str, is_free: Callable[[str], bool]) -> str:
        candidates = itertools.chain([base], (f"{base}_{n}" for n in itertools.count(2)))
        return next(name for name in candidates if name not in self._reserved and is_free(name))
