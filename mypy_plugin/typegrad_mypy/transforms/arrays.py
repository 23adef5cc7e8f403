"""An array passed where a function takes several kinds of value, which the array's rank picks from.

NumPy's types seldom give the rank, and mypy would take the first overload that fits. So arrays get
an overload of their own, whose result is that of any kind that an array can become.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain

from mypy.erasetype import erase_typevars
from mypy.nodes import ArgKind
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Type, flatten_nested_unions

from .. import kinds
from .checker import Checker
from .containers import resolve
from .leaves import NUMPY_ARRAY, is_a

_BY_RANK = (kinds.COLUMN, kinds.MATRIX, kinds.TENSOR)


def with_arrays_apart(checker: Checker, overloads: list[CallableType]) -> list[CallableType]:
    """The overloads, with one for arrays wherever those of different ranks would take them."""
    if len(overloads) == 1:
        return overloads
    alike: dict[tuple[ArgKind, ...], list[CallableType]] = {}
    for overload in overloads:
        alike.setdefault(tuple(overload.arg_kinds), []).append(overload)
    return [overload for group in alike.values() for overload in _apart(checker, group)]


def _apart(checker: Checker, overloads: list[CallableType]) -> list[CallableType]:
    typed, for_arrays = overloads, []
    for index in range(len(overloads[0].arg_types)):
        by_rank = [[each for each in typed if _converts(each, index, k)] for k in _BY_RANK]
        if sum(map(bool, by_rank)) > 1:
            merged = _merged([*chain(*by_rank)])
            for_arrays.append(_taking(merged, index, checker.instance(NUMPY_ARRAY)))
            typed = [
                _taking(each, index, resolve(each.arg_types[index]))
                if _takes_array(each, index)
                else each
                for each in typed
            ]
    return [*typed, *for_arrays]


def _takes_array(overload: CallableType, index: int) -> bool:
    options = flatten_nested_unions([overload.arg_types[index]])
    return any(is_a(option, NUMPY_ARRAY) for option in options)


def _converts(overload: CallableType, index: int, kind: str) -> bool:
    return is_a(resolve(overload.arg_types[index]), kind) and _takes_array(overload, index)


def _taking(overload: CallableType, index: int, parameter: Type) -> CallableType:
    types = overload.arg_types
    return overload.copy_modified(arg_types=[*types[:index], parameter, *types[index + 1 :]])


def _merged(overloads: list[CallableType]) -> CallableType:
    def any_of(types: Iterable[Type]) -> Type:
        return make_simplified_union([erase_typevars(each) for each in types])

    return overloads[0].copy_modified(
        arg_types=[any_of(types) for types in zip(*(each.arg_types for each in overloads))],
        ret_type=any_of(each.ret_type for each in overloads),
        variables=[],
    )
