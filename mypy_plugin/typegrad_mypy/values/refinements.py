"""Dimensions of results that annotations must leave open: they cannot count a tensor's axes.

Each refinement is given the result that the annotations declare, once the arguments have passed.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from mypy.types import Instance, Type, get_proper_type

from typegrad_mypy.values.axes import chosen_axes
from typegrad_mypy.values.calls import Call
from typegrad_mypy.values.dimensions import Dimensions, agree, axes_of
from typegrad_mypy.values.operands import ANY, SHAPED, Operand
from typegrad_mypy.values.wording import different_kinds

Refinement = Callable[[Call, Type], Type]


def _axis(call: Call, value: Operand, default: int) -> int | None:
    choice = call.argument("axis")
    if value.dims is None or (choice is not None and choice.is_none):
        return None
    chosen = [default % len(value.dims)] if choice is None else chosen_axes(call, value, choice)
    return chosen[0] if chosen else None


def _shared_dims(call: Call, parts: tuple[Operand, ...], free: int | None) -> list[Type]:
    """The dimensions that all of `parts` must have. That of axis `free` may differ."""
    dimensions = Dimensions(call)
    for part in parts:
        if not part.is_like(parts[0]):
            raise different_kinds(call, parts[0], part)
        for axis in axes_of(part):
            if axis.position != free:
                dimensions.bind(axis.position, axis)
    return [dimensions[axis.position] for axis in axes_of(parts[0])]


def _has_known_axes(parts: tuple[Operand, ...]) -> bool:
    return bool(parts) and all(part.kind in SHAPED and part.dims for part in parts)


def _resized(call: Call, declared: Type, default_axis: int) -> Type:
    """The length of one axis changes, and the other axes stay."""
    first = call.operands[0]
    parts = (first,) if first.kind in SHAPED else call.items_of(first)
    if not _has_known_axes(parts) or (axis := _axis(call, parts[0], default_axis)) is None:
        return declared
    result = call.make(parts[0].kind, *_shared_dims(call, parts, axis))
    declared = get_proper_type(declared)
    if isinstance(declared, Instance) and declared.type.fullname == "builtins.list":
        return declared.copy_modified(args=[result])
    return result


def _repeated(call: Call, declared: Type) -> Type:
    return _resized(call, declared, 0) if call.argument("axis") else declared


def _stacked(call: Call, declared: Type) -> Type:
    parts = call.items_of(call.operands[0])
    if not _has_known_axes(parts):
        return declared
    dims = _shared_dims(call, parts, free=None)
    unnamed = call.value_with([ANY] * (len(dims) + 1))
    axis = _axis(call, Operand(unnamed, "the result"), default=0)
    return unnamed if axis is None else call.value_with([*dims[:axis], ANY, *dims[axis:]])


def _reordered(call: Call, declared: Type, swap: bool) -> Type:
    value, *choices = call.operands
    source, target = (chosen_axes(call, value, choice) for choice in choices)
    if value.dims is None or not source or not target:
        return declared
    dims = [*value.dims]
    if swap:
        dims[source[0]], dims[target[0]] = dims[target[0]], dims[source[0]]
    else:
        dims.insert(target[0], dims.pop(source[0]))
    return call.make(value.kind, *dims)


def _diagonal(call: Call, declared: Type) -> Type:
    """The diagonal of a matrix that is not square is as long as whichever side is shorter."""
    dims, result = call.operands[0].dims or (), Operand(declared, "the result")
    if len(dims) < 2 or agree(dims[-2], dims[-1]) or not result.dims:
        return declared
    return call.make(result.kind, *result.dims[:-1], ANY)


REFINEMENTS: dict[str, Refinement] = {
    "concatenate": partial(_resized, default_axis=0),
    "diag": _diagonal,
    "diagonal": _diagonal,
    "diff": partial(_resized, default_axis=-1),
    "moveaxis": partial(_reordered, swap=False),
    "repeat": _repeated,
    "split": partial(_resized, default_axis=0),
    "stack": _stacked,
    "swapaxes": partial(_reordered, swap=True),
}
