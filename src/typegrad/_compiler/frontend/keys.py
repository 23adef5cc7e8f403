"""Keys of dicts and sets, and other objects that Python's own code hashes or compares unseen."""

from typing import Any

from typegrad._compiler.frontend import identity, numeric, objects
from typegrad._compiler.frontend.attributes import special
from typegrad._compiler.frontend.origins import Fixed, Test
from typegrad._compiler.frontend.outside import Source
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal
from typegrad._values.kinds import Scalar
from typegrad._values.standins import Number


def key_of(session: Session, key: Any) -> Any:
    """A key for one of the program's own dicts or sets, with guards for all that it may equal."""
    if isinstance(key, tuple):
        return tuple.__new__(type(key), [key_of(session, part) for part in key])
    if isinstance(key, Number):
        return numeric.concrete(session, key)
    if objects.is_plain(key):
        return key
    identity.insist_on_original(session, key)
    if source := session.outside.source(key):
        return session.outside.as_key(key, source)
    if special(session, key, "__hash__") and (contents := objects.opened(key)):
        shell, fields = contents
        fixed = shell.build([numeric.concrete(session, field) for field in fields])
        session.outside.as_key(key, Source(Fixed(fixed), fixed))
    return key


def hand_out(session: Session, key: Any) -> None:
    """Guard a key of the result, which the machine code would give out again at each call."""
    if isinstance(key, tuple | frozenset):
        for part in key:
            hand_out(session, part)
    elif source := session.outside.source(key):
        if source.value is not key:
            raise Refusal(f"returns a {type(key).__name__} as a key")
        session.outside.guard(source.origin, Test.IS, key)
    elif session.heap.owns(key) or objects.is_symbolic(key):
        raise Refusal(f"returns a {type(key).__name__} of its own as a key")


def is_data(session: Session, x: Any) -> bool:
    """Whether comparing `x` depends on nothing but numbers and constants, which guards can see."""
    if isinstance(x, list | tuple | dict):
        has_method = any(special(session, x, name) for name in ("__eq__", "__lt__"))
        parts = x.items() if isinstance(x, dict) else x
        return not has_method and all(is_data(session, part) for part in parts)
    return objects.is_plain(x) or isinstance(x, Number | Scalar | type | set)
