"""Exponentials, logarithms, roots, and trigonometric and hyperbolic functions."""

from __future__ import annotations

import math
from typing import Any

from typegrad._core.tracing import Raw
from typegrad._ops import elementwise as basic
from typegrad._ops import logistic
from typegrad._ops import transcendental as ops
from typegrad._values.operands import elementwise, unary
from typegrad._values.typevars import ElementsT, binary

__all__ = [
    "acos",
    "acosh",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "cbrt",
    "cos",
    "cosh",
    "deg2rad",
    "degrees",
    "exp",
    "exp2",
    "expm1",
    "hypot",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "rad2deg",
    "radians",
    "sin",
    "sinc",
    "sinh",
    "sqrt",
    "tan",
    "tanh",
]


def exp(x: ElementsT, /) -> ElementsT:
    """The exponential."""
    return unary("exp", basic.exp, x)


def exp2(x: ElementsT, /) -> ElementsT:
    """`2 ** x`."""
    return unary("exp2", ops.exp2, x)


def expm1(x: ElementsT, /) -> ElementsT:
    """`exp(x) - 1`, accurate near 0."""
    return unary("expm1", ops.expm1, x)


def log(x: ElementsT, /) -> ElementsT:
    """The natural logarithm."""
    return unary("log", basic.log, x)


def log2(x: ElementsT, /) -> ElementsT:
    """The logarithm to base 2."""
    return unary("log2", ops.log2, x)


def log10(x: ElementsT, /) -> ElementsT:
    """The logarithm to base 10."""
    return unary("log10", ops.log10, x)


def log1p(x: ElementsT, /) -> ElementsT:
    """`log(1 + x)`, accurate near 0."""
    return unary("log1p", ops.log1p, x)


@binary
def logaddexp(a: Any, b: Any, /) -> Any:
    """`log(exp(a) + exp(b))`, without overflow."""
    return elementwise("logaddexp", logistic.logaddexp, a, b)


def _logaddexp2(a: Raw, b: Raw) -> Raw:
    return logistic.logaddexp(ops.LOG_2 * a, ops.LOG_2 * b) / ops.LOG_2


@binary
def logaddexp2(a: Any, b: Any, /) -> Any:
    """`log2(2 ** a + 2 ** b)`, without overflow."""
    return elementwise("logaddexp2", _logaddexp2, a, b)


def sqrt(x: ElementsT, /) -> ElementsT:
    """The square root."""
    return unary("sqrt", basic.sqrt, x)


def cbrt(x: ElementsT, /) -> ElementsT:
    """The cube root, of negative numbers too."""
    return unary("cbrt", ops.cbrt, x)


@binary
def hypot(a: Any, b: Any, /) -> Any:
    """`sqrt(a**2 + b**2)`, without overflow. Its gradient at the origin is 0."""
    return elementwise("hypot", ops.hypot, a, b)


def sin(x: ElementsT, /) -> ElementsT:
    """The sine of an angle in radians."""
    return unary("sin", ops.sin, x)


def cos(x: ElementsT, /) -> ElementsT:
    """The cosine of an angle in radians."""
    return unary("cos", ops.cos, x)


def tan(x: ElementsT, /) -> ElementsT:
    """The tangent of an angle in radians."""
    return unary("tan", ops.tan, x)


def arcsin(x: ElementsT, /) -> ElementsT:
    """The inverse sine, between -pi/2 and pi/2."""
    return unary("arcsin", ops.arcsin, x)


def arccos(x: ElementsT, /) -> ElementsT:
    """The inverse cosine, between 0 and pi."""
    return unary("arccos", ops.arccos, x)


def arctan(x: ElementsT, /) -> ElementsT:
    """The inverse tangent, between -pi/2 and pi/2."""
    return unary("arctan", ops.arctan, x)


@binary
def arctan2(y: Any, x: Any, /) -> Any:
    """The angle of the point `(x, y)`, between -pi and pi. `y` comes first."""
    return elementwise("arctan2", ops.arctan2, y, x)


def sinc(x: ElementsT, /) -> ElementsT:
    """`sin(pi x) / (pi x)`, which is smooth at 0."""
    return unary("sinc", ops.sinc, x)


def deg2rad(x: ElementsT, /) -> ElementsT:
    """Degrees as radians."""
    return unary("deg2rad", lambda x: x * (math.pi / 180), x)


def rad2deg(x: ElementsT, /) -> ElementsT:
    """Radians as degrees."""
    return unary("rad2deg", lambda x: x * (180 / math.pi), x)


def sinh(x: ElementsT, /) -> ElementsT:
    """The hyperbolic sine."""
    return unary("sinh", ops.sinh, x)


def cosh(x: ElementsT, /) -> ElementsT:
    """The hyperbolic cosine."""
    return unary("cosh", ops.cosh, x)


def tanh(x: ElementsT, /) -> ElementsT:
    """The hyperbolic tangent."""
    return unary("tanh", ops.tanh, x)


def arcsinh(x: ElementsT, /) -> ElementsT:
    """The inverse hyperbolic sine."""
    return unary("arcsinh", ops.arcsinh, x)


def arccosh(x: ElementsT, /) -> ElementsT:
    """The inverse hyperbolic cosine."""
    return unary("arccosh", ops.arccosh, x)


def arctanh(x: ElementsT, /) -> ElementsT:
    """The inverse hyperbolic tangent."""
    return unary("arctanh", ops.arctanh, x)


# NumPy's other names for them.
asin = arcsin
acos = arccos
atan = arctan
atan2 = arctan2
asinh = arcsinh
acosh = arccosh
atanh = arctanh
radians = deg2rad
degrees = rad2deg
