"""Writes random programs that transform random signatures, and describes what they return.

Nothing here knows the type rule. A program is run, and each value that it returned is turned into
an assertion for mypy, in which the length of an axis stands for its dimension.
"""

import dataclasses
import random
from dataclasses import dataclass

import numpy as np

import typegrad as tg

DIMENSIONS = {2: "A", 3: "B", 4: "Batch"}

PRELUDE = """\
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, ParamSpec, TypedDict, TypeVar, assert_type

import numpy as np

import typegrad as tg
from typegrad import CV, RV, Blocks, Index, M, Real, Scalar, Tensor

class A(tg.Dim): ...
class B(tg.Dim): ...
class Batch(tg.Dim): ...

D = TypeVar("D")
T = TypeVar("T")
P = ParamSpec("P")
Array1 = np.ndarray[tuple[int], np.dtype[np.float64]]
Array2 = np.ndarray[tuple[int, int], np.dtype[np.float64]]
ArrayN = np.typing.NDArray[np.float64]
one = Scalar(1)

class Expect(Generic[T]):
    def __init__(self, value: T) -> None: ...

def total(*trees: object) -> Scalar:
    return tg.ravel(trees)[0].sum()

def passing(f: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(f)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> T:
        return f(*args, **kwargs)
    return wrapper

@dataclass(frozen=True)
class Layer(Generic[D]):
    w: CV[D]
    b: Real
    name: str = "layer"
    rate: float = field(default=0.5, metadata=tg.CONSTANT)
"""


@dataclass(frozen=True)
class Shape:
    """An annotation, an expression of that type in which `@` is a scalar, and dotted paths."""

    annotation: str
    template: str
    paths: tuple[str, ...] = ()
    batched: str | None = None

    def built(self, scalar="one"):
        return self.template.replace("@", scalar)


SCALAR = Shape("Scalar", "@", batched="CV[Batch].ones(4)")
VALUES = [
    SCALAR,
    Shape("CV[A]", "CV[A].ones(2) * @", batched="M[Batch, A].ones(4, 2)"),
    Shape("RV[B]", "RV[B].ones(3) * @", batched="M[Batch, B].ones(4, 3)"),
    Shape("M[B, A]", "M[B, A].ones(3, 2) * @", batched="Tensor[Batch, B, A](np.ones((4, 3, 2)))"),
]
TENSOR = Shape("Tensor[A, A, B]", "Tensor[A, A, B](np.ones((2, 2, 3))) * @")
LAYER = Shape("Layer[B]", "Layer(CV[B].ones(3) * @, @)", (".w", ".b"))
RECORDS = {
    "dataclass": "@dataclass(frozen=True, slots=True)\nclass {}:",
    "named tuple": "class {}(NamedTuple):",
    "typed dict": "class {}(TypedDict):",
}


class Program:
    """One signature as some callable, transformed and called. `result` names the value."""

    def __init__(self, number):
        self.random = random.Random(number)
        self.number = number
        self.result = f"result{number}"
        self.lines = []
        self.order = self.random.choice([1, 1, 1, 2, 2, 3])
        depth = 2 if self.order == 1 else 1
        count = self.random.choice([1, 1, 2, 3] if self.order < 3 else [1, 1, 2])
        self.inputs = {name: self.shape(depth) for name in "xyz"[:count]}
        self.output = SCALAR if self.chance(0.4) else self.shape(depth)
        self.owner = None
        self.scalar_output = self.output is SCALAR
        function = self.callable()
        ending = self.random.choice([self.call] * 5 + [self.product, self.mapped, self.plain])
        for _ in range(self.order - (ending == self.product)):
            function = self.transformed(function)
        self.lines.append(f"{self.result} = {ending(function)}")
        self.source = "\n".join(self.lines) + "\n"

    def chance(self, probability):
        return self.random.random() < probability

    def shape(self, depth):
        if depth == 0 or self.chance(0.55):
            return TENSOR if self.order == 1 and self.chance(0.05) else self.random.choice(VALUES)
        a, b = self.shape(depth - 1), self.shape(depth - 1)
        kind = self.random.choice(["tuple", "tuple", "list", "dict", "generic", *RECORDS])
        if kind == "tuple":
            batched = a.batched and b.batched and f"({a.batched}, {b.batched})"
            annotation = f"tuple[{a.annotation}, {b.annotation}]"
            return Shape(annotation, f"({a.template}, {b.template})", batched=batched)
        if kind == "list":
            return Shape(f"list[{a.annotation}]", f"[{a.template}]")
        if kind == "dict":
            return Shape(f"dict[str, {a.annotation}]", f"{{'k': {a.template}}}")
        if kind == "generic":
            return LAYER
        name = f"Record{self.number}_{len(self.lines)}"
        self.lines += [
            RECORDS[kind].format(name),
            f"    q: {a.annotation}",
            f"    p: {b.annotation}",
        ]
        if kind == "dataclass":
            self.lines.append("    steps: int = 3")
        paths = () if kind == "typed dict" else (".q", ".p", *(".q" + path for path in a.paths))
        return Shape(name, f"{name}(q={a.template}, p={b.template})", paths)

    def callable(self):
        """Define the function, and return an expression for it."""
        name, names = f"f{self.number}", ", ".join(self.inputs)
        parameters = ", ".join(f"{key}: {each.annotation}" for key, each in self.inputs.items())
        tail = f") -> {self.output.annotation}:"
        body = f"t = total({names}) ** 3; return {self.output.built('t')}"
        style = self.random.choice(
            ["function"] * 3 + ["lambda", "partial", "decorated", "method", "object"]
        )
        if style in ("method", "object"):
            method = "evaluate" if style == "method" else "__call__"
            self.owner = Shape(name, "", (".scale",))
            self.lines += [
                f"@dataclass\nclass {name}:\n    scale: CV[A]",
                f"    def {method}(self, {parameters}{tail}",
                "        " + body.replace("total(", "total(self.scale, "),
            ]
            return f"{name}(CV([1, 2]))" + (".evaluate" if style == "method" else "")
        if style == "partial":
            self.lines.append(f"def {name}(label: str, {parameters}, *, n: int{tail}\n    {body}")
            return f"functools.partial({name}, 'label', n=2)"
        self.lines += ["@passing"] * (style == "decorated")
        self.lines.append(f"def {name}({parameters}, rate: float = 0.5{tail}\n    {body}")
        return f"lambda {names}: {name}({names})" if style == "lambda" else name

    def wrt(self):
        """The options for one differentiation."""
        paths = {name: ["", *shape.paths] for name, shape in self.inputs.items()}
        if self.owner:
            paths["self"] = ["", *self.owner.paths]
        picks = [name + self.random.choice(choices) for name, choices in paths.items()]
        if self.chance(0.3):
            picks[0] = 0
        self.random.shuffle(picks)
        wrt = self.random.choice([None, None, picks[0], picks[0], tuple(picks[:2])])
        mode = self.random.choice(["auto", "auto", "forward", "reverse"])
        return f", wrt={wrt!r}" * (wrt is not None) + f", mode={mode!r}" * (mode != "auto")

    def transformed(self, function):
        names = ["derive", "derive", "jacobian"]
        if self.scalar_output:
            names += ["grad", "value_and_grad"] + ["hessian"] * (self.order < 3)
        self.scalar_output = False
        function = f"tg.{self.random.choice(names)}({function}{self.wrt()})"
        if self.chance(0.06):
            self.owner = None
            function = f"tg.{self.random.choice(['jit', 'checkpoint'])}({function})"
        return function

    def arguments(self):
        return "".join(f"{shape.built()}, " for shape in self.inputs.values())

    def call(self, function):
        return f"{function}({self.arguments()})"

    def product(self, function):
        primals = self.arguments()
        name = self.random.choice(["jvp", "vjp"] + ["hvp"] * self.scalar_output)
        if name != "vjp":
            return f"tg.{name}({function}, ({primals}), ({primals}))"
        pair = f"pair{self.number}"
        self.lines.append(f"{pair} = tg.vjp({function}, {primals})")
        return f"({pair}[0], {pair}[1]({pair}[0]))"

    def mapped(self, function):
        (_, first), *others = self.inputs.items()
        # A lambda has no annotation to ask for a row, so it would get a column.
        if first.batched is None or ("lambda" in function and "RV" in first.annotation):
            return self.call(function)
        constants = "".join(f", {name}={shape.built()}" for name, shape in others)
        return f"tg.vmap({function})({first.batched}{constants})"

    def plain(self, function):
        (_, first), *others = self.inputs.items()
        if first not in VALUES or ("lambda" in function and "RV" in first.annotation):
            return self.call(function)
        constants = "".join(f", {name}={shape.built()}" for name, shape in others)
        array = "1.0" if first is SCALAR else f"({first.built()}).numpy()"
        return f"tg.plain({function}{constants})({array})"


def assertions(expression, value, chooser):
    """Statements that mypy accepts only if `expression` has the type and shape of `value`."""
    if isinstance(value, tg.Blocks):
        kind, parts = "Blocks", {f".{name}": part for name, part in vars(value).items()}
    elif dataclasses.is_dataclass(value) or hasattr(value, "_fields"):
        # `Layer.b` holds a `Scalar`, but is declared `Real`.
        kind = type(value).__name__.replace("Layer", "Layer[B]")
        names = getattr(value, "_fields", None) or [each.name for each in dataclasses.fields(value)]
        parts = {f".{name}": getattr(value, name) for name in names if name != "b"}
    elif isinstance(value, dict):
        kind, parts = "Mapping[str, object]", {f"[{key!r}]": part for key, part in value.items()}
    elif isinstance(value, (tuple, list)):
        kind = "list[Any]" if type(value) is list else f"tuple[{'object, ' * len(value)}]"
        parts = {f"[{index}]": part for index, part in enumerate(value)}
    else:
        yield f"assert_type({expression}, {_annotation(value)})"
        return
    yield f"Expect[{kind}]({expression})"
    for part in chooser.sample(sorted(parts), min(len(parts), 2)):
        yield from assertions(expression + part, parts[part], chooser)


def _annotation(leaf):
    if isinstance(leaf, np.ndarray):
        return f"Array{leaf.ndim if leaf.ndim < 3 else 'N'}"
    axes = ", ".join(DIMENSIONS[length] for length in getattr(leaf, "shape", ()))
    name = type(leaf).__name__
    return f"tg.{name}[{axes}]" if axes else name
