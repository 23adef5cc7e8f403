"""The sweeps over records: cotangents down to the inputs, and tangents up from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from typegrad._autodiff.in_place import LEAST_REUSED_BYTES, pull_in_place, suit_dot
from typegrad._autodiff.records import Derived, Node, Scaling
from typegrad._autodiff.sums import Pile, Sums
from typegrad._autodiff.tangents import Tangent, name_tangent, reduced, scale
from typegrad._core.primitive import Multiple, Only
from typegrad._core.tracing import Raw


def sweep_backward(order: Sequence[Derived], sums: Sums, staged: Mapping[Node, Raw] = {}) -> None:
    """Move the cotangents in `sums` down to the inputs. `staged` values lend them names."""
    for node in order:
        if (cotangent := sums.take(node)) is not None:
            if node in staged:
                name_tangent(cotangent, staged[node])
            node.pull(cotangent, sums)
        if not sums.by_rank[node.rank]:
            del sums.by_rank[node.rank]


def sweep_plainly(sums: Sums) -> None:
    """`sweep_backward` for plain sums, in half the time: it finds its order as it goes."""
    by_rank = sums.by_rank
    for rank in range(max(by_rank) if by_rank else 0, 0, -1):
        level = by_rank.pop(rank, None)
        while level:
            node, cotangent = level.popitem()
            if type(cotangent) is Pile:
                cotangent = cotangent.summed(node.shape)
            if type(node) is not Scaling:
                node.pull(cotangent, sums)  # type: ignore[attr-defined]
                continue
            shape = node.shape
            if shape and cotangent.nbytes >= LEAST_REUSED_BYTES:
                held, cotangent = [cotangent], None
                pull_in_place(held, node, sums)
                continue
            parent, partial, following = node.first, node.by_first, node.second
            while True:
                kind = type(partial)
                if kind is float:
                    term = cotangent if partial == 1.0 else cotangent * partial
                elif kind is Only or kind is Multiple:
                    term = scale(cotangent, partial, False)
                elif shape and not parent.shape and suit_dot(cotangent, partial):
                    term = np.vdot(cotangent, partial)
                else:
                    term = cotangent * partial
                if parent.shape != shape or parent.dtype is not node.dtype:
                    term = reduced(term, parent.shape, parent.dtype)
                totals = by_rank[parent.rank]
                totals[parent] = totals[parent] + term if parent in totals else term
                if following is None:
                    break
                parent, partial, following = following, node.by_second, None


def sweep_forward(
    order: Sequence[Derived],
    seeds: dict[Node, Tangent],
    outputs: Sequence[Node | None],
    careful: bool,
) -> list[Tangent]:
    """Move the inputs' tangents up to `outputs`, dropping each after its last use."""
    last_use = {parent: node for node in reversed(order) for parent in node.parents}
    for output in filter(None, outputs):
        last_use.pop(output, None)
    tangents = dict(seeds)
    for node in reversed(order):
        parents = node.parents
        tangents[node] = pushed_through(node, [*map(tangents.get, parents)], careful)
        for parent in parents:
            if last_use.get(parent) is node:
                tangents.pop(parent, None)
    return [output and tangents.get(output) for output in outputs]


def pushed_through(node: Derived, tangents: Sequence[Tangent], careful: bool) -> Tangent:
    """A record's tangent from its parents', unless all are absent."""
    for tangent in tangents:
        if tangent is not None:
            return node.push(tangents, careful)
    return None
