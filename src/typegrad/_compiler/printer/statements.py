"""A block as nested statements over one scope, with its short-lived values folded into them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from typegrad._compiler.printer.tidying import stores_first
from typegrad._core.ir import Block, Step, Var, variables
from typegrad._core.primitive import Primitive
from typegrad._core.tracing import Params

UPDATES = frozenset(["set_at", "add_at", "store"])
FIRST_INDEX = {"take": 1, "set_at": 2, "add_at": 2}
_LARGEST_EXPRESSION = 6  # In operations, which is about what fits on a line.

Expression: TypeAlias = Any  # A Var, a constant or a Call.


@dataclass(eq=False)
class Call:
    primitive: Primitive
    args: list[Expression]
    params: Params
    result: Var | None  # Only for its shape and dtype.

    @property
    def shape(self) -> tuple[int, ...]:
        return self.result.shape if self.result else ()

    @property
    def dtype(self) -> Any:
        return self.result and self.result.dtype


@dataclass(eq=False)
class Body:
    statements: list[Statement]
    results: list[Expression]


@dataclass(eq=False)
class Assign:
    targets: Sequence[Var]
    call: Call


@dataclass(eq=False)
class If:
    targets: Sequence[Var]
    condition: Expression
    branches: Sequence[Body]


@dataclass(eq=False)
class Loop:
    """`targets` are the trip count and the last carry; `body.results` are `go_on` and the next."""

    targets: Sequence[Var]
    count: Expression
    start: list[Expression]
    counter: Var
    carried: Sequence[Var]
    body: Body
    reverse: bool


Statement: TypeAlias = Assign | If | Loop


def reads(item: Expression | Statement | Body | Iterable[Any]) -> Iterator[Var]:
    """Every use of a variable, at any depth."""
    match item:
        case Var():
            yield item
        case Call():
            yield from reads(item.args)
        case Assign():
            yield from reads(item.call)
        case If():
            yield from reads([item.condition, *item.branches])
        case Loop():
            yield from reads([item.count, *item.start, item.body])
        case Body():
            yield from reads([*item.statements, *item.results])
        case list() | tuple():
            for part in item:
                yield from reads(part)


def every_statement(body: Body) -> Iterator[Statement]:
    for statement in body.statements:
        yield statement
        if isinstance(statement, If):
            for branch in statement.branches:
                yield from every_statement(branch)
        elif isinstance(statement, Loop):
            yield from every_statement(statement.body)


def structured(block: Block, args: Sequence[Expression]) -> Body:
    """The statements of a block whose inputs are `args`, each a variable or a constant."""
    values: dict[Var, Expression] = dict(zip(block.inputs, args))

    def resolved(atoms: Iterable[Any]) -> list[Expression]:
        return [values.get(atom, atom) if isinstance(atom, Var) else atom for atom in atoms]

    statements = []
    checked_anyway = _only_indices(block)
    for step in stores_first(block):
        if step.primitive.name == "in_range" and step.outputs[0] in checked_anyway:
            (values[step.outputs[0]],) = resolved(step.inputs)
        else:
            statements.append(_statement(step, resolved(step.inputs)))
    return _folded(Body(statements, resolved(block.outputs)))


def _only_indices(block: Block) -> set[Var]:
    """The variables that are used only in subscripts, where NumPy checks their range itself."""
    indices, others = set(), set(variables(block.outputs))
    for step in block.steps:
        first = FIRST_INDEX.get(step.primitive.name, len(step.inputs))
        others.update(variables(step.inputs[:first]))
        indices.update(variables(step.inputs[first:]))
    return indices - others


def _statement(step: Step, args: list[Expression]) -> Statement:
    if step.primitive.name == "cond":
        return If(step.outputs, args[0], [structured(branch, args[1:]) for branch in step.blocks])
    if step.primitive.name == "loop":
        (block,), end = step.blocks, len(step.outputs)
        body = structured(block, [*block.inputs[:end], *args[end:]])
        counter, *carried = block.inputs[:end]
        reverse = step.params["reverse"]
        return Loop(step.outputs, args[0], args[1:end], counter, carried, body, reverse)
    result = None if step.primitive.several_outputs else step.outputs[0]
    return Assign(step.outputs, Call(step.primitive, args, step.params, result))


def _size(expression: Expression) -> int:
    return 1 + sum(map(_size, expression.args)) if isinstance(expression, Call) else 0


def _folded(body: Body) -> Body:
    """Put each unnamed value that is used once into the place where it is used."""
    uses = Counter(reads(body))
    pending: dict[Var, Assign] = {}
    absorbed: set[Statement] = set()

    def fold(operands: Sequence[Expression]) -> list[Expression]:
        folded, room = [], _LARGEST_EXPRESSION - 1
        for operand in operands:
            source = pending.get(operand) if isinstance(operand, Var) else None
            if source is not None and _size(source.call) <= room:
                room -= _size(source.call)
                absorbed.add(source)
                operand = source.call
            folded.append(operand)
        return folded

    def each(operands: Sequence[Expression]) -> list[Expression]:
        return [fold([operand])[0] for operand in operands]

    for statement in body.statements:
        if isinstance(statement, If):
            (statement.condition,) = each([statement.condition])
        elif isinstance(statement, Loop):
            statement.count, *statement.start = each([statement.count, *statement.start])
        else:
            call = statement.call
            call.args = fold(call.args)
            is_expression = call.primitive.name not in UPDATES and not call.primitive.may_raise
            result = call.result
            if is_expression and result and result.name is None and uses[result] == 1:
                pending[result] = statement
    results = each(body.results)
    return Body([s for s in body.statements if s not in absorbed], results)


def is_constant(expression: Expression, value: bool) -> bool:
    return isinstance(expression, np.bool_) and bool(expression) is value
