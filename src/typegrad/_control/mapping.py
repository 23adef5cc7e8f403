"""Apply a function, which may branch and loop, to each element of a batch."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence

import numpy as np

from typegrad._autodiff.batching import BatchTrace, EmptyBatch
from typegrad._control.blocks import batch_block
from typegrad._control.cond import widened
from typegrad._control.lockstep import WIDTH
from typegrad._core.ir import run_block
from typegrad._core.primitive import Divergent, as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.structured import stage_loop, trace_block
from typegrad._core.tracing import DType, Raw, Shape, Spec, filled
from typegrad._ops.indexing import set_at, take
from typegrad._ops.shaping import reshape
from typegrad._ops.slicing import along, concatenate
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
    """Trace one element. Run on whole arrays if that is safe, else on groups, else one by one."""
    size = args[0].shape[0]
    block, captured = trace_block(
        lambda *element: [as_dtype(x, _common_dtype([x])) for x in function(*element)],
        [Spec(x.shape[1:], x.dtype) for x in args],
    )

    def together(*arrays: Raw) -> list[Raw]:
        count, batched = arrays[0].shape[0], [True] * len(arrays) + [False] * len(captured)
        outputs, has = batch_block(block, count, [*arrays, *captured], batched)
        return widened(count, outputs, has, [True] * len(has))

    with contextlib.suppress(Divergent):
        return together(*args)
    if size > WIDTH:
        with contextlib.suppress(Divergent):
            specs = [Spec((WIDTH, *x.shape), x.dtype) for x in block.outputs]
            results = _map_in_loop(together, [_in_groups(x) for x in args], specs)
            return [along(reshape(x, _ungrouped(x.shape)), 0, range(size)) for x in results]
    return _map_in_loop(
        lambda *element: run_block(block, [*element, *captured]), args, block.outputs
    )


def _map_in_loop(function: PerElement, args: Sequence[Raw], results: Sequence[Spec]) -> list[Raw]:
    size = args[0].shape[0]

    def one_element(i: Raw, outputs: list[Raw]) -> tuple[bool, list[Raw]]:
        values = function(*(take(x, i, axis=0) for x in args))
        return True, [set_at(x, y, i, axis=0) for x, y in zip(outputs, values)]

    return stage_loop(size, [filled((size, *x.shape), x.dtype, 0) for x in results], one_element)[1]


def _in_groups(x: Raw) -> Raw:
    """The elements in groups of `WIDTH`. The first ones come again to fill the last group."""
    if missing := -x.shape[0] % WIDTH:
        x = concatenate([x, along(x, 0, range(missing))])
    return reshape(x, (x.shape[0] // WIDTH, WIDTH, *x.shape[1:]))


def _ungrouped(shape: Shape) -> Shape:
    return (shape[0] * shape[1], *shape[2:])
