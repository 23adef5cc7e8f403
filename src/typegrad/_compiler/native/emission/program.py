"""Emitting the main function: control flow, scalars and tapes, with calls for all large work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from typegrad._compiler.native.costs import work
from typegrad._compiler.native.emission.evaluation import Point
from typegrad._compiler.native.emission.functions import call_kernel
from typegrad._compiler.native.emission.kernels import emit_nest
from typegrad._compiler.native.emission.library import library_routine, numpy_callback
from typegrad._compiler.native.emission.products import call_product, product_routine
from typegrad._compiler.native.emission.tapes import Tapes
from typegrad._compiler.native.emission.tiles import emit_tiled
from typegrad._compiler.native.expressions import Buffer, Expression
from typegrad._compiler.native.runtime import Function, Module, Value, Variable, llvm_type, poll
from typegrad._compiler.native.scheduling.memory import plan_memory
from typegrad._compiler.native.statements import (
    Branch,
    Call,
    ExtendTape,
    Kernel,
    Product,
    Repeat,
    Require,
    ResetTape,
    Statement,
    Tiled,
)


class Program(NamedTuple):
    """A main function, and the memory that a run of it needs."""

    name: str
    workspace: int
    tapes: int


def emit_program(module: Module, statements: Sequence[Statement], arguments: int) -> Program:
    return _Main(module, statements, arguments).finish()


class _Main:
    def __init__(self, module: Module, statements: Sequence[Statement], arguments: int) -> None:
        self._f = Function(module, "main", "i32", ["ptr", *["ptr noalias"] * (1 + arguments)])
        self._run, self._workspace, *self._arguments = self._f.arguments
        self._statements = statements
        self._plan = plan_memory(statements)
        self._scratch = self._workspace.offset(self._plan.size)
        self._scratch_sizes: list[int] = []
        self._places: dict[Buffer, Value] = {}
        self._tapes = Tapes(self._run)
        self._swapped: dict[Buffer, Variable] = {}  # Where the enclosing loops now have them.

    def finish(self) -> Program:
        self._emit_all(self._statements)
        workspace = self._plan.size + max(self._scratch_sizes, default=0)
        return Program(self._f.finish(0), workspace, len(self._tapes))

    def _emit_all(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self._emit(statement)

    def _emit(self, statement: Statement) -> None:
        f = self._f
        match statement:
            case Kernel() if statement in self._plan.inlined:
                emit_nest(f, self._address, statement)
            case Kernel():
                call_kernel(f, self._address, statement)
            case Product():
                routine = product_routine(f.module, statement)
                call_product(self._point(), statement, routine, self._scratch)
                self._scratch_sizes.append(routine.scratch)
            case Tiled():
                size = emit_tiled(f, self._address, statement, self._scratch)
                self._scratch_sizes.append(size)
            case Call():
                self._call(statement)
            case Require():
                with f.when(~self._evaluate(statement.condition), rarely=True):
                    f.leave(statement.status)
            case Branch():
                self._branch(statement)
            case Repeat():
                self._repeat(statement)
            case ResetTape():
                self._tapes.reset(self._point(), statement)
            case ExtendTape():
                self._tapes.extend(self._point(), statement)
            case _:
                raise TypeError(f"{statement} was not scheduled")

    def _point(self) -> Point:
        return Point(self._f, self._address)

    def _evaluate(self, expression: Expression) -> Value:
        return self._point().evaluate(expression)

    def _address(self, buffer: Buffer) -> Value:
        if buffer in self._swapped:
            return self._swapped[buffer].value
        if buffer.argument is not None:
            return self._arguments[buffer.argument]
        if buffer in self._plan.offsets:
            return self._workspace.offset(self._plan.offsets[buffer])
        return self._tapes.address(buffer) if buffer.is_tape else self._place(buffer)

    def _place(self, buffer: Buffer) -> Value:
        """Where a constant or a local variable is."""
        f = self._f
        if buffer not in self._places:
            if buffer.data is not None:
                self._places[buffer] = f.pointer(f.module.constant(buffer.data))
            else:
                self._places[buffer] = f.stack(llvm_type(buffer.dtype), buffer.size)
        return self._places[buffer]

    def _call(self, call: Call) -> None:
        f = self._f
        arrays = (*call.inputs, *call.outputs)
        pointers = [self._point().access(array.load).first for array in arrays]
        routine = library_routine(f.module, call)
        if routine is None:
            f.leave_on(f.call("i32", numpy_callback(f.module, call), self._run, *pointers))
        else:
            f.leave_on(f.call("i32", routine.name, *pointers, self._scratch))
            self._scratch_sizes.append(routine.scratch)

    def _branch(self, branch: Branch) -> None:
        f = self._f
        end = f.label()
        with f.when(self._evaluate(branch.condition)):
            self._emit_all(branch.if_true)
            f.jump(end)
        self._emit_all(branch.if_false)
        f.place(end)

    def _repeat(self, repeat: Repeat) -> None:
        f, outer = self._f, self._swapped
        self._swapped = outer | {b: f.variable(self._address(b)) for b in repeat.writes}
        with f.forever() as end:
            f.jump_if(~self._evaluate(repeat.condition), end)
            self._emit_all(repeat.body)
            for pair in repeat.swaps:
                first, second = (self._swapped[buffer] for buffer in pair)
                first.value, second.value = second.value, first.value
            f.leave_on(f.call("i32", poll(f.module), self._run, work(repeat.body)))
        last = {carried: self._address(carried) for carried, _ in repeat.swaps}
        self._swapped = outer
        for carried, memory in last.items():
            with f.when(memory.differs(home := self._address(carried))):
                f.copy(home, memory, carried.nbytes)
