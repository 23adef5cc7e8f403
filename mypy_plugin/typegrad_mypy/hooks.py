"""The table in which each feature of the plugin lists its hooks."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Protocol, TypeVar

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
_Found = TypeVar("_Found", covariant=True)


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


class Finder(Protocol[_Found]):
    """The shape of the methods by which mypy asks a plugin for a hook."""

    def __call__(self, fullname: str) -> _Found | None: ...


def finder(table: Mapping[str, _Hook]) -> Finder[_Hook]:
    """What gives the hook for a name, or else the one for all of its class, module or package."""

    @cache  # mypy asks at every call, operator, attribute and annotation.
    def find(fullname: str) -> _Hook | None:
        hook, owner = table.get(fullname), fullname
        while hook is None and (owner := owner.rpartition(".")[0]):
            hook = table.get(f"{owner}.*")
        return hook

    return find
