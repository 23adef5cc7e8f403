"""The text of `explain`."""

from collections import Counter
from collections.abc import Sequence

from typegrad._compiler.frontend import Refused, Traced
from typegrad._compiler.frontend.origins import Attribute, Origin, describe
from typegrad._compiler.jit import MOST_VARIANTS, Args, Dispatcher, Keywords
from typegrad._core.ir import Var

_LONGEST_LIST = 40


def explanation(name: str, dispatcher: Dispatcher, args: Args, keywords: Keywords) -> str:
    traced = dispatcher.trace(args, keywords)
    guards = _section("Guards, checked at each call", [str(guard) for guard in traced.guards])
    variants = (
        f"Variants so far: {dispatcher.variant_count}; past {MOST_VARIANTS}, calls run uncompiled."
    )
    plan = traced if isinstance(traced, Refused) else dispatcher.planned(traced)
    if isinstance(plan, Refused):
        return "\n".join([f"{name} runs uncompiled: {plan}.", *guards, variants])
    assert isinstance(traced, Traced)
    steps = Counter(step.primitive.name for step in plan.block.walk())
    sizes = [_count(steps.total(), "step", "steps"), _count(steps["loop"], "loop", "loops")]
    sizes.append(_count(steps["cond"], "branch", "branches"))
    inputs = [_input(*pair) for pair in zip(traced.inputs, traced.block.inputs)]
    notes = [*traced.notes, *(f"a branch counts as raising: {x}" for x in traced.surprises)]
    if steps["guard"]:
        notes.append(f"the machine code checks {_count(steps['guard'], 'value', 'values')}")
    if dispatcher.repeated_calls:
        calls = _count(dispatcher.repeated_calls, "call", "calls")
        notes.append(f"machine code gave up on {calls}, which then ran uncompiled")
    return "\n".join(
        [
            f"{name} is compiled to machine code: {', '.join(sizes)}.",
            *_section("Inputs, whose values may change", inputs),
            *guards,
            *_section("Not staged", notes),
            variants,
        ]
    )


def _input(origin: Origin, var: Var) -> str:
    if isinstance(origin, Attribute) and origin.name == "_raw":
        origin = origin.base
    return f"{describe(origin)}: {var.dtype}{list(var.shape) or ''}"


def _count(number: int, one: str, several: str) -> str:
    return f"{number} {one if number == 1 else several}"


def _section(title: str, entries: Sequence[str]) -> list[str]:
    lines = [f"  {entry}" for entry in entries[:_LONGEST_LIST]]
    if len(entries) > _LONGEST_LIST:
        lines.append(f"  and {len(entries) - _LONGEST_LIST} more")
    return [f"{title}:", *lines] if entries else []
