"""The patterns of `match`, as conditions that bind names on the way."""

import ast
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from typegrad._compiler.frontend import attributes, control, operators, prelude
from typegrad._compiler.frontend import sequences as seq
from typegrad._compiler.frontend.control import Condition
from typegrad._compiler.frontend.expressions import distribute, evaluate
from typegrad._compiler.frontend.frames import Frame
from typegrad._compiler.frontend.keys import key_of
from typegrad._compiler.frontend.layouts import decided
from typegrad._compiler.frontend.objects import MISSING
from typegrad._compiler.frontend.signals import Refusal

# A pattern such as `float(x)` matches the subject as a whole.
_SELF_MATCHING = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


def matches(pattern: ast.pattern, subject: Any, frame: Frame) -> Condition:
    session = frame.session
    subject = session.original(subject)
    match pattern:
        case ast.MatchValue(value):
            equals, other = operators.BINARY[ast.Eq], evaluate(value, frame)
            test = functools.partial(operators.binary, session, equals, b=other)
            return operators.truth(session, control.holds_for(subject, test))
        case ast.MatchSingleton(constant):
            return operators.identical(session, decided(subject), constant)
        case ast.MatchAs(ast.pattern() as inner, name):
            _bind(name, subject, frame)
            return matches(inner, subject, frame)
        case ast.MatchAs(None, name) | ast.MatchStar(name):
            _bind(name, subject, frame)
            return True
        case ast.MatchOr(options):
            return _combined(control.either, False, options, [subject] * len(options), frame)
    subject = decided(subject)
    match pattern:
        case ast.MatchSequence(parts):
            is_sequence = session.run(isinstance, subject, Sequence)
            if not is_sequence or isinstance(subject, str | bytes):
                return False
            stars = [isinstance(part, ast.MatchStar) for part in parts]
            items = distribute(frame, seq.elements(session, subject), stars)
            return items is not None and _combined(control.both, True, parts, items, frame)
        case ast.MatchMapping():
            return _mapping(pattern, subject, frame)
    assert isinstance(pattern, ast.MatchClass)
    return _instance(pattern, subject, frame)


def _bind(name: str | None, value: Any, frame: Frame) -> None:
    if name is not None:
        frame.store(name, value)


def _combined(
    combine: Callable[..., Condition],
    result: Condition,
    patterns: Sequence[ast.pattern],
    subjects: Sequence[Any],
    frame: Frame,
) -> Condition:
    for pattern, subject in zip(patterns, subjects):
        following = functools.partial(matches, pattern, subject, frame)
        result = combine(frame.session, frame.position(pattern), result, following)
    return result


def _mapping(pattern: ast.MatchMapping, subject: Any, frame: Frame) -> Condition:
    session = frame.session
    if not isinstance(subject, dict):
        if isinstance(subject, Mapping):
            raise Refusal(f"matches a {type(subject).__name__}, which is no dict")
        return False
    rest = dict(operators.shallow(session, subject))
    keys = [key_of(session, evaluate(key, frame)) for key in pattern.keys]
    if not all(key in rest for key in keys):
        return False
    values = [rest.pop(key) for key in keys]
    _bind(pattern.rest, session.heap.own(rest), frame)
    return _combined(control.both, True, pattern.patterns, values, frame)


def _instance(pattern: ast.MatchClass, subject: Any, frame: Frame) -> Condition:
    session, cls = frame.session, evaluate(pattern.cls, frame)
    if not session.run(isinstance, subject, cls):
        return False
    count = len(pattern.patterns)
    if cls in _SELF_MATCHING:
        names, values = pattern.kwd_attrs, [subject][:count]
    else:
        positional = attributes.get_attribute(session, cls, "__match_args__") if count else ()
        names, values = [*positional[:count], *pattern.kwd_attrs], []
    values += [session.run(prelude.attribute_or, subject, name, MISSING) for name in names]
    patterns = [*pattern.patterns, *pattern.kwd_patterns]
    if len(values) != len(patterns):
        raise TypeError(f"{cls.__name__}() accepts fewer positional sub-patterns")
    is_whole = all(value is not MISSING for value in values)
    return is_whole and _combined(control.both, True, patterns, values, frame)
