"""Small steps that the elementary functions share, for either precision and any width."""

import math
from fractions import Fraction
from typing import NamedTuple

from ..values import Operand, Value, bits_of
from .polynomials import Polynomial


class Format(NamedTuple):
    """An IEEE 754 binary format."""

    element: str
    integer: str
    fraction_bits: int
    bias: int

    @property
    def smallest_normal(self) -> float:
        """The least positive number that has full precision."""
        return math.ldexp(1, 1 - self.bias)


DOUBLE = Format("double", "i64", 52, 1023)
SINGLE = Format("float", "i32", 23, 127)


def format_of(x: Value) -> Format:
    """The format of a float, or of the float as wide as an integer."""
    return DOUBLE if bits_of(x.type) == 64 else SINGLE


def as_bits(x: Value) -> Value:
    """The bits of a float, as an integer."""
    return x.convert("bitcast", format_of(x).integer)


def from_bits(bits: Value) -> Value:
    """The float that has these bits."""
    return bits.convert("bitcast", format_of(bits).element)


def fma(a: Value, b: Operand, c: Operand) -> Value:
    """`a * b + c`, rounded once where the processor can."""
    return a.function.intrinsic("fmuladd", a, b, c)


def sqrt(x: Value) -> Value:
    """The square root."""
    return x.function.intrinsic("sqrt", x)


def at_most(x: Value, limit: float) -> Value:
    """The lesser of the two; NaN stays."""
    return (x > limit).select(limit, x)


def at_least(x: Value, limit: float) -> Value:
    """The greater of the two; NaN stays."""
    return (x < limit).select(limit, x)


def with_sign(magnitude: Value, sign: Value) -> Value:
    """`magnitude` with the sign of `sign`."""
    return magnitude.function.intrinsic("copysign", magnitude, sign)


def evaluate(polynomial: Polynomial, x: Value) -> Value:
    """A polynomial by Estrin's scheme, whose chain of dependent steps is short."""
    coefficients = polynomial.double if format_of(x) is DOUBLE else polynomial.single
    terms = [x.like(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [fma(high, x, low) for low, high in zip(terms[::2], terms[1::2])]
        terms = pairs + terms[2 * len(pairs) :]
        x = x * x
    return terms[0]


def nearest_integer(x: Value, scale: float) -> tuple[Value, Value]:
    """`x * scale` rounded, as a float and as an integer. It must be far from filling the format."""
    shifter = x.like(1.5 * 2 ** format_of(x).fraction_bits)  # Adding it drops the fraction.
    shifted = fma(x, scale, shifter)
    return shifted - shifter, as_bits(shifted) - as_bits(shifter)


def power_of_two(exponent: Value) -> Value:
    """Two to an integer power that gives a normal number. The power below those gives 0."""
    format = format_of(exponent)
    return from_bits((exponent + format.bias) << format.fraction_bits)


def split(constant: Fraction, *widths: int) -> list[float]:
    """Positive floats with so many significant bits, whose sum approaches `constant`."""
    parts = []
    for width in widths:
        unit = Fraction(2) ** (math.frexp(constant)[1] - width)
        parts.append(float(constant // unit * unit))
        constant %= unit
    return parts


def ordered_sum(large: Value, small: Value) -> tuple[Value, Value]:
    """A sum and its rounding error, if `large` is zero or the larger in magnitude."""
    total = large + small
    return total, (large - total) + small


def exact_product(a: Value, b: Operand) -> tuple[Value, Value]:
    """A product and its rounding error. This needs a fused multiply-add."""
    product = a * b
    return product, fma(a, b, -product)
