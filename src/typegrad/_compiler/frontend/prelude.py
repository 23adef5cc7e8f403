"""Built-in functions written in Python, so that their loops and branches can be staged.

This module is traced like the user's own code, and never run.
"""

import builtins
import dataclasses
import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

Key = Callable[[Any], Any] | None
_NOT_GIVEN: Any = ...


def sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    total = start
    for item in items:
        total = total + item
    return total


def fsum(items: Iterable[Any], /) -> float:
    total = lost = unbounded = 0.0
    has_nan = False
    for item in items:
        term = float(item)
        if math.isfinite(term):
            larger = total + term
            lost += (total - larger) + term if abs(total) >= abs(term) else (term - larger) + total
            total = larger
        else:
            unbounded, has_nan = unbounded + term, has_nan | math.isnan(term)
    if not math.isfinite(total):
        raise OverflowError("intermediate overflow in fsum")
    if math.isnan(unbounded) and not has_nan:
        raise ValueError("-inf + inf in fsum")
    return total + lost + unbounded


def prod(items: Iterable[Any], /, *, start: Any = 1) -> Any:
    product = start
    for item in items:
        product = product * item
    return product


def any(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if item:
            return True
    return False


def all(items: Iterable[Any], /) -> bool:
    for item in items:  # noqa: SIM110
        if not item:
            return False
    return True


def is_surely(a: Any, b: Any) -> bool:
    """`a is b`, or False where tracing cannot tell. An intrinsic answers in its place."""
    return a is b


def _matches(a: Any, b: Any) -> Any:
    return is_surely(a, b) or a == b


def contains(items: Iterable[Any], wanted: Any) -> bool:
    return builtins.any(_matches(item, wanted) for item in items)


def min(*args: Any, key: Key = None, default: Any = _NOT_GIVEN) -> Any:
    return _extreme(args[0] if len(args) == 1 else args, operator.lt, key, default)


def max(*args: Any, key: Key = None, default: Any = _NOT_GIVEN) -> Any:
    return _extreme(args[0] if len(args) == 1 else args, operator.gt, key, default)


def _extreme(items: Iterable[Any], beats: Callable[..., Any], key: Key, default: Any) -> Any:
    best = best_score = None
    for item in items:
        score = item if key is None else key(item)
        if best_score is None or beats(score, best_score):
            best, best_score = item, score
    if best is not None:
        return best
    if default is _NOT_GIVEN:
        raise ValueError("the sequence is empty")
    return default


def merge_sort(items: list[Any], keys: list[Any], reverse: bool) -> list[Any]:
    for key in keys:
        if key != key:
            raise ValueError("where NaN ends up depends on the algorithm")
    count, width = len(keys), 1
    order = [i for i in range(count)]  # noqa: C416
    while width < count:
        merged = []
        left = middle = right = end = 0
        for place in range(count):
            if place == end:
                left, middle = place, builtins.min(place + width, count)
                right, end = middle, builtins.min(middle + width, count)
            takes_right = left == middle
            if left < middle and right < end:
                a, b = keys[order[left]], keys[order[right]]
                takes_right = bool(a < b if reverse else b < a)
            merged.append(order[right if takes_right else left])
            left, right = left + 1 - takes_right, right + takes_right
        order, width = merged, 2 * width
    return [items[i] for i in order]


def compare(holds: Callable[[Any, Any], Any], a: Sequence[Any], b: Sequence[Any]) -> Any:
    """Order two tuples by the first items that differ, or else by their lengths."""
    for x, y in zip(a, b):
        if not _matches(x, y):
            return holds is operator.ne or (holds is not operator.eq and holds(x, y))
    return holds(len(a), len(b))


def have_same_items(a: dict[Any, Any], b: dict[Any, Any]) -> Any:
    return len(a) == len(b) and builtins.all(key in b and _matches(a[key], b[key]) for key in a)


def bisect_left(a: Sequence[Any], x: Any, lo: int = 0, hi: Any = None, *, key: Key = None) -> int:
    return _first_place(a, lambda item: not item < x, lo, hi, key)


def bisect_right(a: Sequence[Any], x: Any, lo: int = 0, hi: Any = None, *, key: Key = None) -> int:
    return _first_place(a, lambda item: x < item, lo, hi, key)


def _first_place(
    items: Sequence[Any], is_past: Callable[[Any], Any], low: int, high: int | None, key: Key
) -> int:
    if low < 0:
        raise ValueError("lo must be non-negative")
    high = len(items) if high is None else high
    while low < high:
        middle = (low + high) // 2
        if is_past(items[middle] if key is None else key(items[middle])):
            high = middle
        else:
            low = middle + 1
    return low


def first(items: Iterable[Any], *default: Any) -> Any:
    for item in items:
        return item
    if not default:
        raise StopIteration
    return default[0]


def extend(target: list[Any], items: Iterable[Any]) -> None:
    for item in items:
        target.append(item)


def index(items: Sequence[Any], wanted: Any, start: int = 0, stop: int | None = None) -> int:
    for place in _places(len(items), start, stop):
        if _matches(items[place], wanted):
            return place
    raise ValueError("the item is not in the list")


def count(items: Iterable[Any], wanted: Any) -> int:
    return builtins.sum(1 for item in items if _matches(item, wanted))


def part(items: Sequence[Any], start: int | None, stop: int | None) -> list[Any]:
    """`items[start:stop]`."""
    return [items[i] for i in _places(len(items), start, stop)]


def _places(count: int, start: int | None, stop: int | None) -> range:
    first = 0 if start is None else _clipped(start, count)
    return range(first, count if stop is None else _clipped(stop, count))


def _clipped(index: int, count: int) -> int:
    return builtins.max(index + count, 0) if index < 0 else builtins.min(index, count)


def pop(items: list[Any], index: int) -> Any:
    item = items[index]
    for i in range(index % len(items) + 1, len(items)):
        items[i - 1] = items[i]
    items.pop()
    return item


def insert(items: list[Any], index: int, item: Any) -> None:
    count = len(items)
    place = _clipped(index, count)
    items.append(item)
    for i in range(count, place, -1):
        items[i] = items[i - 1]
    items[place] = item


class deque:
    """Under another module's name, its instances count as objects of the traced program."""

    __module__ = "collections"

    def __init__(self, iterable: Iterable[Any] = (), maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError("maxlen must be non-negative")
        self._items: list[Any] = []
        self.maxlen = maxlen
        self.extend(iterable)

    def append(self, item: Any) -> None:
        self._items.append(item)
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self._items.pop(0)

    def appendleft(self, item: Any) -> None:
        self._items.insert(0, item)
        if self.maxlen is not None and len(self._items) > self.maxlen:
            self._items.pop()

    def extend(self, items: Iterable[Any]) -> None:
        for item in list(items):
            self.append(item)

    def pop(self) -> Any:
        return self._items.pop()

    def popleft(self) -> Any:
        return self._items.pop(0)

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._items)  # type: ignore[no-any-return]

    def __contains__(self, item: Any) -> bool:
        return item in self._items

    def __getitem__(self, place: int) -> Any:
        return self._items[operator.index(place)]

    def __setitem__(self, place: int, item: Any) -> None:
        self._items[operator.index(place)] = item

    def __copy__(self, *others: object) -> NoReturn:
        raise NotImplementedError("only the ends and the items of a deque are compiled")

    __eq__ = __copy__


def map(function: Callable[..., Any], /, *iterables: Iterable[Any]) -> Iterator[Any]:
    return (function(*args) for args in zip(*iterables))


def starmap(function: Callable[..., Any], items: Iterable[Any], /) -> Iterator[Any]:
    return (function(*args) for args in items)


def filter(test: Key, items: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in items if (item if test is None else test(item)))


def takewhile(test: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not test(item):
            return
        yield item


def dropwhile(test: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
    has_begun = False
    for item in items:
        if has_begun or not test(item):
            has_begun = True
            yield item


def numbered(items: Iterable[Any], number: int) -> Iterator[tuple[int, Any]]:
    for item in items:
        yield number, item
        number += 1


def zipped(
    driver: Iterable[Any], place: int, others: Sequence[Any], count: int
) -> Iterator[tuple[Any, ...]]:
    """`zip` of one generator, which has the given place, and of `count` tuples of other items."""
    if place and not count:
        return
    for i, item in numbered(driver, 0):
        if i >= count:
            return
        rest = others[i]
        yield (*rest[:place], item, *rest[place:])
        if place and i + 1 >= count:  # An earlier iterable ends before the generator is asked.
            return


def reduce(function: Callable[..., Any], items: Iterable[Any], /, *initial: Any) -> Any:
    if not initial:
        items = list(items)
        return reduce(function, items[1:], items[0])
    result = initial[0]
    for item in items:
        result = function(result, item)
    return result


def accumulate(items: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = initial
    if initial is not None:
        yield initial
    for item in items:
        total = item if total is None else (func or operator.add)(total, item)
        yield total


def chain(*iterables: Iterable[Any]) -> Iterator[Any]:
    return flattened(iterables)


def flattened(iterables: Iterable[Iterable[Any]], /) -> Iterator[Any]:
    return (item for items in iterables for item in items)


def fromkeys(keys: Iterable[Any], value: Any = None, /) -> dict[Any, Any]:
    return {key: value for key in keys}  # noqa: C420


def cycle(items: Iterable[Any], /) -> Iterator[Any]:
    saved = []
    for item in items:
        saved.append(item)
        yield item
    for i in itertools.count() if saved else ():
        yield saved[i % len(saved)]


def islice(items: Iterable[Any], /, *bounds: int | None) -> Iterator[Any]:
    span = slice(*bounds)
    start, step = span.start or 0, span.step or 1
    if start < 0 or step < 0 or (span.stop is not None and span.stop < 0):
        raise ValueError("islice takes no negative bounds")
    if span.stop == 0:
        return
    for i, item in enumerate(items):
        if i >= start and (i - start) % step == 0:
            yield item
        if span.stop is not None and i + 1 >= span.stop:
            return


def pairwise(items: Iterable[Any], /) -> Iterator[tuple[Any, Any]]:
    previous = None
    for i, item in enumerate(items):
        if i:
            yield previous, item
        previous = item


def product(*iterables: Iterable[Any], repeat: int = 1) -> Iterator[tuple[Any, ...]]:
    pools = [pool if isinstance(pool, range) else list(pool) for pool in iterables]
    return _product(pools * repeat)


def _product(pools: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
    if not pools:
        return iter([()])
    return ((*rest, item) for rest in _product(pools[:-1]) for item in pools[-1])


def combinations(pool: Sequence[Any], size: int, start: int = 0) -> Iterator[tuple[Any, ...]]:
    if not size:
        return iter([()])
    places = range(start, len(pool))
    return ((pool[i], *rest) for i in places for rest in combinations(pool, size - 1, i + 1))


def factorial(n: int, /) -> int:
    if n < 0:
        raise ValueError("factorial() not defined for negative values")
    return prod(range(2, n + 1))  # type: ignore[no-any-return]


def comb(n: int, k: int, /) -> int:
    if n < 0 or k < 0:
        raise ValueError("n and k must be non-negative integers")
    count = int(k <= n)
    for i in range(builtins.min(k, n - k)):
        count = count * (n - i) // (i + 1)
    return count


def divmod(a: Any, b: Any, /) -> tuple[Any, Any]:
    return a // b, a % b


def floor(x: Any, /) -> int:
    whole = int(x)
    return whole - (whole > float(x))


def ceil(x: Any, /) -> int:
    whole = int(x)
    return whole + (whole < float(x))


def round_half_even(x: float) -> int:
    below = floor(x)
    excess = x - below
    return below + ((excess > 0.5) | ((excess == 0.5) & (below % 2 == 1)))


def isinf(x: Any, /) -> bool:
    return abs(float(x)) == math.inf


def isclose(a: Any, b: Any, *, rel_tol: float = 1e-9, abs_tol: float = 0.0) -> bool:
    a, b = float(a), float(b)
    if rel_tol < 0 or abs_tol < 0:
        raise ValueError("tolerances must be non-negative")
    allowed = builtins.max(rel_tol * builtins.max(abs(a), abs(b)), abs_tol)
    return a == b or (math.isfinite(a) and math.isfinite(b) and abs(a - b) <= allowed)


def replace(record: Any, /, **changes: Any) -> Any:
    for field in dataclasses.fields(record):
        if field.init and field.name not in changes:
            changes[field.name] = getattr(record, field.name)
    return type(record)(**changes)


def hasattr(owner: Any, name: str, /) -> bool:
    return attribute_or(owner, name, _NOT_GIVEN) is not _NOT_GIVEN


def attribute_or(owner: Any, name: str, default: Any) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default
