"""`Blocks`: a record whose fields have changed their types."""

from __future__ import annotations

from collections.abc import Iterator
from types import GenericAlias
from typing import Any

from typegrad.errors import KindError


class Blocks:
    """A record's fields under their own names, holding other kinds than the record declares.

    The Hessian of a function of `Params` is one: `h.w.b` is its block for `w` and `b`.
    """

    __module__ = "typegrad"
    __slots__ = ("__dict__", "_record")
    __class_getitem__ = classmethod(GenericAlias)  # type: ignore[var-annotated]
    _record: type

    def __init__(self, record: type, fields: dict[str, Any]) -> None:
        object.__setattr__(self, "_record", record)
        vars(self).update(fields)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"Blocks are immutable, so {name} cannot be set")

    def __reduce__(self) -> tuple[Any, ...]:
        return Blocks, (self._record, dict(vars(self)))

    def __getitem__(self, position: int) -> Any:
        return tuple(self)[position]

    def __iter__(self) -> Iterator[Any]:
        if not issubclass(self._record, tuple):
            raise KindError(f"read the blocks of {self._record.__name__} by their fields' names")
        return iter(vars(self).values())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Blocks[{self._record.__name__}]({fields})"
