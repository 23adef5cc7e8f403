"""The table in which each feature of the plugin lists its hooks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TypeVar

from mypy.plugin import (
    AnalyzeTypeContext,
    AttributeContext,
    ClassDefContext,
    FunctionContext,
    FunctionSigContext,
    MethodContext,
    MethodSigContext,
)
from mypy.types import FunctionLike, Type

FunctionHook = Callable[[FunctionContext], Type]
FunctionSignatureHook = Callable[[FunctionSigContext], FunctionLike]
MethodHook = Callable[[MethodContext], Type]
MethodSignatureHook = Callable[[MethodSigContext], FunctionLike]
AttributeHook = Callable[[AttributeContext], Type]
TypeHook = Callable[[AnalyzeTypeContext], Type]
ClassDecoratorHook = Callable[[ClassDefContext], None]

_Hook = TypeVar("_Hook")


@dataclass(frozen=True)
class Hooks:
    """Callbacks by full name. The key `owner.*` stands for every member of a module or class."""

    function: Mapping[str, FunctionHook] = field(default_factory=dict)
    function_signature: Mapping[str, FunctionSignatureHook] = field(default_factory=dict)
    method: Mapping[str, MethodHook] = field(default_factory=dict)
    method_signature: Mapping[str, MethodSignatureHook] = field(default_factory=dict)
    attribute: Mapping[str, AttributeHook] = field(default_factory=dict)
    type_analyze: Mapping[str, TypeHook] = field(default_factory=dict)
    class_decorator: Mapping[str, ClassDecoratorHook] = field(default_factory=dict)

    def __or__(self, other: Hooks) -> Hooks:
        names = [table.name for table in fields(self)]
        return Hooks(**{name: {**getattr(self, name), **getattr(other, name)} for name in names})


def find(table: Mapping[str, _Hook], fullname: str) -> _Hook | None:
    """The hook for a name, or else the one for everything in its class, module or package."""
    hook, owner = table.get(fullname), fullname
    while hook is None and (owner := owner.rpartition(".")[0]):
        hook = table.get(f"{owner}.*")
    return hook
