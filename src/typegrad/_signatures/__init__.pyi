# ruff: noqa: F403, F405
"""The transforms as type checkers see them. The code that runs is in `typegrad._transforms`.

mypy reads `hooked`, whose results the plugin works out. Other checkers take no plugins and read
`overloads`. mypy takes the name `MYPY` for true, whatever its value.
"""

from collections.abc import Iterator
from typing import Any, Final, Generic, Protocol, final, type_check_only

from typing_extensions import TypeVar

__all__ = [
    "Blocks",
    "block_matrix",
    "checkpoint",
    "derive",
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "plain",
    "primitive",
    "ravel",
    "tree_map",
    "value_and_grad",
    "vjp",
    "vmap",
]

_Outer = TypeVar("_Outer", default=Any)
_Inner = TypeVar("_Inner", default=Any)
_Key = TypeVar("_Key", covariant=True)
_Item = TypeVar("_Item", covariant=True)

@final
class Blocks(Generic[_Outer, _Inner]):
    """A record whose fields have changed type, such as the Hessian of a dataclass.

    `Blocks[A, B]` has the structure of `A` outside and that of `B` inside, and each block has the
    axes of its value in `A` and then those of its value in `B`.
    """

    def __getattr__(self, name: str) -> Any: ...
    def __getitem__(self, position: int, /) -> Any:
        """One block of a named tuple."""
    def __iter__(self) -> Iterator[Any]:
        """The blocks of a named tuple."""

@type_check_only
class Fields(Generic[_Inner]):
    """In `Blocks[Record, Fields[tuple[...]]]`, the new type of each field, in order."""

# What a transform accepts in place of its function's own types.

@type_check_only
class NumPyArray(Protocol):
    """Any `numpy.ndarray`, under a name that keeps signatures short."""

    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def flat(self) -> Iterator[Any]: ...

@type_check_only
class NumPyScalar(Protocol):
    """A number such as `numpy.float32(1)`."""

    @property
    def strides(self) -> tuple[()]: ...
    def __float__(self) -> float: ...

@type_check_only
class ListOf(Protocol[_Item]):
    """A list that is only read, so that a `list[float]` is a `ListOf[Scalar | float]`."""

    def pop(self) -> _Item: ...
    def reverse(self) -> None: ...

@type_check_only
class DictOf(Protocol[_Key, _Item]):
    """A dict that is only read."""

    def popitem(self) -> tuple[_Key, _Item]: ...

MYPY: Final = False

if MYPY:
    from .hooked import *
if not MYPY:
    from .overloads import *
