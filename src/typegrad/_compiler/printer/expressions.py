"""How each primitive is spelt in NumPy."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from typegrad._compiler.printer.module import Module
from typegrad._compiler.printer.statements import Call, Expression
from typegrad._core.ir import Var
from typegrad._core.tracing import BOOL, FLOAT64, INT, DType, Tape

# Python's levels of precedence, loosest first.
LOOSEST, OR, AND, NOT, COMPARISON, BIT_OR, BIT_AND, SUM, PRODUCT, SIGN, POWER, ATOM = range(12)

_INFIX = {
    "add": ("+", SUM),
    "subtract": ("-", SUM),
    "multiply": ("*", PRODUCT),
    "divide": ("/", PRODUCT),
    "floor_divide": ("//", PRODUCT),
    "remainder": ("%", PRODUCT),
    "matmul": ("@", PRODUCT),
    "power": ("**", POWER),
    "less": ("<", COMPARISON),
    "less_equal": ("<=", COMPARISON),
    "equal": ("==", COMPARISON),
    "not_equal": ("!=", COMPARISON),
    "logical_and": ("&", BIT_AND),
    "logical_or": ("|", BIT_OR),
}
_ON_SINGLE_TRUTHS = {"logical_and": ("and", AND), "logical_or": ("or", OR), "add": ("or", OR)}
VIEWS = frozenset(["reshape", "transpose", "broadcast_to", "window", "take", "load"])


class Code(NamedTuple):
    text: str
    level: int = ATOM

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def dtype_name(dtype: DType) -> str:
    return {BOOL: "bool", INT: "int"}.get(dtype, f"np.{dtype.name}")


def _dtype_argument(dtype: DType) -> str:
    return "" if dtype == FLOAT64 else f", {dtype_name(dtype)}"


def _shape(shape: Sequence[int]) -> str:
    return str(shape[0]) if len(shape) == 1 else str(tuple(shape))


def _number(x: Any) -> str:
    if x.dtype.kind == "f" and not math.isfinite(x):
        return "np.nan" if math.isnan(x) else "np.inf" if x > 0 else "-np.inf"
    return str(x)


def _span(span: range, size: int) -> str:
    if not span:
        return ":0"
    if span.step < 0:
        return f"{span.start}:{span.stop if span.stop >= 0 else ''}:{span.step}"
    step = f":{span.step}" if span.step != 1 else ""
    return f"{span.start or ''}:{span.stop if span.stop < size else ''}{step}"


class Speller:
    """Spells expressions. `owners` are updated in place, so they must lend no views.

    If the code `widens` integers, none may be NumPy's, which wrap around.
    """

    def __init__(
        self, module: Module, names: dict[Var, str], owners: set[Var], *, widens: bool
    ) -> None:
        self._widens = widens
        self.module = module
        self.names = names
        self.owners = owners

    def __call__(self, x: Expression, level: int = LOOSEST) -> str:
        return self.code(x).within(level)

    def code(self, x: Expression) -> Code:
        if isinstance(x, Var):
            return Code(self.names[x])
        if isinstance(x, Call):
            is_element = x.dtype == INT and not x.shape and any(arg.shape for arg in x.args)
            code = self._call(x)
            return Code(f"int({code.text})") if is_element and self._widens else code
        if isinstance(x, Tape):
            return Code(self.module.tape(self.filled(x.shape, x.dtype.type(0))))
        if x.shape:
            return Code(self.module.constant(self.array(x)))
        text = _number(x)
        return Code(text, SIGN if text.startswith("-") else ATOM)

    def firm(self, x: Expression) -> str:
        """Spelt so that a number keeps its precision, and divides by zero as NumPy's do."""
        if isinstance(x, np.floating):
            return f"{dtype_name(x.dtype)}({_number(x)})"
        return self(x)

    def kept(self, x: Expression) -> str:
        """Spelt so that no later update changes it."""
        return f"{self(x, ATOM)}.copy()" if x.shape and self._is_lent(x) else self.firm(x)

    def _is_lent(self, x: Expression) -> bool:
        while isinstance(x, Call) and x.primitive.name in VIEWS - {"load"}:
            x = x.args[0]
        return isinstance(x, Var) and x in self.owners

    def filled(self, shape: Sequence[int], value: Any) -> str:
        if not shape:
            return self.firm(value)
        dtype = _dtype_argument(value.dtype)
        if value in (0, 1):
            return f"np.{'ones' if value else 'zeros'}({_shape(shape)}{dtype})"
        return f"np.full({_shape(shape)}, {_number(value)}{dtype})"

    def subscript(self, indices: Sequence[Expression], axis: int) -> str:
        return ", ".join([":"] * axis + [self(index) for index in indices])

    def window(self, place: Sequence[range], shape: Sequence[int]) -> str:
        spans = [_span(span, size) for span, size in zip(place, shape)]
        while len(spans) > 1 and spans[-1] == ":":
            spans.pop()
        return ", ".join(spans)

    def array(self, x: Any) -> str:
        if not x.size or (x == x.flat[0]).all():
            return self.filled(x.shape, x.flat[0] if x.size else x.dtype.type(0))
        dtype = _dtype_argument(x.dtype)
        if x.dtype == INT and (np.diff(x.ravel()) == 1).all():
            counted = f"np.arange({f'{x.flat[0]}, ' * bool(x.flat[0])}{x.flat[-1] + 1})"
            return counted + (f".reshape{x.shape}" if x.ndim > 1 else "")
        for pattern in (np.eye, np.tri) if x.ndim == 2 else ():
            sizes = ", ".join(dict.fromkeys(map(str, x.shape)))
            for suffix, turned in (("", x), (".T", x.T))[: 1 + (x.shape == x.T.shape)]:
                if np.array_equal(turned, pattern(*x.shape)):
                    return f"np.{pattern.__name__}({sizes}{dtype.replace(' ', ' dtype=')}){suffix}"
        usual = np.sort(x, axis=None)[x.size // 2]
        if len(places := np.flatnonzero(x != usual)) < x.size // 20:
            parts = self.filled(x.shape, usual), self.array(places), self.array(x.flat[places])
            return f"{self.module.helper(with_elements)}({', '.join(parts)})"
        options: Any = {"threshold": x.size, "max_line_width": 96, "formatter": {"all": _number}}
        listed = np.array2string(x, separator=", ", prefix="    ", **options)
        listed = (
            f"\n    {listed}{dtype}\n" if len(listed) > 60 else " ".join(f"{listed}{dtype}".split())
        )
        return f"np.array({listed})"

    def _call(self, call: Call) -> Code:
        name, args = call.primitive.name, call.args
        if call.dtype == BOOL and not call.shape and name in _ON_SINGLE_TRUTHS:
            return self._infix(*_ON_SINGLE_TRUTHS[name], *args)
        if name in _INFIX:
            return self._infix(*_INFIX[name], *args)
        spell: Callable[..., Code | str] | None = getattr(self, f"_spell_{name}", None)
        if spell is not None:
            code = spell(call, *args, **call.params)
            return code if isinstance(code, Code) else Code(code)
        operands = [*map(self.firm, args)] if len(args) < 2 else self._with_one_firm(args)
        operands += [f"{key}={value!r}" for key, value in call.params.items()]
        return Code(f"{self.module.function(call.primitive)}({', '.join(operands)})")

    def _with_one_firm(self, args: Sequence[Expression]) -> list[str]:
        is_anchored = any(not isinstance(x, np.generic) for x in args)
        return [self(x) if is_anchored else self.firm(x) for x in args]

    def _infix(self, symbol: str, level: int, a: Expression, b: Expression) -> Code:
        if symbol in ("<", "<=") and isinstance(a, np.generic):
            symbol, a, b = symbol.replace("<", ">"), b, a
        if symbol == "+" and isinstance(b, np.number) and b < 0:
            symbol, b = "-", -b
        left = self(a, level + (level in (COMPARISON, POWER)))
        if symbol == "**" and isinstance(b, np.floating) and b.is_integer() and abs(b) < 100:
            return Code(f"{left}**{int(b)}", level)
        return Code(f"{left} {symbol} {self(b, level + 1)}", level)

    def _spell_negative(self, call: Call, x: Expression) -> Code:
        return Code(f"-{self(x, POWER)}", SIGN)

    def _spell_maximum(self, call: Call, a: Expression, b: Expression) -> str:
        # Python's function would lose a NaN, but integers have none.
        name = call.primitive.name
        function = name[:3] if call.dtype == INT and not call.shape else f"np.{name}"
        return f"{function}({', '.join(self._with_one_firm([a, b]))})"

    _spell_minimum = _spell_maximum

    def _spell_absolute(self, call: Call, x: Expression) -> str:
        return f"abs({self(x)})"

    def _spell_logical_not(self, call: Call, x: Expression) -> Code:
        return Code(f"~{self(x, POWER)}", SIGN) if call.shape else Code(f"not {self(x, NOT)}", NOT)

    def _spell_where(self, call: Call, condition: Expression, a: Expression, b: Expression) -> Code:
        if call.shape:
            first, second = (
                self._with_one_firm([a, b]) if call.dtype != FLOAT64 else map(self, (a, b))
            )
            return Code(f"np.where({self(condition)}, {first}, {second})")
        first, second = (self.firm(x) if isinstance(x, np.generic) else self(x, OR) for x in (a, b))
        return Code(f"{first} if {self(condition, OR)} else {second}", LOOSEST)

    def _spell_cast(self, call: Call, x: Expression, dtype: DType) -> str:
        if call.shape:
            return f"{self(x, ATOM)}.astype({dtype_name(dtype)})"
        return f"{dtype_name(dtype)}({self(x)})"

    def _spell_reshape(self, call: Call, x: Expression, shape: tuple[int, ...]) -> str:
        if not x.shape:
            return f"np.array({'[' * len(shape)}{self.firm(x)}{']' * len(shape)})"
        if not shape:
            return f"{self(x, ATOM)}.flat[0]"
        if shape in ((*x.shape, 1), (1, *x.shape)) and len(x.shape) == 1:
            return f"{self(x, ATOM)}[{':, None' if shape == (*x.shape, 1) else 'None'}]"
        return f"{self(x, ATOM)}.reshape({', '.join(map(str, shape))})"

    def _spell_transpose(self, call: Call, x: Expression, axes: tuple[int, ...]) -> str:
        return f"{self(x, ATOM)}.T" if len(axes) == 2 else f"{self(x, ATOM)}.transpose{axes}"

    def _spell_broadcast_to(self, call: Call, x: Expression, shape: tuple[int, ...]) -> str:
        if isinstance(x, np.generic):
            return self.filled(shape, x)
        return f"np.{'broadcast_to' if x.shape else 'full'}" + (
            f"({self(x)}, {shape})" if x.shape else f"({_shape(shape)}, {self(x)})"
        )

    def _spell_window(self, call: Call, x: Expression, window: Sequence[range]) -> str:
        return f"{self(x, ATOM)}[{self.window(window, x.shape)}]"

    def _spell_embed(self, call: Call, *pieces: Expression, windows: Any, shape: Any) -> str:
        placed = [f"(np.s_[{self.window(w, shape)}], {self(x)})" for x, w in zip(pieces, windows)]
        return f"{self.module.helper(placed_in_zeros)}({shape}, {', '.join(placed)})"

    def _spell_concatenate(self, call: Call, *pieces: Expression, axis: int) -> str:
        wrapped = [p for p in pieces if isinstance(p, Call) and p.primitive.name == "reshape"]
        if (
            axis == 0
            and len(wrapped) == len(pieces)
            and all(p.shape == (1, *p.args[0].shape) for p in wrapped)
        ):
            return f"np.array([{', '.join(self(p.args[0]) for p in wrapped)}])"
        return f"np.concatenate([{', '.join(map(self, pieces))}]{f', axis={axis}' * bool(axis)})"

    def _spell_take(self, call: Call, x: Expression, *indices: Expression, axis: int) -> str:
        return f"{self(x, ATOM)}[{self.subscript(indices, axis)}]"

    def _spell_in_range(self, call: Call, index: Expression, size: int) -> str:
        return f"{'np.arange' if call.shape else 'range'}({size})[{self(index)}]"

    def _spell_load(self, call: Call, tape: Expression, slot: Expression) -> str:
        if isinstance(tape, Tape):
            return self.filled(tape.shape, tape.dtype.type(0))
        return f"{self(tape, ATOM)}[{self(slot)}]"

    def _spell_tape_length(self, call: Call, tape: Expression) -> Code:
        return Code(f"max({self(tape)}, default=-1) + 1", SUM)

    def _spell_sum(self, call: Call, x: Expression, axes: tuple[int, ...]) -> str:
        method = (
            "any" if call.dtype == BOOL and call.primitive.name == "sum" else call.primitive.name
        )
        return f"{self(x, ATOM)}.{method}({f'axis={_shape(axes)}' if call.shape else ''})"

    _spell_max = _spell_min = _spell_sum

    def _spell_argmax(self, call: Call, x: Expression, axis: int) -> str:
        return self._spell_sum(call, x, (axis,))

    _spell_argmin = _spell_argmax

    def _spell_cumsum(self, call: Call, x: Expression, axis: int, reverse: bool) -> str:
        running = "np.logical_or.accumulate" if call.dtype == BOOL else "np.cumsum"
        if reverse:
            return f"np.flip({running}(np.flip({self(x)}, {axis}), {axis}), {axis})"
        return f"{running}({self(x)}, {axis})"


def placed_in_zeros(shape: Any, *pieces: Any) -> Any:
    """Zeros, with each of the pieces added at its place."""
    result = np.zeros(shape, pieces[0][1].dtype)
    for place, piece in pieces:
        result[place] += piece
    return result


def with_elements(array: Any, places: Any, values: Any) -> Any:
    """The array, with other values at some places of its flat form."""
    array.flat[places] = values
    return array
