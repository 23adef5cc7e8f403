"""Python's integers in 64 bits: checks end a run in which one would need more."""

import contextlib
import operator
from collections.abc import Callable, Iterator
from typing import Any

from typegrad._compiler.frontend.control import require
from typegrad._compiler.frontend.layouts import raw_index, raw_of
from typegrad._compiler.frontend.session import Session
from typegrad._core.ir import Step
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import current_stage
from typegrad._core.tracing import FLOAT64, INT
from typegrad._ops.elementwise import power
from typegrad._values.standins import NO_INTEGER, TOO_WIDE, Number, terms_of


def is_limit(step: Step) -> bool:
    """Whether a step ends runs that Python's own integers would get through."""
    return step.primitive.name == "check" and step.params["message"] in (TOO_WIDE, NO_INTEGER)


@contextlib.contextmanager
def watched(session: Session) -> Iterator[None]:
    """Note the line of an operation that stages such a step."""
    stage = current_stage()
    assert stage is not None
    start = len(stage.steps)
    yield
    if any(map(is_limit, stage.steps[start:])):
        session.widens[session.where] = None


def truncated(session: Session, x: Number) -> Number:
    if x._raw.dtype.kind == "f":
        with watched(session):
            require(abs(x) < 2.0**62, OverflowError, TOO_WIDE)
    return Number(raw_index(x))


def as_arithmetic(function: Callable[..., Any], a: Any, b: Any) -> Any:
    """Powers, shifts and masks of low bits of staged integers. None for any other operation."""
    if not all(type(x) is int or (isinstance(x, Number) and x._raw.dtype == INT) for x in (a, b)):
        return None
    if function is operator.pow and isinstance(b, Number):
        # A negated counter, as in `10 ** -k`, gives floats.
        is_negated = all(factor <= 0 for factor in terms_of(b).values())
        return (a * 1.0) ** b if is_negated else _whole_power(a, b)
    if function in (operator.lshift, operator.rshift) and Number in (type(a), type(b)):
        if type(b) is int and not 0 <= b < 62:
            return None
        require(b >= 0, ValueError, "negative shift count")
        factor = 2**b if type(b) is int else _whole_power(2, b)
        return a * factor if function is operator.lshift else a // factor
    is_mask = function is operator.and_ and type(b) is int and 0 < b < 2**61 and not b & (b + 1)
    return a % (b + 1) if is_mask and isinstance(a, Number) else None


def _whole_power(base: Any, exponent: Number) -> Any:
    if type(base) is int and base == -1:
        return base**exponent
    estimate = Number(power(*(as_dtype(raw_of(x), FLOAT64) for x in (base, exponent))))
    require((exponent >= 0) & (abs(estimate) < 2.0**62), OverflowError, TOO_WIDE)
    return Number(power(raw_index(base), exponent._raw))
