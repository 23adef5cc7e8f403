"""The trace that writes primitives down as IR in place of computing them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar, cast

import numpy as np

from typegrad._core.ir import Atom, Block, Step, Var, run_steps, variable_name, variables
from typegrad._core.primitive import OPEN_STAGES, STAGING, Primitive
from typegrad._core.tracing import (
    BOOL,
    PRIMITIVES,
    Params,
    Raw,
    Spec,
    Trace,
    Tracer,
    distinct_part,
    spec_of,
)

T = TypeVar("T")


class NeedsValue(BaseException):
    """Python needs the contents of a value that exists only inside a staged block.

    It is no `Exception`, so that users' handlers let it through.
    """


class Frontend(Protocol):
    """How library code reaches users' functions and objects while they are being compiled."""

    def call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any], /) -> Any: ...

    def adopt(self, outside: Any, /) -> Any: ...

    def look_up(self, question: Callable[[Any], Any], subject: Any, /) -> Any: ...

    def known(self, tracer: Tracer, /) -> Raw | None:
        """The contents of a tracer, if the front end can guard them before the code runs."""


class Traced(NamedTuple):
    """A block, and the outer values that its last inputs stand for."""

    block: Block
    captured: list[Raw]


class Stage(Trace):
    """Collects the steps of one block. It can be entered again and again until `finish`.

    With `careful`, derivatives carry masks for untouched entries; without, they check for NaN.
    """

    def __init__(self, *, careful: bool = False, frontend: Frontend | None = None) -> None:
        super().__init__("a compilation")
        self.careful = careful
        self.frontend = frontend
        self.is_nested = False
        self.inputs: list[Var] = []
        self.steps: list[Step] = []
        self.captured: dict[Tracer, Var] = {}
        # What stands here for the tracers of a forward pass, when this block reverses it.
        self.restored: dict[Tracer, Raw] = {}
        self._known: dict[Var, Raw] = {}
        self._outer: list[Trace | None] = []

    @staticmethod
    def nested() -> Stage:
        """A stage for a branch or loop body of the current one."""
        outer = current_stage() or Stage(careful=True)
        stage = Stage(careful=outer.careful, frontend=outer.frontend)
        stage.is_nested = True
        return stage

    def __enter__(self) -> Self:
        self._outer.append(STAGING.trace)
        OPEN_STAGES.append(self)
        STAGING.trace = self
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        STAGING.trace = self._outer.pop()
        OPEN_STAGES.remove(self)

    def input(self, spec: Spec, value: Raw = None, name: str | None = None) -> Tracer:
        """Add an input. `value` is what it holds in this call, which guards are made from."""
        var = Var(*spec, name=name)
        self.inputs.append(var)
        if value is not None:
            self._known[var] = value
        return Tracer(self, var)

    def finish(self, outputs: Sequence[Raw]) -> Traced:
        atoms = [self.atom(output) for output in outputs]
        self.closed = True
        block = Block([*self.inputs, *self.captured.values()], self.steps, atoms)
        return Traced(block, list(self.captured))

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        return self.emit(primitive, primitive.prepare(*args, **params), params)

    def emit(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        inputs = tuple(map(self.atom, args))
        specs = primitive.infer(*inputs, **params)
        outputs = tuple(Var(*spec) for spec in (specs if primitive.several_outputs else [specs]))
        self.steps.append(Step(primitive, inputs, params, outputs))
        tracers = [Tracer(self, var) for var in outputs]
        return tracers if primitive.several_outputs else tracers[0]

    def atom(self, x: Raw) -> Atom:
        if isinstance(x, Tracer):
            return x.value if x.trace is self else self._capture(x)
        if not isinstance(x, np.ndarray):
            return x
        if x.size > 1 and 0 in x.strides:
            core = distinct_part(x)
            if core.size < x.size:
                return self.emit(PRIMITIVES["broadcast_to"], [core], {"shape": x.shape}).value
        return x if x.ndim else x[()]

    def _capture(self, tracer: Tracer) -> Atom:
        if tracer in self.restored:
            return self.atom(self.restored[tracer])
        if not self.is_nested:
            if tracer.trace.closed:
                raise tracer.trace.escaped()
            raise NeedsValue(f"it uses a value of {tracer.trace.name}")
        if tracer not in self.captured:
            self.captured[tracer] = Var(*spec_of(tracer), name=variable_name(tracer))
        return self.captured[tracer]

    def concrete(self, tracer: Tracer) -> Raw:
        if self.closed:
            raise self.escaped()
        if self.frontend is not None and (known := self.frontend.known(tracer)) is not None:
            return known
        if self.is_nested:
            raise NeedsValue("Python needs a value that is known only at run time")
        value = self.evaluate(tracer.value)
        with self:
            if tracer.dtype == BOOL and not tracer.shape:
                same = tracer if value else ~tracer
            else:
                differs = PRIMITIVES["not_equal"](tracer, value)
                if np.isnan(value).any():
                    differs &= ~(PRIMITIVES["isnan"](tracer) & np.isnan(value))
                same = ~PRIMITIVES["sum"](differs, axes=tuple(range(tracer.ndim)))
            PRIMITIVES["guard"](same)
        return value

    def evaluate(self, var: Var) -> Raw:
        """What a variable holds in this call. Only the steps that lead to it are run."""
        missing = {var} - self._known.keys()
        needed = []
        for step in reversed(self.steps):
            if not missing:
                break
            if not missing.isdisjoint(step.outputs):
                needed.append(step)
                missing.difference_update(step.outputs)
                missing.update(v for v in variables(step.inputs) if v not in self._known)
        if missing:
            raise NeedsValue("Python needs the value of an input that was not given")
        with unstaged():
            run_steps(reversed(needed), self._known)
        return self._known[var]


def current_stage() -> Stage | None:
    return cast(Stage | None, STAGING.trace) if OPEN_STAGES else None


def call_staged(primitive: Primitive, *args: Raw, **params: Any) -> Raw:
    """Call a primitive that is staged even on constants: it loops, raises or fills a tape."""
    stage = current_stage()
    if stage is None or any(isinstance(arg, Tracer) for arg in args):
        return Primitive.apply(primitive, args, params)
    return stage.process(primitive, args, params)


@contextlib.contextmanager
def unstaged() -> Iterator[None]:
    """Compute as if no compilation were under way in this thread."""
    stage, STAGING.trace = STAGING.trace, None
    try:
        yield
    finally:
        STAGING.trace = stage


def invoke(function: Callable[..., T], /, *args: Any, **keywords: Any) -> T:
    """Call a user's function: directly, or through the front end that is compiling it."""
    stage = current_stage() if OPEN_STAGES else None
    if stage is None or stage.frontend is None:
        return function(*args, **keywords)
    return cast(T, stage.frontend.call(function, args, keywords))


def look_up(question: Callable[[Any], T], subject: Any) -> T:
    """Read a part of a user's object, which `jit` then reads again at each call."""
    stage = current_stage()
    if stage is None or stage.frontend is None:
        return question(subject)
    return cast(T, stage.frontend.look_up(question, subject))


def adopt(outside: T) -> T:
    """Read a user's object that was not passed as an argument, so that `jit` can guard it."""
    stage = current_stage()
    if stage is None or stage.frontend is None:
        return outside
    return cast(T, stage.frontend.adopt(outside))
