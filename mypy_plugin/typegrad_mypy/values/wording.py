"""Phrases that the messages of several rules share."""

from __future__ import annotations

from collections.abc import Iterable

from mypy.types import Type

from typegrad_mypy.values.calls import Call, CallContext, MismatchError, checker_of
from typegrad_mypy.values.operands import VECTORS, Kind, Operand

WRAP_ARRAY = "wrap it in CV(...), RV(...) or M(...)"

_OUR_NAMES = {
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")},
    "absolute": "abs",
    "expit": "sigmoid",
    "fabs": "abs",
    "lgamma": "gammaln",
}
_OPERATORS = {
    "add": "+",
    "subtract": "-",
    "multiply": "*",
    "divide": "/",
    "pow": "**",
    "power": "**",
    "matmul": "@",
}


def with_article(noun: str) -> str:
    """`noun` after "a" or "an"."""
    return f"{'an' if noun[0].lower() in 'aeiou' else 'a'} {noun}"


def either(choices: Iterable[str]) -> str:
    """Distinct choices joined as in "a, b or c"."""
    *others, last = dict.fromkeys(choices)
    return f"{', '.join(others)} or {last}" if others else last


def what_it_is(call: Call, operand: Operand) -> str:
    """A clause such as `"x" is a Matrix[Row, Feature]`."""
    noun = operand.kind.value if operand.kind is Kind.ARRAY else call.show(operand.type)
    return f"{operand.name} is {noun if noun == 'None' else with_article(noun)}"


def not_an_operand(call: Call, operand: Operand, meant: Type | None = None) -> MismatchError:
    """The error for something that is no typed value or number, with its remedy."""
    remedies = {
        Kind.ARRAY: f"; {WRAP_ARRAY}",
        Kind.INDEX: "; convert it with CV(...)",
        Kind.MASK: "; use it through tg.where",
    }
    remedy = remedies.get(operand.kind, "")
    sentence = f"{what_it_is(call, operand)}, which {call.name} does not take{remedy}"
    return MismatchError(sentence, meant=meant)


def different_kinds(call: Call, first: Operand, second: Operand) -> MismatchError:
    """The error for two values that an operation takes only if they are alike."""
    both_vectors = first.kind in VECTORS and second.kind in VECTORS
    remedy = "transpose one with .T" if both_vectors else "stretch one with tg.broadcast_to"
    if both_vectors and call.name == '"-"':
        remedy += ", or use tg.subtract_outer for all pairs"
    facts = f"{what_it_is(call, first)}, but {what_it_is(call, second)}"
    return MismatchError(
        f"{facts}, and {call.name} does not broadcast them; {remedy}", meant=first.unnamed().type
    )


def counted(count: int, singular: str, plural: str) -> str:
    """A count with its noun, as in "1 axis"."""
    return f"{count} {singular if count == 1 else plural}"


def counterpart(ctx: CallContext, name: str) -> str:
    """What to call in place of a function of NumPy or `math`."""
    name = _OUR_NAMES.get(name, name)
    if name in _OPERATORS:
        return f'the operator "{_OPERATORS[name]}"'
    for module, prefix in (("typegrad", "tg"), ("typegrad.special", "tg.special")):
        tree = checker_of(ctx).modules.get(module)
        if tree is not None and name in tree.names:
            return f"{prefix}.{name}"
    return "typegrad's functions, or leave typed values with .item() or .numpy()"
