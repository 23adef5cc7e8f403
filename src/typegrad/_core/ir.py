"""The compiler's intermediate representation: closed blocks of primitive steps."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from typegrad._core.primitive import Primitive
from typegrad._core.tracing import DType, Params, Raw, Shape, Spec, Tracer, innermost_value


@dataclass(eq=False, slots=True)
class Var:
    """A value that is defined once. `name` is what the user called it, if anything."""

    shape: Shape
    dtype: DType
    tape: bool = False
    name: str | None = None

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def spec(self) -> Spec:
        return Spec(self.shape, self.dtype, self.tape)

    def fresh(self) -> Var:
        return Var(self.shape, self.dtype, self.tape, self.name)


Atom: TypeAlias = Any  # A Var, or a constant: a NumPy scalar, an array or an empty Tape.


@dataclass(eq=False, slots=True)
class Step:
    primitive: Primitive
    inputs: tuple[Atom, ...]
    params: Params
    outputs: tuple[Var, ...]

    @property
    def blocks(self) -> tuple[Block, ...]:
        """The bodies or branches nested in this step."""
        branches: tuple[Block, ...] = self.params.get("branches", ())
        return (self.params["body"],) if "body" in self.params else branches

    @property
    def may_raise(self) -> bool:
        return self.primitive.may_raise or any(block.may_raise for block in self.blocks)


@dataclass(eq=False, slots=True)
class Block:
    """Steps that read only the block's inputs, constants and earlier steps."""

    inputs: Sequence[Var]
    steps: Sequence[Step]
    outputs: Sequence[Atom]

    @property
    def may_raise(self) -> bool:
        return any(step.may_raise for step in self.steps)

    def walk(self) -> Iterator[Step]:
        """Every step, nested ones included."""
        for step in self.steps:
            yield step
            for block in step.blocks:
                yield from block.walk()

    def __str__(self) -> str:
        return "\n".join(_listing(self, {}))


def variables(atoms: Iterable[Atom]) -> list[Var]:
    return [atom for atom in atoms if isinstance(atom, Var)]


def variable_name(x: Raw) -> str | None:
    inner = innermost_value(x)
    return inner.name if isinstance(inner, Var) else None


def suggest_name(x: Raw, name: str | None) -> None:
    """Name the variable behind a staged value, unless it has a name."""
    inner = innermost_value(x)
    if isinstance(inner, Var) and inner.name is None:
        inner.name = name


def run_steps(steps: Iterable[Step], values: dict[Var, Raw]) -> None:
    """Apply steps to any engine values, adding their results to `values`."""
    for step in steps:
        args = [values[atom] if isinstance(atom, Var) else atom for atom in step.inputs]
        result = step.primitive(*args, **step.params)
        for var, value in zip(step.outputs, result if step.primitive.several_outputs else [result]):
            values[var] = value
            if var.name is not None and isinstance(value, Tracer):
                suggest_name(value, var.name)


def run_block(block: Block, args: Sequence[Raw]) -> list[Raw]:
    """Apply a block to any engine values: on arrays this evaluates it, on tracers it transforms."""
    values = dict(zip(block.inputs, args, strict=True))
    for var, arg in values.items():
        suggest_name(arg, var.name)
    run_steps(block.steps, values)
    return [values[atom] if isinstance(atom, Var) else atom for atom in block.outputs]


def prune_block(block: Block, outputs: Sequence[Atom]) -> tuple[Block, set[Var]]:
    """The block that computes only `outputs`, with all its inputs, and the variables it reads."""
    live = set(variables(outputs))
    steps = []
    for step in reversed(block.steps):
        if not live.isdisjoint(step.outputs) or step.may_raise:
            steps.append(step.primitive.prune(step, live))
            live.update(variables(steps[-1].inputs))
    return Block(block.inputs, steps[::-1], outputs), live


def _listing(block: Block, numbers: dict[Var, int]) -> Iterator[str]:
    def use(atom: Atom) -> str:
        if isinstance(atom, Var):
            return f"{atom.name or ''}%{numbers.setdefault(atom, len(numbers))}"
        return str(atom) if hasattr(atom, "item") and not atom.shape else f"<{describe(atom)}>"

    def describe(atom: Atom) -> str:
        tape = " tape" if getattr(atom, "tape", False) else ""
        return f"{atom.dtype}{list(atom.shape) or ''}{tape}"

    def define(defined: Iterable[Var]) -> str:
        return ", ".join(f"{use(var)}: {describe(var)}" for var in defined)

    yield f"block({define(block.inputs)}):"
    for step in block.steps:
        params = [f"{k}={v}" for k, v in step.params.items() if k not in ("body", "branches")]
        args = ", ".join([*map(use, step.inputs), *params])
        yield f"  {define(step.outputs)} = {step.primitive.name}({args})"
        for nested in step.blocks:
            yield from (f"    {line}" for line in _listing(nested, numbers))
    yield f"  return {', '.join(map(use, block.outputs))}"
