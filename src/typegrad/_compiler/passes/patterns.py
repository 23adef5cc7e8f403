"""What rewriting rules know about values, and the table that they are registered in."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from typegrad._core.primitive import Primitive
from typegrad._core.structured import FOREVER
from typegrad._core.tracing import INT, Params, Raw, Shape, Tracer

Interval: TypeAlias = tuple[int, int]  # Both ends included.

# What takes its extremes at the corners of its operands' intervals.
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "minimum": min,
    "maximum": max,
}


class Made(NamedTuple):
    """An application of a primitive."""

    primitive: Primitive
    args: Sequence[Raw]
    params: Params

    @property
    def shape(self) -> Shape:
        """That of the result."""
        shape: Shape = self.primitive.infer(*self.args, **self.params).shape
        return shape

    def on(self, *args: Raw) -> Raw:
        """The same primitive applied to other operands."""
        return self.primitive(*args, **self.params)

    def in_library(self) -> list[Raw]:
        """The same step under a name that no rule knows, for what a rule's own way cannot do."""
        twin = type(self.primitive)(f"library_{self.primitive.name}", register=False)
        return [twin(*self.args, **self.params)]


def is_uniform(x: NDArray[Any]) -> bool:
    """Whether an array is one number throughout. Bits tell -0.0 from 0.0, and NaN equals itself."""
    bits = x.view(f"u{x.itemsize}")
    if not x.size or bits.flat[0] != bits.flat[-1]:
        return False
    return not any(x.strides) or bool((bits == bits.flat[0]).all())


class Facts:
    """How each value was made, and the bounds of integers. `is_last` tells the round."""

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
        return x.flat[0] if isinstance(x, np.ndarray) and is_uniform(x) else x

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
        self._intervals[counter] = 0, (limit[1] if limit else FOREVER) - 1

    def learn(self, result: Tracer, made: Made) -> None:
        self._made[result] = made
        interval = self._interval_of(made) if result.dtype == INT else None
        if interval is not None and max(map(abs, interval)) <= FOREVER:
            self._intervals[result] = interval

    def _interval_of(self, made: Made) -> Interval | None:
        name, args = made.primitive.name, made.args
        if name == "in_range":
            return 0, made.params["size"] - 1
        if name in ("reshape", "transpose", "broadcast_to", "window", "take"):
            return self.interval(args[0])
        if name not in (*_ARITHMETIC, "remainder", "where"):
            return None
        a, b = map(self.interval, args[-2:])
        if name == "where":
            return (min(*a, *b), max(*a, *b)) if a and b else None
        if name == "remainder":
            return (0, b[1] - 1) if b and b[0] > 0 else None
        corners = [_ARITHMETIC[name](x, y) for x in a or () for y in b or ()]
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
