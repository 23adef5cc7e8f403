"""`copy.copy` and `copy.deepcopy`."""

import types
from typing import Any

import numpy as np

from typegrad._compiler.frontend import attributes, lists, numeric, objects, operators
from typegrad._compiler.frontend.layouts import rows_in
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._compiler.frontend.spans import Span

_IMMUTABLE = (*objects.HOLDERS, Span, type, types.FunctionType, types.BuiltinFunctionType, np.ufunc)


def copied(session: Session, x: Any, memo: dict[int, Any] | None) -> Any:
    """A deep copy has a `memo` of what it has made, by the ids of the originals."""
    if memo is None:
        return _copy(session, x, None)
    if id(x) not in memo:
        memo[id(x)] = x, _copy(session, x, memo)
    return memo[id(x)][1]


def _copy(session: Session, x: Any, memo: dict[int, Any] | None) -> Any:
    def of_part(part: Any) -> Any:
        return part if memo is None else copied(session, part, memo)

    if hasattr(type(x), "__copy__" if memo is None else "__deepcopy__"):
        if objects.is_array(x):
            return numeric.evaluate(session, np.copy, [x])
        if objects.is_instance(x):
            raise Refusal(f"copies a {type(x).__name__} by its own method")
    if isinstance(x, set):
        return session.run(set, x)
    if rows_in(x):
        return lists.copied(session, x, is_deep=memo is not None)
    if type(x) is types.SimpleNamespace:
        fields = operators.shallow(session, attributes.get_attribute(session, x, "__dict__"))
        return session.apply(type(x), (), {name: of_part(part) for name, part in fields.items()})
    if contents := session.outside.parts(x):
        made = contents[0].build([*map(of_part, contents[1])])
        return made if isinstance(made, tuple) else session.heap.own(made)
    if objects.is_plain(x) or objects.is_library(x) or isinstance(x, _IMMUTABLE):
        return x
    raise Refusal(f"copies a {type(x).__name__}")
