"""A lambda whose parameters may be of several kinds, checked once for each choice of them."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Final

from mypy.erasetype import erase_typevars
from mypy.nodes import LambdaExpr
from mypy.subtypes import is_subtype
from mypy.types import (
    AnyType,
    CallableType,
    Type,
    UnionType,
    flatten_nested_unions,
    get_proper_type,
)

from .callables import GenericKind, each_kind
from .checker import Checker
from .containers import resolve
from .leaves import is_value

_MOST_READINGS: Final = 125  # Beyond that, all open parameters are taken to be of one kind.


def is_undecided(given: Type | None) -> bool:
    """Whether a parameter may get values of several kinds."""
    proper = get_proper_type(given)
    return proper is None or (isinstance(proper, UnionType) and all(map(is_value, proper.items)))


def first_guess(checker: Checker, given: list[Type | None]) -> list[Type]:
    """Types under which to show the errors of a lambda that no kind of value fits."""
    known = [each or checker.scalar() for each in given]
    return [flatten_nested_unions([each])[0] if is_undecided(each) else each for each in known]


def readings_of(
    checker: Checker, function: LambdaExpr, given: list[Type | None]
) -> list[CallableType]:
    """The lambda's type for each way of choosing kinds for its open parameters that fits."""
    places = [index for index, each in enumerate(given) if is_undecided(each)]
    if not places:
        return []

    def read(choice: Sequence[GenericKind]) -> CallableType | None:
        chosen = dict(zip(places, choice))
        variables = [axis for _, axes in choice for axis in axes]
        types = [
            chosen[i][0] if each is None or i in chosen else each for i, each in enumerate(given)
        ]
        # Variables pass the arguments' dimensions on, unless the body needs certain ones.
        if reading := checker.try_lambda(function, types):
            return reading.copy_modified(variables=variables)
        unnamed = [erase_typevars(each) if i in chosen else each for i, each in enumerate(types)]
        return checker.try_lambda(function, unnamed) if variables else None

    every = _kinds_for_each(checker, len(places))
    scalars, columns, *_ = alike = [*zip(*every)]
    if all(given[index] is None for index in places) and (plain := read(scalars)):
        # An elementwise body, such as `t**3`, stays one plain function of scalars.
        of_vectors = read(columns)
        if of_vectors is None or of_vectors.ret_type != plain.ret_type:
            return [plain]
    options = [[k for k in kinds if _admits(given[i], k[0])] for i, kinds in zip(places, every)]
    choices: Iterable[Sequence[GenericKind]] = itertools.product(*options)
    if math.prod(map(len, options)) > _MOST_READINGS:
        choices = (choice for choice in alike if all(map(operator.contains, options, choice)))
    readings = [reading for reading in map(read, choices) if reading]
    known = [each for each in readings if not isinstance(resolve(each.ret_type), AnyType)]
    return known or readings[:1]


def _kinds_for_each(checker: Checker, count: int) -> list[list[GenericKind]]:
    """Each kind, for several parameters that share no dimension."""
    every: list[list[GenericKind]] = []
    for _ in range(count):
        taken = [axis for kinds in every for _, axes in kinds for axis in axes]
        every.append([*each_kind(checker, taken)])
    return every


def _admits(given: Type | None, kind: Type) -> bool:
    return given is None or is_subtype(erase_typevars(kind), given)
