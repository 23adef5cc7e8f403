"""Work on all the values of a nested structure: `tree_map`, `ravel` and `block_matrix`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from typegrad._core.primitive import as_dtype
from typegrad._core.staging import invoke
from typegrad._ops.shaping import along, concatenate, flatten, reshape
from typegrad._transforms.tracebacks import with_short_tracebacks
from typegrad._trees.hints import UNKNOWN
from typegrad._trees.roles import Reader, as_kind, is_array
from typegrad._trees.tree import alongside, build
from typegrad._values import kinds
from typegrad._values.base import describe, wrap
from typegrad._values.convert import is_number
from typegrad._values.operands import promoted
from typegrad.errors import KindError, ShapeError


@with_short_tracebacks
def tree_map(fn: Callable[..., Any], tree: Any, /, *others: Any) -> Any:
    """Apply `fn` value by value: `tree_map(lambda p, g: p - 0.1 * g, params, grads)`.

    The trees must have one structure. What is no value, such as an `int` field, is the first's.
    """
    reader = Reader(strict=False)
    structure = reader.read(tree, UNKNOWN, "tree")
    columns = [
        [
            as_kind(x, None, path) if is_number(x) or is_array(x) else x
            for path, x in alongside(structure, other, f"tree {number}")
        ]
        for number, other in enumerate(others, start=2)
    ]
    return build(structure, [invoke(fn, *values) for values in zip(reader.found, *columns)])


def ravel(tree: Any) -> tuple[Any, Callable[[Any], Any]]:
    """All values of `tree` in one `CV`, field by field and row by row, and the way back.

    Both directions are differentiable, and `unravel` also takes an array.
    """
    reader = Reader(strict=True)
    structure = reader.read(tree, UNKNOWN, "tree")
    layout = [(type(x), x.shape, x.dtype) for x in reader.found]
    pieces = promoted([flatten(x._raw) for x in reader.found])
    flat = wrap(kinds.CV, concatenate(pieces) if pieces else np.zeros(0))
    size = flat.size

    def unravel(vector: Any) -> Any:
        raw = as_kind(vector, kinds.CV, "the argument of unravel")._raw
        if raw.shape != (size,):
            raise ShapeError(f"unravel needs {size} numbers, but got {raw.shape[0]}")
        values, start = [], 0
        for kind, shape, dtype in layout:
            span = range(start, start + math.prod(shape))
            values.append(wrap(kind, as_dtype(reshape(along(raw, 0, span), shape), dtype)))
            start = span.stop
        return build(structure, values)

    return flat, unravel


def block_matrix(blocks: Any) -> Any:
    """Join the nested blocks of a Hessian into one `Matrix`, in the order of `ravel`."""
    reader = Reader(strict=False)
    reader.read(blocks, UNKNOWN, "blocks")
    raws = promoted([x._raw for x in reader.found])
    count = math.isqrt(len(raws))
    rows = [raws[i * count : (i + 1) * count] for i in range(count)]
    # A block on the diagonal has the axes of its value twice.
    shapes = [row[i].shape[: row[i].ndim // 2] for i, row in enumerate(rows)]
    if not raws or [x.shape for x in raws] != [a + b for a in shapes for b in shapes]:
        raise KindError(f"block_matrix needs the result of hessian, but got {describe(blocks)}")
    sizes = [math.prod(shape) for shape in shapes]
    bands = [
        concatenate([reshape(x, (height, width)) for x, width in zip(row, sizes)], axis=1)
        for row, height in zip(rows, sizes)
    ]
    return wrap(kinds.Matrix, concatenate(bands))
