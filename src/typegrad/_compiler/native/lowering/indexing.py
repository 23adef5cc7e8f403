"""Gathers and scatters, and the slots of tapes: all are accesses whose place depends on data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from typegrad._compiler.native import views
from typegrad._compiler.native.expressions import (
    Apply,
    Buffer,
    Constant,
    Expression,
    Lazy,
    Load,
    Position,
    along,
    combined,
    filled,
    identity_of,
    integer,
    positions,
    whole,
)
from typegrad._compiler.native.lowering.elementwise import stretched
from typegrad._compiler.native.lowering.reductions import reduce
from typegrad._compiler.native.lowering.scope import Rule, Scope
from typegrad._compiler.native.lowering.structure import reshaped
from typegrad._compiler.native.statements import ExtendTape, Store
from typegrad._core.ir import Atom, Step, Var
from typegrad._core.tracing import BOOL, INT

_SHORT_ROW = 32


def _selected(array: Lazy, indices: Sequence[Lazy], axis: int) -> Lazy:
    """The elements of a view at indices of one shape, as a load that may also be written to."""
    picked, after = indices[0].shape, range(axis + len(indices), len(array.shape))
    shape = (*array.shape[:axis], *picked, *array.shape[after.start :])
    spread = views.arrange(array, shape, [*range(axis), *[None] * len(picked), *after])
    buffer, (offset, strides), shift = spread.load
    index_axes = [*[None] * axis, *range(len(picked)), *[None] * len(after)]
    terms = [] if shift is None else [shift]
    for index, stride in zip(indices, array.load.position.strides[axis:]):
        for term in _summands(views.arrange(index, shape, index_axes).expression):
            if isinstance(term, Constant):
                offset += stride * int(term.value)
            elif isinstance(term, Position):
                offset += stride * term.offset
                strides = tuple(own + stride * step for own, step in zip(strides, term.strides))
            elif stride:
                terms.append(term if stride == 1 else combined("multiply", term, integer(stride)))
    shift = combined("add", *terms) if terms else None
    return Lazy(shape, Load(buffer, Position(offset, strides), shift))


def _summands(index: Expression) -> Sequence[Expression]:
    """A start and evenly spaced steps from it, as in a slice that moves; else just the index."""
    if isinstance(index, Apply) and index.name == "add":
        starts = [term for term in index.operands if not isinstance(term, Position)]
        if len(starts) == 1 and not any(any(p.strides) for p in positions(*starts)):
            return index.operands
    return [index]


def _indices(scope: Scope, atoms: Sequence[Atom]) -> list[Lazy]:
    shape = np.broadcast_shapes(*(atom.shape for atom in atoms))
    arrays = [
        scope.read(atom) if len(_summands(scope.read(atom).expression)) > 1 else scope.cheap(atom)
        for atom in atoms
    ]
    return [views.broadcast(array, shape) for array in arrays]


def _picked_in_each_row(scope: Scope, source: Atom, indices: Sequence[Atom]) -> Expression | None:
    """If `source[indices]` is one element from each of its short rows, a mask of those elements.

    Such as the labelled class of each example. A mask runs in vectors and fuses; indices do not.
    """
    if len(source.shape) != 2 or len(indices) != 2 or source.shape[1] > _SHORT_ROW:
        return None
    rows, columns = map(scope.read, indices)
    counts_rows = isinstance(rows.expression, Position) and rows.expression == Position(0, (1,))
    if not (counts_rows and rows.shape == columns.shape == source.shape[:1]):
        return None
    picks = views.arrange(scope.cheap(indices[1]), source.shape, [0, None]).expression
    return Apply("equal", (picks, along(1, source.shape)), BOOL)


def _take(scope: Scope, step: Step) -> list[Lazy]:
    source, *indices = step.inputs
    expression = scope.read(source).expression
    if isinstance(expression, Constant):
        return [Lazy(step.outputs[0].shape, expression)]
    if isinstance(expression, Position):
        # Evenly spaced integers equal their own places, so they need no memory.
        places = Lazy(source.shape, Load(Buffer(0, INT), expression))
        part = _selected(places, _indices(scope, indices), step.params["axis"])
        _, position, shift = part.load
        return [Lazy(part.shape, position if shift is None else combined("add", position, shift))]
    if picked := _picked_in_each_row(scope, source, indices):
        lowest = identity_of("maximum", source.dtype)
        masked = Lazy(source.shape, Apply("where", (picked, expression, lowest), source.dtype))
        return [reduce(scope, masked, [1], "maximum")]
    return [_selected(scope.view(source), _indices(scope, indices), step.params["axis"])]


def _scatter(combine: str | None) -> Rule:
    def rule(scope: Scope, step: Step) -> list[Lazy]:
        source, update, *atoms = step.inputs
        if picked := _picked_in_each_row(scope, source, atoms):
            new = views.arrange(scope.cheap(update), source.shape, [0, None]).expression
            old = scope.read(source).expression
            new = new if combine is None else combined(combine, old, new)
            return [Lazy(source.shape, Apply("where", (picked, new, old), source.dtype))]
        target = scope.claim(source, by_rows=step.params["axis"] == 0)
        if 0 in update.shape:
            return [target]
        # With the indices along one axis, the last write wins however the loops are nested.
        indices = [reshaped(scope, index, (index.size,)) for index in _indices(scope, atoms)]
        part = _selected(target, indices, step.params["axis"])
        value = reshaped(scope, scope.read(update), part.shape).expression
        scope.emit(Store(shape=part.shape, target=part.load, value=value, combine=combine))
        return [target]

    return rule


def _length(tape: Lazy) -> Load:
    return whole(tape.load.buffer.slots, ()).load


def _slot(scope: Scope, tape: Lazy, place: Expression) -> Lazy:
    """The slot at a place in a tape's memory, where place 0 holds zeros."""
    shift = Lazy((), scope.scalar(combined("multiply", place, integer(tape.size))))
    return Lazy(tape.shape, tape.load._replace(shift=views.broadcast(shift, tape.shape).expression))


def _load(scope: Scope, step: Step) -> list[Lazy]:
    if not isinstance(step.inputs[0], Var):
        return [filled(step.outputs[0].shape, 0, step.outputs[0].dtype)]
    tape, index = scope.read(step.inputs[0]), scope.cheap(step.inputs[1]).expression
    exists = Apply("is_below", (index, _length(tape)), BOOL)
    place = Apply("where", (exists, combined("add", index, integer(1)), integer(0)), INT)
    return [_slot(scope, tape, place)]


def _store(scope: Scope, step: Step) -> list[Lazy]:
    tape = scope.claim(step.inputs[0])
    index = scope.cheap(step.inputs[1]).expression
    value = stretched(scope, step.inputs[2], tape.shape).expression
    fresh = step.params["fresh"]
    scope.emit(ExtendTape(tape.load.buffer, index, overwritten=fresh))
    slot = _slot(scope, tape, combined("add", index, integer(1)))
    combine = None if fresh else "add"
    scope.emit(Store(shape=slot.shape, target=slot.load, value=value, combine=combine))
    return [tape]


def _tape_length(scope: Scope, step: Step) -> list[Lazy]:
    return [Lazy((), scope.scalar(_length(scope.read(step.inputs[0]))))]


RULES: dict[str, Rule] = {
    "take": _take,
    "set_at": _scatter(None),
    "add_at": _scatter("add"),
    "load": _load,
    "store": _store,
    "tape_length": _tape_length,
}
