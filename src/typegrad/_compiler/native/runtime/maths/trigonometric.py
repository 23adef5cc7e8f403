"""The sine, the cosine and their relatives."""

import math
from collections.abc import Callable
from fractions import Fraction

from ..emit import Function
from ..module import Module, piece
from ..values import Value, bits_of
from . import polynomials, scalar
from .floats import (
    DOUBLE,
    as_bits,
    evaluate,
    fma,
    format_of,
    from_bits,
    nearest_integer,
    split,
    sqrt,
    with_sign,
)
from .polynomials import Polynomial

_HALF_PI = Fraction("1.570796326794896619231321691639751442098584699687552910487472")


def sin(x: Value) -> Value:
    """The sine."""
    if x.lanes > 1:
        return _sin_anywhere(x)
    return _unreduced_within(1.5, _sin_near_zero(x, polynomials.WIDE_SIN), _sin_anywhere, x)


def cos(x: Value) -> Value:
    """The cosine."""
    if x.lanes > 1:
        return _cos_anywhere(x)
    return _unreduced_within(1.25, _cos_near_zero(x, polynomials.WIDE_COS), _cos_anywhere, x)


def tan(x: Value) -> Value:
    """The tangent."""
    quadrant, sine, cosine = _reduce(x)
    is_odd = (quadrant & 1).differs(0)
    result = is_odd.select(-cosine, sine) / is_odd.select(sine, cosine)
    return scalar.patch(result, _is_huge(x), "tan", x)


def arctan(x: Value) -> Value:
    """The inverse tangent."""
    size = abs(x)
    is_large, is_small = size > math.sqrt(2) + 1, size < math.sqrt(2) - 1
    numerator = is_small.select(size, is_large.select(-1, size - 1))
    r = numerator / is_small.select(1, is_large.select(size, size + 1))
    quarters = is_small.select(0, is_large.select(x.like(2), 1))
    head, tail = split(_HALF_PI / 2, format_of(x).fraction_bits + 1, 53)
    square = r * r
    small = fma(r * square, evaluate(polynomials.ARCTAN, square), quarters * tail) + r
    return with_sign(fma(quarters, head, small), x)


def arcsin(x: Value) -> Value:
    """The inverse sine."""
    return arctan(x / sqrt(fma(-x, x, 1)))


def arccos(x: Value) -> Value:
    """The inverse cosine."""
    return arctan(sqrt((1 - x) / (1 + x))) * 2


def arctan2(y: Value, x: Value) -> Value:
    """The angle of the point (x, y)."""
    ratio = abs(y / x)
    acute = arctan(ratio)
    angle = with_sign((as_bits(x) < 0).select(math.pi - acute, acute), y)
    return scalar.patch(angle, ratio.differs(ratio), "arctan2", y, x)


def hypot(x: Value, y: Value) -> Value:
    """The distance of the point (x, y) from the origin."""
    square = fma(x, x, y * y)
    is_accurate = (square > format_of(x).smallest_normal * 2.0**24) & (square < math.inf)
    return scalar.patch(sqrt(square), ~(is_accurate | (x.equals(0) & y.equals(0))), "hypot", x, y)


def _sin_anywhere(x: Value) -> Value:
    quadrant, sine, cosine = _reduce(x)
    return scalar.patch(_turn(quadrant, sine, cosine), _is_huge(x), "sin", x)


def _cos_anywhere(x: Value) -> Value:
    quadrant, sine, cosine = _reduce(x)
    return scalar.patch(_turn(quadrant + 1, sine, cosine), _is_huge(x), "cos", x)


def _unreduced_within(
    limit: float, near: Value, anywhere: Callable[[Value], Value], x: Value
) -> Value:
    """A scalar loop waits for each result, and a predicted branch halves the wait."""
    f = x.function
    result = f.variable(near)
    with f.when(~(abs(x) < limit), rarely=True):
        result.value = f.call(x.type, _out_of_line(f.module, anywhere, x.type), x)
    return result.value


@piece
def _out_of_line(module: Module, emit: Callable[[Value], Value], type: str) -> str:
    f = Function(module, "reduced", type, [type])
    return f.finish(emit(f.arguments[0]))


def _is_huge(x: Value) -> Value:
    """Where three parts of pi / 2 are too few."""
    return abs(x) > (2.0**30 if format_of(x) is DOUBLE else 2.0**14)


def _reduce(x: Value) -> tuple[Value, Value, Value]:
    """The nearest multiple of pi / 2, and the sine and cosine of the rest."""
    n, quadrant = nearest_integer(x, 2 / math.pi)
    width = format_of(x).fraction_bits + 1
    for part in split(_HALF_PI, width, width, width):
        x = fma(n, -part, x)
    return quadrant, _sin_near_zero(x, polynomials.SIN), _cos_near_zero(x, polynomials.COS)


def _turn(quadrant: Value, sine: Value, cosine: Value) -> Value:
    """The sine of an angle that is so many quarter turns further on."""
    unsigned = (quadrant & 1).differs(0).select(cosine, sine)
    return from_bits(as_bits(unsigned) ^ ((quadrant & 2) << (bits_of(sine.type) - 2)))


def _sin_near_zero(r: Value, polynomial: Polynomial) -> Value:
    square = r * r
    cube = fma(r, square, 0)  # Adding zero makes the sign of sin(-0) come out right.
    return fma(cube, evaluate(polynomial, square), r)


def _cos_near_zero(r: Value, polynomial: Polynomial) -> Value:
    square = r * r
    return fma(square, evaluate(polynomial, square), 1)
