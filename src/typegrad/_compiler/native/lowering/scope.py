"""The state of lowering one block: what each variable is, and when it is put into memory."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from typegrad._compiler.native import views
from typegrad._compiler.native.costs import arithmetic_cost, is_tiny, preferred_order
from typegrad._compiler.native.expressions import (
    Buffer,
    Constant,
    Expression,
    Lazy,
    Load,
    Position,
    allocate,
    filled,
    loads,
    nodes,
    positions,
    row_major,
)
from typegrad._compiler.native.lowering.constants import constant_array
from typegrad._compiler.native.statements import ResetTape, Statement, Store
from typegrad._core.ir import Atom, Block, Step, Var
from typegrad._core.tracing import INT, DType, Shape, Tape

Rule: TypeAlias = Callable[["Scope", Step], Sequence[Lazy]]

MAX_NODES = 64  # A longer formula is stored, which keeps lowering linear in the number of steps.
_READS_WORTH_A_COPY = 8
_CACHED_SIZE = 1 << 15
# The arithmetic that is repeated for each reader to save a pass over memory.
_RECOMPUTED_COST_CACHED = 2
_RECOMPUTED_COST_LARGE = 12


def _is_tape(array: Lazy) -> bool:
    """Whether this stands for a whole tape, and not for one of its slots."""
    load = array.expression
    return isinstance(load, Load) and load.buffer.is_tape and load.shift is None


def new_tape(shape: Shape, dtype: DType) -> Lazy:
    """A tape with slots of this shape, to be initialised by `ResetTape`."""
    slot = allocate(shape, dtype)
    slot.load.buffer.length = Buffer(1, INT)
    return slot


class Scope:
    """The live variables of a block, and the statements made so far.

    A block may overwrite the buffers that it owns: those it made, and those it was given.
    """

    def __init__(
        self, block: Block, lower_step: Rule, constants: dict[int, Lazy], owned: Iterable[Buffer]
    ) -> None:
        self.block = block
        self.statements: list[Statement] = []
        self.owned = set(owned)
        self.orders: dict[Var, Shape] = {}  # Layouts that spare a copy later.
        self._lower_step = lower_step
        self._constants = constants
        self._values: dict[Var, Lazy] = {}
        self._readers: defaultdict[Buffer, dict[Var, None]] = defaultdict(dict)
        self._uses_left = Counter(
            atom
            for atoms in (block.outputs, *(step.inputs for step in block.steps))
            for atom in atoms
            if isinstance(atom, Var)
        )

    def nested(self, block: Block, owned: Iterable[Lazy]) -> Scope:
        buffers = [array.load.buffer for array in owned]
        return Scope(block, self._lower_step, self._constants, buffers)

    def run(self, inputs: Sequence[Lazy]) -> list[Lazy]:
        """Lower the steps of the block and give its outputs."""
        for var, array in zip(self.block.inputs, inputs, strict=True):
            self._define(var, array)
        for step in self.block.steps:
            results = self._lower_step(self, step)
            for atom in step.inputs:
                self._release(atom)
            for var, array in zip(step.outputs, results, strict=True):
                self._define(var, array)
        return [self.read(atom) for atom in self.block.outputs]

    def read(self, atom: Atom) -> Lazy:
        """The value of an atom, in whatever form it has."""
        if isinstance(atom, Var):
            return self._values[atom]
        if isinstance(atom, Tape):
            tape = self._own(new_tape(atom.shape, atom.dtype))
            self.emit(ResetTape(tape.load.buffer, None))
            return tape
        if atom.ndim == 0:
            return Lazy((), Constant(atom[()], atom.dtype))
        if id(atom) not in self._constants:
            self._constants[id(atom)] = constant_array(atom)
        return self._constants[id(atom)]

    def view(self, atom: Atom) -> Lazy:
        """The value of an atom as a view of memory."""
        array = self.read(atom)
        return array if array.is_view else self._remember(atom, self.copy(array))

    def cheap(self, atom: Atom) -> Lazy:
        """The value of an atom in a form that costs nothing to read again and again."""
        array = self.read(atom)
        return array if isinstance(array.expression, Constant | Position) else self.view(atom)

    def repeated(self, atom: Atom, times: int) -> Lazy:
        """`cheap`, for a value that is read `times` over: in a layout that suits vectors."""
        array = self.read(atom)
        if times < _READS_WORTH_A_COPY or is_tiny(array.shape) or not loads(array.expression):
            return self.cheap(atom)
        order = preferred_order(array.shape, Constant(0, array.dtype))
        innermost = next(axis for axis in reversed(order) if array.shape[axis] > 1)
        if array.is_view and abs(array.load.position.strides[innermost]) <= 1:
            return array
        return self._remember(atom, self.copy(array, order))

    def dense(self, atom: Atom) -> Lazy:
        """The value of an atom as a row-major view without gaps."""
        array = self.read(atom)
        if array.is_row_major:
            return array
        return self._remember(atom, self.copy(array, row_major(array.shape)))

    def claim(self, atom: Atom, *, by_rows: bool = False) -> Lazy:
        """The value of an atom in a buffer that the current step may overwrite.

        That is the atom's own buffer if this is its last use. Other values that still read the
        buffer are stored first, so a step reads its other operands after its claims. `by_rows`
        asks that a copy, if one is needed, be row-major.
        """
        array = self.read(atom)
        is_last_use = isinstance(atom, Tape) or (
            isinstance(atom, Var) and self._uses_left[atom] == 1
        )
        if not (is_last_use and array.is_whole and array.load.buffer in self.owned):
            return self.copy(array, row_major(array.shape) if by_rows else None)
        buffer = array.load.buffer
        for var in self._readers.pop(buffer, ()):
            if var is not atom and var in self._values and _reads(self._values[var], buffer):
                self._remember(var, self.copy(self._values[var]))
        return array

    def allocate(self, shape: Shape, dtype: DType, order: Shape | None = None) -> Lazy:
        return self._own(allocate(shape, dtype, order))

    def allocate_like(self, array: Lazy, order: Shape | None = None) -> Lazy:
        """A new array, or tape, with its axes in `order` or else as suits `array`."""
        if _is_tape(array):
            return self._own(new_tape(array.shape, array.dtype))
        order = order or preferred_order(array.shape, array.expression)
        return self.allocate(array.shape, array.dtype, order)

    def copy(self, array: Lazy, order: Shape | None = None) -> Lazy:
        """The same values in a new buffer."""
        target = self.allocate_like(array, order)
        self.write(target, array)
        return target

    def scalar(self, expression: Expression) -> Load:
        """A number that is computed now and read later."""
        return self.copy(Lazy((), expression)).load

    def write(self, target: Lazy, array: Lazy) -> None:
        if _is_tape(target):
            self.emit(ResetTape(target.load.buffer, array.load.buffer))
        else:
            self.emit(Store(shape=target.shape, target=target.load, value=array.expression))

    def assign(self, targets: Sequence[Lazy], arrays: Sequence[Lazy]) -> None:
        """Write all arrays to their targets as if at once, though they may read those targets."""
        pending = list(arrays)
        readers: defaultdict[Buffer, set[int]] = defaultdict(set)
        for number, array in enumerate(pending):
            for load in loads(array.expression):
                readers[load.buffer].add(number)
        for number, target in enumerate(targets):
            place, value = target.load, pending[number].expression
            if isinstance(value, Load) and value == place:
                continue
            # The value itself may read its target, but only the element that it replaces.
            if all(load == place for load in loads(value) if load.buffer is place.buffer):
                readers[place.buffer].discard(number)
            for other in sorted(readers[place.buffer]):
                if other >= number and _reads(pending[other], place.buffer):
                    pending[other] = self.copy(pending[other])
            self.write(target, pending[number])

    def emit(self, statement: Statement) -> None:
        if not (isinstance(statement, Store) and statement.size == 0):
            self.statements.append(statement)

    def _own(self, array: Lazy) -> Lazy:
        self.owned.add(array.load.buffer)
        return array

    def _define(self, var: Var, array: Lazy) -> None:
        uses = self._uses_left[var]
        if not uses:
            return
        if array.size == 0 and not var.tape:
            array = filled(array.shape, 0, array.dtype)
        elif not (array.is_view or isinstance(array.expression, Constant | Position)):
            if _repeated_axes(array):
                array = self._store_without_repeats(array)
            elif _is_worth_storing(array, uses):
                array = self.copy(array, self.orders.get(var))
        self._remember(var, array)

    def _store_without_repeats(self, array: Lazy) -> Lazy:
        repeated = _repeated_axes(array)
        ranges = [range(1 if axis in repeated else n) for axis, n in enumerate(array.shape)]
        return views.broadcast(self.copy(views.window(array, ranges)), array.shape)

    def _remember(self, atom: Atom, array: Lazy) -> Lazy:
        if isinstance(atom, Var):
            self._values[atom] = array
            for load in loads(array.expression):
                self._readers[load.buffer][atom] = None
        return array

    def _release(self, atom: Atom) -> None:
        if isinstance(atom, Var):
            self._uses_left[atom] -= 1
            if not self._uses_left[atom]:
                del self._values[atom]


def _reads(array: Lazy, buffer: Buffer) -> bool:
    return any(load.buffer is buffer for load in loads(array.expression))


def _repeated_axes(array: Lazy) -> list[int]:
    """The axes along which a formula gives one value over and over."""
    if array.size == 1:
        return []
    columns = list(zip(*(position.strides for position in positions(array.expression))))
    return [
        axis for axis, n in enumerate(array.shape) if n > 1 and not (columns and any(columns[axis]))
    ]


def _is_worth_storing(array: Lazy, uses: int) -> bool:
    """Whether to store a formula, in place of computing it again for each of its readers."""
    parts = nodes(array.expression)
    if uses == 1:
        return len(parts) > MAX_NODES
    if is_tiny(array.shape) or len(parts) > MAX_NODES // 2:
        return True
    accesses = [node for node in parts if isinstance(node, Load)]
    if any(not Lazy(array.shape, load).is_view for load in accesses):
        return True
    streams = {load.buffer for load in accesses if 2 * load.buffer.size > array.size}
    limit = _RECOMPUTED_COST_CACHED if array.size <= _CACHED_SIZE else _RECOMPUTED_COST_LARGE
    return len(streams) > 2 or arithmetic_cost(parts) > limit
