"""The built-in, `math` and NumPy functions of plain numbers, on numbers that may be staged."""

import functools
import math
import operator
from typing import Any

import numpy as np

import typegrad
from typegrad._compiler.frontend import attributes, control, integers, numeric, objects, prelude
from typegrad._compiler.frontend.layouts import raw_of
from typegrad._compiler.frontend.library import snapshot
from typegrad._compiler.frontend.session import Session
from typegrad._core.primitive import as_dtype
from typegrad._core.tracing import FLOAT64
from typegrad._ops import elementwise as ops
from typegrad._values import kinds
from typegrad._values.standins import Number, python_number

_BINARY = (math.atan2, math.hypot, math.pow, math.copysign, math.fmod)
_OVERFLOWING = (math.exp, math.exp2, math.expm1, math.sinh, math.cosh)
STAGED_MATH = (
    *(math.sqrt, math.cbrt, math.exp, math.expm1, math.log, math.log1p, math.log2, math.log10),
    *(math.sin, math.cos, math.tan, math.asin, math.acos, math.atan),
    *(math.sinh, math.cosh, math.tanh, math.asinh, math.acosh, math.atanh),
    *(math.fabs, math.erf, math.erfc, math.lgamma, math.gamma),
    *(math.exp2, math.radians, math.degrees, *_BINARY),
)
_OUR_NAMES = {
    "absolute": "abs",
    "fabs": "abs",
    "pow": "power",
    "lgamma": "gammaln",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")},
}


def _as_number(x: Any) -> Any:
    """A `Scalar`, or the comparison of two, as a plain number. Anything else stays."""
    if isinstance(x, kinds.Mask) and not x.shape:
        return python_number(x._raw)
    return x.item() if isinstance(x, kinds.Scalar) else x


def as_float(session: Session, x: Any = 0.0) -> Any:
    if isinstance(x := _as_number(x), Number):
        return session.outside.derived(Number(as_dtype(x._raw, FLOAT64)), float, x)
    if method := attributes.special(session, x, "__float__"):
        return session.run(method)
    return numeric.evaluate(session, float, [x])


def as_int(session: Session, x: Any = 0, *base: Any) -> Any:
    if not isinstance(x := _as_number(x), Number):
        return numeric.evaluate(session, int, [x, *base])
    return session.outside.derived(integers.truncated(session, x), int, x)


def rounded(session: Session, x: Any, ndigits: Any = None) -> Any:
    if isinstance(x, Number) and ndigits is None:
        return session.outside.derived(session.run(prelude.round_half_even, x), round, x)
    return numeric.evaluate(session, round, [x, ndigits])


def power(session: Session, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return session.run(operator.pow, base, exp)
    return numeric.evaluate(session, pow, [base, exp, mod])


def math_function(function: Any, session: Session, /, *args: Any) -> Any:
    staged, arity = _staged(function.__name__), 2 if function in _BINARY else 1
    is_staged = any(map(objects.is_symbolic, args))
    if is_staged and function is math.log and len(args) == 2:
        logs = (math_function(function, session, x) for x in args)
        return session.outside.compute(operator.truediv, *logs)
    if len(args) != arity or not is_staged:
        return numeric.evaluate(session, function, args)
    numbers = [as_float(session, x) for x in args]
    result, given = staged(*numbers), [as_dtype(raw_of(x), FLOAT64) for x in numbers]
    # `math` raises for a NaN or an infinity in its result that was not in its arguments.
    is_passed_on = functools.reduce(operator.or_, map(ops.isnan, given))
    is_unbounded = ~functools.reduce(operator.and_, map(ops.isfinite, given))
    is_fine = ops.isfinite(result._raw) | is_passed_on | (is_unbounded & ~ops.isnan(result._raw))
    if function in _OVERFLOWING:
        control.require(python_number(is_fine), OverflowError, "math range error")
    else:
        control.require(python_number(is_fine), ValueError, "math domain error")
    return session.outside.derived(result, function, *args)


def predicate(function: Any, primitive: Any, session: Session, x: Any) -> Any:
    result = python_number(primitive(as_dtype(raw_of(as_float(session, x)), FLOAT64)))
    return session.outside.derived(result, function, x)


def ufunc(function: np.ufunc, session: Session, /, *args: Any, **keywords: Any) -> Any:
    """A ufunc on staged floats is staged too."""
    if any(isinstance(x, kinds.Differentiable) for x in args):
        return function(*(snapshot(session, x) for x in args), **keywords)
    staged = _staged(function.__name__)
    on_numbers = not keywords and all(isinstance(x, objects.NUMBERS) for x in args)
    if staged and on_numbers and any(map(objects.is_symbolic, args)):
        examples = [x.python_type(1) if isinstance(x, Number) else x for x in args]
        with np.errstate(all="ignore"):
            gives_float = type(function(*examples)) is np.float64
        if gives_float:
            return session.outside.derived(staged(*args), function, *args)
    return numeric.evaluate(session, function, args, keywords)


def _staged(name: str) -> Any:
    """Our function for one of `math`, NumPy or SciPy, or None."""
    name = _OUR_NAMES.get(name, name)
    return getattr(typegrad, name, None) or getattr(typegrad.special, name, None)
