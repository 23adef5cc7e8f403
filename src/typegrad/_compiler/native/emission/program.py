"""Emitting the main function: control flow, scalars and tapes, with calls for all large work."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from typegrad._compiler.native.costs import work
from typegrad._compiler.native.emission.evaluation import Point
from typegrad._compiler.native.emission.kernels import emit_nest
from typegrad._compiler.native.emission.library import library_kernel, numpy_callback
from typegrad._compiler.native.emission.products import call_product, product_kernel
from typegrad._compiler.native.emission.routines import Routines
from typegrad._compiler.native.emission.tiles import emit_tiled
from typegrad._compiler.native.expressions import Buffer, Expression
from typegrad._compiler.native.runtime import (
    RAISED,
    Function,
    Module,
    Value,
    llvm_type,
    poll,
    reserve,
)
from typegrad._compiler.native.scheduling.memory import is_inline, plan_memory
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
from typegrad._compiler.status import FAILED

_MAX_TAPE_BYTES = 1 << 60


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
        self._routines = Routines(module)
        self._places: dict[Buffer, Value] = {}
        self._tapes: dict[Buffer, int] = {}

    def finish(self) -> Program:
        self._emit_all(self._statements)
        workspace = self._plan.size + max(self._scratch_sizes, default=0)
        return Program(self._f.finish(0), workspace, len(self._tapes))

    def _emit_all(self, statements: Sequence[Statement]) -> None:
        for statement in statements:
            self._emit(statement)

    def _emit(self, statement: Statement) -> None:
        f, routines = self._f, self._routines
        match statement:
            case Kernel() if is_inline(statement):
                emit_nest(f, self._address, statement)
            case Kernel():
                routines.call_kernel(f, self._address, statement, None)
            case Product():
                kernel = product_kernel(f.module, statement)
                call_product(self._point(), statement, kernel, self._scratch)
                self._scratch_sizes.append(kernel.scratch)
            case Tiled():
                size = emit_tiled(f, self._address, statement, routines, self._scratch)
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
                self._reset_tape(statement)
            case ExtendTape():
                self._extend_tape(statement)
            case _:
                raise TypeError(f"{statement} was not scheduled")

    def _point(self) -> Point:
        return Point(self._f, self._address)

    def _evaluate(self, expression: Expression) -> Value:
        return self._point().evaluate(expression)

    def _address(self, buffer: Buffer) -> Value:
        if buffer.argument is not None:
            return self._arguments[buffer.argument]
        if buffer in self._plan.offsets:
            return self._workspace.offset(self._plan.offsets[buffer])
        place = self._place(buffer)
        return place if buffer.length is None else self._f.load("ptr", place)

    def _place(self, buffer: Buffer) -> Value:
        """Where a constant or a local variable is, or the pointer to a tape's memory."""
        f = self._f
        if buffer not in self._places:
            if buffer.data is not None:
                self._places[buffer] = f.pointer(f.module.constant(buffer.data))
            elif buffer.length is not None:
                self._places[buffer] = f.stack("ptr")
            else:
                self._places[buffer] = f.stack(llvm_type(buffer.dtype), buffer.size)
        return self._places[buffer]

    def _call(self, call: Call) -> None:
        f = self._f
        arrays = (*call.inputs, *call.outputs)
        pointers = [self._point().access(array.load).first for array in arrays]
        kernel = library_kernel(f.module, call)
        if kernel is None:
            f.leave_on(f.call("i32", numpy_callback(f.module, call), self._run, *pointers))
        else:
            f.leave_on(f.call("i32", kernel.name, *pointers, self._scratch))
            self._scratch_sizes.append(kernel.scratch)

    def _branch(self, branch: Branch) -> None:
        f = self._f
        end = f.label()
        with f.when(self._evaluate(branch.condition)):
            self._emit_all(branch.if_true)
            f.jump(end)
        self._emit_all(branch.if_false)
        f.place(end)

    def _repeat(self, repeat: Repeat) -> None:
        f = self._f
        with f.forever() as end:
            f.jump_if(~self._evaluate(repeat.condition), end)
            self._emit_all(repeat.body)
            f.leave_on(f.call("i32", poll(f.module), self._run, work(repeat.body)))

    def _reset_tape(self, reset: ResetTape) -> None:
        f, source = self._f, reset.source
        if source is None:
            length = f.integer(0)
            f.clear(self._reserve(reset.tape, length), reset.tape.nbytes)
        else:
            assert source.length is not None
            length = f.load("i64", self._address(source.length))
            f.copy(
                self._reserve(reset.tape, length),
                self._address(source),
                (length + 1) * source.nbytes,
            )
        f.store(length, self._address(reset.length))

    def _extend_tape(self, extend: ExtendTape) -> None:
        f, size = self._f, extend.tape.nbytes
        slot, length = self._evaluate(extend.slot), f.load("i64", self._address(extend.length))
        with f.when(slot.compare("", "uge", length)):
            with f.when(slot.compare("", "ugt", _MAX_TAPE_BYTES // max(size, 1)), rarely=True):
                f.leave(FAILED)
            memory = self._reserve(extend.tape, slot + 1)
            skipped = slot - length if extend.overwritten else slot + 1 - length
            with f.when(skipped > 0, rarely=extend.overwritten):
                f.clear(memory.offset((length + 1) * size), skipped * size)
            f.store(slot + 1, self._address(extend.length))

    def _reserve(self, tape: Buffer, length: Value) -> Value:
        f, number = self._f, self._tapes.setdefault(tape, len(self._tapes))
        memory = f.call("ptr", reserve(f.module), self._run, number, (length + 1) * tape.nbytes)
        with f.when(memory.equals(0), rarely=True):
            f.leave(RAISED)
        f.store(memory, self._place(tape))
        return memory
