"""The instructions for each elementwise operation, with NumPy's results in every edge case.

Operands are scalars or vectors of equal length. Booleans are `i1` here, and bytes in memory.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

from typegrad._compiler.native.runtime import (
    Function,
    Module,
    Value,
    element_of,
    elementwise,
    llvm_type,
    mangled,
    piece,
    vector,
)
from typegrad._core.tracing import BOOL, DType

_Emitter: TypeAlias = Callable[..., Value]

# LLVM's time grows faster than the number of inlined functions, so any further ones are called.
_MAX_INLINED = 64


def register_type(dtype: DType, lanes: int = 1) -> str:
    return vector("i1", lanes) if dtype == BOOL else llvm_type(dtype, lanes)


def _intrinsic(name: str) -> _Emitter:
    return lambda x, *others: x.function.intrinsic(name, x, *others)


def _isnan(x: Value) -> Value:
    return x.differs(x)


def _sign(x: Value) -> Value:
    at_zero = x + 0  # That turns -0.0 into 0.0, and keeps NaN.
    return (x > 0).select(x.like(1), (x < 0).select(x.like(-1), at_zero))


def _has_other_sign(remainder: Value, divisor: Value) -> Value:
    return remainder.differs(0) & ((remainder < 0) ^ (divisor < 0))


def _integer_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    # The instructions trap on 0, and on the least integer over -1.
    divisor = (y.equals(0) | y.equals(-1)).select(1, y)
    remainder = x.binary("srem", divisor)
    rounds_down = _has_other_sign(remainder, divisor)
    quotient = x.binary("sdiv", divisor) + rounds_down.convert("sext", "i64")
    quotient = y.equals(0).select(0, y.equals(-1).select(-x, quotient))
    return quotient, rounds_down.select(remainder + y, remainder)


def _float_divmod(x: Value, y: Value) -> tuple[Value, Value]:
    f = x.function
    remainder = x.binary("frem", y)
    rounds_down = _has_other_sign(remainder, y)
    nearly_whole = (x - remainder) / y - rounds_down.select(x.like(1), 0)
    quotient = f.intrinsic("floor", nearly_whole)
    quotient = (nearly_whole - quotient > 0.5).select(quotient + 1, quotient)
    quotient = nearly_whole.equals(0).select(f.intrinsic("copysign", x.like(0), x / y), quotient)
    signed_zero = f.intrinsic("copysign", x.like(0), y)
    remainder = remainder.equals(0).select(
        signed_zero, rounds_down.select(remainder + y, remainder)
    )
    return y.equals(0).select(x / y, quotient), remainder


_ANY: dict[str, _Emitter] = {
    "equal": Value.equals,
    "not_equal": Value.differs,
    "where": Value.select,
}
_NUMBERS: dict[str, _Emitter] = {
    **_ANY,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "sign": _sign,
    "less": operator.lt,
    "less_equal": operator.le,
}
_FLOATS: dict[str, _Emitter] = {
    **_NUMBERS,
    "divide": operator.truediv,
    "absolute": _intrinsic("fabs"),
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "trunc": _intrinsic("trunc"),
    "rint": _intrinsic("rint"),
    "fmod": lambda x, y: x.binary("frem", y),
    "copysign": _intrinsic("copysign"),
    "floor_divide": lambda x, y: _float_divmod(x, y)[0],
    "remainder": lambda x, y: _float_divmod(x, y)[1],
    "maximum": lambda x, y: _isnan(x).select(x, (x > y).select(x, y)),
    "minimum": lambda x, y: _isnan(x).select(x, (x < y).select(x, y)),
    "isnan": _isnan,
    "isinf": lambda x: abs(x).equals(math.inf),
    "isfinite": lambda x: abs(x) < math.inf,
}
_INTEGERS: dict[str, _Emitter] = {
    **_NUMBERS,
    "absolute": lambda x: (x < 0).select(-x, x),
    "floor_divide": lambda x, y: _integer_divmod(x, y)[0],
    "remainder": lambda x, y: _integer_divmod(x, y)[1],
    "maximum": _intrinsic("smax"),
    "minimum": _intrinsic("smin"),
    "is_below": lambda x, y: x.compare("", "ult", y),
}
_BOOLEANS: dict[str, _Emitter] = {
    **_ANY,
    "add": operator.or_,
    "maximum": operator.or_,
    "logical_or": operator.or_,
    "multiply": operator.and_,
    "minimum": operator.and_,
    "logical_and": operator.and_,
    "logical_not": operator.invert,
    "less": lambda x, y: ~x & y,
    "less_equal": lambda x, y: ~x | y,
}
_BY_KIND = {"f": _FLOATS, "i": _INTEGERS, "b": _BOOLEANS}
INSTRUCTIONS = frozenset({"cast"}).union(*_BY_KIND.values())


@functools.cache
def is_native(name: str, dtype: DType) -> bool:
    """Whether `operate` knows an operation on operands of this type."""
    if name == "cast" or name in _BY_KIND[dtype.kind]:
        return True
    return dtype.kind == "f" and elementwise(Module(), name, dtype, 1) is not None


def operate(name: str, operands: Sequence[Value], dtype: DType) -> Value:
    """Emit an operation whose last operand has the type `dtype`."""
    emitter = _BY_KIND[dtype.kind].get(name)
    if emitter is not None:
        return emitter(*operands)
    x, module = operands[0], operands[0].function.module
    callee = elementwise(module, name, dtype, x.lanes)
    assert callee is not None
    if next(_function_uses(module)) >= _MAX_INLINED:
        callee = _out_of_line(module, callee, x.type, len(operands))
    return x.function.call(x.type, callee, *operands)


@piece
def _function_uses(module: Module) -> Iterator[int]:
    return itertools.count()


@piece
def _out_of_line(module: Module, callee: str, type: str, arity: int) -> str:
    f = Function(module, "function", type, [type] * arity)
    return f.finish(f.call(type, callee, *f.arguments))


def cast(x: Value, source: DType, target: DType) -> Value:
    element = element_of(register_type(target))
    if source == target:
        return x
    if target == BOOL:
        return x.differs(0)
    if source == BOOL:
        return x.select(x.function.constant(register_type(target, x.lanes), 1), 0)
    if source.kind == "i":
        return x.convert("sitofp", element)
    if target.kind == "f":
        return x.convert("fpext" if target.itemsize > source.itemsize else "fptrunc", element)
    # A plain conversion of NaN or of a huge number would be undefined.
    result = register_type(target, x.lanes)
    return x.function.external(result, f"llvm.fptosi.sat.{mangled(result)}.{mangled(x.type)}", x)


def constant_power(x: Value, exponent: float) -> Value:
    """A power whose exponent is a small multiple of one half."""
    factors = []
    if exponent % 1:
        if exponent != 0.5:  # Only for that exponent does NumPy follow `sqrt` at -0.0 and -inf.
            x = x.equals(-math.inf).select(math.inf, x + 0)
        factors.append(x.function.intrinsic("sqrt", x))
    for place, bit in enumerate(reversed(f"{int(abs(exponent)):b}")):
        x = x * x if place else x
        if bit == "1":
            factors.append(x)
    result = functools.reduce(operator.mul, factors) if factors else x.like(1)
    return 1 / result if exponent < 0 else result


def across_lanes(name: str, x: Value, dtype: DType) -> Value:
    """Reduce the lanes of a vector to one number, as a tree."""
    return x.function.total(x, lambda first, second: operate(name, [first, second], dtype))
