"""An array passed where a function takes several kinds of value, which the array's rank picks from.

NumPy's types seldom give the rank, and mypy would take the first overload that fits. So arrays get
an overload of their own, whose result is that of any kind that an array can become.
"""

from __future__ import annotations

from itertools import chain

from mypy.erasetype import erase_typevars
from mypy.nodes import ArgKind
from mypy.typeops import make_simplified_union
from mypy.types import CallableType, Type, flatten_nested_unions

from .. import kinds
from .checker import Checker
from .containers import resolve
from .leaves import NUMPY_ARRAY, WITH_AXES, is_a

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
    for index in range(len(overloads[0].arg_types)):
        by_rank = [[each for each in overloads if _converts(each, index, k)] for k in _BY_RANK]
        if sum(map(bool, by_rank)) < 2:
            continue
        results: dict[tuple[Type, ...], list[Type]] = {}
        for each in chain(*by_rank):
            erased = [erase_typevars(parameter) for parameter in each.arg_types]
            erased[index] = checker.instance(NUMPY_ARRAY)
            results.setdefault(tuple(erased), []).append(erase_typevars(each.ret_type))
        for_arrays = [
            overloads[0].copy_modified(
                arg_types=list(parameters), ret_type=make_simplified_union(types), variables=[]
            )
            for parameters, types in results.items()
        ]
        overloads = [*(_without_arrays(each, index) for each in overloads), *for_arrays]
    return overloads


def _converts(overload: CallableType, index: int, kind: str) -> bool:
    parameter = overload.arg_types[index]
    takes_array = any(is_a(each, NUMPY_ARRAY) for each in flatten_nested_unions([parameter]))
    return takes_array and is_a(resolve(parameter), kind)


def _without_arrays(overload: CallableType, index: int) -> CallableType:
    types = [*overload.arg_types]
    if is_a(typed := resolve(types[index]), *WITH_AXES):
        types[index] = typed
    return overload.copy_modified(arg_types=types)
