"""Work on all the values of a nested structure: `tree_map`, `ravel` and `block_matrix`."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from typegrad._core.primitive import as_dtype
from typegrad._core.staging import invoke
from typegrad._core.tracebacks import with_short_tracebacks
from typegrad._ops.shaping import flatten, reshape
from typegrad._ops.slicing import along, concatenate
from typegrad._trees.containers import Shell
from typegrad._trees.hints import UNKNOWN, Hint
from typegrad._trees.roles import Reader, as_kind, flat_tree, is_array
from typegrad._trees.tree import Branch, Fixed, Leaf, Tree, alongside, build, leaves, typed_parts
from typegrad._values import kinds
from typegrad._values.base import Value, describe, python_type, wrap
from typegrad._values.convert import is_number
from typegrad._values.operands import promoted
from typegrad.errors import KindError, ShapeError


def _is_integer(x: object) -> bool:
    return python_type(x) is int


class _IntegerSpotter(Reader):
    """Notes the integers beside typed values that may be `int` fields, for all one can tell.

    An instance does not know its TypedDict, nor what the type variables of its class stand for.
    """

    def __init__(self, *containers: type, strict: bool = False) -> None:
        super().__init__(strict=strict)
        self._containers = containers  # Where to look, beside records.
        self.integers: dict[int, Any] = {}  # By position in `found`.

    def branch(self, shell: Shell, children: Any, hint: Hint, where: str) -> Branch:
        position = len(self.found)
        tree = super().branch(shell, children, hint, where)
        has_fields = shell.is_record or shell.cls in self._containers
        if has_fields and any(map(_is_integer, children)) and _holds_values(children):
            for child, part, declared in zip(children, tree.children, shell.hints(hint)):
                if isinstance(part, Leaf) and _is_integer(child) and declared.origin is None:
                    self.integers[position] = child
                position += len([*leaves(part)])
        return tree


def _holds_values(tree: Any) -> bool:
    return not isinstance(typed_parts(tree, []), Fixed)


@with_short_tracebacks
def tree_map(fn: Callable[..., Any], tree: Any, /, *others: Any) -> Any:
    """Apply `fn` value by value: `tree_map(lambda p, g: p - 0.1 * g, params, grads)`.

    The trees must have one structure. What is no value, such as an `int` field, is the first's.
    """
    flat = flat_tree(tree, UNKNOWN)
    if flat and len(others) == 1 and flat_tree(others[0], UNKNOWN) is flat:  # An optimiser's step.
        # A list, since `fn` may read a cached property, which adds an entry.
        pairs = [*zip(tree.__dict__.values(), others[0].__dict__.values())]
        return build(flat, [invoke(fn, a, b) for a, b in pairs])
    reader = _IntegerSpotter(dict)
    structure = reader.read(tree, UNKNOWN, "tree")
    columns: list[Sequence[Any]] = [reader.found]
    integers = reader.integers
    for number, other in enumerate(others, start=2):
        column = alongside(structure, other, where := f"tree {number}")
        if integers:
            integers = {at: x for at, x in integers.items() if _is_integer(column[at])}
        if not all(map(isinstance, column, itertools.repeat(Value))):
            column = [_typed(x, path) for x, (path, _) in zip(column, leaves(structure, where))]
        columns.append(column)
    results = []
    for position, values in enumerate(zip(*columns)):
        results.append(integers[position] if position in integers else invoke(fn, *values))
    return build(structure, results)


def _typed(x: Any, where: str) -> Any:
    return as_kind(x, None, where) if is_number(x) or is_array(x) else x


@with_short_tracebacks
def ravel(tree: Any) -> tuple[Any, Callable[[Any], Any]]:
    """All values of `tree` in one `CV`, field by field and row by row, and the way back.

    Both directions are differentiable, and `unravel` also takes an array. As in `tree_map`, an
    `int` beside typed values in a dict is taken for a TypedDict's field, and passes through.
    """
    reader = _IntegerSpotter(dict, strict=True)
    structure, values = reader.read(tree, UNKNOWN, "tree"), reader.found
    if integers := reader.integers:
        structure = _with_fixed(structure, integers, itertools.count())
        values = [x for position, x in enumerate(values) if position not in integers]
    pieces = promoted([flatten(x._raw) for x in values])
    flat = wrap(kinds.CV, concatenate(pieces) if pieces else np.zeros(0))
    return flat, _Unravel(structure, values)


def _with_fixed(tree: Tree, constants: Mapping[int, Any], positions: Iterator[int]) -> Tree:
    """`tree` with constants in place of the leaves at their positions."""
    if isinstance(tree, Branch):
        return Branch(tree.shell, [_with_fixed(x, constants, positions) for x in tree.children])
    if isinstance(tree, Leaf) and (position := next(positions)) in constants:
        return Fixed(constants[position])
    return tree


class _Unravel:
    """Puts the numbers of a vector back into the structure that `ravel` took apart."""

    def __init__(self, structure: Tree, values: Sequence[Any]) -> None:
        self.__name__ = self.__qualname__ = "unravel"
        self._structure = structure
        self._layout = [(type(x), x.shape, x.dtype) for x in values]
        self._size = sum(x.size for x in values)

    def __call__(self, vector: Any) -> Any:
        raw = as_kind(vector, kinds.CV, "the argument of unravel")._raw
        if raw.shape != (self._size,):
            raise ShapeError(f"unravel needs {self._size} numbers, but got {raw.shape[0]}")
        values, start = [], 0
        for kind, shape, dtype in self._layout:
            span = range(start, start + math.prod(shape))
            values.append(wrap(kind, as_dtype(reshape(along(raw, 0, span), shape), dtype)))
            start = span.stop
        return build(self._structure, values)

    def __reduce__(self) -> tuple[Any, ...]:
        # As `ravel(example)[1]`, so that a pickle holds nothing private.
        return operator.getitem, (_Ravelled(self(np.zeros(self._size))), 1)

    def __copy__(self) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<unravel of {self._size} numbers>"


class _Ravelled:
    """Comes out of a pickle as `ravel(tree)`."""

    def __init__(self, tree: Any) -> None:
        self._tree = tree

    def __reduce__(self) -> tuple[Any, ...]:
        return ravel, (self._tree,)


def block_matrix(blocks: Any) -> Any:
    """Join the nested blocks of a Hessian into one `Matrix`, in the order of `ravel`."""
    reader = _IntegerSpotter(dict, tuple)
    paths = [path for path, _ in leaves(reader.read(blocks, UNKNOWN, ""))]
    # An integer that passed through a gradient is a number in its result, and so has blocks.
    constants = tuple(paths[position] for position in reader.integers)
    raws = promoted([x._raw for x, at in zip(reader.found, paths) if not at.endswith(constants)])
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
