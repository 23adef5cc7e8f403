"""Turn a short run of primitives into a Python function that calls NumPy and nothing else.

On small arrays, finding the trace of each primitive costs as much as its arithmetic.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Final

from typegrad._core.ir import Block, Var, prune_block
from typegrad._core.primitive import Elementwise
from typegrad._core.staging import Stage
from typegrad._core.tracing import Raw, Spec

LARGEST_STRAIGHT: Final = 1 << 14  # Such a function keeps all of its arrays until it ends.


def straight_line(
    function: Callable[..., Sequence[Raw]], specs: Sequence[Spec]
) -> Callable[..., list[Raw]]:
    """`function` for plain arrays of these shapes. Its caller must silence NumPy."""
    with Stage() as stage:
        results = function(*map(stage.input, specs))
    return _written_out(_without_broadcasts(stage.finish(results).block))


def _without_broadcasts(block: Block) -> Block:
    """Leave a broadcast to the elementwise step that reads it, if another operand has its shape."""
    sources = {s.outputs[0]: s.inputs[0] for s in block.steps if s.primitive.name == "broadcast_to"}
    steps = []
    for step in block.steps:
        (output,) = step.outputs
        narrow = tuple(sources.get(x, x) if isinstance(x, Var) else x for x in step.inputs)
        if isinstance(step.primitive, Elementwise) and output.shape in (x.shape for x in narrow):
            step = replace(step, inputs=narrow)
        steps.append(step)
    return prune_block(replace(block, steps=steps), block.outputs)[0]


def _written_out(block: Block) -> Callable[..., list[Raw]]:
    """Steps that read only constants run now, and equal steps run once."""
    names = {var: f"x{place}" for place, var in enumerate(block.inputs)}
    header = f"def run({', '.join(names.values())}):"
    constants: dict[str, Any] = {}
    calls: dict[str, str] = {}

    def name_of(atom: Any) -> str:
        if isinstance(atom, Var):
            return names[atom]
        constants[name := f"c{id(atom)}"] = atom
        return name

    for step in block.steps:
        (output,) = step.outputs
        args = [*map(name_of, step.inputs)]
        if constants.keys() >= set(args):
            names[output] = name_of(step.primitive(*map(constants.get, args), **step.params))
            continue
        args += [f"{key}={name_of(value)}" for key, value in step.params.items()]
        call = f"{name_of(step.primitive)}.evaluate({', '.join(args)})"
        names[output] = calls.setdefault(call, f"x{len(names)}")
    lines = [f"{name} = {call}" for call, name in calls.items()]
    lines.append(f"return [{', '.join(map(name_of, block.outputs))}]")
    exec("\n    ".join([header, *lines]), constants)
    run: Callable[..., list[Raw]] = constants["run"]
    return run
