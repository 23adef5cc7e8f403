"""The declared fields of dataclasses and named tuples."""

from __future__ import annotations

from typing import Any, Final, NamedTuple

from mypy.expandtype import expand_type_by_instance
from mypy.maptype import map_instance_to_supertype
from mypy.nodes import MDEF, AssignmentStmt, NameExpr, RefExpr, SymbolTableNode, TypeInfo, Var
from mypy.plugin import ClassDefContext
from mypy.plugins.dataclasses import dataclass_tag_callback
from mypy.server.subexpr import get_subexpressions
from mypy.types import Instance, NoneType, ProperType, TupleType, Type

from ..hooks import Hooks
from .checker import Checker, any_type
from .leaves import is_a


class Field(NamedTuple):
    """A field's type, whether it is marked `CONSTANT`, and whether the constructor sets it."""

    type: Type
    constant: bool = False
    in_init: bool = True


def declared_fields(checker: Checker, record: ProperType) -> dict[str, Field] | None:
    """The fields of a dataclass or named tuple, in order, and None for any other type."""
    if isinstance(record, TupleType):
        info = record.partial_fallback.type
        if (names := _metadata(info, "namedtuple", "fields")) is not None:
            checker.depend_on(info)
            return {name: Field(item) for name, item in zip(names, record.items)}
    elif isinstance(record, Instance):
        attributes = _metadata(record.type, "dataclass", "attributes")
        if attributes is not None:
            checker.depend_on(record.type)
            fields = {
                attribute["name"]: _field(record, attribute["name"], attribute["is_in_init"])
                for attribute in attributes
                if not attribute["is_init_var"]
            }
            # mypy lists `_: KW_ONLY` among the fields, and Python does not.
            return {n: f for n, f in fields.items() if not is_a(f.type, "dataclasses.KW_ONLY")}
    return None


def _metadata(info: TypeInfo, plugin: str, key: str) -> list[Any] | None:
    for base in info.mro:
        if plugin in base.metadata:
            return base.metadata[plugin].get(key)
    return None


def _field(record: Instance, name: str, in_init: bool) -> Field:
    symbol = record.type.get(name)
    if symbol is None or not isinstance(symbol.node, Var) or symbol.node.type is None:
        return Field(any_type())
    owner = symbol.node.info
    type_ = symbol.node.type
    if owner.type_vars:
        type_ = expand_type_by_instance(type_, map_instance_to_supertype(record, owner))
    return Field(type_, _MARK + name in owner.names, in_init)


# mypy's cache keeps no class bodies, so a mark is kept as a hidden member of the class. Unlike
# metadata, a member also tells the daemon when it comes or goes.
_MARK: Final = "__typegrad-constant-"


def _mark_constants(ctx: ClassDefContext) -> None:
    dataclass_tag_callback(ctx)  # mypy's own hook, which this one displaces
    for statement in ctx.cls.defs.body:
        if isinstance(statement, AssignmentStmt) and _mentions_constant(statement):
            target = statement.lvalues[0]
            if isinstance(target, NameExpr):
                mark = Var(_MARK + target.name, NoneType())
                mark.info = ctx.cls.info
                mark._fullname = f"{ctx.cls.info.fullname}.{mark.name}"
                ctx.cls.info.names[mark.name] = SymbolTableNode(MDEF, mark, plugin_generated=True)


def _mentions_constant(statement: AssignmentStmt) -> bool:
    parts = get_subexpressions(statement.rvalue)
    names = (part.fullname for part in parts if isinstance(part, RefExpr))
    return any(name.startswith("typegrad.") and name.endswith(".CONSTANT") for name in names)


HOOKS = Hooks(class_decorator={"dataclasses.dataclass": _mark_constants})
