"""Rules for primitives that only move entries."""

from __future__ import annotations

import numpy as np

from typegrad._compiler.passes.patterns import Facts, Made, rule
from typegrad._core.tracing import Raw
from typegrad._ops import elementwise as ops
from typegrad._ops.indexing import add_at
from typegrad._ops.shaping import broadcast_to, reshape, transpose
from typegrad._ops.slicing import along, embed, whole, window

_MOST_PIECES = 64
# Entries are few, and go one by one, if their array has this many times as many. The gap between
# the two keeps their rules from undoing each other.
_FEW_IN_A_SCATTER = 4
_FEW_IN_A_SUM = 16


@rule("reshape", "transpose", "broadcast_to", "window", "take")
def moved_constant(facts: Facts, made: Made) -> Raw | None:
    """However one repeated number is moved, it stays that."""
    core = facts.unstretched(made.args[0])
    return broadcast_to(core, made.shape) if core is not made.args[0] and not core.ndim else None


@rule("reshape", "transpose", "broadcast_to", "window")
def repeated_move(facts: Facts, made: Made) -> Raw | None:
    name = made.primitive.name
    if (inner := facts.made(made.args[0], name)) is None:
        return None
    (x,) = inner.args
    if name == "transpose":
        return transpose(x, [inner.params["axes"][axis] for axis in made.params["axes"]])
    if name == "window":
        spans = zip(inner.params["window"], made.params["window"])
        return window(x, tuple(a[b.start :: b.step][: len(b)] for a, b in spans))
    return (reshape if name == "reshape" else broadcast_to)(x, made.params["shape"])


@rule("in_range")
def known_to_be_in_range(facts: Facts, made: Made) -> Raw | None:
    (index,) = made.args
    interval = facts.interval(index)
    return index if interval and interval[0] >= 0 and interval[1] < made.params["size"] else None


def _as_range(index: Raw) -> range | None:
    """A constant index vector as the range that it spells out, if it does."""
    if not isinstance(index, np.ndarray) or index.ndim != 1 or len(index) < 2:
        return None
    step = int(index[1] - index[0])
    if not step or not (np.diff(index) == step).all():
        return None
    return range(int(index[0]), int(index[-1]) + step, step)


@rule("take")
def regular_gather(facts: Facts, made: Made) -> Raw | None:
    x, *indices = made.args
    span = _as_range(indices[0]) if len(indices) == 1 else None
    return along(x, made.params["axis"], span) if span else None


@rule("add_at")
def regular_scatter(facts: Facts, made: Made) -> Raw | None:
    x, values, *indices = made.args
    axis, span = made.params["axis"], _as_range(indices[0]) if len(indices) == 1 else None
    if not span or _FEW_IN_A_SCATTER * len(span) <= x.shape[axis]:
        return None
    place = (*whole(x.shape)[:axis], span, *whole(x.shape)[axis + 1 :])
    is_all = place == whole(x.shape)
    return ops.add(x, values if is_all else embed(values, windows=(place,), shape=x.shape))


@rule("take", "window")
def part_of_a_join(facts: Facts, made: Made) -> Raw | None:
    """What is read from within one piece of a concatenation comes straight from that piece."""
    x, *indices = made.args
    if (join := facts.made(x, "concatenate")) is None or len(join.args) > _MOST_PIECES:
        return None
    axis = join.params["axis"]
    if made.primitive.name == "window":
        span = made.params["window"][axis]
    elif made.params["axis"] == axis and len(indices) == 1 and isinstance(indices[0], np.integer):
        span = range(indices[0], indices[0] + 1)
    else:
        return None
    start = 0
    for piece in join.args:
        if span and all(0 <= end - start < piece.shape[axis] for end in (span[0], span[-1])):
            place = list(made.params.get("window", whole(x.shape)))
            place[axis] = range(span.start - start, span.stop - start, span.step)
            return reshape(window(piece, tuple(place)), made.shape)
        start += piece.shape[axis]
    return None


@rule("add")
def sparse_term(facts: Facts, made: Made) -> Raw | None:
    """Add a few entries in place, not through an array of zeros."""
    for x, term in (made.args, made.args[::-1]):
        if x.shape != term.shape:
            return None
        scatter = facts.made(term, "add_at")
        if scatter and facts.equals(scatter.args[0], 0):
            return scatter.on(x, *scatter.args[1:])
        placed = facts.made(term, "embed")
        if (
            placed
            and x.ndim == 1
            and _FEW_IN_A_SUM * sum(p.shape[0] for p in placed.args) < x.shape[0]
        ):
            for piece, (span,) in zip(placed.args, placed.params["windows"]):
                x = add_at(x, piece, np.arange(span.start, span.stop, span.step), axis=0)
            return x
    return None


@rule("matmul")
def trivial_product(facts: Facts, made: Made) -> Raw | None:
    a, b = made.args
    return ops.multiply(a, b) if a.ndim == b.ndim > 1 and a.shape[-1] == 1 else None
