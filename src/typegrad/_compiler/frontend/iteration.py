"""What a `for` loop can run over, and how loops are staged, peeled or unrolled."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from typegrad._compiler.frontend import control
from typegrad._compiler.frontend.control import Condition
from typegrad._compiler.frontend.heap import Position, Variable
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Refusal, Restart
from typegrad._core import ir
from typegrad._core.staging import Stage, current_stage
from typegrad._core.structured import FOREVER
from typegrad._ops.elementwise import maximum
from typegrad._values.selection import moving_length
from typegrad._values.standins import Number, terms_of

Step = Callable[[Any], object]

# A variable that changes its kind or shape in the first iterations can be staged after them.
_MOST_PEELED = 2
_LONGEST_PERIOD = 3
_LONGEST_TAIL = 16
_FEWEST_STAGED = 4
_MOST_UNROLLED_STEPS = 600  # A gradient has three times as many.
_SPENT = object()
_CHANGING = "a variable changes in kind or shape"


@dataclass(frozen=True)
class Indexed:
    """Items that can be had by position, which may be a staged number."""

    length: Any
    item: Callable[[Any], Any]
    is_uniform: bool = True  # Otherwise the items are objects of any kind, and are unrolled.
    verify: Callable[[], None] = lambda: None  # Refuses a list that changed its length meanwhile.
    # For a short list, whose items staging would copy, so that only a long body asks.
    seems_uniform: Callable[[], bool] = lambda: False

    def after(self, session: Session, count: Any) -> "Indexed":
        """The same without the first `count` items."""
        length = session.outside.compute(operator.sub, self.length, count)
        return replace(self, length=length, item=lambda i: self.item(i + count))


@dataclass(frozen=True)
class Stream:
    """A generator. It runs the consumer's step at each `yield`, until one of the flags is set."""

    run: Callable[[Step, Sequence[Variable]], None]
    is_finite: bool = False
    by_position: Indexed | None = None  # The same items, if each follows from one of another.


class Cursor:
    """An iterator: its source, and how many items it has given."""

    def __init__(self, session: Session, source: Indexed | Stream) -> None:
        self._session = session
        self.source = source
        self.position = session.heap.variable(0)

    def offset(self) -> Any:
        offset = control.load(self._session, self.position)
        if offset is _SPENT:
            raise Refusal("goes on with an iterator that a loop or a function has already used")
        return offset

    def consume(self) -> Indexed | Stream:
        """What is left, which can be had only once."""
        source, offset = self.source, self.offset()
        self._session.heap.write(self.position, _SPENT)
        if isinstance(source, Stream) or (isinstance(offset, int) and not offset):
            return source
        return source.after(self._session, offset)


def at_least_zero(session: Session, n: Any) -> Any:
    if not isinstance(n, Number):
        return max(n, 0)
    return session.outside.derived(Number(maximum(n._raw, 0), n.bound), max, n, 0)


def counting(session: Session, start: Any, stop: Any, step: int) -> Indexed:
    """The items of a `range` whose ends may be staged."""
    compute = session.outside.compute
    low, high = (start, stop) if step > 0 else (stop, start)
    length = high if isinstance(low, int) and not low else compute(operator.sub, high, low)
    if abs(step) != 1:
        length = compute(operator.floordiv, compute(operator.add, length, abs(step) - 1), abs(step))

    def item(i: Any) -> Any:
        i = i if step == 1 else i * step
        return i if isinstance(start, int) and not start else compute(operator.add, start, i)

    return Indexed(at_least_zero(session, length), item)


def for_each(
    session: Session,
    position: Position,
    source: Indexed | Stream,
    step: Step,
    stops: Sequence[Variable],
) -> None:
    """Run `step` on each item, until one of `stops` is set."""
    if isinstance(source, Stream):
        source.run(step, stops)
        return
    length, allowance = source.length, session.unroll_allowance
    is_short = isinstance(length, int) and length <= allowance
    if is_short:
        session.unroll_allowance //= max(length, 1)
    try:
        may_stage = source.is_uniform and not is_short
        period = session.hints.conflicts[position] - _MOST_PEELED + 1
        if may_stage and 1 < period <= _LONGEST_PERIOD:
            source = _after_rounds(session, position, source, step, stops, period)
        _loop_over(session, position, source, step, stops, may_stage)
    finally:
        session.unroll_allowance = allowance
    source.verify()


def _after_rounds(
    session: Session,
    position: Position,
    source: Indexed,
    step: Step,
    stops: Sequence[Variable],
    period: int,
) -> Indexed:
    """Stage `period` iterations as one, after which lists that swap names have their own again.

    Gives the items that are left.
    """
    count = session.outside.compute(operator.floordiv, source.length, period)

    def body(i: Number) -> Condition:
        _clear(session, stops)
        for k in range(period):
            iteration = functools.partial(lambda k: step(source.item(i * period + k)), k)
            control.unless(session, (position, "round", k), stops, iteration)
        return control.running(stops)

    start = control.running(stops)
    if start is False or control.try_loop(session, position, count, start, body) is not None:
        return source
    return source.after(session, session.outside.compute(operator.mul, count, period))


def _loop_over(
    session: Session,
    position: Position,
    source: Indexed,
    step: Step,
    stops: Sequence[Variable],
    may_stage: bool,
) -> None:
    length, done = source.length, 0
    reason = _CHANGING if may_stage else "its items are of several kinds"
    tail = session.hints.tails[position] if isinstance(length, int) else 0

    def body(i: Number) -> Condition:
        if isinstance(length, int):
            session.counters[i._raw] = position, length - tail - done
        _clear(session, stops)
        step(source.item(i + done if done else i))
        return control.running(stops)

    steps = _steps_so_far()
    first_step = len(steps)
    while (start := control.running(stops)) is not False:
        if isinstance(length, int) and done >= length:
            return
        if done == 1 and _is_worth_staging(session, position, source, steps[first_step:]):
            may_stage = session.hints.stages_short_lists = True
        if tail and done >= length - tail:
            may_stage = False
        if may_stage and session.hints.conflicts[position] <= done <= _MOST_PEELED:
            apart = done + tail
            count = session.outside.compute(operator.sub, length, apart) if apart else length
            if (obstacle := control.try_loop(session, position, count, start, body)) is None:
                if not tail:
                    return
                done = length - tail
                continue
            reason = obstacle
        has_more = session.outside.compute(operator.lt, done, length)
        if not control.decide(session, has_more, "a loop's length", reason):
            return
        if done == _MOST_PEELED:
            length = operator.index(length)
            if may_stage:
                session.note(f"a loop is unrolled, since {reason}")
        if may_stage and done >= _MOST_PEELED:
            session.unroll_unstaged()
        session.spend(1)
        iteration = functools.partial(lambda k: step(source.item(k)), done)
        control.unless(session, (position, done), stops, iteration)
        done += 1


def _steps_so_far() -> list[ir.Step]:
    stage = current_stage()
    return stage.steps if stage else []


def _is_worth_staging(
    session: Session, position: Position, source: Indexed, first_trip: Sequence[ir.Step]
) -> bool:
    """Whether the other trips over a short list would take seconds to compile one by one."""
    hints, length = session.hints, source.length
    if source.is_uniform or hints.conflicts[position] or hints.stages_short_lists is False:
        return False
    if not isinstance(length, int) or length < _FEWEST_STAGED:
        return False
    steps = sum(1 for _ in ir.Block([], first_trip, []).walk())
    return steps * length > _MOST_UNROLLED_STEPS and source.seems_uniform()


def leave_out_short_slices(session: Session, cut: slice, size: int) -> None:
    """Trace again if `cut` runs past `size` in a loop's last trips, as a last batch often does."""
    if not moving_length(cut):
        return
    terms = terms_of(cut.stop)
    counters = [x for x, factor in terms.items() if x is not None and factor]
    if len(counters) != 1 or counters[0] not in session.counters:
        return
    (position, count), stride = session.counters[counters[0]], terms[counters[0]]
    fitting = (size - terms.get(None, 0)) // stride + 1
    if stride > 0 and 0 < fitting < count <= fitting + _LONGEST_TAIL:
        session.hints.tails[position] += count - fitting
        raise Restart


def may_be_cut_short(session: Session, cut: slice, size: int) -> bool:
    """Whether a slice such as `i : i + 3` may, in some run, not lie within an axis."""
    length = moving_length(cut)
    if length <= 0 or not isinstance(getattr(cut.start._raw, "trace", None), Stage):
        return False
    terms = terms_of(cut.start)
    lowest = highest = terms.get(None, 0)
    for counter, stride in terms.items():
        if counter is not None and stride:
            if counter not in session.counters:
                return True
            reach = stride * (session.counters[counter][1] - 1)
            lowest, highest = lowest + min(reach, 0), highest + max(reach, 0)
    return lowest < 0 or highest + length > size


def repeat(
    session: Session,
    position: Position,
    test: Callable[[], Condition],
    step: Callable[[], object],
    stops: Sequence[Variable],
) -> None:
    """Run a `while` loop. When staged, it tests once before it starts and then after each trip."""

    def goes_on() -> Condition:
        return control.both(session, (position, "test"), control.running(stops), test)

    def body(_: object) -> Condition:
        _clear(session, stops)
        step()
        return goes_on()

    start, done, reason = goes_on(), 0, _CHANGING
    while start is not False:
        if session.hints.conflicts[position] <= done <= _MOST_PEELED:
            if (obstacle := control.try_loop(session, position, FOREVER, start, body)) is None:
                return
            reason = obstacle
        if not control.decide(session, start, "a loop's length", reason):
            return
        if done == _MOST_PEELED:
            session.note(f"a loop is unrolled, since {reason}")
        if done >= _MOST_PEELED:
            session.unroll_unstaged()
        session.spend(1)
        start, done = body(done), done + 1


def _clear(session: Session, stops: Sequence[Variable]) -> None:
    """An iteration starts only if no flag is set."""
    for stop in stops:
        if stop.get() is not False:
            session.heap.write(stop, False)
