"""Operands of every kind, and a comparison of what mypy says of them with what happens.

Each dimension has a size of its own, so a type names the class and the sizes of a value.
"""

import inspect
import re

import typegrad as tg

SIZES = {"A": 2, "B": 3, "C": 4, "D": 5, "P": 6, "Q": 7}

_DIMENSIONS = "".join(f"class {name}(tg.Dim): ...\n" for name in SIZES)
PRELUDE = f"""
import numpy as np
import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor

{_DIMENSIONS}
s = Scalar(2)
ca, cb = CV[A]([1, 2]), CV[B]([1, 2, 3])
ra, rb = RV[A]([1, 2]), RV[B]([1, 2, 3])
mab, mba, mbc = M[A, B].ones(2, 3), M[B, A].ones(3, 2), M[B, C].ones(3, 4)
mbb = M[B, B].eye(3)
t3, u3 = Tensor[A, B, C].ones(2, 3, 4), Tensor[B, A, C].ones(3, 2, 4)
tbb = Tensor[A, B, B]([mbb, mbb])
t4 = Tensor[A, B, C, D].ones(2, 3, 4, 5)
ia, ip, iq = Index[A]([0, 1]), Index[P]([0] * 6), Index[Q]([1] * 7)
array = np.ones(2)
"""


def public_functions():
    """Each function on values, by the name that `PRELUDE` gives it."""
    for prefix, module in [("tg", tg), ("tg.linalg", tg.linalg), ("tg.special", tg.special)]:
        for name, member in sorted(vars(module).items()):
            homes = ("typegrad._functions", "typegrad.linalg", "typegrad.special")
            is_ours = inspect.isfunction(member) and member.__module__.startswith(homes)
            if is_ours and not name.startswith("_"):
                yield f"{prefix}.{name}", member


def predictions(mypy, name, expressions):
    """For each expression, mypy's first error or None, and the type that it reveals."""
    source = PRELUDE + "".join(f"reveal_type({text})\n" for text in expressions)
    errors, types = {}, {}
    for message in mypy.check({f"{name}.py": source}):
        if message.severity == "error":
            errors.setdefault(message.line, message.text)
        elif message.text.startswith("Revealed type is "):
            types[message.line] = message.text.removeprefix("Revealed type is ").strip('"')
    lines = enumerate(expressions, start=PRELUDE.count("\n") + 1)
    return {text: (errors.get(line), types[line]) for line, text in lines}


def operands():
    """The namespace in which the expressions run."""
    namespace = {}
    exec(PRELUDE, namespace)
    return namespace


def describes(revealed, value):
    """Whether a revealed type names the class of `value`, and any sizes rightly."""
    names = [name.rpartition(".")[2] for name in re.findall(r"[\w.]+", revealed)]
    if names == ["Condition"]:
        names = ["Mask", "Scalar"]
    if names[0] != type(value).__name__:
        return False
    dims = names[2:] if names[0] == "Mask" else names[1:]
    shape = getattr(value, "shape", ())
    return len(dims) == len(shape) and all(SIZES.get(d, n) == n for d, n in zip(dims, shape))


def summary(value):
    return f"{type(value).__name__} of shape {getattr(value, 'shape', ())}"
