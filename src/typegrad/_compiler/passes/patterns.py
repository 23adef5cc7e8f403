"""What rewriting rules know about values, and the table that they are registered in."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from typegrad._core.primitive import Primitive
from typegrad._core.tracing import INT, Params, Raw, Tracer

Interval: TypeAlias = tuple[int, int]  # Both ends included.


class Made(NamedTuple):
    """An application of a primitive."""

    primitive: Primitive
    args: Sequence[Raw]
    params: Params

    def on(self, *args: Raw) -> Raw:
        """The same primitive applied to other operands."""
        return self.primitive(*args, **self.params)


class Facts:
    def __init__(self, readable: bool, is_last: bool) -> None:
        self.readable = readable
        self.is_last = is_last
        self._made: dict[Tracer, Made] = {}
        self._intervals: dict[Tracer, Interval] = {}

    def made(self, x: Raw, name: str) -> Made | None:
        """How `x` was computed, if it was by the primitive of that name."""
        made = self._made.get(x) if isinstance(x, Tracer) else None
        return made if made is not None and made.primitive.name == name else None

    def unstretched(self, x: Raw) -> Raw:
        """What `x` is a broadcast of."""
        if made := self.made(x, "broadcast_to"):
            return made.args[0]
        if isinstance(x, np.ndarray) and x.size and x.flat[0] == x.flat[-1]:
            return x.flat[0] if not any(x.strides) or (x == x.flat[0]).all() else x
        return x

    def equals(self, x: Raw, number: Raw) -> bool:
        """Whether every entry of `x` is known to be this number."""
        x = self.unstretched(x)
        return isinstance(x, np.generic) and bool(x == number)

    def interval(self, x: Raw) -> Interval | None:
        if isinstance(x, Tracer):
            return self._intervals.get(x)
        return (int(x.min()), int(x.max())) if x.size and x.dtype == INT else None

    def count_to(self, counter: Tracer, count: Raw) -> None:
        limit = self.interval(count)
        self._intervals[counter] = 0, (limit[1] if limit else 2**62) - 1

    def learn(self, result: Tracer, made: Made) -> None:
        self._made[result] = made
        interval = self._interval_of(made) if result.dtype == INT else None
        if interval is not None and max(map(abs, interval)) <= 2**62:
            self._intervals[result] = interval

    def _interval_of(self, made: Made) -> Interval | None:
        name, args = made.primitive.name, made.args
        if name == "in_range":
            return 0, made.params["size"] - 1
        if name in ("reshape", "transpose", "broadcast_to", "window", "take"):
            return self.interval(args[0])
        if name not in ("add", "subtract", "multiply", "remainder"):
            return None
        a, b = map(self.interval, args)
        if name == "remainder":
            return (0, b[1] - 1) if b and b[0] > 0 else None
        corners = [made.primitive.evaluate(x, y) for x in a or () for y in b or ()]
        return (min(corners), max(corners)) if corners else None


# A rule gives what to use in place of the application, or None. "*" is any elementwise primitive.
Rule: TypeAlias = Callable[[Facts, Made], Raw | None]
RULES: defaultdict[str, list[Rule]] = defaultdict(list)


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for name in names:
            RULES[name].append(function)
        return function

    return register
