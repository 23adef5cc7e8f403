"""The two sweeps over records: cotangents down to the inputs, and tangents up from them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from typegrad._autodiff.in_place import LEAST_REUSED_BYTES, pull_in_place, suit_dot
from typegrad._autodiff.records import Derived, Map, Node, Scaling
from typegrad._autodiff.sums import Sums
from typegrad._autodiff.tangents import Tangent, combine, name_tangent, plus, reduced, scale
from typegrad._core.primitive import Multiple, Only
from typegrad._core.tracing import Raw


def sweep_backward(order: Sequence[Derived], sums: Sums, staged: Mapping[Node, Raw] = {}) -> None:
    """Move the cotangents in `sums` down to the inputs. `staged` values lend them names."""
    totals, piles, is_plain = sums.totals, sums.piles, sums.is_plain
    for node in order:
        cotangent = sums.take(node) if node in piles else totals.pop(node, None)
        if cotangent is None:
            continue
        if staged and node in staged:
            name_tangent(cotangent, staged[node])
        if type(node) is not Scaling:
            node.pull(cotangent, sums)
        elif not is_plain:
            for parent, partial in zip(node.parents, node.partials):
                term = reduced(scale(cotangent, partial, sums.careful), parent.shape, parent.dtype)
                totals[parent] = plus(totals.get(parent), term)
        elif node.shape and cotangent.nbytes >= LEAST_REUSED_BYTES:
            held, cotangent = [cotangent], None
            pull_in_place(held, node.parents, node.partials, totals)
        else:
            _pull_small(cotangent, node, node.first, node.by_first, totals)
            if node.second is not None:
                _pull_small(cotangent, node, node.second, node.by_second, totals)


def _pull_small(term: Raw, node: Node, parent: Node, partial: Raw, totals: dict[Node, Raw]) -> None:
    """Add a parent's share of a small array or a number to its total, in the fewest steps."""
    kind = type(partial)
    if kind is float:
        if partial != 1.0:
            term = -term if partial == -1.0 else term * partial
    elif kind is Only or kind is Multiple:
        term = scale(term, partial, False)
    elif kind is np.ndarray and not parent.shape and suit_dot(term, partial):
        term = np.vdot(term, partial)
    else:
        term = term * partial
    if parent.shape != node.shape or parent.dtype is not node.dtype:
        term = reduced(term, parent.shape, parent.dtype)
    totals[parent] = totals[parent] + term if parent in totals else term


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
    tangents: dict[Node | None, Tangent] = {**seeds}
    for node in reversed(order):
        parents = node.parents
        if isinstance(node, Scaling):
            first, second = tangents.get(node.first), tangents.get(node.second)
            tangents[node] = combine(node, careful, first, node.by_first, second, node.by_second)
        else:
            tangents[node] = apply_map(node, [*map(tangents.get, parents)], careful)
        for parent in parents:
            if last_use.get(parent) is node:
                tangents.pop(parent, None)
    return [*map(tangents.get, outputs)]


def apply_map(map: Map, tangents: Sequence[Tangent], careful: bool) -> Tangent:
    """Push tangents through a map, unless all are absent."""
    for tangent in tangents:
        if tangent is not None:
            return map.push(tangents, careful)
    return None
