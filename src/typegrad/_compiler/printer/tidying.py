"""Order and name a block's steps the way that a person would have."""

from __future__ import annotations

from typegrad._core.ir import Block, Step, Var, variables

_OPERATORS = frozenset(["negative", "cast", "logical_not"])


def stores_first(block: Block) -> list[Step]:
    """The steps, with each value put on its tape as soon as it exists.

    The variable that holds it is then free to take its next value.
    """
    position = {var: at for at, step in enumerate(block.steps) for var in step.outputs}
    moved: dict[int, list[Step]] = {}
    for at, step in enumerate(block.steps):
        if step.primitive.name == "store":
            at = max((position.get(var, -1) for var in variables(step.inputs)), default=-1)
            position[step.outputs[0]] = at
        moved.setdefault(at, []).append(step)
    return [step for at in sorted(moved) for step in moved[at]]


def describe_values(block: Block) -> dict[Var, str]:
    """Names such as `sin_angle` for values that have none. Tapes are named after what they hold."""
    names: dict[Var, str] = {}
    for step in block.walk():
        operand = step.inputs[-1] if step.inputs else None
        known = (operand.name or names.get(operand)) if isinstance(operand, Var) else None
        if known is None:
            continue
        primitive, first = step.primitive, step.inputs[0]
        if primitive.name == "store" and isinstance(first, Var) and first.name == "saved_tape":
            first.name = f"{known}_tape"
        elif _is_function_of_one_value(step) and len(known) < 16:
            names[step.outputs[0]] = f"{primitive.name}_{known}"
    return names


def _is_function_of_one_value(step: Step) -> bool:
    rules = step.primitive.partials or ()
    depends_on_last = bool(rules) and rules[-1] is not None and not any(rules[:-1])
    return depends_on_last and step.primitive.name not in _OPERATORS
