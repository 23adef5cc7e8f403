"""Reads and writes attributes as Python does, tracing the user's own descriptors."""

import collections
import enum
import functools
import types
from collections.abc import Sequence
from typing import Any

from typegrad._compiler.frontend import numeric, objects, prelude, spans
from typegrad._compiler.frontend.objects import MISSING, class_attribute
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._values.standins import Number, StagedArray

_OF_SHAPE = ("shape", "ndim", "size", "dtype")


def get_attribute(session: Session, owner: Any, name: str) -> Any:
    outside = session.outside
    if name == "__class__":
        return type_of(session, owner)
    if isinstance(owner, types.ModuleType | type):
        if objects.has_fixed_attributes(owner):
            return getattr(owner, name)
        return outside.attribute(owner, name)
    if name in _OF_SHAPE:
        owner = outside.with_checked_shape(owner)
    if isinstance(owner, spans.Span):
        return spans.attribute(owner, name)
    if isinstance(owner, super):
        return _of_super(session, owner, name)
    if isinstance(owner, Number) or (isinstance(owner, StagedArray) and name not in _OF_SHAPE):
        return getattr(session.received(numeric.concrete(session, owner)), name)
    if objects.is_users_class(type(owner)):
        return _of_instance(session, owner, name)
    is_method = callable(class_attribute(type(owner).__mro__, name))
    if outside.source(owner) and not is_method and not isinstance(owner, objects.HOLDERS):
        return outside.attribute(owner, name)
    result = getattr(owner, name)
    return session.received(result) if objects.is_array(owner) else result


def set_attribute(session: Session, owner: Any, name: str, value: Any) -> None:
    if method := special(session, owner, "__setattr__"):
        session.run(method, name, value)
    else:
        store_attribute(session, owner, name, value)


def store_attribute(session: Session, owner: Any, name: str, value: Any) -> None:
    """`object.__setattr__`."""
    declared = class_attribute(type(owner).__mro__, name)
    if isinstance(declared, property) and declared.fset is not None:
        session.run(session.entered(declared.fset), owner, value)
    elif method := special(session, declared, "__set__"):
        session.run(method, owner, value)
    elif not session.heap.owns(owner):
        raise Refusal(f"sets the attribute {name} of an object that it did not make itself")
    else:
        session.heap.will_change(owner)
        object.__setattr__(owner, name, value)


def special(session: Session, owner: Any, name: str) -> Any:
    """The bound special method of that name, if the user's own Python code defines it."""
    cls = type(owner)
    if not objects.is_users_class(cls) or isinstance(owner, type):
        return None
    declared = class_attribute(cls.__mro__, name)
    if not isinstance(declared, types.FunctionType) and not objects.is_library(declared):
        return None
    if isinstance(owner, enum.Enum) and objects.package_of(declared) == "enum":
        return None
    return _bound(session, cls, name, declared, owner)


def type_of(session: Session, x: Any) -> Any:
    """The class that `x` has when the function runs uncompiled."""
    if isinstance(x, Number | StagedArray):
        source = session.outside.source(x)
        return type(source.value) if source else x.python_type
    if isinstance(x, prelude.deque):
        return collections.deque
    return type(x.whole if isinstance(x, spans.Span) else x)


def _of_instance(session: Session, owner: Any, name: str) -> Any:
    cls, is_outside = type(owner), session.outside.source(owner) is not None
    if isinstance(class_attribute(cls.__mro__, "__getattribute__"), types.FunctionType):
        raise Refusal(f"uses a {cls.__name__}, which overrides __getattribute__")
    declared = class_attribute(cls.__mro__, name)
    is_held = bool(cls.__dictoffset__) and name in vars(owner)
    if isinstance(owner, enum.Enum) and name in ("name", "value"):
        return session.entered(getattr(owner, name))
    if is_held and objects.has_attributes(owner):
        return session.outside.attribute(owner, name)
    if isinstance(declared, functools.cached_property):
        if not is_outside and not is_held:
            store_attribute(
                session, owner, name, session.run(session.entered(declared.func), owner)
            )
            is_held = True
    elif isinstance(declared, property) or (not is_held and special(session, declared, "__get__")):
        return _bound(session, cls, name, declared, owner)
    if declared is MISSING and not is_held and (method := special(session, owner, "__getattr__")):
        if is_outside:
            session.outside.ask(_holds, owner, name)
        return session.run(method, name)
    if is_outside:
        return session.outside.attribute(owner, name)
    if declared is MISSING and not is_held:
        session.outside.ask(hasattr, cls, name)
    if is_held or declared is MISSING:
        return getattr(owner, name)
    return _bound(session, cls, name, declared, owner)


def _of_super(session: Session, parent: Any, name: str) -> Any:
    classes: Sequence[type] = parent.__self_class__.__mro__
    rest = classes[classes.index(parent.__thisclass__) + 1 :]
    cls = next((cls for cls in rest if name in vars(cls)), None)
    if cls is None or not objects.is_users_class(cls):
        return getattr(parent, name)
    declared, owner = vars(cls)[name], parent.__self__
    if isinstance(declared, classmethod):
        return types.MethodType(session.entered(declared.__func__), parent.__self_class__)
    return _bound(session, cls, name, declared, owner)


def _bound(session: Session, cls: type, name: str, declared: Any, owner: Any) -> Any:
    """What the attribute that a class declares is for one of its instances."""
    if method := special(session, declared, "__get__"):
        session.entered(declared)
        return session.run(method, owner, cls)
    if objects.package_of(declared) in ("builtins", "collections", "_collections"):
        is_builtin = not isinstance(declared, property | classmethod | staticmethod)
        if is_builtin and hasattr(type(declared), "__get__"):
            return declared.__get__(owner, cls)
    value = session.outside.attribute(cls, name)
    if isinstance(declared, property):
        return session.run(session.entered(declared.fget), owner)
    if isinstance(declared, staticmethod | classmethod) or not hasattr(type(declared), "__get__"):
        return value
    return declared.__get__(owner, cls)


def _holds(owner: Any, name: str) -> bool:
    return name in getattr(owner, "__dict__", ())
