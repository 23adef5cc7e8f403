"""A unit of compilation: LLVM text, and the Python objects that it points into."""

import functools
import math
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, NamedTuple, ParamSpec, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

ALIGNMENT = 64

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Shaped(Protocol):
    """Anything that tells the shape and precision of an array."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The length of each axis."""

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements."""


class Array(NamedTuple):
    """The shape and precision of a C-contiguous array."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Routine(NamedTuple):
    """A function in a module, and the bytes of aligned scratch memory that a call needs."""

    name: str
    scratch: int = 0


class Module:
    """The definitions that are compiled together."""

    def __init__(self) -> None:
        self._definitions: dict[str, None] = {}
        self._names = 0
        self.pieces: dict[Hashable, object] = {}
        self.kept: list[object] = []

    def add(self, text: str) -> None:
        """Add a definition or declaration, unless the module has it."""
        self._definitions[text] = None

    def fresh(self, stem: str) -> str:
        """An unused global name."""
        self._names += 1
        return f"@{stem}.{self._names}"

    def constant(self, array: NDArray[Any]) -> str:
        """A pointer to an aligned, C-contiguous copy of `array` that lives as long as the code."""
        copy = aligned_bytes(array.nbytes).view(array.dtype).reshape(array.shape)
        copy[...] = array
        self.kept.append(copy)
        return pointer(address(copy))

    def reference(self, target: object) -> str:
        """A pointer to a Python object, which then lives as long as the code."""
        self.kept.append(target)
        return pointer(id(target))

    def __str__(self) -> str:
        return "\n".join(self._definitions)


def piece(build: Callable[Concatenate[Module, _P], _T]) -> Callable[Concatenate[Module, _P], _T]:
    """Make `build` add its definitions to a module once for each choice of arguments."""

    @functools.wraps(build)
    def build_once(module: Module, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        key = (build, args, tuple(kwargs.items()))
        if key not in module.pieces:
            module.pieces[key] = build(module, *args, **kwargs)
        return cast(_T, module.pieces[key])

    return build_once


def pointer(location: int) -> str:
    """A fixed address as an LLVM operand."""
    return f"inttoptr (i64 {location} to ptr)"


def address(array: NDArray[Any]) -> int:
    """Where an array's first element is."""
    return array.ctypes.data


def byte_size(array: Shaped) -> int:
    """The bytes that a C-contiguous array takes."""
    return math.prod(array.shape) * array.dtype.itemsize


def round_up(size: int, multiple: int = ALIGNMENT) -> int:
    """The least multiple of `multiple` that holds `size`."""
    return -(-size // multiple) * multiple


def aligned_bytes(size: int) -> NDArray[np.uint8]:
    """Uninitialised memory that starts on a cache line."""
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -address(memory) % ALIGNMENT
    return memory[start : start + size]
