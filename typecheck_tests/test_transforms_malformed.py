"""Whatever a transform is given, the plugin reports errors and does not crash."""

import itertools

PRELUDE = """\
import functools
from collections import namedtuple
from dataclasses import InitVar, dataclass, field
from typing import *
import typegrad as tg
from typegrad import CV, Blocks, M, Scalar, Tensor
from missing import Lost  # type: ignore[import-not-found]

T = TypeVar("T")
R = TypeVar("R")
V = TypeVar("V", Scalar, CV[int])
Ts = TypeVarTuple("Ts")
Nested = Union[Scalar, list["Nested"], tuple["Nested", "Nested"]]
Loose = namedtuple("Loose", "a b")

@dataclass
class Growing(Generic[T]):
    left: "Growing[list[T]]"
    right: "Growing[tuple[T, T]]"
    value: T

@dataclass
class Broken(Lost):
    a: Undefined
    b: InitVar[Scalar]
    c, d = field(metadata=tg.CONSTANT)
    e: ClassVar[int]

class Recursive(TypedDict):
    value: Scalar
    rest: NotRequired["Recursive"]

class Link(NamedTuple):
    value: Scalar
    rest: Optional["Link"]

def stars(*args: *Ts, **options: Unpack[Recursive]) -> tuple[*Ts]: ...
def nothing() -> NoReturn: ...
async def later(x: Scalar) -> Scalar: ...
def unnamed(x: Scalar, label: str, /) -> Scalar: ...
def apply(transform: Callable[[T], R], f: T) -> R: ...
s: Scalar
many: list[Scalar]
options: dict[str, Any]
"""

ANNOTATIONS = """
    Nested Loose Growing[Scalar] Broken Recursive Link Lost Undefined T V None Never object
    tuple[()] tuple[Scalar,*tuple[CV[int],...]] tuple[*Ts] Tensor Tensor[int,*Ts] Blocks
    Blocks[int,str] Blocks[Link,Nested] CV[int]|M[int,int] type[Scalar] Literal[1] tg.Mask dict
    tg.Differentiable Callable[...,Any]
""".split()  # noqa: SIM905
FUNCTIONS = [
    *["", "3", "None", "Undefined", "Lost", "Link", "type(s)", "stars", "nothing"],
    *["later", "unnamed", "print", "tg.derive", "*many", "**options", "*()", "f=abs"],
    *["lambda: 1", "lambda *a, **k: a", "lambda a, *, b: (yield)", "lambda a: a(a)"],
    *["functools.partial(stars, s)", "functools.cache(abs)", "abs if s else later"],
]
CALLS = [
    *["derive({})", "hessian({})", "grad({}, has_aux=True)", "jacobian({}, wrt=('x.value', -1))"],
    *["derive({}, wrt='self')", "vmap({})", "plain({}, y=s)", "jit({})", "checkpoint({})"],
    *["jvp({}, (x,), (x,))", "hvp({}, x, x)", "vjp({}, *x)", "tree_map({}, x, x)", "ravel({})"],
    *["primitive(jvp=f)({})", "primitive(derivative=f)({})", "block_matrix({})", "derive()({})"],
]
CALLS = [f"tg.{call}" for call in CALLS]
CALLS += ["apply(tg.derive, {})", "apply(tg.vmap, {})", "functools.partial(tg.grad, {})"]


def test_odd_types_and_arguments(mypy):
    lines = [PRELUDE]
    for number, annotation in enumerate(ANNOTATIONS):
        lines.append(f"def f{number}(x: {annotation}) -> {annotation}:\n    f = f{number}")
        for call, argument in itertools.product(CALLS, ["f", "x", "lambda a: a"]):
            lines.append(f"    if s: {call.format(argument)}(x).value")
    lines.append("f = f0\nx = s")
    for call, function in itertools.product(CALLS, FUNCTIONS):
        line = f"if s: {call.format(function)}(s)"
        if _parses(line):
            lines.append(line)
    messages = mypy.check({"malformed.py": "\n".join(lines)})
    assert {"tg-input", "tg-output", "tg-wrt", "tg-unknown"} <= {each.code for each in messages}


def _parses(line):
    try:
        compile(line, "", "exec")
    except SyntaxError:
        return False
    return True
