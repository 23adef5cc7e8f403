"""LLVM types and operands, with Python's operators emitting the matching instructions."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

if TYPE_CHECKING:
    from .emit import Function

_ELEMENTS = {"float64": "double", "float32": "float", "int64": "i64", "int32": "i32", "bool": "i8"}
_FLOAT_BITS = {"double": 64, "float": 32}


def llvm_type(dtype: np.dtype[Any] | type[np.generic], lanes: int = 1) -> str:
    """The type of `lanes` elements of `dtype` as they lie in memory."""
    return vector(_ELEMENTS[np.dtype(dtype).name], lanes)


def vector(element: str, lanes: int) -> str:
    """The type of `lanes` elements; one lane is a plain scalar."""
    return element if lanes == 1 else f"<{lanes} x {element}>"


def element_of(type: str) -> str:
    """The type of one lane."""
    return type[type.index("x") + 2 : -1] if type[0] == "<" else type


def lanes_of(type: str) -> int:
    """The number of lanes in a type."""
    return int(type[1 : type.index(" ")]) if type[0] == "<" else 1


def bits_of(type: str) -> int:
    """The width of one lane."""
    element = element_of(type)
    return 64 if element == "ptr" else _FLOAT_BITS.get(element) or int(element[1:])


def mangled(type: str) -> str:
    """A type as the names of intrinsics spell it."""
    element, lanes = element_of(type), lanes_of(type)
    name = f"f{bits_of(type)}" if element in _FLOAT_BITS else element
    return name if lanes == 1 else f"v{lanes}{name}"


def literal(type: str, number: float) -> str:
    """The text of a constant, the same in every lane."""
    element = element_of(type)
    if element in _FLOAT_BITS:
        rounded = float(np.float32(number)) if element == "float" else number
        text = "0x" + struct.pack(">d", rounded).hex()
    elif element == "ptr":
        text = f"inttoptr (i64 {number} to ptr)" if number else "null"
    else:
        text = str(int(number))
    return text if element == type else f"splat ({element} {text})"


class Value:
    """An operand in a function. Integers are signed, and comparisons with NaN are false."""

    __slots__ = ("function", "text", "type")

    def __init__(self, function: Function, type: str, text: str) -> None:
        self.function = function
        self.type = type
        self.text = text

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    def __bool__(self) -> bool:
        raise TypeError("an emitted value has no truth value until the code runs")

    @property
    def lanes(self) -> int:
        """The number of lanes."""
        return lanes_of(self.type)

    @property
    def is_float(self) -> bool:
        """Whether the lanes are floating-point numbers."""
        return element_of(self.type) in _FLOAT_BITS

    def like(self, other: Operand) -> Value:
        """`other`, where a number becomes a constant of this value's type."""
        return other if isinstance(other, Value) else self.function.constant(self.type, other)

    def binary(self, opcode: str, other: Operand) -> Value:
        """Any instruction on two operands of one type."""
        return self.function.assign(self.type, f"{opcode} {self}, {self.like(other).text}")

    def compare(self, on_floats: str, on_integers: str, other: Operand) -> Value:
        """A comparison by the predicate that fits the type."""
        test = f"fcmp {on_floats}" if self.is_float else f"icmp {on_integers}"
        mask = vector("i1", self.lanes)
        return self.function.assign(mask, f"{test} {self}, {self.like(other).text}")

    def convert(self, opcode: str, element: str) -> Value:
        """A cast of every lane, such as `sext` or `fptosi`."""
        type = vector(element, self.lanes)
        return self.function.assign(type, f"{opcode} {self} to {type}")

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        """Choose by this mask. At least one of the choices must be a `Value`."""
        model = if_true if isinstance(if_true, Value) else if_false
        assert isinstance(model, Value)
        choices = f"{model.like(if_true)}, {model.like(if_false)}"
        return self.function.assign(model.type, f"select {self}, {choices}")

    def splat(self, lanes: int) -> Value:
        """This scalar in every lane of a vector."""
        if lanes == 1:
            return self
        empty = Value(self.function, vector(self.type, lanes), "poison")
        return empty.with_lane(0, self).shuffle([0] * lanes)

    def lane(self, index: Operand) -> Value:
        """One lane of a vector."""
        if self.lanes == 1:
            return self
        where = self.function.integer(index)
        return self.function.assign(element_of(self.type), f"extractelement {self}, {where}")

    def with_lane(self, index: Operand, scalar: Value) -> Value:
        """This vector with one lane replaced."""
        if self.lanes == 1:
            return scalar
        where = self.function.integer(index)
        return self.function.assign(self.type, f"insertelement {self}, {scalar}, {where}")

    def shuffle(self, order: list[int], other: Value | None = None) -> Value:
        """The given lanes of this vector followed by `other`."""
        second = f"{self.type} poison" if other is None else other
        picks = f"<{len(order)} x i32> <{', '.join(f'i32 {lane}' for lane in order)}>"
        type = f"<{len(order)} x {element_of(self.type)}>"
        return self.function.assign(type, f"shufflevector {self}, {second}, {picks}")

    def offset(self, count: Operand, element: str = "i8") -> Value:
        """This pointer moved by `count` elements."""
        if not isinstance(count, Value) and count == 0:
            return self
        steps = self.function.integer(count)
        return self.function.assign("ptr", f"getelementptr {element}, {self}, {steps}")

    def equals(self, other: Operand) -> Value:
        """Whether the operands are equal."""
        return self.compare("oeq", "eq", other)

    def differs(self, other: Operand) -> Value:
        """Whether the operands are unequal, as NaN is to everything."""
        return self.compare("une", "ne", other)

    def __lt__(self, other: Operand) -> Value:
        return self.compare("olt", "slt", other)

    def __le__(self, other: Operand) -> Value:
        return self.compare("ole", "sle", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("ogt", "sgt", other)

    def __ge__(self, other: Operand) -> Value:
        return self.compare("oge", "sge", other)

    def __add__(self, other: Operand) -> Value:
        return self.binary("fadd" if self.is_float else "add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.binary("fsub" if self.is_float else "sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.binary("fmul" if self.is_float else "mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.binary("fdiv", other)

    def __floordiv__(self, other: Operand) -> Value:
        return self.binary("udiv", other)  # Only counts and positions are divided.

    def __mod__(self, other: Operand) -> Value:
        return self.binary("urem", other)

    def __and__(self, other: Operand) -> Value:
        return self.binary("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.binary("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.binary("xor", other)

    def __lshift__(self, other: Operand) -> Value:
        return self.binary("shl", other)

    def __rshift__(self, other: Operand) -> Value:
        return self.binary("ashr", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: float) -> Value:
        return self.like(other) - self

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __neg__(self) -> Value:
        return self.function.assign(self.type, f"fneg {self}") if self.is_float else 0 - self

    def __invert__(self) -> Value:
        return self ^ -1

    def __abs__(self) -> Value:
        return self.function.intrinsic("fabs", self)


Operand: TypeAlias = Value | float
