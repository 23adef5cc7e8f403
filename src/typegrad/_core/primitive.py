"""The kinds of primitive, and how a call of one finds the trace that serves it."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from typegrad._core.quiet import ENTRYWISE, IEEE
from typegrad._core.threads import LEAST_CHEAP, LEAST_VECTORISED, UFUNCS, in_pieces
from typegrad._core.tracing import (
    BOOL,
    FLOAT64,
    PRIMITIVES,
    DType,
    Params,
    Raw,
    Shape,
    Spec,
    Trace,
    Tracer,
    common_shape,
)


class _Staging(threading.local):
    trace: Trace | None = None


STAGING = _Staging()
# Stages that are open in any thread. While it is empty, no call need look at `STAGING`.
OPEN_STAGES: list[Trace] = []


class Unknown:
    """Stands for an operand in which a linear map is being transposed."""

    __slots__ = ("dtype", "shape")
    shape: Shape
    dtype: DType
    tape: ClassVar[bool] = False

    @classmethod
    def like(cls, x: Raw) -> Self:
        unknown = cls()
        unknown.shape, unknown.dtype = x.shape, x.dtype
        return unknown

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Only(NamedTuple):
    """A partial derivative that is `factor` where `selected`, and no dependence elsewhere."""

    selected: Raw
    factor: Raw = 1.0


class Multiple(NamedTuple):
    """A partial derivative that is `number * value`, kept apart to save a large array."""

    number: float
    value: Raw


class Unbatched(NamedTuple):
    """A result of a batching rule that is the same for every element."""

    value: Raw


class Divergent(Exception):
    """The elements of a batch need different control flow, so it cannot run on whole arrays."""


class Primitive:
    """An operation that the engine does not look into.

    A subclass gives `evaluate`, `infer`, `batch` and one derivative rule. Here that rule is
    `jvp`; `Elementwise`, `Linear` and `Product` have shorter ones. Every parameter is hashable.
    """

    partials: tuple[Callable[..., Raw] | None, ...] | None = None
    several_outputs: ClassVar[bool] = False
    # Whether the other operands of its `transpose` are factors, which zeros can stand in for.
    has_factors: ClassVar[bool] = False
    # Whether it is `Linear`, and all of its operands but the first are indices.
    takes_indices: ClassVar[bool] = False
    # Whether reverse mode may put off its `jvp`, and replay a transpose that it made earlier.
    replays: ClassVar[bool] = False
    may_raise = False  # Such a step is neither dropped when unused nor run speculatively.
    # The same values from other primitives. It takes the step's place in machine code, once
    # nothing will be differentiated any more, so its own derivative need not be right.
    formula: Callable[..., Raw] | None = None

    def __init__(self, name: str, *, register: bool = True) -> None:
        self.name = name
        if register:
            PRIMITIVES[name] = self

    def __repr__(self) -> str:
        return self.name

    def __call__(self, *args: Raw, **params: Any) -> Raw:
        return self.apply(args, params)

    def apply(self, args: Sequence[Raw], params: Params) -> Raw:
        """Hand the operation to the innermost trace among `args`, or else compute it."""
        trace = None
        for arg in args:
            if isinstance(arg, Tracer) and (trace is None or arg.trace.level > trace.level):
                trace = arg.trace
        if trace is None:
            return IEEE.copy().run(self.evaluate, *args, **params)
        if OPEN_STAGES:
            # Work on outer values belongs to the branch or loop body in which it was written.
            stage = STAGING.trace
            if stage is not None and stage.level > trace.level:
                trace = stage
        if trace.closed:
            raise trace.escaped()
        return trace.process(self, args, params)

    def evaluate(self, *args: Any, **params: Any) -> Raw:
        """Compute with NumPy. A result without axes is a NumPy scalar."""
        raise NotImplementedError

    def infer(self, *args: Any, **params: Any) -> Any:
        """The `Spec` of the result, or one per output, from the shapes and dtypes of `args`."""
        raise NotImplementedError

    def prepare(self, *args: Any, **params: Any) -> Sequence[Raw]:
        """The operands in the form that the IR requires."""
        return args

    def prune(self, step: Any, wanted: set[Any]) -> Any:
        """Its step, without inner steps that neither the wanted outputs nor its checks need."""
        return step

    def batch(self, *args: Any, **params: Any) -> Raw:
        """`batch(size, batched, *args)`: operands marked in `batched` have an extra first axis.

        Every output gets one, or is wrapped in `Unbatched`.
        """
        raise NotImplementedError

    def jvp(self, *args: Any, **params: Any) -> Raw:
        """`jvp(tangents, result, *args)`: the result's tangent, linear in `tangents`.

        The tangent of a constant is None. Reverse mode transposes what this rule does, so it
        may apply to tangents only `+`, `-`, scaling, `where` and primitives with a `transpose`.
        """
        raise NotImplementedError

    def transpose(self, *args: Any, **params: Any) -> Sequence[Raw]:
        """`transpose(cotangent, *args)`: a cotangent at the position of each `Unknown`."""
        raise NotImplementedError

    def spread(self, mask: Raw, source: int, target: int, /, *args: Any, **params: Any) -> Raw:
        """Which entries of operand `target` meet the marked ones of `source`; -1 is the result.

        The answer only has to broadcast to the target. By default, all meet all.
        """
        return PRIMITIVES["sum"](mask, axes=tuple(range(mask.ndim)))


class Linear(Primitive):
    """Moves and adds the entries of its floating-point operands, and is its own derivative.

    It also works on booleans, with "or" as the sum, which is how masks follow their values.
    """

    pads: ClassVar[bool] = False  # Some outputs may be reached by no input.
    drops: ClassVar[bool] = False  # Some inputs may reach no output.


class Product(Primitive):
    """Linear in each operand while the others are fixed."""

    has_factors = True


class Discrete(Primitive):
    """Has no derivative: its operands or its results are integers or booleans, or it gives none."""


class Elementwise(Primitive):
    """Works entry by entry, with NumPy's broadcasting.

    Each partial is `lambda result, *args, **params`, and gives a value, a Python float, an `Only`
    or a `Multiple`. None, as the partial or from it, says that the derivative ignores the argument.
    """

    partials: tuple[Callable[..., Raw] | None, ...]

    def __init__(
        self,
        name: str,
        function: Callable[..., Raw],
        *partials: Callable[..., Raw] | None,
        integers: bool = False,
        boolean: bool = False,
        least_shared: float | None = None,
        register: bool = True,
    ) -> None:
        super().__init__(name, register=register)
        self.evaluate = function  # type: ignore[method-assign]
        self.partials = partials
        self.integers = integers or boolean  # Whether it is defined on integers, too.
        self.boolean = boolean
        # The size of an operand from which the work is shared among threads.
        self.least_shared = least_shared or (
            LEAST_CHEAP if function in UFUNCS else LEAST_VECTORISED
        )

    def __call__(self, *args: Raw, **params: Any) -> Raw:
        if params or len(args) > 2:
            return self.apply(args, params)
        return self.unary(args[0]) if len(args) == 1 else self.binary(args[0], args[1])

    def unary(self, x: Raw) -> Raw:
        """`self(x)`, with less to look at on the way."""
        if type(x) is np.ndarray and x.size >= self.least_shared:
            return in_pieces(self.evaluate, x, least=self.least_shared)
        if not isinstance(x, Tracer):
            return ENTRYWISE.copy().run(self.evaluate, x)
        if OPEN_STAGES or x.trace.closed:
            return self.apply((x,), {})
        return ENTRYWISE.copy().run(x.trace.unary, self, x)

    def binary(self, a: Raw, b: Raw) -> Raw:
        """`self(a, b)`, with less to look at on the way."""
        if isinstance(b, Tracer):
            is_inner = isinstance(a, Tracer) and a.trace.level > b.trace.level
            trace = a.trace if is_inner else b.trace
        elif isinstance(a, Tracer):
            trace = a.trace
        elif (type(a) is np.ndarray and a.size >= self.least_shared) or (
            type(b) is np.ndarray and b.size >= self.least_shared
        ):
            return in_pieces(self.evaluate, a, b, least=self.least_shared)
        else:
            return ENTRYWISE.copy().run(self.evaluate, a, b)
        if OPEN_STAGES or trace.closed:
            return self.apply((a, b), {})
        return ENTRYWISE.copy().run(trace.binary, self, a, b)

    def infer(self, *args: Raw, **params: Any) -> Spec:
        shape = common_shape([arg.shape for arg in args])
        return Spec(shape, BOOL if self.boolean else args[-1].dtype)

    def prepare(self, *args: Raw, **params: Any) -> Sequence[Raw]:
        dtypes = {getattr(arg, "dtype", None) for arg in args}
        if len(dtypes) == 1 and None not in dtypes:
            dtype = args[0].dtype
        else:
            dtype = np.result_type(*(getattr(arg, "dtype", arg) for arg in args))
        if dtype.kind != "f" and not self.integers:
            dtype = FLOAT64
        return [as_dtype(arg, dtype) for arg in args]

    def batch(self, size: int, batched: Sequence[bool], *args: Raw, **params: Any) -> Raw:
        rank = max(getattr(arg, "ndim", 0) - mapped for arg, mapped in zip(args, batched))
        aligned = [
            PRIMITIVES["reshape"](arg, shape=(size, *(1,) * (rank + 1 - arg.ndim), *arg.shape[1:]))
            if mapped and arg.ndim <= rank
            else arg
            for arg, mapped in zip(args, batched)
        ]
        return self(*aligned, **params)


class Composite(Elementwise):
    """A `formula` with a derivative rule of its own, where the formula's would be worse.

    An operand whose partial is None may hand over a function of the others that is already
    known. `evaluate` is for where NumPy has a faster way than the formula.
    """

    def __init__(
        self,
        name: str,
        formula: Callable[..., Raw],
        *partials: Callable[..., Raw] | None,
        evaluate: Callable[..., Raw] | None = None,
    ) -> None:
        super().__init__(name, evaluate or formula, *partials)
        self.formula = formula


def as_dtype(x: Raw, dtype: DType) -> Raw:
    """`x`, which may be a Python number, in the given dtype."""
    own = getattr(x, "dtype", None)
    if own is None:
        return IEEE.copy().run(dtype.type, x)
    return x if own is dtype or own == dtype else PRIMITIVES["cast"](x, dtype=dtype)
