"""The mutable state of the traced program: its variables, and the objects that it made.

Every write goes through here. Inside a staged block it is logged and undone at the end, so that
the block can hand the new values on as its outputs.
"""

import contextlib
import itertools
import types
from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

from typegrad._compiler.frontend.objects import fields_of, is_instance
from typegrad._compiler.frontend.signals import Refusal, Restart
from typegrad._core.staging import NeedsValue

Position = Hashable  # A loop or branch, with the calls that led to it.
UNBOUND: Any = object()


@dataclass
class Hints:
    """What earlier attempts at one trace have learned."""

    # How often the states that a loop or branch joins have turned out not to fit together.
    conflicts: Counter[Position] = field(default_factory=Counter)
    # How many of a loop's last iterations are unrolled, as an array's end cuts their slices short.
    tails: Counter[Position] = field(default_factory=Counter)
    # Variables that are read where they may be unbound.
    kept: set[Hashable] = field(default_factory=set)
    # The lines that must take no copy, since the function goes on to change it or its original.
    changed_later: set[Hashable] = field(default_factory=set)
    # How often an item of a list has been changed where only a copy of it was at hand.
    item_conflicts: int = 0
    # Whether slices of changing length are free spans. None until unrolling has grown long.
    frees_spans: bool | None = None
    # Whether a loop over a short list has been staged. False if that has led to a refusal.
    stages_short_lists: bool | None = None
    # How often the function has asked which object an item is, and only a copy was at hand.
    identity_conflicts: int = 0

    @property
    def makes_tables(self) -> bool:
        """Whether a list takes over the lists that are put into it, so that they can be changed."""
        return self.item_conflicts == 1

    @property
    def keeps_items(self) -> bool:
        """Whether lists must hold their mutable items themselves, as tables were not enough."""
        return self.item_conflicts > 1

    @property
    def tells_items_apart(self) -> bool:
        """Whether lists keep their items, so that one that is picked can be told from others."""
        return self.identity_conflicts > 0

    @property
    def joins_no_lists(self) -> bool:
        """Whether loops and branches must not build lists, since their items would be copies."""
        return self.identity_conflicts > 1

    def conflict(self, position: Position) -> Restart:
        """Note a join that failed at a loop or branch, or with None among the items of a list."""
        if position is None:
            self.item_conflicts += 1
            self.conflicts.clear()
        else:
            self.conflicts[position] += 1
        return Restart()

    def forbid_copies(self, *lines: Hashable) -> Restart:
        self.changed_later.update(lines)
        return Restart()

    def switch_spans(self) -> Restart:
        """Try free spans, or do without them for good."""
        self.frees_spans = self.frees_spans is None
        self.conflicts.clear()
        return Restart()


class Variable:
    """A local variable. It lives in a real cell, so that closures can be real functions."""

    def __init__(self, name: str | None, key: Hashable, born: int, value: Any) -> None:
        self.name = name
        self.key = key
        self.born = born
        self.cell = types.CellType(value)

    def get(self) -> Any:
        return self.cell.cell_contents

    def set(self, value: Any) -> None:
        self.cell.cell_contents = value


class Contents:
    """What an object of the traced program holds, as a list or a dict."""

    name = None

    def __init__(self, owner: Any, born: int) -> None:
        self.owner = owner
        self.born = born
        # Joining two objects gives a third, and a write to one would not show in the others.
        self.joined_at: list[Position] = []
        self.changed = born

    @property
    def can_be_staged(self) -> bool:
        return isinstance(self.owner, list | dict) or is_instance(self.owner)

    def get(self) -> Any:
        if isinstance(self.owner, list):
            return list(self.owner)
        return dict(self.owner) if isinstance(self.owner, dict) else fields_of(self.owner)

    def set(self, value: Any) -> None:
        if isinstance(self.owner, list):
            self.owner[:] = value
        elif isinstance(self.owner, dict):
            self.owner.clear()
            self.owner.update(value)
        else:
            for name in fields_of(self.owner):
                object.__delattr__(self.owner, name)
            for name, child in value.items():
                object.__setattr__(self.owner, name, child)


Place = Variable | Contents


@dataclass
class _Journal:
    opened: int
    before: dict[Place, Any] = field(default_factory=dict)


class Heap:
    def __init__(self, hints: Hints) -> None:
        self.hints = hints
        self._clock = itertools.count()
        self._objects: dict[int, Contents] = {}
        self._journals: list[_Journal] = []

    @property
    def depth(self) -> int:
        return len(self._journals)

    def now(self) -> int:
        return next(self._clock)

    def variable(
        self, value: Any = UNBOUND, name: str | None = None, key: Hashable = None
    ) -> Variable:
        """A new variable. One without a `key` is kept track of even where it may be unbound."""
        return Variable(name, key, self.now(), value)

    def own(self, made: Any) -> Any:
        """Note that the traced program has just made an object."""
        self._objects.setdefault(id(made), Contents(made, self.now()))
        return made

    def owns(self, x: Any) -> bool:
        return id(x) in self._objects

    def tie(self, x: Any, position: Position) -> None:
        """Note that an object took part in a join, which a later write to it would spoil."""
        if self.owns(x):
            self._objects[id(x)].joined_at.append(position)

    def copied(self, x: Any, position: Position) -> None:
        """`tie` an object whose contents a join is looking at, unless it will not take them."""
        if position is not None or not self.hints.keeps_items:
            self.tie(x, position)

    def is_fresh(self, x: Any) -> bool:
        """Whether the innermost block has made an object, and no join has copied it."""
        place = self._objects.get(id(x))
        return place is not None and not place.joined_at and not self._is_older(place)

    def has_changed_since(self, x: Any, moment: int) -> bool:
        """Whether `x` was there at that moment, and has been written to since."""
        return self.predates(x, moment) and self._objects[id(x)].changed > moment

    def predates(self, x: Any, moment: int) -> bool:
        return self.owns(x) and self._objects[id(x)].born < moment

    def write(self, place: Place, value: Any) -> None:
        self._log(place)
        place.set(value)

    def will_change(self, x: Any) -> None:
        """Announce a write to an object."""
        if not self.owns(x):
            raise Refusal(f"changes a {type(x).__name__} that it did not make itself")
        self._log(self._objects[id(x)])
        self._objects[id(x)].changed = self.now()

    def rewrite(self, x: list[Any], contents: list[Any]) -> None:
        """Put the same items into a list in another form, which the program cannot tell."""
        self.write(self._objects[id(x)], contents)

    @contextlib.contextmanager
    def block(self) -> Iterator[dict[Place, Any]]:
        """Undo the writes to older state at the end, and report what they would have left."""
        journal, changes = _Journal(self.now()), dict[Place, Any]()
        self._journals.append(journal)
        try:
            yield changes
        finally:
            self._journals.pop()
            for place, value in journal.before.items():
                changes[place] = place.get()
                place.set(value)

    def _is_older(self, place: Place) -> bool:
        return bool(self._journals) and place.born < self._journals[-1].opened

    def _log(self, place: Place) -> None:
        if isinstance(place, Contents) and place.joined_at:
            raise self.hints.conflict(place.joined_at[0])
        if self._is_older(place) and place not in self._journals[-1].before:
            if isinstance(place, Contents) and not place.can_be_staged:
                raise NeedsValue(f"it changes a {type(place.owner).__name__} in a loop or branch")
            self._journals[-1].before[place] = place.get()
