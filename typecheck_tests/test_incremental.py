"""Results are the same from mypy's cache, and follow edits there and under the daemon."""

import shutil
from pathlib import Path

import pytest
from harness import Mypy, mismatches, parse_messages

import typegrad_mypy

INNER = """\
from dataclasses import dataclass, field
import typegrad as tg

class N(tg.Dim): ...

@dataclass
class Inner:
    w: tg.CV[N]
    rate: float = field(default=0.1, metadata=tg.CONSTANT)
"""

MODEL = """\
import functools
from dataclasses import dataclass
from typing import TypedDict, TypeVar
import typegrad as tg
from inner import Inner

D = TypeVar("D")

@dataclass
class Outer:
    inner: Inner

class Table(TypedDict):
    z: tg.Scalar
    a: tg.CV[int]

def loss(p: Outer) -> tg.Scalar:
    return tg.Scalar(0)

@functools.cache
def spread(table: Table) -> tg.CV[str]:
    return tg.CV([1])

def scaled(w: tg.CV[D], factor: tg.Scalar) -> tg.Scalar:
    return (w * factor).sum()

halved = functools.partial(scaled, factor=tg.Scalar(0.5))
batched = tg.vmap(tg.grad(scaled))
"""

USER = """\
from typing import assert_type
import typegrad as tg
from model import Outer, Table, batched, halved, loss, spread

def read(h: tg.Blocks[Outer, Outer]) -> None:
    print(h.inner.w.inner.w.shape[1])  # after the kind changes

def differentiate() -> None:
    tg.grad(loss)  # after the mark goes

def reuse(table: Table, m: tg.M[int, str]) -> None:
    assert_type(tg.derive(spread)(table)["a"], tg.M[int, str])
    assert_type(tg.derive(halved)(m[0].T), tg.CV[str])
    assert_type(batched(m, factor=1.0), tuple[tg.M[int, str], tg.CV[int]])
"""

# Each edit of the innermost module, and the errors that the outermost then has.
EDITS = [
    (INNER, USER),
    (
        INNER.replace("tg.CV[N]", "tg.Scalar"),
        USER.replace("after the kind changes", "error: [misc]"),
    ),
    (
        INNER.replace(", metadata=tg.CONSTANT", ""),
        USER.replace("after the mark goes", 'error: [tg-input] "p.inner.rate"'),
    ),
    (INNER, USER),
]


@pytest.fixture(params=["cache", "daemon"])
def recheck(request, mypy):
    """A function that checks user.py again."""
    mypy.write({"inner.py": INNER, "model.py": MODEL, "user.py": USER})
    if request.param == "cache":
        yield lambda: mypy.run("mypy", "user.py")
        return
    yield lambda: mypy.run("mypy.dmypy", "run", "--timeout", "120", "--", "user.py")
    mypy.run("mypy.dmypy", "stop")


def test_edits_to_a_nested_record_are_noticed(mypy, recheck):
    assert recheck().returncode == 0
    mypy.write({"user.py": USER + "touched = True\n"})
    for inner, expected in EDITS:
        mypy.write({"inner.py": inner})
        result = recheck()
        assert result.returncode == (expected != USER), result.stdout + result.stderr
        assert not mismatches(expected, parse_messages(result.stdout))


def test_a_change_to_any_file_of_the_plugin_is_noticed(tmp_path):
    # `python -m` finds the copy first.
    plugin = shutil.copytree(Path(typegrad_mypy.__file__).parent, tmp_path / "typegrad_mypy")
    mypy = Mypy(tmp_path)
    mypy.write({"first.py": "", "second.py": ""})

    def is_cached(module):
        return f"Metadata fresh for {module}:" in mypy.run("mypy", "-v", f"{module}.py").stderr

    assert [is_cached("first"), is_cached("first")] == [False, True]
    with (plugin / "codes.py").open("a") as file:
        file.write("# changed\n")
    # A run on another module must not make the first one look up to date.
    assert [is_cached("second"), is_cached("first")] == [False, False]
