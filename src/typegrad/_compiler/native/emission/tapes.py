"""Emitting the growth of tapes. Only the common case is written out at each place."""

from __future__ import annotations

from typegrad._compiler.native.emission.evaluation import Point
from typegrad._compiler.native.expressions import Buffer
from typegrad._compiler.native.runtime import (
    RAISED,
    Function,
    Module,
    Operand,
    Value,
    buffer_field,
    reserve,
    shared,
)
from typegrad._compiler.native.statements import ExtendTape, ResetTape
from typegrad._compiler.status import FAILED

_MAX_BYTES = 1 << 60


class Tapes:
    """The tapes of a main function, each in a buffer of the run. Slot `i` is at place `i + 1`."""

    def __init__(self, run: Value) -> None:
        self._f, self._run = run.function, run
        self._numbers: dict[Buffer, int] = {}
        self._pointers: dict[Buffer, Value] = {}

    def __len__(self) -> int:
        return len(self._numbers)

    def address(self, tape: Buffer) -> Value:
        return self._f.load("ptr", self._pointers[tape])

    def reset(self, point: Point, reset: ResetTape) -> None:
        f, tape, source = self._f, reset.tape, reset.source
        if tape not in self._numbers:
            self._numbers[tape], self._pointers[tape] = len(self), f.stack("ptr")
        length = f.integer(0) if source is None else f.load("i64", point.address(source.slots))
        self._grow(tape, last=length, zeros=(0, 1))
        if source is not None:
            f.copy(self.address(tape), self.address(source), (length + 1) * tape.nbytes)
        f.store(length, point.address(tape.slots))

    def extend(self, point: Point, extend: ExtendTape) -> None:
        f, tape = self._f, extend.tape
        place, length = point.evaluate(extend.slot) + 1, f.load("i64", point.address(tape.slots))
        if extend.overwritten:
            capacity = buffer_field(self._run, self._numbers[tape], "capacity")
            is_unusual = place.differs(length + 1) | ((length + 2) * tape.nbytes > capacity)
        else:
            is_unusual = place.compare("", "ugt", length)
        with f.when(is_unusual, rarely=True):
            self._grow(tape, place, (length + 1, place if extend.overwritten else place + 1))
        f.store(f.intrinsic("smax", length, place), point.address(tape.slots))

    def _grow(self, tape: Buffer, last: Value, zeros: tuple[Operand, Operand]) -> None:
        f, number = self._f, self._numbers[tape]
        f.leave_on(f.call("i32", _grow(f.module), self._run, number, tape.nbytes, last, *zeros))
        f.store(buffer_field(self._run, number, "data"), self._pointers[tape])


@shared
def _grow(module: Module) -> str:
    """`i32 (ptr run, i64 number, size, last, start, stop)`, with places of `size` bytes.

    It makes room up to place `last`, and clears the places in `range(start, stop)`.
    """
    f = Function(module, "grow_tape", "i32", ["ptr", *["i64"] * 5], exported=True)
    run, number, size, last, start, stop = f.arguments
    with f.when(last.compare("", "ugt", f.integer(_MAX_BYTES) // (size + 1))):
        f.leave(FAILED)
    memory = f.call("ptr", reserve(module), run, number, (last + 1) * size)
    with f.when(memory.equals(0)):
        f.leave(RAISED)
    with f.when(start < stop):
        f.clear(memory.offset(start * size), (stop - start) * size)
    return f.finish(0)
