"""What every typed value can do: hold an engine value, be read out, printed and pickled."""

from __future__ import annotations

import math
import sys
from types import GenericAlias
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from typegrad._core.tracing import DType, Raw, Shape, Tracer, concrete
from typegrad._ops.elementwise import read
from typegrad.errors import KindError

Kind: TypeAlias = Any  # One of the classes in `kinds`, whose static face is a stub.

_REFLECTED = {
    "add": "__radd__",
    "subtract": "__rsub__",
    "multiply": "__rmul__",
    "divide": "__rtruediv__",
    "floor_divide": "__rfloordiv__",
    "remainder": "__rmod__",
    "power": "__rpow__",
    "less": "__gt__",
    "less_equal": "__ge__",
    "greater": "__lt__",
    "greater_equal": "__le__",
    "equal": "__eq__",
    "not_equal": "__ne__",
    "bitwise_and": "__rand__",
    "bitwise_or": "__ror__",
    "matmul": "__rmatmul__",
}


class Value:
    """The run-time base of all kinds."""

    __slots__ = ("__weakref__", "_raw")
    _raw: Raw
    _short: ClassVar[str]  # The name in messages and in `repr`.

    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    __pandas_priority__ = 5000  # Makes `series * value` reach our operators, which refuse it.

    @property
    def shape(self) -> Shape:
        """The length of each axis."""
        shape: Shape = self._raw.shape
        return shape

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        dtype: DType = self._raw.dtype
        return dtype

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._raw.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._raw.shape)

    def numpy(self) -> Any:
        """A writable copy. Raises on a value that is being differentiated."""
        return np.array(concrete(released(self._raw)), order="C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return self.numpy().astype(dtype or self.dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, **options: Any) -> Any:
        name, first = ufunc.__name__, args[0]
        if (
            name in _REFLECTED
            and method == "__call__"
            and isinstance(first, np.generic | np.ndarray)
        ):
            # This is how NumPy hands over `np.float64(2) * x`, and `array * x`, which is refused.
            reflected = getattr(self, _REFLECTED[name], None)
            if reflected and args[1] is self and (first.ndim or not options):
                return reflected(first if first.ndim else np.asarray(first)[()])
        raise KindError(
            f"{'np.' * hasattr(np, name)}{name} does not take a {self._short}; use {_ours(name)}, "
            "or x.numpy() to leave typegrad"
        )

    def __array_function__(self, function: Any, types: Any, args: Any, keywords: Any) -> Any:
        def plain(x: Any) -> Any:
            if type(x) in (list, tuple):
                return type(x)(map(plain, x))
            return x.numpy() if isinstance(x, Value) else x

        return function(*plain(args), **{name: plain(x) for name, x in keywords.items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.numpy(),)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __setitem__(self, key: object, value: object) -> None:
        raise KindError(f"a {self._short} is immutable; write x = x.at[i].set(value)")

    def __repr__(self) -> str:
        contents, tags = _contents(self._raw)
        notes = [] if self.dtype != np.float32 else ["dtype=float32"]
        notes += [f"under {tag}" for tag in tags]
        if contents is None:
            text = f"shape={self.shape}"
        elif contents.ndim:
            text = np.array2string(contents, separator=", ", prefix=f"{self._short}(")
        else:
            text = str(contents)
        return f"{self._short}({', '.join([text, *notes])})"

    def __format__(self, spec: str) -> str:
        contents, _ = _contents(self._raw)
        if not spec or contents is None:
            return str(self)
        if not contents.ndim:
            return format(contents.item(), spec)
        return np.array2string(contents, separator=", ", formatter={"all": f"{{:{spec}}}".format})


def _ours(ufunc: str) -> str:
    """What to use in place of the ufunc of this name."""
    package = sys.modules["typegrad"]
    for path, module in (("tg", package), ("tg.special", package.special)):
        if hasattr(module, ufunc):
            return f"{path}.{ufunc}"
    return "Python's operator" if ufunc in _REFLECTED else "typegrad's functions or tg.primitive"


_new = object.__new__


def wrap(kind: Kind, raw: Raw) -> Any:
    """A typed value around an engine value, which is neither checked nor copied."""
    value = _new(kind)
    value._raw = raw
    return value


def outlived(raw: Raw) -> Raw:
    """`raw` without the differentiations that have finished."""
    while isinstance(raw, Tracer) and raw.trace.closed and raw.trace.differentiates:
        raw = raw.value
    return raw


def released(raw: Raw) -> Raw:
    """`raw` on its way out of the engine. Raises if that would cut off a derivative."""
    return read(outlived(raw)) if isinstance(raw, Tracer) else raw


def _contents(raw: Raw) -> tuple[Raw | None, list[str]]:
    """What can be shown of a value, and the names of the transforms that it is under."""
    shape, tags = raw.shape, []
    while isinstance(raw, Tracer):
        if not raw.trace.closed:
            tags.append(raw.trace.name)
        raw = raw.value
    return (raw if isinstance(raw, np.ndarray | np.generic) and raw.shape == shape else None), tags


def python_type(x: Any) -> type:
    """The class of `x`, or the one that it stands in for while code is being staged."""
    cls: type = x.python_type if hasattr(type(x), "python_type") else type(x)
    return cls


def describe(x: object) -> str:
    """A value as a message refers to it."""
    if isinstance(x, Value):
        sizes = " x ".join(map(str, x.shape))
        article = "an" if x._short in ("RV", "Index") else "a"
        return f"{article} {x._short}" + (f" of size {sizes}" if sizes else "")
    name = python_type(x).__name__
    return (
        "None"
        if x is None
        else f"{'an' if name[0] in 'aeiouAEIOU' or name == 'ndarray' else 'a'} {name}"
    )
