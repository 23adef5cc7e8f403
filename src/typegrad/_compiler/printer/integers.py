"""Printed code computes with Python's integers, so it needs no checks on their size."""

from __future__ import annotations

import dataclasses

import numpy as np

from typegrad._compiler.frontend.integers import is_limit
from typegrad._compiler.printer.ownership import moves
from typegrad._compiler.printer.statements import (
    FIRST_INDEX,
    Assign,
    Body,
    Call,
    Expression,
    If,
    Statement,
    every_statement,
)
from typegrad._core.ir import Block, Step, Var
from typegrad._core.tracing import INT


def without_limits(block: Block) -> Block:
    steps = [_with_nested(step) for step in block.steps if not is_limit(step)]
    return Block(block.inputs, steps, block.outputs)


def _with_nested(step: Step) -> Step:
    if not step.blocks:
        return step
    blocks = tuple(map(without_limits, step.blocks))
    nested = {"body": blocks[0]} if "body" in step.params else {"branches": blocks}
    return dataclasses.replace(step, params={**step.params, **nested})


def fills_arrays(body: Body) -> bool:
    """Whether an integer of any size may get into an array, which holds only 64 bits."""
    flows = list(moves(body))
    for statement in every_statement(body):
        if isinstance(statement, Assign):
            flows += [(statement.call, target) for target in statement.targets]
    large: set[Var] = set()
    while more := {target for x, target in flows if _may_be_large(x, large)} - large:
        large |= more
    parts = [x for statement in every_statement(body) for x in _expressions(statement)]
    return any(_is_large_array(x, large) for x in [*parts, *body.results])


def _expressions(statement: Statement) -> list[Expression]:
    if isinstance(statement, Assign):
        return [statement.call]
    if isinstance(statement, If):
        return [statement.condition, *(x for body in statement.branches for x in body.results)]
    return [statement.count, *statement.start, *statement.body.results]


def _is_large_array(x: Expression, large: set[Var]) -> bool:
    if not isinstance(x, Call):
        return False
    is_large = bool(x.shape) and _may_be_large(x, large)
    return is_large or any(_is_large_array(part, large) for part in x.args)


def _may_be_large(x: Expression, large: set[Var]) -> bool:
    if not isinstance(x, Call):
        return isinstance(x, Var) and x in large
    name, args = x.primitive.name, x.args
    if x.dtype != INT or name == "in_range":
        return False
    if not x.shape and _grows(name, args):
        return True
    if name == "remainder":
        args = args[1:]
    elif name in ("load", "store"):
        args = args[::2]  # Without the slot.
    return any(_may_be_large(part, large) for part in args[: FIRST_INDEX.get(name)])


def _grows(name: str, args: list[Expression]) -> bool:
    """Counting in constant steps never gets far."""
    if name in ("add", "subtract"):
        return not any(isinstance(x, np.integer) for x in args)
    return name in ("multiply", "power") or (name == "cast" and args[0].dtype.kind == "f")
