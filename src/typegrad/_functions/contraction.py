"""`einsum`, as a sequence of matrix products."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from typegrad._core.ir import Block, run_block
from typegrad._core.structured import trace_block
from typegrad._core.tracing import FLOAT64, DType, Raw, Shape, Spec, filled
from typegrad._ops.elementwise import multiply
from typegrad._ops.matrices import diagonal
from typegrad._ops.products import matmul
from typegrad._ops.shaping import reshape, total, transpose
from typegrad._values.base import describe
from typegrad._values.convert import is_number
from typegrad._values.kinds import Differentiable
from typegrad._values.operands import by_rank, number_raw, promoted, raw_of
from typegrad._values.typevars import Number
from typegrad.errors import KindError, ShapeError, UsageError

__all__ = ["einsum"]

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_SUBSCRIPTS = rf"({_TERM}(?:,{_TERM})*)(?:->({_TERM}))?"
_MOST_OPTIMALLY_ORDERED = 5  # The search for the best order is exponential in the operands.

# An axis is labelled by its letter, or under "..." by its distance from the last such axis.
Labels = Sequence[str | int]


class _Plan(NamedTuple):
    inputs: list[Labels]
    output: Labels
    order: list[tuple[int, ...]]  # The factors to take off the list, whose product joins its end.


class _Factor(NamedTuple):
    raw: Raw
    labels: Labels

    def arranged(self, labels: Labels) -> Raw:
        return transpose(self.raw, [self.labels.index(label) for label in labels])


def einsum(subscripts: str, /, *operands: Differentiable | Number) -> Any:
    """Sum products over the axes that share a letter: `einsum("ij,jk->ik", a, b)` is `a @ b`.

    The notation is NumPy's, except that an axis of size 1 does not stretch. The operands are
    multiplied in a cheap order. A result with one axis is a `CV`.
    """
    if not isinstance(subscripts, str):
        raise KindError(f"einsum takes its subscripts first, as text, not {describe(subscripts)}")
    raws = _raws(operands)
    steps = _steps(subscripts, tuple([(raw.shape, raw.dtype) for raw in raws]))
    return by_rank(run_block(steps, raws)[0])


@functools.lru_cache(maxsize=512)
def _steps(subscripts: str, operands: tuple[tuple[Shape, DType], ...]) -> Block:
    """Working out the steps costs several times as much as running them on small operands."""
    plan = _plan(subscripts, [shape for shape, _ in operands])
    specs = [Spec(*operand) for operand in operands]
    return trace_block(lambda *raws: [_carried_out(plan, raws)], specs).block


def _carried_out(plan: _Plan, raws: Sequence[Raw]) -> Raw:
    factors = [_without_repeats(_Factor(*pair)) for pair in zip(raws, plan.inputs)]
    for positions in plan.order:
        product, *others = (factors.pop(i) for i in sorted(positions, reverse=True))
        while others:
            left = others.pop()
            needed = {*plan.output, *(label for f in (*factors, *others) for label in f.labels)}
            product = _contracted(left, product, needed)
        factors.append(product)
    return _summed(factors[0], plan.output).arranged(plan.output)


def _raws(operands: Sequence[Any]) -> list[Raw]:
    if all(isinstance(x, Differentiable) for x in operands):
        return promoted([x._raw for x in operands])
    typed = promoted([raw_of(x, "einsum") for x in operands if not is_number(x)])
    dtype, rest = typed[0].dtype if typed else FLOAT64, iter(typed)
    return [number_raw(x, dtype) if is_number(x) else next(rest) for x in operands]


def _plan(subscripts: str, shapes: Sequence[Shape]) -> _Plan:
    inputs, output = _parse(subscripts, shapes)
    sizes: dict[str | int, int] = {}
    for labels, shape in zip(inputs, shapes):
        for label, size in zip(labels, shape):
            if sizes.setdefault(label, size) != size:
                name = label if isinstance(label, str) else "..."
                raise ShapeError(
                    f'einsum "{subscripts}" got the shapes {", ".join(map(str, shapes))}, in which '
                    f'"{name}" has the sizes {sizes[label]} and {size}'
                )
    if len(inputs) <= 2:
        return _Plan(inputs, output, [tuple(range(len(inputs)))])
    numbers = {label: number for number, label in enumerate(sizes)}
    arguments: list[Any] = []
    for labels, shape in zip(inputs, shapes):
        arguments += [filled(shape, FLOAT64, 0), [numbers[label] for label in labels]]
    arguments.append([numbers[label] for label in output])
    search = "optimal" if len(inputs) <= _MOST_OPTIMALLY_ORDERED else "greedy"
    (_, *order), _ = np.einsum_path(*arguments, optimize=(search, 2**62))
    return _Plan(inputs, output, order)


def _parse(subscripts: str, shapes: Sequence[Shape]) -> tuple[list[Labels], Labels]:
    parts = re.fullmatch(_SUBSCRIPTS, subscripts.replace(" ", ""))
    if parts is None:
        raise UsageError(f'the subscripts "{subscripts}" are not of the form "ij,jk->ik"')
    terms, result = parts[1].split(","), parts[2]
    if len(terms) != len(shapes):
        raise UsageError(f'einsum "{subscripts}" takes {len(terms)} operands, not {len(shapes)}')
    inputs = []
    for term, shape in zip(terms, shapes):
        inputs.append(_labels(term, len(shape) - len(term.replace("...", ""))))
        if len(inputs[-1]) != len(shape):
            raise ShapeError(f'einsum got the subscripts "{term}" for a value of shape {shape}')
    letters = re.findall("[a-zA-Z]", parts[1])
    if result is None:
        result = "..." + "".join(sorted(c for c in letters if letters.count(c) == 1))
    for letter in result.replace("...", ""):
        if letter not in letters or result.count(letter) > 1:
            fault = "twice" if letter in letters else "though no operand has it"
            raise UsageError(f'the output of einsum "{subscripts}" has "{letter}" {fault}')
    unnamed = max(sum(isinstance(label, int) for label in labels) for labels in inputs)
    return inputs, _labels(result, unnamed)


def _labels(term: str, unnamed: int) -> Labels:
    before, dots, after = term.partition("...")
    return [*before, *(range(-unnamed, 0) if dots else ()), *after]


def _without_repeats(factor: _Factor) -> _Factor:
    """Take the diagonal wherever two axes have one label."""
    raw, labels = factor
    for second, label in enumerate(labels):
        if (first := labels.index(label)) != second:
            others = [axis for axis in range(len(labels)) if axis not in (first, second)]
            entries = diagonal(transpose(raw, [*others, first, second]))
            return _without_repeats(_Factor(entries, [*(labels[axis] for axis in others), label]))
    return factor


def _summed(factor: _Factor, needed: Container[str | int]) -> _Factor:
    axes = [axis for axis, label in enumerate(factor.labels) if label not in needed]
    return _Factor(total(factor.raw, axes), [label for label in factor.labels if label in needed])


def _contracted(a: _Factor, b: _Factor, needed: set[str | int]) -> _Factor:
    """The product of two factors, summed over the labels that are not needed later."""
    a, b = _summed(a, {*needed, *b.labels}), _summed(b, {*needed, *a.labels})
    sizes = dict(zip([*a.labels, *b.labels], a.raw.shape + b.raw.shape))
    stack = [label for label in a.labels if label in b.labels and label in needed]
    inner = [label for label in a.labels if label not in needed]
    rows = [label for label in a.labels if label not in b.labels]
    columns = [label for label in b.labels if label not in a.labels]

    if not inner or (stack and not rows and not columns):
        labels = [*a.labels, *columns] if rows or not columns else b.labels

        def stretched(factor: _Factor) -> Raw:
            ordered = factor.arranged([label for label in labels if label in factor.labels])
            return reshape(ordered, tuple(sizes[x] if x in factor.labels else 1 for x in labels))

        return _summed(_Factor(multiply(stretched(a), stretched(b)), labels), needed)

    def as_matrices(factor: _Factor, first: Labels, second: Labels) -> Raw:
        # Without a stack, a missing group of axes leaves a vector.
        merged = (math.prod(sizes[x] for x in group) for group in (first, second) if group or stack)
        shape = (*(sizes[label] for label in stack), *merged)
        return reshape(factor.arranged([*stack, *first, *second]), shape)

    product = matmul(as_matrices(a, rows, inner), as_matrices(b, inner, columns))
    labels = [*stack, *rows, *columns]
    return _Factor(reshape(product, tuple(sizes[label] for label in labels)), labels)
