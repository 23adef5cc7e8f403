"""`copy.copy` and `copy.deepcopy`."""

import types
from typing import Any

import numpy as np

from typegrad._compiler.frontend import attributes, lists, numeric, objects, operators
from typegrad._compiler.frontend.keys import is_data
from typegrad._compiler.frontend.layouts import rows_in
from typegrad._compiler.frontend.origins import Applied
from typegrad._compiler.frontend.outside import Source
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal

_PICKLING = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__")


def copied(session: Session, x: Any, memo: dict[int, Any] | None) -> Any:
    """A deep copy has a `memo` of what it has made, by the ids of the originals."""
    if memo is None:
        return _copy(session, x, None)
    if id(x) not in memo:
        if (source := session.outside.source(x)) and not isinstance(x, objects.HOLDERS):
            # A later call may give one object where this one gives two.
            session.outside.as_key(x, Source(Applied(id, (source.origin,)), id(x)))
        memo[id(x)] = x, _copy(session, x, memo)
    return memo[id(x)][1]


def _copy(session: Session, x: Any, memo: dict[int, Any] | None) -> Any:
    def of_part(part: Any) -> Any:
        return part if memo is None else copied(session, part, memo)

    hook = "__copy__" if memo is None else "__deepcopy__"
    if hasattr(type(x), hook) and objects.is_array(x):
        return numeric.evaluate(session, np.copy, [x])
    hooks = (getattr(type(x), name, None) for name in (hook, *_PICKLING))
    if objects.is_instance(x) and any(map(_is_users, hooks)):
        raise Refusal(f"copies a {type(x).__name__} by its own method")
    if isinstance(x, set) and (memo is None or is_data(session, tuple(x))):
        return session.run(set, x)
    if rows_in(x):
        return lists.copied(session, x, is_deep=memo is not None)
    if type(x) is types.SimpleNamespace:
        fields = operators.shallow(session, attributes.get_attribute(session, x, "__dict__"))
        return session.apply(type(x), (), {name: of_part(part) for name, part in fields.items()})
    if contents := session.outside.parts(x):
        made = contents[0].build([*map(of_part, contents[1])])
        return made if isinstance(made, tuple) else session.heap.own(made)
    if isinstance(x, set):
        raise Refusal("copies a set of objects")
    return x  # Compiled code can change nothing else, so the original serves.


def _is_users(method: Any) -> bool:
    return isinstance(method, types.FunctionType) and objects.package_of(method) != "dataclasses"
