"""No call, however wrong, crashes the checks on values."""

import random

from agreement import public_functions

PRELUDE = """
import math
from typing import Any, Never, TypeVar, TypeVarTuple
import numpy as np
import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor

class A(tg.Dim): ...
T = TypeVar("T", bound=tg.Differentiable)
V = TypeVar("V", bound=CV[A])
Dims = TypeVarTuple("Dims")

def calls(
    s: Scalar, v: CV[A], r: RV[Any], m: M[A, int], t: Tensor[A, A, A], bare: Tensor, i: Index[A],
    few: Tensor[A], open: Tensor[A, *Dims], generic: T, bounded: V, mask: tg.Mask[int],
    either: CV[A] | M[A, A] | None, unknown: Any, rest: tuple[int, *Dims], broken: CV[A, A],
) -> None:
"""

ARGUMENTS = [
    *["s", "v", "r", "m", "t", "bare", "i", "few", "open", "generic", "bounded", "mask", "either"],
    *["unknown", "rest", "broken", "undefined", "0", "-9", "1.5", "None", "...", "()", "(0, 1)"],
    *["[]", "[v, *unknown]", "[m, r]", "(m, True)", "{}", "''", "'ij,...->i...j'", "CV", "np.exp"],
    *["v > 0", "s > 0", "np.ones(2)", "lambda: 0", "lambda x: x", "(x for x in v)"],
]
EXTRAS = ["*rest", "**unknown", "axis=0", "axis=(0, 'a')", "axis=None", "nonsense=1"]
METHODS = ["sum", "argmax", "std", "reshape", "transpose", "map", "map_rows", "map_columns"]
METHODS += ["__add__", "__radd__", "__eq__", "__and__", "__matmul__", "__getitem__", "__iter__"]
FOREIGN = ["sum", "max", "abs", "math.sin", "math.fsum", "np.exp", "np.maximum", "M.sum", "CV.map"]
FOREIGN += ["Scalar", "CV[A]", "M", "Tensor"]


def statements(choose):
    def arguments():
        extras = choose.sample(EXTRAS, choose.choice([0, 0, 1]))
        return ", ".join([*choose.choices(ARGUMENTS, k=choose.choice([0, 1, 1, 2, 2, 3])), *extras])

    def operand():
        return f"({choose.choice(ARGUMENTS)})"

    for function in [*dict(public_functions()), *FOREIGN] * 4:
        yield f"{function}({arguments()})"
    for _ in range(300):
        value = choose.choice(ARGUMENTS[:16])
        yield f"{value}.{choose.choice(METHODS)}({arguments()})"
        yield f"{value} {choose.choice(['+', '@', '<', '==', '&'])} {operand()}"
        yield f"{operand()} {choose.choice(['-', '@', '>', '!=', '|', 'in'])} {value}"
        yield f"{value}[{operand()}, {operand()}].T"
        yield f"{value}.at[{operand()}].set({arguments()})"


def test_wrong_calls_get_errors_and_no_crash(mypy):
    # A lambda each, so that no statement makes the later ones unreachable.
    lines = [f"    _ = lambda: {statement}\n" for statement in statements(random.Random(0))]
    messages = mypy.check({"malformed_values.py": PRELUDE + "".join(lines)})
    assert {"tg-kind", "tg-axis", "call-arg"} <= {message.code for message in messages}
