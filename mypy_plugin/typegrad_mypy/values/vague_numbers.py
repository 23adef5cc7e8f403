"""Numbers that Python's and NumPy's signatures leave as `Any`, such as `2**k` and `array[0]`.

mypy makes `Any` of an operator that meets one, without asking a plugin. So such an expression is
typed as a float where it is a term of a formula with a typed value, which takes nothing else.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from mypy import nodes
from mypy.plugin import FunctionContext, MethodContext
from mypy.plugins.default import int_pow_callback
from mypy.server.subexpr import get_subexpressions
from mypy.types import Type

from typegrad_mypy.values.calls import CallContext, checker_of, class_info
from typegrad_mypy.values.operands import DIFFERENTIABLE, Kind, alternatives, is_unknown, kind_of
from typegrad_mypy.values.surroundings import statements_around

_OPERATORS = ("+", "-", "*", "/", "//", "%", "**")
_being_read: set[nodes.Expression] = set()  # Reading one term must not set off reading the others.
_REDUCTION = re.compile(
    r"(nan)?(sum|prod|mean|median|std|var|a?max|a?min|percentile|quantile)|average|ptp|norm"
)


def integer_power(ctx: MethodContext) -> Type:
    """`2**k`. It displaces mypy's own hook, which knows the literal exponents."""
    declared = int_pow_callback(ctx)
    return number_in_formula(ctx) if is_unknown(declared) else declared


def numpy_function(ctx: FunctionContext) -> Type:
    """`np.dot(a, b)`, and `np.std(a)` of an array whose dtype is not known exactly."""
    # An Any in an argument makes several overloads fit, and their results Any unless they agree.
    return float_in_formula(ctx) if _reduces_all_axes(ctx) else number_in_formula(ctx)


def _reduces_all_axes(ctx: FunctionContext) -> bool:
    callee = ctx.context.callee if isinstance(ctx.context, nodes.CallExpr) else None
    name = callee.fullname.rpartition(".")[2] if isinstance(callee, nodes.RefExpr) else ""
    if not _REDUCTION.fullmatch(name):
        return False
    given = {name: types[0] for name, types in zip(ctx.callee_arg_names, ctx.arg_types) if types}
    has_one_level = "q" not in given or kind_of(given["q"]) is Kind.NUMBER
    return has_one_level and not given.keys() & {"axis", "keepdims", "out"}


def number_in_formula(ctx: CallContext) -> Type:
    """The result of a call, but a float for an `Any` that meets a typed value."""
    declared = ctx.default_return_type
    return float_in_formula(ctx) if is_unknown(declared) else declared


def float_in_formula(ctx: CallContext) -> Type:
    """A float if the call is a term of a formula with a typed value, and else its own result."""
    declared = ctx.default_return_type
    if class_info(ctx, Kind.SCALAR.value) is None:
        return declared
    formula = _formula_around(ctx)
    if formula is None or formula in _being_read:
        return declared
    _being_read.add(formula)
    try:
        with checker_of(ctx).msg.filter_errors(filter_revealed_type=True):
            terms = [part for part in _parts(formula, ctx.context) if not _operands(part)]
            terms.sort(key=lambda term: not isinstance(term, nodes.RefExpr))  # Names cost least.
            has_value = any(_is_value(ctx, term) for term in terms)
    finally:
        _being_read.remove(formula)
    return ctx.api.named_generic_type("builtins.float", []) if has_value else declared


def _is_value(ctx: CallContext, term: nodes.Expression) -> bool:
    members = alternatives(ctx.api.get_expression_type(term))
    return any(kind_of(member) in DIFFERENTIABLE for member in members)


def _formula_around(ctx: CallContext) -> nodes.Expression | None:
    """The largest piece of arithmetic that the expression being checked is a part of."""
    for statement in reversed(statements_around(ctx)):
        parents = {
            operand: expression
            for expression in get_subexpressions(statement)
            for operand in _operands(expression)
        }
        formula = next((parent for part, parent in parents.items() if part is ctx.context), None)
        while formula in parents:
            formula = parents[formula]
        if formula is not None:
            return formula
    return None


def _operands(expression: nodes.Expression) -> list[nodes.Expression]:
    if isinstance(expression, nodes.OpExpr) and expression.op in _OPERATORS:
        return [expression.left, expression.right]
    if isinstance(expression, nodes.UnaryExpr) and expression.op in _OPERATORS:
        return [expression.expr]
    return []


def _parts(formula: nodes.Expression, without: nodes.Context) -> Iterator[nodes.Expression]:
    if formula is not without:
        yield formula
        for operand in _operands(formula):
            yield from _parts(operand, without)
