"""Stages branches and loops over whatever state their bodies turn out to write.

What cannot be staged is decided for the values at hand, under a guard. Inside another staged block
there are no values at hand, so `NeedsValue` passes the question on to the enclosing construct.
"""

import dataclasses
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from typegrad._compiler.frontend.heap import UNBOUND, Contents, Place, Position, Variable
from typegrad._compiler.frontend.layouts import (
    Layout,
    Lost,
    OneOf,
    Possibly,
    Same,
    Size,
    Stretch,
    decided,
    raw_of,
    rows_in,
)
from typegrad._compiler.frontend.merging import Merger
from typegrad._compiler.frontend.objects import LONGEST
from typegrad._compiler.frontend.session import Session
from typegrad._compiler.frontend.signals import Raised, Restart
from typegrad._control.fission import apply_split_loop
from typegrad._core.ir import suggest_name
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import NeedsValue, Stage, current_stage
from typegrad._core.structured import COUNTER, FOREVER, apply_cond, apply_loop
from typegrad._core.tracing import BOOL, INT, Raw
from typegrad._ops.checks import check
from typegrad._ops.elementwise import where
from typegrad._values.standins import Number

T = TypeVar("T")
Condition = bool | Number
Action = Callable[[], object]

_MOST_WIDENINGS = 50


def negate(session: Session, condition: Condition) -> Condition:
    if isinstance(condition, bool):
        return not condition
    return session.outside.derived(Number(~condition._raw), operator.not_, condition)


def require(condition: Condition, error: type[BaseException], message: str) -> None:
    """Raise `error` now, or make the runs fail in which `condition` is false."""
    if condition is False:
        raise error(message)
    if isinstance(condition, Number):
        check(condition._raw, error=error, message=message)


def load(session: Session, variable: Variable) -> Any:
    """The value of a variable, perhaps yet to be `decided`.

    A program that has asked whether a variable is None is taken to use it only where it is not.
    """
    value = defined(session, variable)
    return _present(value) if variable.key in session.tested_for_none else value


def not_none(x: Any) -> Any:
    """`decided(x)`, for a use that raises on None, and so needs no guard to rule that out."""
    return decided(_present(x))


def _present(x: Any) -> Any:
    if not isinstance(x, Possibly):
        return x
    require(x.is_present, TypeError, "a value is None")
    return x.value


def defined(session: Session, variable: Variable) -> Any:
    """What a variable holds, which earlier joins may have lost or left unbound."""
    value = variable.get()
    session.note_read(value, variable)
    if isinstance(value, Lost):
        if not value.was_unbound:
            raise session.hints.conflict(value.position)
        session.hints.kept.add(variable.key)
        raise Restart
    message = f"the variable {variable.name} has no value here"
    if isinstance(value, Possibly) and value.absent is UNBOUND:
        if variable.key is not None:
            require(value.is_present, UnboundLocalError, message)
        return value.value
    if value is UNBOUND:
        raise UnboundLocalError(message)
    return value


def branch(
    session: Session, position: Position, condition: Condition, if_true: Action, if_false: Action
) -> None:
    if isinstance(condition, Number):
        start, reason = session.where, "its sides leave values of different kinds or shapes"
        if not session.hints.conflicts[position]:
            try:
                taken = _stage_branch(session, position, condition, if_true, if_false)
            except NeedsValue as obstacle:
                reason = str(obstacle)
            else:
                if taken is not None:
                    (if_true if taken else if_false)()
                return
        session.where = start
        condition = decide(session, condition, "a branch", reason)
    (if_true if condition else if_false)()


def decide(session: Session, condition: Condition, what: str, reason: str) -> bool:
    """The value that a condition has now, under a guard."""
    if isinstance(condition, bool):
        return condition
    try:
        holds = bool(condition)
    except NeedsValue:
        raise NeedsValue(reason) from None
    session.note(f"{what} is guarded, since {reason}")
    return holds


def choose(
    session: Session,
    position: Position,
    condition: Condition,
    if_true: Callable[[], T],
    if_false: Callable[[], T],
) -> T:
    """The value of a conditional expression."""
    if isinstance(condition, bool):
        return if_true() if condition else if_false()
    result, write = session.heap.variable(), session.heap.write
    branch(
        session,
        position,
        condition,
        lambda: write(result, if_true()),
        lambda: write(result, if_false()),
    )
    return cast(T, load(session, result))


def both(
    session: Session, position: Position, first: Condition, second: Callable[[], Condition]
) -> Condition:
    return choose(session, position, first, second, lambda: False)


def either(
    session: Session, position: Position, first: Condition, second: Callable[[], Condition]
) -> Condition:
    return choose(session, position, first, lambda: True, second)


def holds_for(x: Any, test: Callable[[Any], Any]) -> Any:
    """`test(decided(x))`, with no guard where the test has a plain answer for each option."""
    answers = [test(option) for option in x.options] if isinstance(x, OneOf) else [None]
    if not all(isinstance(answer, bool) for answer in answers):
        return test(decided(x))
    hits = [x.index == place for place, answer in enumerate(answers) if answer]
    return len(hits) == len(answers) or functools.reduce(operator.or_, hits, False)


def unless(session: Session, position: Position, stops: Sequence[Variable], action: Action) -> None:
    """Do something if none of the flags for `break`, `continue` and `return` is set."""
    if any(stop.get() is True for stop in stops):
        return
    flag = next((stop for stop in stops if stop.get() is not False), None)
    if flag is None:
        action()
        return

    def carry_on() -> None:
        session.heap.write(flag, False)
        unless(session, position, stops, action)

    branch(session, position, flag.get(), lambda: session.heap.write(flag, True), carry_on)


def running(stops: Sequence[Variable]) -> Condition:
    """Whether none of the flags is set."""
    flags = [stop.get() for stop in stops if stop.get() is not False]
    if not flags or any(flag is True for flag in flags):
        return not flags
    is_set = flags[0]._raw
    for flag in flags[1:]:
        is_set = is_set | flag._raw
    return Number(~is_set)


class _Side(NamedTuple):
    stage: Stage
    changes: dict[Place, Any]


def _stage_branch(
    session: Session, position: Position, condition: Number, if_true: Action, if_false: Action
) -> bool | None:
    """Stage both sides. If one always raises, check that it is not taken, and name the other."""
    merger, sides = session.merger(position), []
    for outcome, action in ((True, if_true), (False, if_false)):
        try:
            with Stage.nested() as stage, session.heap.block() as changes:
                action()
        except RecursionError:
            raise
        except Exception as error:
            _rule_out(session, negate(session, condition) if outcome else condition, error)
            return not outcome
        sides.append(_Side(stage, changes))

    layouts: dict[Place, Layout] = {}
    values: list[dict[Place, Any]] = [{}, {}]
    for place in sides[0].changes | sides[1].changes:
        first, second = (side.changes.get(place, place.get()) for side in sides)
        values[0][place], values[1][place] = first, second
        if first is True and second is False:
            layouts[place] = Same(condition)
        elif first is False and second is True:
            layouts[place] = Same(negate(session, condition))
        else:
            layouts[place] = _join(session, merger, place, Same(first), second)
    traced = []
    for side, state in zip(sides, values):
        with side.stage:
            outputs = _flatten(merger, layouts, state)
        traced.append(side.stage.finish(outputs))
    has_effect = any(block.outputs or block.may_raise for block, _ in traced)
    results = apply_cond(condition._raw, *traced) if has_effect else []
    _write_back(session, position, layouts, iter(results))
    return None


def _rule_out(session: Session, is_avoided: Condition, error: Exception) -> None:
    stage = current_stage()
    if session.handlers and stage is not None and not stage.is_nested:
        raise NeedsValue("one side raises an exception that may be caught")
    if not isinstance(error, Raised) and error not in session.explicit:
        session.surprises.append(f"{session.where}: {type(error).__name__}: {error}")
    require(is_avoided, error.kind if isinstance(error, Raised) else type(error), str(error))


def _join(session: Session, merger: Merger, place: Place, layout: Layout, value: Any) -> Layout:
    if isinstance(place, Variable):
        keeps_unbound = place.key is None or place.key in session.hints.kept
        return merger.join_variable(layout, value, keeps_unbound=keeps_unbound)
    layout = merger.join(layout, value)
    if isinstance(layout, Lost):
        raise NeedsValue(f"the items of a {type(place.owner).__name__} change in kind or shape")
    return layout


def _flatten(merger: Merger, layouts: dict[Place, Layout], state: dict[Place, Any]) -> list[Raw]:
    return [
        raw for place, layout in layouts.items() for raw in merger.flatten(layout, state[place])
    ]


def _write_back(
    session: Session, position: Position, layouts: dict[Place, Layout], raws: Iterator[Raw]
) -> None:
    for place, layout in layouts.items():
        own = [next(raws) for _ in layout.specs()]
        for raw in own:
            suggest_name(raw, place.name)
        value = layout.build(iter(own))
        session.heap.write(place, session.received(value, [position]))


def try_loop(
    session: Session,
    position: Position,
    count: int | Number,
    start: Condition,
    body: Callable[[Number], Condition],
) -> str | None:
    """Stage up to `count` trips of `body(i) -> go_on`, if `start`. On failure, say why."""
    location, reason = session.where, None
    try:
        _stage_loop(session, position, count, start, body)
    except NeedsValue as obstacle:
        reason = str(obstacle)
    except RecursionError:
        raise
    except Exception as error:
        # Whether the error is real shows when the iteration runs by itself.
        reason = f"its body raised {type(error).__name__}: {error}"
    session.where = location
    return reason


def _stage_loop(
    session: Session,
    position: Position,
    count: int | Number,
    start: Condition,
    body: Callable[[Number], Condition],
) -> None:
    merger = session.merger(position, functools.partial(_most_trips, session, count))
    bound = min(count, LONGEST) if isinstance(count, int) else min(count.bound, LONGEST)
    layouts: dict[Place, Layout] = {}
    surprises = len(session.surprises)
    # Trace the body until it leaves its state in the layouts in which it found it.
    for _ in range(_MOST_WIDENINGS):
        del session.surprises[surprises:]
        with Stage.nested() as stage, session.heap.block() as changes:
            counter = Number(stage.input(COUNTER), bound)
            inputs = [stage.input(spec) for layout in layouts.values() for spec in layout.specs()]
            _write_back(session, position, layouts, iter(inputs))
            before = {place: place.get() for place in layouts}
            go_on = body(counter)
        wider = {
            place: _join(session, merger, place, layouts.get(place) or Same(place.get()), value)
            for place, value in changes.items()
        }
        if wider == layouts:
            break
        layouts = wider
    else:
        raise NeedsValue("its variables never settle on kinds and shapes")

    with stage:
        outputs = [as_dtype(raw_of(go_on), BOOL), *_flatten(merger, layouts, changes)]
    initial = {place: place.get() for place in layouts}
    trips = as_dtype(raw_of(count), INT)
    if isinstance(start, Number):
        trips = where(start._raw, trips, np.int64(0))
    apply = apply_loop if session.options.readable else apply_split_loop
    _, results = apply(trips, _flatten(merger, layouts, initial), stage.finish(outputs))
    _write_back(session, position, layouts, iter(results))

    for place, last in changes.items():
        layout, is_full = layouts[place], start is True and go_on is True
        if isinstance(layout, Stretch) and layout.last_length and is_full:
            session.heap.write(place, place.get().of_length(layout.last_length))
        if isinstance(place, Variable) and start is True and isinstance(count, int):
            _settle_variable(place, last)
        elif isinstance(place, Contents) and is_full and count is not FOREVER:
            _settle_length(session, place, count, [initial[place], before[place], last])


def _most_trips(session: Session, count: int | Number) -> int | None:
    """The count from which to guess the room for a growing vector. A wrong guess ends the run."""
    is_known = count is not FOREVER and not session.is_moving(count)
    may_guess = not (session.options.thorough or session.options.readable)
    return operator.index(count) if is_known and may_guess else None


def _settle_variable(variable: Variable, last: Any) -> None:
    """A loop that runs at least once has surely bound what each of its trips binds."""
    value = variable.get()
    while (
        isinstance(value, Possibly) and not isinstance(last, Possibly) and last is not value.absent
    ):
        value = value.value
    variable.set(value)


def _settle_length(session: Session, place: Contents, count: Any, lists: Sequence[Any]) -> None:
    """A loop that never stops early and appends as much in each trip leaves a known length."""
    rows, (initial, before, after) = rows_in(place.owner), map(rows_in, lists)
    if rows is None or before is None or after is None or before.size.base is None:
        return
    if before.size.base is not after.size.base or before.size == after.size:
        return
    size = initial.size if initial else Size(None, len(lists[0]))
    growth = after.size.extra - before.size.extra
    if isinstance(count, int):
        size = Size(size.base, size.extra + growth * count)
    elif size.base is None and session.outside.source(count):
        size = Size(session.outside.compute(operator.mul, count, growth), size.extra)
    else:
        return
    place.set([dataclasses.replace(rows, size=size)])
