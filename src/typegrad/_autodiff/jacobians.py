"""All partial derivatives of a function on engine values, many directions to a pass."""

from __future__ import annotations

import functools
import itertools
import math
import os
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from typegrad._autodiff.batching import Batched, BatchTrace
from typegrad._autodiff.forward import ForwardTrace
from typegrad._autodiff.higher_order import BlockMap
from typegrad._autodiff.maps import Mixture
from typegrad._autodiff.records import input_node
from typegrad._autodiff.reverse import Recording, ReverseTrace
from typegrad._autodiff.safeguard import safeguarded
from typegrad._autodiff.tangents import Masked, Tangent, masked, value_of
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.tracing import Raw, Spec, filled, ones, zeros
from typegrad._ops.products import identity
from typegrad._ops.shaping import reshape, transpose
from typegrad._ops.slicing import along, concatenate, stack
from typegrad.errors import TooLargeError

Function: TypeAlias = Callable[[Sequence[Raw]], Sequence[Raw]]
Sweep: TypeAlias = Callable[[Sequence[Tangent], bool], Sequence[Tangent]]

# How many elements the tangent of one intermediate value may have in one pass.
_ELEMENTS_PER_PASS = 2**23
# Forward mode learns how large those values are only during its first pass.
_FIRST_FORWARD_PASS = 64
_MOST_SINGLE_DIRECTIONS = 16


def _memory_limit() -> int:
    """Half of the machine's memory, since joining the passes' results takes as much again."""
    if not hasattr(os, "sysconf"):
        return 2**34
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2


def _count(values: Sequence[Raw]) -> int:
    count = 0
    for x in values:
        count += math.prod(x.shape)
    return count


def _refuse_if_huge(name: str, inputs: Sequence[Raw], outputs: Sequence[Raw]) -> None:
    rows, columns = _count(outputs), _count(inputs)
    size = rows * columns * max((x.dtype.itemsize for x in inputs), default=0)
    if size > 2**28 and size > _memory_limit():
        raise TooLargeError(
            f"{name} has {rows:,} x {columns:,} entries, or {size / 2**30:,.0f} GiB, which is "
            "too large for memory; tg.jvp, tg.vjp and tg.hvp multiply by it without forming it"
        )


def record(name: str, function: Function, inputs: Sequence[Raw]) -> Recording:
    with ReverseTrace(name) as trace:
        nodes = [*map(input_node, inputs)]
        return Recording(trace, nodes, function([*map(trace.dual, inputs, nodes)]))


def push(
    name: str, function: Function, inputs: Sequence[Raw], tangents: Sequence[Tangent], careful: bool
) -> tuple[list[Raw], list[Tangent], int]:
    """One forward pass: the outputs, their tangents, and the size of the largest value."""
    with ForwardTrace(name, careful) as trace:
        return *trace.split(function([*map(trace.dual, inputs, tangents)])), trace.widest


def partials(
    name: str, function: Function, inputs: Sequence[Raw], mode: str, outputs_first: bool
) -> tuple[list[Raw], list[list[Raw]]]:
    """The outputs, and `blocks[o][i]` for each output and input, in the input's precision."""
    if mode == "forward":
        outputs, rows = _forward(name, function, inputs)
        is_forward = True
    else:
        recording = record(name, function, inputs)
        outputs = recording.values
        is_number = len(outputs) == 1 and not outputs[0].shape
        # Uncompiled, nothing is cheaper for a single number than one backward sweep.
        may_be_forward = mode == "auto" and not (is_number and current_stage() is None)
        is_forward = may_be_forward and _is_forward_cheaper(inputs, outputs)
        if is_number and not is_forward:
            return outputs, [_gradient(recording, inputs)]
        rows = _from_recording(name, recording, inputs, is_forward)
    blocks: list[list[Raw]] = [[None] * len(inputs) for _ in outputs]
    seeds, results = (inputs, outputs) if is_forward else (outputs, inputs)
    for r, (result, of_result) in enumerate(zip(results, rows)):
        for s, block in enumerate(_split(of_result, seeds, result)):
            if is_forward == outputs_first and seeds[s].shape and result.shape:
                axes = range(block.ndim)
                block = transpose(block, [*axes[seeds[s].ndim :], *axes[: seeds[s].ndim]])
            i, o = (s, r) if is_forward else (r, s)
            blocks[o][i] = as_dtype(block, inputs[i].dtype)
    return outputs, blocks


def _is_forward_cheaper(inputs: Sequence[Raw], outputs: Sequence[Raw]) -> bool:
    # In a tie, compiled code is better off with the sweep that stores nothing.
    return _count(outputs) + (current_stage() is not None) > _count(inputs)


def _gradient(recording: Recording, inputs: Sequence[Raw]) -> list[Raw]:
    """The blocks of a single number, which one sweep gives in their final shapes."""
    seed = [ones(recording.values[0])]
    pulled = safeguarded(functools.partial(recording.pull, seed), can_retry=not recording.is_nested)
    return or_zeros(pulled, inputs)


def or_zeros(tangents: Sequence[Raw | None], likes: Sequence[Raw]) -> list[Raw]:
    return [zeros(like) if x is None else x for x, like in zip(tangents, likes)]


def _split(rows: Raw | None, seeds: Sequence[Raw], result: Raw) -> list[Raw]:
    """Cut a result's rows, one per direction, into a block per seed, with the seed's axes first."""
    shapes = [(*seed.shape, *result.shape) for seed in seeds]
    if rows is None:
        return [filled(shape, result.dtype, 0) for shape in shapes]
    if len(seeds) == 1:
        return [reshape(rows, shapes[0])]
    rows = reshape(rows, (_count(seeds), *result.shape))
    return [reshape(along(rows, 0, span), shape) for span, shape in zip(_spans(seeds), shapes)]


def _spans(seeds: Sequence[Raw]) -> list[range]:
    ends = itertools.accumulate((math.prod(seed.shape) for seed in seeds), initial=0)
    return list(itertools.starmap(range, itertools.pairwise(ends)))


def _from_recording(
    name: str, recording: Recording, inputs: Sequence[Raw], is_forward: bool
) -> list[Raw | None]:
    outputs = recording.values
    seeds, results = (inputs, outputs) if is_forward else (outputs, inputs)
    sweep: Sweep = recording.push if is_forward else recording.pull
    can_retry = not recording.is_nested
    if len(seeds) == 1 and not seeds[0].shape:
        return safeguarded(lambda careful: sweep([ones(seeds[0])], careful), can_retry=can_retry)
    _refuse_if_huge(name, inputs, outputs)
    widest = max([_count(inputs), *(math.prod(node.shape) for node in recording.order)])
    if _pays_to_separate(recording, seeds, widest):
        return safeguarded(lambda c: _one_by_one(sweep, seeds, results, c), can_retry=can_retry)
    return safeguarded(
        lambda careful: _in_passes(sweep, seeds, lambda: results, lambda: widest, careful),
        can_retry=can_retry,
    )


def _pays_to_separate(recording: Recording, seeds: Sequence[Raw], widest: int) -> bool:
    """Whether a few directions are better swept singly, each through only what it reaches.

    That is so where arrays are large beside the cost of handling a record, unless products or
    loops would then each run several times.
    """
    is_large = widest >= (4096 if current_stage() is None else 32)
    is_shared = (isinstance(node, Mixture | BlockMap) for node in recording.order)
    return is_large and 0 < _count(seeds) <= _MOST_SINGLE_DIRECTIONS and not any(is_shared)


def _one_by_one(
    sweep: Sweep, seeds: Sequence[Raw], results: Sequence[Raw], careful: bool
) -> list[Raw]:
    rows = []
    for at, seed in enumerate(seeds):
        size = math.prod(seed.shape)
        for unit in np.eye(size, dtype=seed.dtype).reshape(size, *seed.shape):
            tangents = [masked(unit, unit != 0) if i == at else None for i in range(len(seeds))]
            swept = map(value_of, sweep(tangents, careful))
            rows.append([zeros(like) if x is None else x for x, like in zip(swept, results)])
    return [stack(column) for column in zip(*rows)]


def _forward(name: str, function: Function, inputs: Sequence[Raw]) -> tuple[list[Raw], list[Raw]]:
    outputs: list[Raw] = []
    widest = max(_count(inputs), _ELEMENTS_PER_PASS // _FIRST_FORWARD_PASS)

    def sweep(tangents: Sequence[Tangent], careful: bool) -> list[Tangent]:
        nonlocal widest
        outputs[:], pushed, widest = push(name, function, inputs, tangents, careful)
        widest = max(widest, _count(inputs))
        _refuse_if_huge(name, inputs, outputs)
        return pushed

    def all_passes(careful: bool) -> Sequence[Tangent]:
        if len(inputs) == 1 and not inputs[0].shape:
            return sweep([ones(inputs[0])], careful)
        return _in_passes(sweep, inputs, lambda: outputs, lambda: widest, careful)

    return outputs, safeguarded(all_passes, can_retry=False)


def _in_passes(
    sweep: Sweep,
    seeds: Sequence[Raw],
    results: Callable[[], Sequence[Raw]],
    widest: Callable[[], int],
    careful: bool,
) -> list[Raw | None]:
    """Sweep along every entry of the seeds. Each result gets one row per direction."""
    spans, count = _spans(seeds), _count(seeds)
    passes: list[list[Raw]] = []
    start = 0
    while start < count or not passes:
        # Compiled code fuses most intermediate values away, and each pass lengthens it.
        budget = _ELEMENTS_PER_PASS * (1 if current_stage() is None else 8)
        rows = range(start, min(count, start + max(1, budget // max(widest(), 1))))
        with BatchTrace("several directions", len(rows)) as trace:
            basis = [_basis(trace, rows, span, seed, careful) for span, seed in zip(spans, seeds)]
            swept = [value_of(tangent) for tangent in sweep(basis, careful)]
            passes.append(
                [
                    filled((len(rows), *like.shape), like.dtype, 0) if x is None else trace.whole(x)
                    for x, like in zip(swept, results())
                ]
            )
        start = rows.stop
    return [concatenate(pieces) for pieces in zip(*passes)]


def _basis(trace: BatchTrace, rows: range, span: range, seed: Spec, careful: bool) -> Tangent:
    """The part of the identity matrix that has these `rows`, and the columns of one seed."""
    if max(rows.start, span.start) >= min(rows.stop, span.stop):
        return None
    if rows == span:
        unit = identity(len(rows), seed.dtype)
    else:
        unit = np.eye(len(rows), len(span), rows.start - span.start, seed.dtype)
    unit = reshape(unit, (len(rows), *seed.shape))
    tangent = Batched(trace, unit)
    return Masked(tangent, Batched(trace, unit != 0)) if careful else tangent
