"""`if v > 0:` on a vector. mypy never consults `__bool__`, so the comparison is checked."""

from __future__ import annotations

from collections.abc import Iterator

from mypy import nodes
from mypy.server.subexpr import get_subexpressions
from mypy.types import Type

from typegrad_mypy import codes
from typegrad_mypy.values.calls import Call
from typegrad_mypy.values.operands import SHAPED, Kind, Operand
from typegrad_mypy.values.surroundings import statements_around


def check_not_tested(call: Call, mask: Type) -> None:
    """Report a mask with axes that stands where Python asks whether it is true."""
    place, result = call.ctx.context, Operand(mask, "the comparison")
    if result.kind is not Kind.MASK or result.compared().kind not in SHAPED:
        return
    statements = statements_around(call.ctx)
    if any(place is tested for statement in statements for tested in _tested(statement)):
        sentence = "The comparison has a truth value for each element, so it is no condition"
        call.ctx.api.fail(f"{sentence}; use .any(), .all() or tg.where", place, code=codes.KIND)


def _tested(statement: nodes.Statement) -> Iterator[nodes.Expression]:
    """The expressions whose truth a statement asks for."""
    if isinstance(statement, nodes.IfStmt):
        yield from statement.expr
    elif isinstance(statement, (nodes.WhileStmt, nodes.AssertStmt)):
        yield statement.expr
    for expression in get_subexpressions(statement):
        match expression:
            case nodes.ConditionalExpr():
                yield expression.cond
            case nodes.UnaryExpr(op="not"):
                yield expression.expr
            case nodes.OpExpr(op="and" | "or"):
                yield expression.left
            case nodes.ComparisonExpr() if len(expression.operators) > 1:
                yield expression  # `0 < v < 1` has an `and` in it.
