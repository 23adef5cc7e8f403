"""Checks on operations with values: their kinds and their dimensions."""

from collections.abc import Iterable
from functools import partial
from typing import TypeVar

from typegrad_mypy import kinds
from typegrad_mypy.hooks import Hooks
from typegrad_mypy.values import (
    axes,
    constructors,
    elementwise,
    functions,
    indexing,
    mapping,
    products,
    vague_numbers,
    with_numpy,
    with_python,
)
from typegrad_mypy.values.calls import Rule
from typegrad_mypy.values.checking import checked, checked_operator, loosen

_Entry = TypeVar("_Entry")


def _each(owners: Iterable[str], members: str, entry: _Entry) -> dict[str, _Entry]:
    return {f"{owner}.{member}": entry for owner in owners for member in members.split()}


_PRODUCTS = (kinds.COLUMN, kinds.ROW, kinds.MATRIX)
_SHAPED = (*_PRODUCTS, kinds.TENSOR)
_VALUES = (kinds.SCALAR, *_SHAPED)
_MASKS = (kinds.MASK, kinds.CONDITION)
_ARITHMETIC = "__add__ __sub__ __mul__ __truediv__ __floordiv__ __mod__ __pow__"
_REFLECTED = "__radd__ __rsub__ __rmul__ __rtruediv__ __rfloordiv__ __rmod__ __rpow__"
_ORDER = "__lt__ __le__ __gt__ __ge__"
_LOGIC = "__and__ __or__ __xor__"
_ON_ARRAYS = f"{_ARITHMETIC} {_ORDER} __eq__ __ne__ __matmul__ __rmatmul__"
_IN_PLACE = "__iadd__ __isub__ __imul__ __itruediv__"

_OPERATORS: dict[str, Rule] = {
    **_each(_VALUES, _ARITHMETIC, elementwise.arithmetic),
    **_each(_VALUES, _REFLECTED, elementwise.reflected_arithmetic),
    **_each((*_VALUES, kinds.INDEX), _ORDER, elementwise.comparison),
    **_each((*_VALUES, kinds.INDEX), "__eq__ __ne__", elementwise.equality),
    **_each(_MASKS, _LOGIC, elementwise.logic),
    **_each(_MASKS, "__rand__ __ror__ __rxor__", partial(elementwise.logic, reflected=True)),
    **_each(_VALUES, "__rmatmul__", products.reflected_matmul),
}
_METHODS = {
    **_each(_PRODUCTS, "__matmul__", products.matmul),
    **_each(_VALUES, "sum mean prod max min var std", axes.reduction),
    **_each(_VALUES, "argmax argmin", axes.position_of_extreme),
    **_each(_VALUES, "reshape", axes.with_lengths),
    **_each(_SHAPED, "__getitem__", indexing.getitem),
    f"{kinds.TENSOR}.transpose": axes.transpose,
    f"{kinds.AT}.__getitem__": indexing.select_part,
    **_each([kinds.UPDATE], "set add", indexing.update_part),
    "typegrad._values.typevars.Binary.__call__": elementwise.binary_function,
}
_MAPS = {
    f"{kinds.MATRIX}.map_rows": partial(mapping.result, along=0),
    f"{kinds.MATRIX}.map_columns": partial(mapping.result, along=1),
}
_FUNCTIONS = ("typegrad._functions", "typegrad.linalg", "typegrad.special")
_NUMBERS = (
    "builtins.float",
    "builtins.int",
    *(f"numpy.{name}" for name in ("floating", "float32", "float64", "signedinteger", "int64")),
)
_READING_NUMBERS = "__getitem__ dot max mean min prod std sum trace var"
_ASSERTIONS = "assert_allclose assert_array_equal assert_array_almost_equal assert_array_less"
_UFUNCS = (
    "numpy._typing._ufunc._UFunc_Nin1_Nout1",
    "numpy._typing._ufunc._UFunc_Nin2_Nout1",
    "numpy._typing._ufunc._GUFunc_Nin2_Nout1",
)

HOOKS = Hooks(
    function_signature={
        **_each(_FUNCTIONS, "*", functions.signature_hook),
        **_each(["numpy._core.numeric"], "allclose isclose array_equal", with_numpy.comparing),
        **_each(["numpy.testing._private.utils"], _ASSERTIONS, with_numpy.comparing),
    },
    function={
        **_each(_FUNCTIONS, "*", functions.result_hook),
        **dict.fromkeys(_VALUES, constructors.construct),
        kinds.MASK: constructors.construct_mask,
        **_each(["math", "cmath"], "*", with_python.math_function),
        **_each(["builtins"], "max min", with_python.builtin_extreme),
        "builtins.sorted": with_python.builtin_sorted,
        "builtins.abs": with_python.builtin_abs,
        **dict.fromkeys(["builtins.sum", "math.prod"], with_python.builtin_sum),
        "numpy.*": vague_numbers.numpy_function,
    },
    method_signature={
        **dict.fromkeys(_OPERATORS | _METHODS, loosen),
        **_each(_VALUES, f"{_ARITHMETIC} {_REFLECTED}", elementwise.arithmetic_signature),
        **dict.fromkeys(_MAPS, mapping.open_result),
        **_each(["numpy.ndarray"], _IN_PLACE, with_numpy.array_update),
        **_each(_UFUNCS, "__call__", with_numpy.admit_values),
    },
    method={
        **{name: partial(checked_operator, rule) for name, rule in _OPERATORS.items()},
        **{name: partial(checked, rule) for name, rule in _METHODS.items()},
        **_MAPS,
        **_each(_NUMBERS, f"{_ORDER} __eq__ __ne__", elementwise.number_comparison),
        **_each(["numpy.ndarray"], _ON_ARRAYS, with_numpy.array_operator),
        "builtins.int.__pow__": vague_numbers.integer_power,
        **_each(["numpy.ndarray"], _READING_NUMBERS, vague_numbers.number_in_formula),
        **_each(["builtins.float"], "__pow__ __rpow__", with_python.float_power),
        **_each(_VALUES, "map", with_python.mapped_function),
        **_each(_UFUNCS, "__call__", with_numpy.ufunc_call),
        f"{kinds.TENSOR}.__iter__": indexing.iterate,
    },
    attribute={f"{kinds.TENSOR}.T": axes.reversed_axes},
)
