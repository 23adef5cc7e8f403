"""Holding axes to the same dimension, and the sentence for when they differ."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from mypy.messages import format_type_distinctly
from mypy.subtypes import is_same_type
from mypy.types import Type

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call, MismatchError
from typegrad_mypy.values.operands import ANY, Kind, Operand, is_unknown


@dataclass(frozen=True)
class Axis:
    """One axis of an operand whose number of axes is known."""

    operand: Operand
    position: int

    @property
    def dim(self) -> Type:
        """The axis's dimension."""
        assert self.operand.dims is not None
        return self.operand.dims[self.position]

    def stated(self, dim: str) -> str:
        """A clause such as `the rows of "w" are Hidden`."""
        name = self.operand.name
        if self.operand.kind is Kind.MATRIX:
            return f"the {('rows', 'columns')[self.position]} of {name} are {dim}"
        if self.operand.kind is Kind.TENSOR:
            return f"axis {self.position} of {name} is {dim}"
        return f"the length of {name} is {dim}"


def axes_of(operand: Operand) -> list[Axis]:
    """Each axis of `operand`; none if their number is unknown."""
    return [Axis(operand, position) for position in range(len(operand.dims or ()))]


def agree(first: Type, second: Type) -> bool:
    """Whether two dimensions may be the same."""
    return is_unknown(first) or is_unknown(second) or first == second or is_same_type(first, second)


class Dimensions:
    """Named slots, each of which takes one dimension. A name wins over `Any`."""

    def __init__(self, call: Call, advice: str = "") -> None:
        self._call = call
        self._advice = advice
        self._slots: dict[Hashable, Axis] = {}

    def __getitem__(self, slot: Hashable) -> Type:
        return self._slots[slot].dim if slot in self._slots else ANY

    def bind(self, slot: Hashable, axis: Axis) -> None:
        """Put `axis` in `slot`, or raise if another dimension is there."""
        if is_unknown(axis.dim):
            return
        earlier = self._slots.setdefault(slot, axis)
        if not agree(earlier.dim, axis.dim):
            options = self._call.ctx.api.options
            first, second = format_type_distinctly(
                earlier.dim, axis.dim, options=options, bare=True
            )
            sentence = f"{earlier.stated(first)}, but {axis.stated(second)}{self._advice}"
            raise MismatchError(sentence, codes.DIMENSION)
