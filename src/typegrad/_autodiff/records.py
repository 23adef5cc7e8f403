"""The immutable records of reverse mode, and the two sweeps over them. There is no tape."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from typegrad._autodiff.in_place import LEAST_REUSED_BYTES, pull_in_place
from typegrad._autodiff.scattered import SPARSE, Pile
from typegrad._autodiff.tangents import (
    Masked,
    Tangent,
    expanded,
    factors_of,
    name_tangent,
    plus,
    plus_any,
    reduced,
    scale,
)
from typegrad._core.staging import current_stage
from typegrad._core.tracing import DType, Raw, Shape

clock = itertools.count()


class Map:
    """A linear map, from the tangents of a record's parents, that is more than a scaling."""

    __slots__ = ()

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        """Apply the map. At least one of `tangents` is present."""
        raise NotImplementedError

    def pull(self, cotangent: Tangent, parents: Sequence[Node], sums: Sums) -> None:
        """Apply the transpose, adding each parent's share to `sums`."""
        raise NotImplementedError

    def saved(self) -> Iterable[Raw]:
        """The values that `pull` reads."""
        return ()


class Node:
    """How one value's tangent follows from its parents': by `partials`, or else by `map`."""

    __slots__ = ("born", "dtype", "map", "parents", "partials", "rank", "shape")

    def __init__(
        self,
        shape: Shape,
        dtype: DType,
        parents: Sequence[Node] = (),
        partials: Sequence[Raw] = (),
        map: Map | None = None,
    ) -> None:
        self.shape = shape
        self.dtype = dtype
        self.parents = parents
        self.partials = partials
        self.map = map
        self.born = next(clock)  # Lets `checkpoint` tell its own records from earlier ones.
        rank = 0
        for parent in parents:
            if parent.rank >= rank:
                rank = parent.rank + 1
        self.rank: int = rank


class _Part(Map):
    """One output of a map with several, whose tangent is a dict by position."""

    def __init__(self, position: int) -> None:
        self.position = position

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        return tangents[0].get(self.position)

    def pull(self, cotangent: Tangent, parents: Sequence[Node], sums: Sums) -> None:
        sums.totals.setdefault(parents[0], {})[self.position] = cotangent


def output_nodes(
    map: Map, parents: Sequence[Node], outputs: Sequence[Raw], active: Sequence[bool]
) -> list[Node | None]:
    """Records for the active outputs of a map that has several."""
    joint = [Node((), parents[0].dtype, parents, map=map)]
    return [
        Node(output.shape, output.dtype, joint, map=_Part(position)) if is_active else None
        for position, (output, is_active) in enumerate(zip(outputs, active))
    ]


class Sums:
    """The cotangents gathered so far in one backward sweep."""

    def __init__(self, careful: bool) -> None:
        self.careful = careful
        self.totals: dict[Node, Tangent] = {}
        self.piles: dict[Node, Pile] = {}

    def add(self, node: Node, term: Tangent) -> None:
        if type(term.value if type(term) is Masked else term) not in SPARSE:
            self.totals[node] = plus_any(self.totals[node], term) if node in self.totals else term
            return
        if node not in self.piles:
            self.piles[node] = Pile(node.shape)
        if self.piles[node].add(term):
            self.totals[node] = self.take(node)

    def take(self, node: Node) -> Tangent:
        """Remove and give the sum for `node`."""
        total = self.totals.pop(node, None)
        return self.piles.pop(node).added_to(total) if node in self.piles else total


def in_falling_rank(outputs: Iterable[Node | None], since: int = -1) -> list[Node]:
    """The records that `outputs` depend on, without inputs and those born before `since`."""
    found = [node for node in dict.fromkeys(outputs) if node and node.parents and node.born > since]
    seen = set(found)
    for node in found:
        for parent in node.parents:
            if parent not in seen and parent.parents and parent.born > since:
                seen.add(parent)
                found.append(parent)
    found.sort(key=operator.attrgetter("rank"), reverse=True)
    return found


def sweep_backward(order: Sequence[Node], sums: Sums, staged: Mapping[Node, Raw] = {}) -> None:
    """Move the cotangents in `sums` down to the inputs. `staged` values lend them names."""
    totals, piles, careful = sums.totals, sums.piles, sums.careful
    is_plain = not careful and current_stage() is None
    for node in order:
        cotangent = sums.take(node) if node in piles else totals.pop(node, None)
        if cotangent is None:
            continue
        if staged and node in staged:
            name_tangent(cotangent, staged[node])
        if node.map is not None:
            node.map.pull(cotangent, node.parents, sums)
        elif is_plain and type(cotangent) is np.ndarray and cotangent.nbytes >= LEAST_REUSED_BYTES:
            held, cotangent = [cotangent], None
            pull_in_place(held, node.parents, node.partials, totals)
        else:
            for at, parent in enumerate(node.parents):
                term = scale(cotangent, node.partials[at], careful)
                if parent.shape != node.shape or parent.dtype is not node.dtype:
                    term = reduced(term, parent.shape, parent.dtype)
                totals[parent] = plus(totals[parent], term) if parent in totals else term


def sweep_forward(
    order: Sequence[Node], seeds: dict[Node, Tangent], outputs: Sequence[Node | None], careful: bool
) -> list[Tangent]:
    """Move the inputs' tangents up to `outputs`, dropping each after its last use."""
    last_use = {parent: node for node in reversed(order) for parent in node.parents}
    for output in filter(None, outputs):
        last_use.pop(output, None)
    tangents = dict(seeds)
    for node in reversed(order):
        incoming = [tangents.get(parent) for parent in node.parents]
        if node.map is None:
            tangents[node] = combine(incoming, node.partials, node.shape, node.dtype, careful)
        else:
            tangents[node] = apply_map(node.map, incoming, careful)
        for parent in node.parents:
            if last_use.get(parent) is node:
                tangents.pop(parent, None)
    return [output and tangents.get(output) for output in outputs]


def apply_map(map: Map, tangents: Sequence[Tangent], careful: bool) -> Tangent:
    """Push tangents through a map, unless all are absent."""
    for tangent in tangents:
        if tangent is not None:
            return map.push(tangents, careful)
    return None


def combine(
    tangents: Sequence[Tangent], partials: Sequence[Raw], shape: Shape, dtype: DType, careful: bool
) -> Tangent:
    """The sum of tangents times their partials."""
    result = None
    for tangent, partial in zip(tangents, partials):
        if tangent is not None:
            result = plus(result, expanded(scale(tangent, partial, careful), shape, dtype))
    return result


def saved_by(order: Iterable[Node]) -> Iterator[Raw]:
    """Every value that a backward sweep over these records may read."""
    for node in order:
        if node.map is not None:
            yield from node.map.saved()
        for partial in node.partials:
            yield from factors_of(partial)
