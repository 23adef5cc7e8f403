"""`tg.einsum`, typed from its subscripts."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from mypy.types import Type

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call, MismatchError
from typegrad_mypy.values.dimensions import Dimensions, axes_of
from typegrad_mypy.values.operands import ANY, DIFFERENTIABLE, Kind, literal_of
from typegrad_mypy.values.wording import counted, not_an_operand, what_it_is

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_SUBSCRIPTS = re.compile(rf"(?P<inputs>{_TERM}(?:,{_TERM})*)(?:->(?P<output>{_TERM}))?")

# A letter, or for an axis under "..." its distance from the last of them, counting from -1.
Label = str | int


def einsum(call: Call) -> Type:
    """`tg.einsum(subscripts, *operands)`."""
    subscripts, *operands = call.operands
    for operand in operands:
        if operand.kind not in (*DIFFERENTIABLE, Kind.NUMBER, Kind.UNKNOWN):
            raise not_an_operand(call, operand)
    text = literal_of(subscripts.type)
    if not isinstance(text, str):
        if subscripts.kind is Kind.UNKNOWN or subscripts.is_a("builtins.str"):
            return ANY
        raise MismatchError(f"{what_it_is(call, subscripts)}, but the subscripts must be a str")
    terms, output = _parse(text, len(operands))

    dimensions = Dimensions(call)
    unnamed = 0
    for term, operand in zip(terms, operands):
        if operand.dims is None:
            if "..." in term:
                return ANY
            continue
        labels = _labels(term, len(operand.dims) - len(term.replace("...", "")))
        if len(labels) != len(operand.dims):
            axes = counted(len(operand.dims), "axis", "axes")
            raise _malformed(f'{operand.name} has {axes}, but its subscripts are "{term}"')
        unnamed = max(unnamed, sum(isinstance(label, int) for label in labels))
        for label, axis in zip(labels, axes_of(operand)):
            dimensions.bind(label, axis)
    return call.value_with([dimensions[label] for label in _labels(output, unnamed)])


def _parse(text: str, count: int) -> tuple[Sequence[str], str]:
    parts = _SUBSCRIPTS.fullmatch(text.replace(" ", ""))
    if parts is None:
        raise _malformed(f'"{text}" is not of the form "ij,jk->ik"')
    terms = parts["inputs"].split(",")
    if len(terms) != count:
        wanted = counted(len(terms), "operand", "operands")
        raise _malformed(f'"{text}" is for {wanted}, but the call has {count}')
    uses = Counter(letter for letter in parts["inputs"] if letter.isalpha())
    if parts["output"] is None:
        return terms, "..." + "".join(sorted(letter for letter in uses if uses[letter] == 1))
    for letter in filter(str.isalpha, parts["output"]):
        if letter not in uses:
            raise _malformed(f'the output of "{text}" has "{letter}", which no operand has')
        if parts["output"].count(letter) > 1:
            raise _malformed(f'the output of "{text}" has "{letter}" twice')
    return terms, parts["output"]


def _labels(term: str, unnamed: int) -> list[Label]:
    before, dots, after = term.partition("...")
    return [*before, *(range(-unnamed, 0) if dots else ()), *after]


def _malformed(sentence: str) -> MismatchError:
    return MismatchError(sentence, codes.AXIS)
