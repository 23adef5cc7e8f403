"""Every public function's annotations tell the truth, on every combination of kinds.

Sizes that no type can express, such as the 3 of `cross`, are left to the run time. So here mypy
must accept whatever runs, never name a wrong type, and reject what raises for its kind.
"""

import inspect
import itertools
import re
import typing

import numpy as np
from agreement import describes, operands, predictions, public_functions, summary

import typegrad as tg

VALUES = ["2.0", "s", "cb", "rb", "ca", "mba", "mbb", "tbb", "t4", "array"]
LISTS = [f"[{a}, {b}]" for a, b in itertools.product(VALUES, repeat=2)]
TAKES_VALUES = re.compile(r"CV|RV|M\[|Matrix|Tensor|Scalar|Differentiable|[a-z]T\b|^Any$")


def candidates(function, name):
    """What to pass for a parameter: everything if it takes values, or else something that fits."""
    variants = typing.get_overloads(function) or [function]
    annotation = " ".join(str(variant.__annotations__.get(name)) for variant in variants)
    if name == "xs":
        return LISTS
    if TAKES_VALUES.search(annotation):
        return VALUES
    return ["ia"] if "Index" in annotation else ["2"]


def calls():
    seen = set()
    for name, function in public_functions():
        signature = inspect.signature(function)
        required = [p.name for p in signature.parameters.values() if p.default is p.empty]
        # Of functions with the same signature, such as the elementwise ones, one is tried.
        key = name if typing.get_overloads(function) else str(signature)
        if key not in seen and name != "tg.einsum":
            seen.add(key)
            choices = [candidates(function, parameter) for parameter in required]
            if len(choices) > 2:
                choices = [choice[::2] for choice in choices]
            yield from (f"{name}({', '.join(call)})" for call in itertools.product(*choices))


def disagreement(call, error, revealed, namespace):
    try:
        value = eval(call, namespace)
    except tg.TypegradError as raised:
        is_of_kind = isinstance(raised, tg.KindError) and not isinstance(raised, tg.ShapeError)
        return f"mypy accepts what raises {raised!r}" if is_of_kind and not error else None
    if error:
        return f"mypy rejects what runs: {error}"
    is_open = revealed == "Any" or "..." in revealed or not isinstance(value, tg.Differentiable)
    if is_open or describes(revealed, value):
        return None
    return f"mypy says {revealed} of a {summary(value)}"


def test_annotations_match_behaviour(mypy):
    namespace = operands()
    with np.errstate(all="ignore"):
        found = [
            f"{call}: {problem}"
            for call, said in predictions(mypy, "agree_signatures", [*calls()]).items()
            if (problem := disagreement(call, *said, namespace))
        ]
    assert not found, "\n".join(found)
