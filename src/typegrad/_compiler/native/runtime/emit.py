"""A builder of LLVM functions as text, with loops and branches as `with` blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from .module import Module, piece
from .values import Operand, Value, bits_of, element_of, lanes_of, literal, mangled, vector

# Without these, LLVM splits 512-bit vectors on processors that are tuned for 256 bits.
_ATTRIBUTES = 'nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'


class Variable:
    """A mutable local, which the optimiser turns into registers."""

    def __init__(self, initial: Value) -> None:
        self._function = initial.function
        self._type = initial.type
        self._slot = self._function.stack(initial.type)
        self.value = initial

    @property
    def value(self) -> Value:
        """The current value."""
        return self._function.load(self._type, self._slot)

    @value.setter
    def value(self, new: Value) -> None:
        self._function.store(new, self._slot)


class Function:
    """A function under construction. `finish` adds it to its module."""

    def __init__(
        self,
        module: Module,
        stem: str,
        returns: str,
        parameters: Sequence[str],
        *,
        inline: bool = False,
        exported: bool = False,
    ) -> None:
        """Start a function. A parameter is a type, and for pointers maybe `ptr noalias`."""
        self.module = module
        self._stem, self._is_exported = stem, exported
        self.returns = returns
        self.arguments = [
            Value(self, type.removesuffix(" noalias"), f"%a{i}")
            for i, type in enumerate(parameters)
        ]
        signature = ", ".join(f"{type} %a{i}" for i, type in enumerate(parameters))
        self._header = f"({signature}) {'alwaysinline ' if inline else ''}{_ATTRIBUTES} {{"
        self._allocas: list[str] = []
        self._lines: list[str] = []
        self._count = 0

    def finish(self, result: Operand | None = None) -> str:
        """Return `result`, add the function to the module and give its name."""
        self.leave(result)
        text = "\n".join([self._header, *self._allocas, *self._lines, "unreachable\n}"])
        if not self._is_exported:
            return _define(self.module, self._stem, self.returns, text)
        self.module.add(f"define {self.returns} @{self._stem}{text}")
        return f"@{self._stem}"

    def emit(self, instruction: str) -> None:
        """Append an instruction that has no result."""
        self._lines.append(instruction)

    def assign(self, type: str, instruction: str) -> Value:
        """Append an instruction and give its result."""
        self._count += 1
        name = f"%v{self._count}"
        self._lines.append(f"{name} = {instruction}")
        return Value(self, type, name)

    def constant(self, type: str, number: float) -> Value:
        """A constant, the same in every lane."""
        return Value(self, type, literal(type, number))

    def integer(self, number: Operand) -> Value:
        """A number as an `i64` constant; a value stays as it is."""
        return number if isinstance(number, Value) else self.constant("i64", number)

    def pointer(self, text: str) -> Value:
        """A global name or constant address as a value."""
        return Value(self, "ptr", text)

    def lane_numbers(self, lanes: int, element: str = "i64") -> Value:
        """The vector 0, 1, 2, ..."""
        numbers = ", ".join(f"{element} {lane}" for lane in range(lanes))
        return Value(self, vector(element, lanes), f"<{numbers}>" if lanes > 1 else "0")

    def first_lanes(self, count: Operand, lanes: int) -> Value | None:
        """The mask of the first `count` lanes, or None if that is known to be all of them."""
        if not isinstance(count, Value) and count >= lanes:
            return None
        return self.lane_numbers(lanes) < self.integer(count).splat(lanes)

    # Calls

    def call(self, returns: str, callee: str, *arguments: Operand) -> Value:
        """Call a function by its name or address. Plain numbers are passed as `i64`."""
        listed = ", ".join(str(self.integer(argument)) for argument in arguments)
        if returns != "void":
            return self.assign(returns, f"call {returns} {callee}({listed})")
        self.emit(f"call void {callee}({listed})")
        return Value(self, "void", "")

    def external(self, returns: str, name: str, *arguments: Operand) -> Value:
        """Declare and call an intrinsic or a function of the C library."""
        types = ", ".join(self.integer(argument).type for argument in arguments)
        self.module.add(f"declare {returns} @{name}({types})")
        return self.call(returns, f"@{name}", *arguments)

    def intrinsic(self, name: str, first: Value, *others: Operand) -> Value:
        """Call an intrinsic whose operands and result have one type, such as `fmuladd`."""
        operands = [first.like(other) for other in others]
        return self.external(first.type, f"llvm.{name}.{mangled(first.type)}", first, *operands)

    def any(self, mask: Value) -> Value:
        """Whether any lane of a mask is set."""
        if mask.lanes == 1:
            return mask
        return self.external("i1", f"llvm.vector.reduce.or.{mangled(mask.type)}", mask)

    def total(self, lanes: Value, add: Callable[[Value, Value], Value] = Value.__add__) -> Value:
        """The sum of a vector's lanes, taken as a tree. `add` may be any associative operation."""
        while lanes.lanes > 2:
            order = list(range(lanes.lanes))
            half = len(order) // 2
            lanes = add(lanes.shuffle(order[:half]), lanes.shuffle(order[half:]))
        return add(lanes.lane(0), lanes.lane(1)) if lanes.lanes == 2 else lanes

    # Memory

    def stack(self, type: str, count: int = 1) -> Value:
        """Room on the stack for `count` values."""
        name = f"%s{len(self._allocas)}"
        self._allocas.append(f"{name} = alloca {type if count == 1 else f'[{count} x {type}]'}")
        return self.pointer(name)

    def variable(self, initial: Value) -> Variable:
        """A mutable local."""
        return Variable(initial)

    def load(self, type: str, source: Value, mask: Value | None = None) -> Value:
        """Read consecutive elements. Lanes outside `mask` touch no memory and are zero."""
        if mask is None:
            return self.assign(type, f"load {type}, {source}, align {_alignment(type)}")
        name = f"llvm.masked.load.{mangled(type)}.p0"
        alignment = self.constant("i32", _alignment(type))
        return self.external(type, name, source, alignment, mask, self.constant(type, 0))

    def store(self, value: Value, target: Value, mask: Value | None = None) -> None:
        """Write consecutive elements, leaving the lanes outside `mask` alone."""
        if mask is None:
            self.emit(f"store {value}, {target}, align {_alignment(value.type)}")
            return
        alignment = self.constant("i32", _alignment(value.type))
        name = f"llvm.masked.store.{mangled(value.type)}.p0"
        self.external("void", name, value, target, alignment, mask)

    def gather(self, type: str, source: Value, offsets: Value, mask: Value | None = None) -> Value:
        """Read each lane from its own element offset. Lanes outside `mask` are zero."""
        lanes = lanes_of(type)
        if lanes == 1:
            return self.load(type, source.offset(offsets, type))
        where = f"getelementptr {element_of(type)}, {source}, {offsets}"
        return self.external(
            type,
            f"llvm.masked.gather.{mangled(type)}.v{lanes}p0",
            self.assign(vector("ptr", lanes), where),
            self.constant("i32", _alignment(type)),
            self.constant(vector("i1", lanes), 1) if mask is None else mask,
            self.constant(type, 0),
        )

    def copy(self, target: Value, source: Value, size: Operand) -> None:
        """Copy `size` bytes between regions that do not overlap."""
        self.external("void", "llvm.memcpy.p0.p0.i64", target, source, size, self.constant("i1", 0))

    def clear(self, target: Value, size: Operand) -> None:
        """Set `size` bytes to zero."""
        zero, volatile = self.constant("i8", 0), self.constant("i1", 0)
        self.external("void", "llvm.memset.p0.i64", target, zero, size, volatile)

    def pack(self, values: Sequence[Value]) -> Value:
        """A record on the stack with one machine word for each scalar."""
        record = self.stack("i64", max(len(values), 1))
        for position, value in enumerate(values):
            self.store(value, record.offset(position, "i64"))
        return record

    def unpack(self, record: Value, types: Sequence[str]) -> list[Value]:
        """The scalars of a record that `pack` made."""
        return [self.load(type, record.offset(i, "i64")) for i, type in enumerate(types)]

    # Control flow

    def label(self) -> str:
        """The name of a block that is yet to be placed."""
        self._count += 1
        return f"b{self._count}"

    def place(self, label: str) -> None:
        """Fall through into the block `label`."""
        self.emit(f"br label %{label}\n{label}:")

    def jump(self, label: str) -> None:
        """Go to `label`. What follows, up to the next block, is unreachable."""
        self.emit(f"br label %{label}\n{self.label()}:")

    def jump_if(self, condition: Value, label: str) -> None:
        """Go to `label` if the condition holds, and on otherwise."""
        onward = self.label()
        self.emit(f"br {condition}, label %{label}, label %{onward}\n{onward}:")

    def leave(self, result: Operand | None = None) -> None:
        """Return from the function."""
        if result is not None and not isinstance(result, Value):
            result = self.constant(self.returns, result)
        self.emit(f"ret {'void' if result is None else result}\n{self.label()}:")

    def leave_on(self, status: Value) -> None:
        """Return a status unless it is zero."""
        with self.when(status.differs(0), rarely=True):
            self.leave(status)

    @contextmanager
    def when(self, condition: Value, *, rarely: bool = False) -> Iterator[None]:
        """Run the block if the condition holds."""
        body, end = self.label(), self.label()
        weights = ', !prof !{!"branch_weights", i32 1, i32 2000}' if rarely else ""
        self.emit(f"br {condition}, label %{body}, label %{end}{weights}\n{body}:")
        yield
        self.place(end)

    @contextmanager
    def forever(self) -> Iterator[str]:
        """Repeat the block until it jumps to the label that this yields."""
        start, end = self.label(), self.label()
        self.place(start)
        yield end
        self.emit(f"br label %{start}\n{end}:")

    @contextmanager
    def loop(self, stop: Operand, start: Operand = 0, step: Operand = 1) -> Iterator[Value]:
        """Run the block for each `i64` of `range(start, stop, step)`, with a positive step."""
        first = self.integer(start)
        known = [bound for bound in (start, stop, step) if isinstance(bound, int)]
        trips = len(range(*known)) if len(known) == 3 else None
        if trips == 1:
            yield first
            return
        before, body, latch, end = (self.label() for _ in range(4))
        if not trips:
            self.jump_if(first >= stop, end)
        self.place(before)
        self.place(body)
        index = self.assign("i64", f"phi i64 [{first.text}, %{before}], [%{body}.next, %{latch}]")
        yield index
        self.place(latch)
        self.emit(f"%{body}.next = add nsw {index}, {self.integer(step).text}")
        self.jump_if(Value(self, "i64", f"%{body}.next") < stop, body)
        self.place(end)


@piece
def _define(module: Module, stem: str, returns: str, text: str) -> str:
    """Equal functions get one name, and are compiled once."""
    name = module.fresh(stem)
    module.add(f"define internal {returns} {name}{text}")
    return name


def _alignment(type: str) -> int:
    return max(bits_of(type) // 8, 1)
