"""Traces, which give primitives a meaning, and tracers, the values that belong to them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from typegrad.errors import DifferentiationError

if TYPE_CHECKING:
    from typegrad._core.primitive import Elementwise, Primitive

# What the engine computes with: a NumPy array or scalar, a tape or a tracer. None is ever
# mutated. Elementwise primitives also take Python numbers, which adopt the other side's dtype.
Raw: TypeAlias = Any
Shape: TypeAlias = tuple[int, ...]
DType: TypeAlias = np.dtype[Any]
Params: TypeAlias = dict[str, Any]

FLOAT64: DType = np.dtype(np.float64)
FLOAT32: DType = np.dtype(np.float32)
INT: DType = np.dtype(np.int64)
BOOL: DType = np.dtype(np.bool_)

PRIMITIVES: dict[str, Any] = {}

_levels = itertools.count()


class Spec(NamedTuple):
    """What is known of a value without its contents. For a tape, it describes one slot."""

    shape: Shape
    dtype: DType
    tape: bool = False

    @property
    def ndim(self) -> int:
        return len(self.shape)


class Tape:
    """An unbounded list of zeros, some of whose slots were added to."""

    __slots__ = ("dtype", "shape", "slots")
    tape = True

    def __init__(self, shape: Shape, dtype: DType, slots: dict[int, Raw] | None = None) -> None:
        self.shape = shape
        self.dtype = dtype
        self.slots = slots or {}


class Trace:
    """One run of a transform. Its level is its tag: unique, and above all earlier ones."""

    differentiates: ClassVar[bool] = False

    def __init__(self, name: str) -> None:
        self.name = name
        self.level = next(_levels)
        self.closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.closed = True

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        """Apply a primitive to arguments among which this trace's tracers are the innermost."""
        raise NotImplementedError

    def unary(self, primitive: Elementwise, x: Raw) -> Raw:
        """A shorter `process` for the commonest operations. Like `binary`, it is run quietly."""
        return self.process(primitive, (x,), {})

    def binary(self, primitive: Elementwise, a: Raw, b: Raw) -> Raw:
        return self.process(primitive, (a, b), {})

    def concrete(self, tracer: Tracer) -> Raw:
        """Give the contents of a tracer, for Python code that has to branch on them."""
        raise NotImplementedError

    def escaped(self) -> DifferentiationError:
        return DifferentiationError(
            f"this value was kept from {self.name}, which has finished, so it can no longer be "
            "computed with; return it from the function, or keep tg.stop_gradient(value)"
        )


def _operator(name: str, *, reflected: bool = False) -> Callable[[Tracer, Raw], Raw]:
    if reflected:
        return lambda self, other: PRIMITIVES[name].binary(other, self)
    return lambda self, other: PRIMITIVES[name].binary(self, other)


class Tracer:
    """A value as one trace sees it. Its operators let one rule serve arrays and tracers."""

    __slots__ = ("dtype", "shape", "trace", "value")
    __array_ufunc__ = None  # Makes `array * tracer` defer to the tracer.

    def __init__(self, trace: Trace, value: Raw) -> None:
        self.trace = trace
        self.value = value
        self.shape: Shape = value.shape
        self.dtype: DType = value.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __bool__(self) -> bool:
        return bool(concrete(self))

    def __neg__(self) -> Raw:
        return PRIMITIVES["negative"].unary(self)

    def __invert__(self) -> Raw:
        return PRIMITIVES["logical_not"](self)

    def __matmul__(self, other: Raw) -> Raw:
        return PRIMITIVES["matmul"](self, other)

    def __rmatmul__(self, other: Raw) -> Raw:
        return PRIMITIVES["matmul"](other, self)

    __add__ = _operator("add")
    __radd__ = _operator("add", reflected=True)
    __sub__ = _operator("subtract")
    __rsub__ = _operator("subtract", reflected=True)
    __mul__ = _operator("multiply")
    __rmul__ = _operator("multiply", reflected=True)
    __truediv__ = _operator("divide")
    __rtruediv__ = _operator("divide", reflected=True)
    __and__ = __rand__ = _operator("logical_and")
    __or__ = __ror__ = _operator("logical_or")
    __lt__ = _operator("less")
    __gt__ = _operator("less", reflected=True)
    __le__ = _operator("less_equal")
    __ge__ = _operator("less_equal", reflected=True)


def concrete(x: Raw) -> Raw:
    """The NumPy value of `x`. Under `vmap` this splits the batch; under `jit` it adds a guard."""
    while isinstance(x, Tracer):
        x = x.trace.concrete(x)
    return x


def innermost_value(x: Raw) -> Raw:
    """What lies under all of the tracers around `x`."""
    while isinstance(x, Tracer):
        x = x.value
    return x


def is_tape(x: Raw) -> bool:
    return type(x) is not np.ndarray and getattr(innermost_value(x), "tape", False)


def spec_of(x: Raw) -> Spec:
    return Spec(x.shape, x.dtype, is_tape(x))


def common_shape(shapes: Sequence[Shape]) -> Shape:
    """What shapes that are known to fit broadcast to. NumPy's function is ten times slower."""
    common: Shape = ()
    for shape in shapes:
        if shape != common:
            short, common = (shape, common) if len(shape) < len(common) else (common, shape)
            if short:
                lead = len(common) - len(short)
                common = (
                    *common[:lead],
                    *[m if n == 1 else n for n, m in zip(common[lead:], short)],
                )
    return common


def filled(shape: Shape, dtype: DType, value: Raw) -> Raw:
    """An array of one repeated value, which takes no memory."""
    scalar = value if type(value) is dtype.type else dtype.type(value)
    if not shape:
        return scalar
    return np.ndarray(shape, dtype, scalar, 0, (0,) * len(shape))


def distinct_part(x: Raw) -> Raw:
    """An array without the repeats that broadcasting gave it: a scalar, if all entries are one."""
    core = x[tuple([slice(None if stride else 1) for stride in x.strides])]
    return core.flat[0] if core.size == 1 else core


def zeros(like: Raw) -> Raw:
    """Zeros in the shape and dtype of a value or spec."""
    return Tape(like.shape, like.dtype) if is_tape(like) else filled(like.shape, like.dtype, 0)


@functools.cache
def _one(dtype: DType) -> Raw:
    return dtype.type(1)  # This takes as long as an operation.


def ones(like: Raw) -> Raw:
    return filled(like.shape, like.dtype, _one(like.dtype))
