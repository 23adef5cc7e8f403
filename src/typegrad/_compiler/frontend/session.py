"""The state of one attempt at tracing a function."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from typegrad._compiler.frontend import objects
from typegrad._compiler.frontend.heap import Heap, Hints, Position, Variable
from typegrad._compiler.frontend.layouts import (
    LONG,
    Possibly,
    Table,
    View,
    decided,
    located,
    rows_in,
    view_in,
)
from typegrad._compiler.frontend.merging import Merger, Trips
from typegrad._compiler.frontend.origins import Fixed
from typegrad._compiler.frontend.outside import Outside, as_array
from typegrad._compiler.frontend.signals import Refusal
from typegrad._compiler.frontend.spans import Span
from typegrad._compiler.frontend.syntax import Definition
from typegrad._core.tracing import Raw, Tracer
from typegrad._ops.indexing import take
from typegrad._trees.containers import open_container
from typegrad._values.standins import StagedArray

MOST_UNROLLED = 5000  # Iterations in one trace that are written out one by one.


class Location(NamedTuple):
    filename: str
    line: int

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}"


@dataclass(frozen=True)
class Options:
    careful: bool = False  # Derivatives carry masks for untouched entries.
    readable: bool = False  # For `source`: loops stay as they were written.
    # For calls that other code has given up on. It assumes less, and unrolls longer loops.
    thorough: bool = False


class Session:
    """Also the `Frontend` through which library code reaches the user's functions."""

    def __init__(self, outside: Outside, hints: Hints, where: Location, options: Options) -> None:
        self.options = options
        self.outside = outside
        self.hints = hints
        self.heap = Heap(hints)
        self.where = where  # The last line of the user's own code.
        self.path: tuple[Hashable, ...] = ()  # The calls that led there.
        # For each function that is running, how deep in staged blocks each of its calls began.
        self.active: defaultdict[CodeType, list[int]] = defaultdict(list)
        self.handlers = 0  # How many `try` and `with` blocks may catch an exception.
        self.explicit: list[BaseException] = []  # What `raise` statements have raised for those.
        # Copies of a body that short loops may make.
        self.unroll_allowance = 1 if options.readable else 200 if options.thorough else 8
        self.tested_for_none: set[Hashable] = set()
        self.cells: dict[int, Any] = {}  # The variables of local closures, by the ids of cells.
        self.definitions: dict[CodeType, Definition | None] = {}
        self.notes: dict[Location, str] = {}  # What could not be staged.
        self.surprises: list[str] = []  # Errors in branches that no `raise` stands for.
        self.catches: list[Location] = []  # Handlers around staged steps that may raise.
        self.widens: dict[Location, None] = {}  # Where an integer may outgrow machine code's.
        self.skips_checks = False
        self.counters: dict[Raw, tuple[Position, int]] = {}  # Each one's loop and trip count.
        self.tables: dict[int, list[Any]] = {}  # By id.
        # By id: objects that stand for one of several, with the join that made them, if one did.
        self.copies: dict[int, tuple[Any, Position]] = {}
        self.picks: dict[int, tuple[Sequence[Any], Raw]] = {}  # For some, a list and an index.
        # By the id of an array: the lines that are wrong if the function changes it.
        self.relying: defaultdict[int, set[Location]] = defaultdict(set)
        # While `lookahead` watches: the values that are read, with their variables if any.
        self.read: list[tuple[Variable | None, Any]] | None = None
        self._era = self.heap.variable(0)
        self._unrolled = 0
        self._unstaged = 0
        self._originals: dict[int, tuple[Any, Any]] = {}

    def apply_undecided(
        self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]
    ) -> Any:
        """Trace a call that the traced program makes. Its result may be yet to be `decided`."""
        raise NotImplementedError

    def call(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any], /) -> Any:
        """Trace a call that library code makes."""
        raise NotImplementedError

    def adopt(self, outside: Any, /) -> Any:
        raise NotImplementedError

    def look_up(self, question: Callable[[Any], Any], subject: Any, /) -> Any:
        if source := self.outside.source(self.entered(subject)):
            return self.adopt(self.outside.apply(question, [source]))
        return self.adopt(question(subject))

    def known(self, tracer: Tracer, /) -> Raw | None:
        value = self.outside.known(tracer)
        if value is None and tracer.trace is self.outside.stage and self.where not in self.notes:
            self.note(
                "Python needs a computed value, such as the length of a list, so it is guarded"
            )
        return value

    def apply(self, function: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        return decided(self.apply_undecided(function, args, keywords))

    def run(self, function: Any, /, *args: Any) -> Any:
        return self.apply(function, args, {})

    def merger(self, position: Position = None, trips: Trips | None = None) -> Merger:
        """For a loop or branch that starts now, or without a position for the items of a list."""
        return Merger(self.outside, self.heap, position, trips)

    def note(self, text: str) -> None:
        self.notes[self.where] = f"{self.where}: {text}"

    @property
    def may_take_copies(self) -> bool:
        """Whether the line at hand may copy or read ahead, for all that earlier traces saw."""
        return self.where not in self.hints.changed_later

    def note_read(self, x: Any, variable: Variable | None = None) -> None:
        if self.read is not None:
            self.read.append((variable, x))

    def spend(self, iterations: int) -> None:
        self._unrolled += iterations
        if self._unrolled > MOST_UNROLLED:
            reason = f" ({next(reversed(self.notes.values()))})" if self.notes else ""
            raise Refusal(f"would unroll more than {MOST_UNROLLED} iterations{reason}")

    def unroll_unstaged(self) -> None:
        """Note one more iteration of a loop that could not be staged, which free spans may mend."""
        self._unstaged += 1
        if self._unstaged > LONG and self.hints.frees_spans is not False:
            raise self.hints.switch_spans()

    def drained(self, iterator: Iterator[Any]) -> list[Any]:
        """The items of a real iterator, which may be endless."""
        items = list(itertools.islice(iterator, 100 * MOST_UNROLLED))
        self.spend(len(items) // 99)
        return items

    def stands_for(self, copy: Any, original: Any) -> Any:
        """Note that `copy` was handed out in place of `original`."""
        self._originals[id(copy)] = original, copy
        return copy

    def original(self, x: Any) -> Any:
        return self._originals[id(x)][0] if id(x) in self._originals else x

    def entered(self, x: Any) -> Any:
        """Make what was reached by other means than tracing known to the trace."""
        x = self.original(x)
        if type(x) is tuple:
            return tuple(map(self.entered, x))
        is_known = self.heap.owns(x) or self.outside.source(x) is not None
        is_ours = objects.is_library(x) and not isinstance(x, type)
        if is_known or is_ours or objects.is_plain(x) or isinstance(x, MethodType):
            return x
        return self.outside.read(Fixed(x), x)

    def received(self, x: Any, joined_at: Sequence[Position] = ()) -> Any:
        """Take over the objects in a fresh result of code that is not traced."""
        x = self.original(x)
        if isinstance(x, Possibly):
            self.received(x.value, joined_at)
        if self.heap.owns(x) or self.outside.original(x) is not None:
            return x
        is_library = objects.is_library(x)
        contents = None if is_library else objects.opened(x) if joined_at else open_container(x)
        if joined_at and (contents or isinstance(x, (*objects.HOLDERS, Span, np.ndarray))):
            self.copies.setdefault(id(x), (x, joined_at[0]))
        if (contents and not isinstance(x, tuple)) or isinstance(x, np.ndarray | set):
            self.heap.own(x)
            for position in joined_at:
                self.heap.tie(x, position)
        for child in contents[1] if contents else ():
            if joined_at or not isinstance(
                child, (*objects.HOLDERS, *objects.NUMBERS, FunctionType)
            ):
                self.received(child, joined_at)
        return x

    def is_moving(self, key: Any) -> bool:
        """Whether a number or a subscript holds something that only a run will know."""
        if isinstance(key, slice):
            key = (key.start, key.stop, key.step)
        if isinstance(key, tuple):
            return any(map(self.is_moving, key))
        return objects.is_symbolic(key) and self.outside.source(key) is None

    def staged_array(self, x: Any) -> Raw:
        """The engine value of an array, be it staged, outside or the program's own."""
        if isinstance(x, StagedArray):
            return x._raw
        source = self.outside.source(x)
        return self.outside.array(source) if source else np.array(as_array(x))

    def is_table(self, x: Any) -> bool:
        """Whether the items of `x` are views."""
        if not view_in(x):
            return id(x) in self.tables
        rows = rows_in(x)
        return rows is not None and isinstance(rows.item, Table)

    def retire_views(self) -> None:
        """Note that a row has been replaced, which a view from before would not know."""
        self.heap.write(self._era, self.heap.now())

    def copy_of(self, item: Any) -> Any:
        """Take over a copy of a list's item, which must not be changed."""
        return self.received(item, [None])

    def item(self, x: Any, index: Raw) -> Any:
        """An item of a list that holds rows, at an index that is known to be in range."""
        rows, (root, path), era = rows_in(x), located(x), self._era.get()
        assert rows is not None

        def verify() -> None:
            if self._era.get() is not era:
                raise self.hints.conflict(None)

        if self.is_table(x):
            return self.copy_of([View(x, index, verify)])
        if not path or root[0].is_taped:
            return self.copy_of(rows.at(index))
        # One step for all the indices spares a copy of the row.
        raws = (take(column, *path, index, axis=0) for column in root[0].columns)
        return self.copy_of(rows.item.build(raws))

    def items(self, x: Any) -> list[Any]:
        """The items of a list or tuple, one by one."""
        if rows := rows_in(x):
            if (count := operator.index(rows.size.value)) > LONG and not self.is_table(x):
                x = [self.merger().as_rows(x, rows.item, is_taped=False)]
            return [self.item(x, np.int64(i)) for i in range(count)]
        contents = self.outside.parts(x)
        return list(contents[1] if contents else x)
