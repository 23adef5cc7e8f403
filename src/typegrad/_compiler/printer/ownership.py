"""Find the arrays and tapes that the printed code updates in place."""

from __future__ import annotations

from collections.abc import Iterator

from typegrad._compiler.printer.expressions import VIEWS
from typegrad._compiler.printer.statements import (
    UPDATES,
    Assign,
    Body,
    Expression,
    If,
    every_statement,
)
from typegrad._core.ir import Var


def updated_in_place(body: Body) -> set[Var]:
    """The results of updates, and the variables that these flow into.

    Each owns its memory: it gets a copy unless it takes over from a dead one, and lends no views.
    """
    owners = {
        statement.targets[0]
        for statement in every_statement(body)
        if isinstance(statement, Assign) and statement.call.primitive.name in UPDATES
    }
    flows = [(source, target) for source, target in moves(body) if isinstance(source, Var)]
    while more := {target for source, target in flows if source in owners} - owners:
        owners |= more
    return owners


def maybe_borrowed(body: Body) -> Iterator[Var]:
    """The variables that may be, or be views of, arrays that something else holds."""
    for statement in body.statements:
        if not isinstance(statement, Assign) or statement.call.primitive.name in VIEWS:
            yield from statement.targets


def moves(body: Body) -> Iterator[tuple[Expression, Var]]:
    """Each value that a branch or a loop hands to a variable."""
    for statement in every_statement(body):
        if isinstance(statement, If):
            for branch in statement.branches:
                yield from zip(branch.results, statement.targets)
        elif not isinstance(statement, Assign):
            yield from zip(statement.start, statement.carried)
            yield from zip(statement.body.results[1:], statement.carried)
            yield from zip(statement.carried, statement.targets[1:])
