"""Traces one call of a function into a block, with the guards under which that block holds."""

import inspect
import linecache
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from typegrad._compiler.frontend import keys, lists, objects, prelude, spans
from typegrad._compiler.frontend.calls import Interpreter
from typegrad._compiler.frontend.generality import Generality
from typegrad._compiler.frontend.heap import Hints
from typegrad._compiler.frontend.layouts import Layout, Lost, Same, Table, Tree, rows_in
from typegrad._compiler.frontend.origins import Argument, Guard, Origin
from typegrad._compiler.frontend.outside import Outside
from typegrad._compiler.frontend.session import Location, Options, Session
from typegrad._compiler.frontend.signals import Doubt, Raised, Refusal, Restart
from typegrad._core.ir import Block, Var, suggest_name
from typegrad._core.primitive import Primitive
from typegrad._core.staging import NeedsValue, Stage
from typegrad._core.tracing import Params, Raw
from typegrad._transforms.parameters import parameters_of
from typegrad._values.kinds import Scalar

_MOST_STEPS = 500_000  # With those that only take long lists apart, which cost no machine code.
_MOST_RESTARTS = 200


@dataclass(frozen=True)
class Traced:
    """A call as a block. `inputs` tells how to get each of the block's inputs."""

    block: Block
    inputs: Sequence[Origin]
    guards: Sequence[Guard]
    result: Layout  # How the block's outputs make up the result.
    notes: Sequence[str]  # What could not be staged, and is guarded or unrolled.
    surprises: Sequence[str]  # Errors that were met in branches, which then count as raising.
    catches: Sequence[Location]  # Where the function may catch an error that ends the block.
    widens: Sequence[Location]  # Where an integer may grow too large, which ends the block.
    skips_checks: bool  # Run-time checks of types and shapes were passed over.


@dataclass(frozen=True)
class Refused:
    """Why a call cannot be compiled, for as long as `guards` hold."""

    reason: str
    where: Location
    guards: Sequence[Guard] = ()
    may_be_real: bool = False  # Tracing met an error, which the function may raise uncompiled too.

    def __str__(self) -> str:
        text = linecache.getline(*self.where).strip()
        quote = f" (line {self.where.line}: {text})" if text else ""
        return f"at {self.where} it {self.reason}{quote}"


class _TopStage(Stage):
    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        if len(self.steps) > _MOST_STEPS:
            raise Refusal(f"takes more than {_MOST_STEPS} steps outside of loops")
        return super().process(primitive, args, params)

    def evaluate(self, var: Var) -> Raw:
        # The error belongs to an earlier step, so the handlers that are active now must not see it.
        try:
            return super().evaluate(var)
        except Exception as error:
            raise Doubt(_raises(error)) from None


def trace(
    function: Any,
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    generality: Generality,
    options: Options,
) -> Traced | Refused:
    """Trace `function(*args, **keywords)`.

    Raises `UnderTransform` if the call reads a value of a transform around it.
    """
    hints = Hints()
    for attempt in range(_MOST_RESTARTS + 1):
        stage = _TopStage(careful=options.careful)
        outside = Outside(stage, generality)
        session = Interpreter(outside, hints, location_of(function), options)
        stage.frontend = session
        try:
            if attempt == _MOST_RESTARTS:
                raise Refusal("has too many variables that change in kind or shape")
            with stage:
                return _trace(session, function, args, keywords)
        except Restart:
            continue
        except Refusal as refusal:
            reason, may_be_real = str(refusal), isinstance(refusal, Doubt)
        except NeedsValue as obstacle:
            reason, may_be_real = f"cannot be staged or guarded, since {obstacle}", False
            if hints.frees_spans is None:
                hints.switch_spans()
                continue
        except RecursionError:
            reason, may_be_real = "calls functions too deeply for tracing", True
        except Exception as error:
            reason, may_be_real = _raises(error), True
        if hints.stages_short_lists:
            hints.stages_short_lists = False
        elif hints.frees_spans:
            hints.switch_spans()
        elif hints.makes_tables:
            hints.conflict(None)  # What tables cannot hold, unrolled lists still may.
        else:
            break
    return Refused(reason, session.where, outside.all_guards(), may_be_real)


def _trace(
    session: Interpreter, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
) -> Traced:
    outside, parameters = session.outside, parameters_of(function)

    def argument(key: int | str, value: Any) -> Any:
        name, hint, _ = parameters.named(key) if isinstance(key, str) else parameters.at(key)
        if hint.origin is Scalar:
            outside.generality.expect_changes(Argument(key, name))
        standin = outside.read(Argument(key, name), value)
        if isinstance(standin, objects.HOLDERS):
            suggest_name(standin._raw, name)
        return standin

    given = [argument(i, x) for i, x in enumerate(args)]
    named = {name: argument(name, x) for name, x in keywords.items()}
    result = session.original(session.apply_typed(function, given, named))
    result = _countable(session, result)
    merger = session.merger()
    layout = merger.describe(result)
    if any(map(_cannot_be_rebuilt, _parts(layout))):
        raise Refusal("returns a function, an iterator or another object that cannot be rebuilt")
    block, _ = outside.stage.finish(merger.flatten(layout, result))
    guards, notes = outside.all_guards(), list(session.notes.values())
    inputs = list(outside.inputs)
    return Traced(
        block,
        inputs,
        guards,
        layout,
        notes,
        session.surprises,
        session.catches,
        list(session.widens),
        session.skips_checks,
    )


def _countable(session: Session, x: Any) -> Any:
    """A result in which every list has a known length, and every snapshot is its original."""
    x = session.original(x)
    if isinstance(x, spans.Span):
        spans.needs_length()
    if rows_in(x):
        rows = lists.stacked(session, x)
        assert rows is not None
        return session.items([rows]) if any(map(_is_object, _parts(rows.item))) else [rows]
    if isinstance(x, dict | frozenset) and not session.outside.source(x):
        keys.hand_out(session, tuple(x))
    if session.outside.source(x) or (contents := objects.opened(x)) is None:
        return x
    return contents[0].build([_countable(session, child) for child in contents[1]])


def _parts(layout: Layout) -> Iterator[Layout]:
    yield layout
    if isinstance(layout, Tree | Table):
        for child in layout.children if isinstance(layout, Tree) else [layout.item]:
            yield from _parts(child)


def _is_object(layout: Layout) -> bool:
    return isinstance(layout, Same) and not objects.is_plain(layout.value)


def _cannot_be_rebuilt(layout: Layout) -> bool:
    is_deque = isinstance(layout, Tree) and layout.shell.cls is prelude.deque
    return is_deque or isinstance(layout, Lost)


def _raises(error: Exception) -> str:
    kind = error.kind if isinstance(error, Raised) else type(error)
    return f"raises {kind.__name__} when it is traced: {error}"


def location_of(function: Any) -> Location:
    while objects.is_library(function) and hasattr(function, "function"):
        function = function.function
    code = getattr(inspect.unwrap(function), "__code__", None)
    return Location(code.co_filename, code.co_firstlineno) if code else Location("<unknown>", 0)
