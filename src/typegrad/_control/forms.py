"""Pass tangents, which may be absent or masked, through blocks, whose signatures are fixed."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence

from typegrad._autodiff.tangents import Masked, Tangent, mask_of, value_of
from typegrad._core.ir import Var
from typegrad._core.staging import Stage
from typegrad._core.structured import COUNTER, apply_cond, apply_loop
from typegrad._core.tracing import BOOL, Raw, Spec, spec_of, zeros

WithTangents = tuple[Sequence[Raw], Sequence[Tangent]]


class Form(enum.IntEnum):
    """How many raw values stand for a tangent."""

    ABSENT = 0
    DENSE = 1
    MASKED = 2


def form_of(tangent: Tangent) -> Form:
    if tangent is None:
        return Form.ABSENT
    return Form.MASKED if type(tangent) is Masked else Form.DENSE


def _common(a: Form, b: Form, stage: Stage) -> Form:
    """The form that can hold tangents of both forms."""
    return Form.MASKED if a != b and stage.careful else max(a, b)


def flatten(tangents: Sequence[Tangent], forms: Sequence[Form], specs: Sequence[Spec]) -> list[Raw]:
    flat = []
    for tangent, form, spec in zip(tangents, forms, specs, strict=True):
        if form >= Form.DENSE:
            flat.append(zeros(spec) if tangent is None else value_of(tangent))
        if form == Form.MASKED:
            flat.append(mask_of(tangent, spec))
    return flat


def unflatten(flat: Sequence[Raw], forms: Sequence[Form]) -> list[Tangent]:
    rest = iter(flat)
    parts = ([next(rest) for _ in range(form)] for form in forms)
    return [Masked(*part) if len(part) == 2 else part[0] if part else None for part in parts]


def cond_with_tangents(
    predicate: Raw, specs: Sequence[Spec], branch: Callable[[int, Stage], WithTangents]
) -> tuple[list[Raw], list[Tangent]]:
    """Stage `branch(0, stage)` or `branch(1, stage)`, whose tangents have the given specs."""
    stages, results = [Stage.nested(), Stage.nested()], []
    for which, stage in enumerate(stages):
        with stage:
            results.append(branch(which, stage))
    (values, first), (_, second) = results
    forms = [_common(form_of(a), form_of(b), stages[0]) for a, b in zip(first, second)]
    if_true, if_false = (
        stage.finish([*outputs, *flatten(tangents, forms, specs)])
        for stage, (outputs, tangents) in zip(stages, results)
    )
    flat = apply_cond(predicate, if_true, if_false)
    return flat[: len(values)], unflatten(flat[len(values) :], forms)


def loop_with_tangents(
    count: Raw,
    carry: Sequence[Raw],
    tangents: Sequence[Tangent],
    primals: Sequence[Var],
    body: Callable[[Stage, Raw, list[Raw], list[Tangent]], WithTangents],
    reverse: bool,
) -> tuple[list[Raw], list[Tangent]]:
    """Stage a loop over `body(stage, i, carry, tangents) -> ([go_on, *carry], tangents)`.

    `primals` are the variables of the original body that the tangents belong to.
    The body is traced again until it gives its tangents in the forms in which it takes them.
    """
    specs, names = [var.spec for var in primals], [var.name for var in primals]
    forms = [form_of(tangent) for tangent in tangents]
    while True:
        with Stage.nested() as stage:
            i = stage.input(COUNTER)
            state = [stage.input(spec_of(x)) for x in carry]
            flat: list[Raw] = []
            for form, spec, name in zip(forms, specs, names):
                slots = [(spec, f"d_{name}"), (spec._replace(dtype=BOOL), f"{name}_touched")]
                flat += [stage.input(slot, name=name and label) for slot, label in slots[:form]]
            outputs, following = body(stage, i, state, unflatten(flat, forms))
        wider = [_common(form, form_of(tangent), stage) for form, tangent in zip(forms, following)]
        if wider == forms:
            break
        forms = wider
    traced = stage.finish([*outputs, *flatten(following, forms, specs)])
    start = [*carry, *flatten(tangents, forms, specs)]
    trips, flat = apply_loop(count, start, traced, reverse=reverse)
    return [trips, *flat[: len(carry)]], unflatten(flat[len(carry) :], forms)
