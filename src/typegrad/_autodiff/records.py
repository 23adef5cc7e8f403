"""The immutable records of reverse mode. Each knows only those that it was made from."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from typegrad._autodiff.tangents import Tangent, combine, factors_of, reduced, scale
from typegrad._core.primitive import Unknown
from typegrad._core.tracing import DType, Raw, Shape

if TYPE_CHECKING:
    from typegrad._autodiff.sums import Sums

clock = itertools.count()
_RANK = operator.attrgetter("rank")


class Node(Unknown):
    """The record of a value's tangent. Its rank is one above that of its highest parent."""

    __slots__ = ("born", "rank")
    rank: int
    born: int  # Lets `checkpoint` tell its own records from earlier ones.


def input_node(like: Raw) -> Node:
    node = Node()
    node.shape = like.shape
    node.dtype = like.dtype
    node.rank = 0
    node.born = next(clock)
    return node


class Scaling(Node):
    """The tangent of `first` times `by_first`, plus the like for `second` if there is one.

    Programs make millions, so it holds no containers, which the cycle collector would visit too.
    """

    __slots__ = ("by_first", "by_second", "first", "second")
    first: Node
    by_first: Raw
    second: Node | None
    by_second: Raw

    @property
    def parents(self) -> Sequence[Node]:
        return (self.first,) if self.second is None else (self.first, self.second)

    @property
    def partials(self) -> Sequence[Raw]:
        return (self.by_first,) if self.second is None else (self.by_first, self.by_second)

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        second = None if self.second is None else tangents[1]
        return combine(self, careful, tangents[0], self.by_first, second, self.by_second)

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        for parent, partial in zip(self.parents, self.partials):
            term = scale(cotangent, partial, sums.careful)
            if term is not None:
                sums.add(parent, reduced(term, parent.shape, parent.dtype))

    def saved(self) -> Iterable[Raw]:
        return [factor for partial in self.partials for factor in factors_of(partial)]


class Map(Node):
    """A linear map of the tangents of `parents` that is more than a scaling."""

    __slots__ = ("parents",)
    parents: Sequence[Node]

    def follow(self, parents: Sequence[Node], shape: Shape, dtype: DType) -> None:
        """Complete the record."""
        rank = 0
        for parent in parents:
            if parent.rank > rank:
                rank = parent.rank
        self.rank = rank + 1
        self.born = next(clock)
        self.parents = parents
        self.shape = shape
        self.dtype = dtype

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        """Apply the map. At least one of `tangents` is present."""
        raise NotImplementedError

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        """Apply the transpose, adding each parent's share to `sums`."""
        raise NotImplementedError

    def saved(self) -> Iterable[Raw]:
        """The values that `pull` reads."""
        return ()


Derived: TypeAlias = Scaling | Map


class _Part(Map):
    """One output of a map with several, whose tangent is a dict by position."""

    def __init__(self, whole: Map, position: int, output: Raw) -> None:
        self.position = position
        self.follow([whole], output.shape, output.dtype)

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        return tangents[0].get(self.position)

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        (whole,) = self.parents
        sums.by_rank[whole.rank].setdefault(whole, {})[self.position] = cotangent


def output_nodes(
    map: Map, parents: Sequence[Node], outputs: Sequence[Raw], active: Sequence[bool]
) -> list[Node | None]:
    """Complete a map that has several outputs, and give records for the active ones."""
    map.follow(parents, (), parents[0].dtype)
    return [
        _Part(map, position, output) if is_active else None
        for position, (output, is_active) in enumerate(zip(outputs, active))
    ]


def in_falling_rank(outputs: Iterable[Node | None], since: int = -1) -> list[Derived]:
    """The records that `outputs` depend on, without inputs and those born before `since`."""
    seen: set[Node | None] = {None}
    found: list[Any] = []
    for output in outputs:
        if output not in seen:
            seen.add(output)
            found.append(output)
    derived = []
    for node in found:
        if node.rank and node.born > since:
            derived.append(node)
            for parent in (node.first, node.second) if type(node) is Scaling else node.parents:
                if parent not in seen:
                    seen.add(parent)
                    found.append(parent)
    derived.sort(key=_RANK, reverse=True)
    return derived


def saved_by(order: Iterable[Derived]) -> Iterator[Raw]:
    """Every value that a backward sweep over these records may read."""
    for node in order:
        yield from node.saved()
