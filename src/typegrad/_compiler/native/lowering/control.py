"""Branches and loops. Their blocks work on the buffers of the enclosing block, in place if safe."""

from __future__ import annotations

from typegrad._compiler.native.expressions import Apply, Expression, Lazy, combined, filled, integer
from typegrad._compiler.native.lowering.scope import Rule, Scope, new_tape
from typegrad._compiler.native.statements import Branch, Repeat, Statement
from typegrad._core.ir import Block, Step, Var, variables
from typegrad._core.tracing import BOOL

_UPDATES = frozenset({"set_at", "add_at", "store"})


def _origins(block: Block) -> list[int | None]:
    """For each output, the input of which it is a copy with some elements updated, if any."""
    origin = {var: number for number, var in enumerate(block.inputs)}
    for step in block.steps:
        for var, operand in zip(step.outputs, _updated_operands(step)):
            source = None if operand is None else step.inputs[operand]
            if isinstance(source, Var) and source in origin:
                origin[var] = origin[source]
    return [origin.get(atom) if isinstance(atom, Var) else None for atom in block.outputs]


def _updated_operands(step: Step) -> list[int | None]:
    """For each output of a step, the operand whose buffer it could take over."""
    name = step.primitive.name
    if name in _UPDATES:
        return [0]
    if name == "loop":
        return [None, *range(1, len(step.outputs))]
    if name == "cond":
        pairs = zip(*map(_origins, step.params["branches"]))
        found = [second if first is None else first for first, second in pairs]
        return [None if number is None else number + 1 for number in found]
    return []


def _cond(scope: Scope, step: Step) -> list[Lazy]:
    donated: dict[int, Lazy] = {}
    results = []
    for var, operand in zip(step.outputs, _updated_operands(step)):
        if operand is not None and operand not in donated and (var.shape or var.tape):
            donated[operand] = result = scope.claim(step.inputs[operand], by_rows=True)
        elif var.tape:
            result = scope.allocate_like(new_tape(var.shape, var.dtype))
        else:
            like = filled(var.shape, 0, var.dtype)
            result = scope.allocate_like(like, scope.orders.get(var))
        results.append(result)
    condition, *operands = (
        donated.get(number) or scope.read(atom) for number, atom in enumerate(step.inputs)
    )

    def lowered(block: Block) -> list[Statement]:
        branch = scope.nested(block, donated.values())
        branch.assign(results, branch.run(operands))
        return branch.statements

    if_true, if_false = map(lowered, step.params["branches"])
    scope.emit(Branch(condition.expression, if_true, if_false))
    return results


def _right_factors(body: Block) -> list[Var]:
    """The matrices on the right of products, which copy them each time unless they are dense."""
    products = (step for step in body.steps if step.primitive.name == "matmul")
    return variables(step.inputs[1] for step in products if len(step.outputs[0].shape) == 2)


def _loop(scope: Scope, step: Step) -> list[Lazy]:
    block, first_constant = step.params["body"], len(step.outputs)
    origins = _origins(block)
    carry = [
        scope.claim(step.inputs[number], by_rows=origins[number] == number)
        for number in range(1, first_constant)
    ]
    count = scope.cheap(step.inputs[0]).expression
    factors = _right_factors(block)
    constants = [
        scope.dense(atom) if var in factors else scope.cheap(atom)
        for atom, var in zip(step.inputs[first_constant:], block.inputs[first_constant:])
    ]
    trips = scope.copy(Lazy((), integer(0)))
    go_on = scope.copy(filled((), True, BOOL))

    body = scope.nested(block, carry)
    following = combined("add", trips.load, integer(1))
    counter: Expression = trips.load
    if step.params["reverse"]:
        counter = body.scalar(combined("subtract", count, following))
    outputs = body.run([Lazy((), counter), *carry, *constants])
    body.assign([go_on, *carry, trips], [*outputs, Lazy((), following)])

    remains = Apply("less", (trips.load, count), BOOL)
    scope.emit(Repeat(combined("logical_and", go_on.load, remains), body.statements))
    return [trips, *carry]


RULES: dict[str, Rule] = {"cond": _cond, "loop": _loop}
