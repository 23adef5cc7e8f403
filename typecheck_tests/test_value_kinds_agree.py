"""For every operator, index and reduction on every kind, mypy and the run time agree.

mypy must reject exactly the expressions that raise, and infer the type of all others.
"""

import itertools

import pytest
from agreement import describes, operands, predictions, summary

import typegrad as tg

SHAPED = ["ca", "cb", "ra", "rb", "mab", "mba", "mbc", "t3", "u3", "t4"]
VALUES = ["s", *SHAPED]
OTHERS = ["2", "1.5", "np.float32(2)", "array", "ia", "(ca > 0)", "(s > 0)"]
ONE_OF_EACH = ["s", "ca", "ra", "mab", "t3", "t4"]
KEYS = ["0", ":", "1:", "ip", "[0, 1, 0, 1, 0, 1]"]
AXES = ["", "None", "0", "1", "2", "3", "-1", "-2", "-3", "(0, 1)", "(1, 2)", "(0, 2)"]


def operators():
    pairs = list(itertools.product(VALUES, repeat=2))
    mixed = [pair for a in ONE_OF_EACH for b in OTHERS for pair in [(a, b), (b, a)]]
    yield from (f"{a} {op} {b}" for a, b in pairs + mixed for op in ["-", "@", "<"])
    rest = ["+", "*", "/", "//", "%", "**", "==", ">="]
    yield from (f"{a} {op} {b}" for a in ["2", "s", "ca"] for b in ["ra", "mab"] for op in rest)
    yield from (f"({a} > 0) & ({b} > 0)" for a, b in itertools.product(ONE_OF_EACH, repeat=2))


def indexing():
    for value, rank in [("ca", 1), ("ra", 1), ("mab", 2), ("t3", 3)]:
        for count in range(1, min(rank + 1, 3) + 1):
            for keys in map(", ".join, itertools.product(KEYS, repeat=count)):
                yield f"{value}[{keys}]"
                yield f"{value}.at[{keys}].set({value}[{keys}])"
    yield from ["mab[ip, iq]", "t4[0]", "t4[:, ip, :, 0]", "t4[0, 0, 0]", "t4[:, 0, 0, 0]"]
    yield from (f"{value}[{keys}]" for value in ["mab", "t4"] for keys in ["..., 0", "ip, ..., 0"])
    yield from (f"mab.at[{key}].add({new})" for key in ["0", ":", ":, 0"] for new in VALUES)


def reductions():
    for value, axis in itertools.product(ONE_OF_EACH, AXES):
        yield from (f"{value}.{method}({axis})" for method in ["sum", "std", "max"])
        if "(" not in axis:
            yield f"{value}.argmax({axis})"


def rearrangements():
    yield from (f"{value}.T" for value in SHAPED)
    yield from (f"t3.transpose{order}" for order in itertools.product(range(3), repeat=3))
    for value in ["mab", "t3"]:
        yield from (f"{value}.reshape({shape})" for shape in ["-1", "2, -1", "(1, 2, -1)"])
    for function in ["v.sum()", "1.0", "v", "v.T", "v[ip]", "mab"]:
        yield from (f"mab.{method}(lambda v: {function})" for method in ["map_rows", "map_columns"])


def functions():
    for a, b in itertools.product(VALUES, repeat=2):
        yield from [f"tg.maximum({a}, {b})", f"tg.where({a} > 0, {b}, 0.0)"]
    for value, axis in itertools.product(ONE_OF_EACH, AXES):
        yield f"tg.logsumexp({value}, {axis})"
    for value, axis in itertools.product(["ra", "mab", "t3", "t4"], [0, 1, 2, -1, 4]):
        yield from [f"tg.argmin({value}, {axis})", f"tg.repeat({value}, 2, axis={axis})"]
        yield from [f"tg.diff({value}, axis={axis})", f"tg.split({value}, [1], axis={axis})[0]"]
        yield from (
            f"tg.{name}({value}, 0, {axis})" for name in ["swapaxes", "moveaxis"] if value != "ra"
        )
        for name, other in itertools.product(["stack", "concatenate"], [value, "u3"]):
            yield f"tg.{name}([{value}, {other}], axis={axis})"
    subscripts = ["ij,jk->ik", "ij,jk", "ij,ij->", "ij,j->i", "i,j->ji", "...j,jk->...k", "i,i"]
    for text, a, b in itertools.product(subscripts, ["ra", "mab", "t3"], ["cb", "mab", "mbc"]):
        yield f'tg.einsum("{text}", {a}, {b})'


def disagreement(expression, error, revealed, namespace):
    try:
        value = eval(expression, namespace)
    except (tg.TypegradError, TypeError) as raised:
        return None if error else f"mypy accepts what raises {raised!r}"
    if error:
        return f"mypy rejects what runs: {error}"
    return None if describes(revealed, value) else f"mypy says {revealed} of a {summary(value)}"


FAMILIES = [operators, indexing, reductions, rearrangements, functions]


@pytest.fixture(scope="module")
def said(mypy):
    return predictions(mypy, "agree_kinds", [text for family in FAMILIES for text in family()])


@pytest.mark.parametrize("family", FAMILIES)
def test_mypy_predicts_what_happens(family, said):
    namespace = operands()
    found = [
        f"{expression}: {problem}"
        for expression in family()
        if (problem := disagreement(expression, *said[expression], namespace))
    ]
    assert not found, "\n".join(found)
