"""Trace a call, and print it as a module whose last definition is the function."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.frontend import Generality, Options, Refused, Traced, trace
from typegrad._compiler.frontend.origins import Argument, Origin
from typegrad._compiler.passes import optimize
from typegrad._compiler.printer.body import Writer, indented
from typegrad._compiler.printer.expressions import Speller, dtype_name
from typegrad._compiler.printer.integers import fills_arrays, without_limits
from typegrad._compiler.printer.interface import Parameters, Result, is_passed
from typegrad._compiler.printer.layout import wrapped
from typegrad._compiler.printer.module import Module
from typegrad._compiler.printer.naming import Names, identifier
from typegrad._compiler.printer.ownership import maybe_borrowed, updated_in_place
from typegrad._compiler.printer.statements import reads, structured
from typegrad._compiler.printer.tidying import describe_values
from typegrad._core.ir import Block, Var, variables
from typegrad._transforms.parameters import name_of, parameters_of
from typegrad.errors import CompileError


def source_text(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> str:
    traced = _traced(function, args, keywords)
    block = optimize(without_limits(traced.block), readable=True)
    if any(step.primitive.name == "guard" for step in block.walk()):
        raise _refusal(function, "; ".join(traced.notes) or "Python branches on a computed value")
    body = structured(block, block.inputs)
    if traced.widens and fills_arrays(body):
        reason = f"at {traced.widens[0]} an integer may outgrow the 64 bits that an array holds"
        raise _refusal(function, f"{reason}; use floats, or take a remainder")

    names = Names(describe_values(block))
    module = Module(names, tapes_have_gaps=_may_leave_gaps(block))
    takers = parameters_of(function)
    given = {Argument(i, takers.at(i).name): x for i, x in enumerate(args)}
    given |= {Argument(name, name): x for name, x in keywords.items()}
    parameters = Parameters(given, names, module)
    name = names.reserve(_function_name(function))
    spell = Speller(module, names.of, updated_in_place(body), widens=bool(traced.widens))

    used = set(reads(body))
    lines = list(parameters.checks(traced.guards))
    inputs = {var: origin for var, origin in zip(block.inputs, traced.inputs) if var in used}
    lines += _unpacked(inputs, parameters, spell)
    lines += Writer(names, spell).statements(body, lambda var: False, {})
    result = Result(spell, parameters, {*inputs, *maybe_borrowed(body)} - spell.owners)
    returned = result.text(traced.result, iter(body.results))
    is_bare_tuple = returned.startswith("(") and getattr(traced.result, "shell", None) is not None
    lines.append(f"return {returned[1:-1] if is_bare_tuple and len(returned) < 80 else returned}")

    header = ['@np.errstate(all="ignore")', f"def {name}({', '.join(parameters.names.values())}):"]
    return module.text("\n".join(map(wrapped, [*header, *indented(lines)])))


def _traced(function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Traced:
    generality = Generality(arguments=True)
    traced = trace(function, args, keywords, generality, Options(careful=True, readable=True))
    if isinstance(traced, Refused):
        if traced.may_be_real:
            given, named = parameters_of(function).conformed(args, keywords)
            function(*given, **named)
        raise _refusal(function, str(traced))
    if traced.surprises:
        raise _refusal(function, f"a branch fails at {traced.surprises[0]}")
    if traced.catches:
        reason = f"at {traced.catches[0]} it may catch an error that depends on the inputs"
        raise _refusal(function, f"{reason}; test for that case with `if`")
    return traced


def _may_leave_gaps(block: Block) -> bool:
    """Whether a slot of a tape may be read before it is written, and must then be zero.

    A loop's history has none. The derivative of a list has one for each constant item.
    """
    steps = [*block.walk()]
    counters = {step.blocks[0].inputs[0] for step in steps if step.primitive.name == "loop"}
    return any(
        not (step.params["fresh"] and counters.intersection(variables(step.inputs[1:2])))
        for step in steps
        if step.primitive.name == "store"
    )


def _refusal(function: Any, reason: str) -> CompileError:
    return CompileError(f"source cannot print {name_of(function)} for all inputs: {reason}")


def _function_name(function: Any) -> str:
    """`derive(loss)` becomes `d_loss`, and `jacobian(f)` becomes `jacobian_f`."""
    words = re.findall(r"\w+", name_of(function).replace("<lambda>", "f"))
    spelt = ("d" if word == "derive" else word for word in words if word not in ("jit", "plain"))
    return identifier("_".join(spelt) or "f")


def _unpacked(
    inputs: Mapping[Var, Origin], parameters: Parameters, spell: Speller
) -> Iterator[str]:
    """Name the inputs. What the function captured stands above it, as constants."""
    names = spell.module.names
    for var, origin in inputs.items():
        if not is_passed(origin):
            value = np.asarray(parameters.value(origin), var.dtype)
            text = spell.array(value) if value.ndim else spell.firm(value[()])
            names.of[var] = spell.module.constant(text, var.name)
            continue
        text, dtype = parameters.text(origin), dtype_name(var.dtype)
        name = names.hold(var, text) if text.isidentifier() else names.assign_for_good(var)
        yield f"{name} = np.asarray({text}, {dtype})" if var.shape else f"{name} = {dtype}({text})"
