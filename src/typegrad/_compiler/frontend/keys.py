"""Keys of dicts and sets, and other objects that Python's own code hashes or compares unseen."""

from typing import Any

from typegrad._compiler.frontend import identity, numeric, objects
from typegrad._compiler.frontend.attributes import special
from typegrad._compiler.frontend.origins import Applied, Fixed, Test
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
    if special(session, key, "__hash__"):
        session.outside.as_key(key, _source_of(session, key))
    return key


def _source_of(session: Session, x: Any) -> Source:
    """How to make, before each run, a key that is like the function's own."""
    if (source := session.outside.source(x)) and not isinstance(x, Number):
        session.outside.as_key(x, source)
        return source
    if (contents := objects.opened(x)) is None:
        value = numeric.concrete(session, x)
        return Source(Fixed(value), value)
    shell, parts = contents[0], [_source_of(session, child) for child in contents[1]]
    value = shell.build([part.value for part in parts])
    if all(isinstance(part.origin, Fixed) for part in parts):
        return Source(Fixed(value), value)
    origins = tuple(part.origin for part in parts)
    return Source(Applied(lambda *children: shell.build(children), origins), value)


def hand_out(session: Session, key: Any) -> None:
    """Guard a key of the result, which the machine code would give out again at each call."""
    if isinstance(key, tuple | frozenset):
        for part in key:
            hand_out(session, part)
    elif source := session.outside.source(key):
        if source.value is not key:
            raise Refusal(f"returns a {type(key).__name__} as a key")
        session.outside.guard(source.origin, Test.IS, key)
    elif special(session, key, "__hash__") and (contents := objects.opened(key)):
        hand_out(session, tuple(contents[1]))
    elif session.heap.owns(key) or objects.is_symbolic(key):
        raise Refusal(f"returns a {type(key).__name__} of its own as a key")


def is_data(session: Session, x: Any) -> bool:
    """Whether comparing `x` depends on nothing but numbers and constants, which guards can see."""
    if any(special(session, x, name) for name in ("__eq__", "__lt__")):
        return False
    if isinstance(x, list | tuple | dict):
        return all(is_data(session, part) for part in (x.items() if isinstance(x, dict) else x))
    return objects.is_plain(x) or isinstance(x, Number | Scalar | type | set)


def is_only_itself(session: Session, x: Any) -> bool:
    """Whether `x` equals nothing else, and is no copy, so that it can be searched for as a key."""
    has_method = any(special(session, x, name) for name in ("__eq__", "__hash__"))
    return objects.is_instance(x) and not has_method and id(x) not in session.copies
