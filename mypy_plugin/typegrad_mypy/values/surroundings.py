"""What stands around an expression. mypy's nodes do not know their parents."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from mypy import nodes

from typegrad_mypy.values.calls import CallContext, checker_of


def statements_around(ctx: CallContext) -> list[nodes.Statement]:
    """The statements that the expression being checked may be a direct part of."""
    checker = checker_of(ctx)
    function = checker.scope.top_level_function()
    spanning = [*_around(ctx.context, function.body.body if function else checker.tree.defs)]
    return [each for each in spanning if each is spanning[-1] or each.line == ctx.context.line]


def _around(place: nodes.Context, block: Iterable[nodes.Statement]) -> Iterator[nodes.Statement]:
    for statement in block:
        if statement.line <= place.line <= (statement.end_line or place.line):
            yield statement
            for inner in _blocks(statement):
                yield from _around(place, inner.body if inner else ())


def _blocks(statement: nodes.Statement) -> list[nodes.Block | None]:
    match statement:
        case nodes.IfStmt():
            return [*statement.body, statement.else_body]
        case nodes.WhileStmt() | nodes.ForStmt():
            return [statement.body, statement.else_body]
        case nodes.TryStmt():
            return [statement.body, *statement.handlers, statement.else_body]
        case nodes.MatchStmt():
            return [*statement.bodies]
        case nodes.WithStmt() | nodes.FuncDef():
            return [statement.body]
    return []
