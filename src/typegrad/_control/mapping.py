"""Apply a function, which may branch and loop, to each element of a batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from typegrad._autodiff.batching import BatchTrace, EmptyBatch
from typegrad._control.blocks import batch_block
from typegrad._control.cond import widened
from typegrad._core.ir import run_block
from typegrad._core.primitive import Divergent, as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.structured import stage_loop, trace_block
from typegrad._core.tracing import DType, Raw, Spec, filled
from typegrad._ops.indexing import set_at, take
from typegrad._ops.shaping import along, concatenate
from typegrad.errors import ShapeError

# From one element of each argument to that element's results, which may be Python numbers.
PerElement = Callable[..., Sequence[Raw]]


def map_batch(name: str, function: PerElement, args: Sequence[Raw]) -> list[Raw]:
    """Run `function` over the first axis of `args`. Each result has that axis first."""
    if current_stage() is not None:
        return _map_staged(function, args)
    try:
        return _map_by_paths(name, function, args)
    except EmptyBatch:
        # One made-up element tells the shapes of the results.
        one = [filled((1, *x.shape[1:]), x.dtype, x.dtype.kind == "f") for x in args]
        return [along(x, 0, range(0)) for x in _map_by_paths(name, function, one)]


def _common_dtype(results: Sequence[Raw]) -> DType:
    return np.result_type(*(getattr(x, "dtype", x) for x in results))


def _map_by_paths(name: str, function: PerElement, args: Sequence[Raw]) -> list[Raw]:
    """Run once per path through the function, each time on all elements that take it."""
    size = args[0].shape[0]
    waiting: list[Raw | None] = [None]
    runs: list[tuple[BatchTrace, Sequence[Raw]]] = []
    while waiting:
        rows = waiting.pop()
        values = args if rows is None else [take(x, rows, axis=0) for x in args]
        with BatchTrace(name, size if rows is None else len(rows), rows) as trace:
            runs.append((trace, function(*trace.join(values, [True] * len(values)))))
        waiting += trace.set_aside
    traces = [trace for trace, _ in runs]
    if len(runs) > 1:
        places = np.empty(size, np.int64)
        places[np.concatenate([np.asarray(trace.rows) for trace in traces])] = np.arange(size)
    outputs = []
    for results in zip(*(results for _, results in runs)):
        dtype = _common_dtype(results)
        pieces = [
            as_dtype(trace.whole(x if hasattr(x, "dtype") else as_dtype(x, dtype)), dtype)
            for trace, x in zip(traces, results)
        ]
        if len(shapes := {piece.shape[1:] for piece in pieces}) > 1:
            listed = " and ".join(map(str, sorted(shapes)))
            raise ShapeError(f"{name} needs one shape from every element, but got {listed}")
        outputs.append(take(concatenate(pieces), places, axis=0) if len(runs) > 1 else pieces[0])
    return outputs


def _map_staged(function: PerElement, args: Sequence[Raw]) -> list[Raw]:
    """Trace one element, then run on whole arrays if that is safe, and else in a loop."""
    size = args[0].shape[0]
    block, captured = trace_block(
        lambda *element: [as_dtype(x, _common_dtype([x])) for x in function(*element)],
        [Spec(x.shape[1:], x.dtype) for x in args],
    )
    try:
        batched = [True] * len(args) + [False] * len(captured)
        outputs, has = batch_block(block, size, [*args, *captured], batched)
        return widened(size, outputs, has, [True] * len(has))
    except Divergent:
        pass

    def one_element(i: Raw, outputs: list[Raw]) -> tuple[bool, list[Raw]]:
        results = run_block(block, [*(take(x, i, axis=0) for x in args), *captured])
        return True, [set_at(x, y, i, axis=0) for x, y in zip(outputs, results)]

    empty = [filled((size, *x.shape), x.dtype, 0) for x in block.outputs]
    return stage_loop(size, empty, one_element)[1]
