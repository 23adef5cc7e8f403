"""What a row of the benchmark table is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeVar

from benchmarks.peers import Peer

Call = Callable[[], object]
F = TypeVar("F", bound=Callable[..., Any])


class Jit(Protocol):
    """`tg.jit(strict=True)` for the compiled column, the identity for the uncompiled one."""

    def __call__(self, f: F, /) -> F: ...


class Workload(ABC):
    """One computation on seeded data. Each method converts it and returns the call to time."""

    tolerance = 1e-8  # How far answers may differ, relative to their norm.

    @abstractmethod
    def ours(self, jit: Jit) -> Call:
        """The computation in typegrad."""

    @abstractmethod
    def theirs(self, peer: Peer) -> Call:
        """The computation in another library, with the same numbers in the same order."""

    def floor(self) -> Call | None:
        """The part of the work that no library can avoid, in NumPy, if it is known."""
        return None


@dataclass(frozen=True)
class Row:
    """A workload at one size."""

    name: str
    size: Literal["small", "large"]
    detail: str
    make: Callable[[], Workload]
    blas_bound: bool = False

    @property
    def key(self) -> str:
        return f"{self.name}/{self.size}"
