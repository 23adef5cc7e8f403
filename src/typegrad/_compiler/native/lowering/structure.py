"""Views, and arrays put together from pieces."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, combinations

from typegrad._compiler.native import views
from typegrad._compiler.native.costs import LONG_INTERIOR, is_tiny, native_lanes
from typegrad._compiler.native.expressions import Lazy, combined, filled, loads, nodes, row_major
from typegrad._compiler.native.lowering.elementwise import stretched
from typegrad._compiler.native.lowering.scope import MAX_NODES, Rule, Scope
from typegrad._compiler.native.runtime import host
from typegrad._compiler.native.statements import Store
from typegrad._core.ir import Atom, Step
from typegrad._core.tracing import Shape

_Piece = tuple[Atom, Sequence[range]]

_MAX_EDGES = 4
_NEAR = 256
_SMALL_SHARE = 32
_MAX_COMPARED_PIECES = 32
_LEAST_MASKED = 1 << 13


def reshaped(scope: Scope, array: Lazy, shape: Shape) -> Lazy:
    """An array in another shape, copied only if its strides cannot describe that."""
    result = views.reshape(array, shape) or views.reshape(
        scope.copy(array, row_major(array.shape)), shape
    )
    assert result is not None
    return result


def _reshape(scope: Scope, step: Step) -> list[Lazy]:
    return [reshaped(scope, scope.read(step.inputs[0]), step.outputs[0].shape)]


def _transpose(scope: Scope, step: Step) -> list[Lazy]:
    return [views.transpose(scope.read(step.inputs[0]), step.params["axes"])]


def _broadcast_to(scope: Scope, step: Step) -> list[Lazy]:
    return [stretched(scope, step.inputs[0], step.outputs[0].shape)]


def _window(scope: Scope, step: Step) -> list[Lazy]:
    return [views.window(scope.read(step.inputs[0]), step.params["window"])]


def _embed(scope: Scope, step: Step) -> list[Lazy]:
    (result,) = step.outputs
    zeros = filled(result.shape, 0, result.dtype)
    pieces = _not_empty(list(zip(step.inputs, step.params["windows"])))
    if not pieces:
        return [zeros]
    if _stays_lazy(scope, pieces, zeros):
        terms = [
            views.surround(_piece(scope, atom, zeros), ranges, zeros).expression
            for atom, ranges in pieces
        ]
        return [Lazy(result.shape, combined("add", *terms))]
    if _is_partition(pieces, zeros):
        return [_assemble(scope, step, pieces)]
    target = scope.copy(zeros, scope.orders.get(result))
    for atom, ranges in pieces:
        part = views.window(target, ranges)
        value = scope.read(atom).expression
        scope.emit(Store(shape=part.shape, target=part.load, value=value, combine="add"))
    return [target]


def _concatenate(scope: Scope, step: Step) -> list[Lazy]:
    (result,) = step.outputs
    axis = step.params["axis"]
    ends = accumulate(atom.shape[axis] for atom in step.inputs)
    pieces: list[_Piece] = []
    for atom, end in zip(step.inputs, ends):
        ranges = [range(n) for n in result.shape]
        ranges[axis] = range(end - atom.shape[axis], end)
        pieces.append((atom, ranges))
    pieces = _not_empty(pieces)
    joined = filled(result.shape, 0, result.dtype)
    if not _stays_lazy(scope, pieces, joined):
        return [_assemble(scope, step, pieces)]
    for atom, window in pieces:
        joined = views.surround(_piece(scope, atom, joined), window, joined)
    return [joined]


def _size(ranges: Sequence[range]) -> int:
    return math.prod(map(len, ranges))


def _not_empty(pieces: list[_Piece]) -> list[_Piece]:
    return [(atom, ranges) for atom, ranges in pieces if _size(ranges)]


def _is_nearly_whole(piece: Lazy, result: Lazy) -> bool:
    """Whether a masked piece wastes little work, and its loads stray little from their arrays."""
    missing = [whole - part for whole, part in zip(result.shape, piece.shape)]
    strays = (
        sum(abs(stride) * count for stride, count in zip(load.position.strides, missing))
        for load in loads(piece.expression)
    )
    limit = max(_NEAR, result.size // _SMALL_SHARE)
    return 3 * piece.size >= 2 * result.size and max(strays, default=0) <= limit


def _is_edge(ranges: Sequence[range], result: Lazy) -> bool:
    return all(len(span) in (1, extent) for span, extent in zip(ranges, result.shape))


def _masks_pay(result: Lazy) -> bool:
    """AVX2's masks cost more than a pass over a small array, and long rows need few of them."""
    if host().has_avx512:
        return not is_tiny(result.shape)
    is_large = host().has_masked_loads and result.size >= _LEAST_MASKED
    return is_large and result.shape[-1] > LONG_INTERIOR * native_lanes([result.expression])


def _stays_lazy(scope: Scope, pieces: list[_Piece], result: Lazy) -> bool:
    """Whether to compute every piece at every index, under a mask, in place of storing it.

    That suits slightly shifted copies, as in a stencil, and the edges that complete them. Other
    pieces would point far outside their arrays, where even a load of no lanes can be very slow.
    """
    if not _masks_pay(result):
        return False
    if any(span.step != 1 for _, ranges in pieces for span in ranges):
        return False
    others = [ranges for atom, ranges in pieces if not _is_nearly_whole(scope.read(atom), result)]
    if len(others) == len(pieces) or len(others) > _MAX_EDGES:
        return False
    parts = nodes(*(scope.read(atom).expression for atom, _ in pieces))
    return all(_is_edge(ranges, result) for ranges in others) and len(parts) <= 4 * MAX_NODES


def _piece(scope: Scope, atom: Atom, result: Lazy) -> Lazy:
    return scope.read(atom) if _is_nearly_whole(scope.read(atom), result) else scope.cheap(atom)


def _is_partition(pieces: list[_Piece], result: Lazy) -> bool:
    """Whether the pieces are known to cover every element exactly once."""
    windows = [ranges for _, ranges in pieces]
    if len(windows) > _MAX_COMPARED_PIECES or sum(map(_size, windows)) != result.size:
        return False
    return all(any(map(_are_apart, one, other)) for one, other in combinations(windows, 2))


def _are_apart(one: range, other: range) -> bool:
    if one.step == other.step and (one.start - other.start) % one.step:
        return True
    ends = sorted([sorted([one[0], one[-1]]), sorted([other[0], other[-1]])])
    return ends[0][1] < ends[1][0]


def _assemble(scope: Scope, step: Step, pieces: list[_Piece]) -> Lazy:
    """Write pieces that partition the result each to its place."""
    (result,) = step.outputs
    like = filled(result.shape, 0, result.dtype)
    target = scope.allocate_like(like, scope.orders.get(result))
    for atom, ranges in pieces:
        part = views.window(target, ranges)
        value = scope.read(atom).expression
        scope.emit(Store(shape=part.shape, target=part.load, value=value, disjoint=True))
    return target


RULES: dict[str, Rule] = {
    "reshape": _reshape,
    "transpose": _transpose,
    "broadcast_to": _broadcast_to,
    "window": _window,
    "embed": _embed,
    "concatenate": _concatenate,
}
