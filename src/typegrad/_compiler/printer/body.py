"""Write statements as lines of Python."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from typegrad._compiler.printer.expressions import ATOM, NOT, PRODUCT, VIEWS, Speller
from typegrad._compiler.printer.module import error_name
from typegrad._compiler.printer.naming import Names
from typegrad._compiler.printer.statements import (
    UPDATES,
    Assign,
    Body,
    Call,
    Expression,
    If,
    Loop,
    is_constant,
    reads,
)
from typegrad._core.ir import Var
from typegrad._core.structured import FOREVER
from typegrad._core.tracing import BOOL, Tape
from typegrad._ops.elementwise import equal, not_equal

IsLive = Callable[[Var], bool]
Wishes = Mapping[Var, str]


def indented(lines: Sequence[str]) -> list[str]:
    return [f"    {line}" if line else line for line in lines or ["pass"]]


def _also(is_live: IsLive, more: set[Var]) -> IsLive:
    return lambda var: var in more or is_live(var)


class Writer:
    """Each method gets `is_live`, which tells the variables that are read after its statement."""

    def __init__(self, names: Names, spell: Speller) -> None:
        self.names = names
        self.spell = spell

    def statements(self, body: Body, is_live: IsLive, wishes: Wishes) -> Iterator[str]:
        parts = [*body.statements, body.results]
        last_read = {var: at for at, part in enumerate(parts) for var in reads(part)}
        wishes = _inherited(body, wishes)
        for at, statement in enumerate(body.statements):

            def is_live_after(var: Var, at: int = at) -> bool:
                return last_read.get(var, -1) > at or is_live(var)

            if isinstance(statement, If):
                yield from self._if(statement, is_live_after, wishes)
            elif isinstance(statement, Loop):
                yield from self._loop(statement, is_live_after, wishes)
            elif statement.call.primitive.name in UPDATES:
                yield from self._update(statement, is_live_after, wishes)
            elif statement.call.primitive.name == "check":
                yield from self._check(statement.call)
            else:
                value = self.spell.kept(statement.call)
                names = self._named(statement.targets, is_live_after, wishes)
                yield f"{', '.join(names)} = {value}"

    def _named(self, targets: Sequence[Var], is_live: IsLive, wishes: Wishes) -> list[str]:
        is_live = _also(is_live, set(targets))
        return [self.names.assign(var, wishes.get(var), is_live) for var in targets]

    def _moved(self, source: Expression, target: Var, is_live: IsLive) -> str:
        """`source` as the value of `target`, which may have to own its memory."""
        if target not in self.spell.owners:
            return self.spell.kept(source)
        if isinstance(source, Var):
            is_given_up = source in self.spell.owners and not is_live(source)
        elif isinstance(source, Call):
            name = source.primitive.name
            is_given_up = name not in VIEWS or (name == "broadcast_to" and not source.args[0].shape)
        else:
            is_given_up = isinstance(source, Tape)
        return self.spell(source) if is_given_up else f"{self.spell(source, ATOM)}.copy()"

    def _copies(
        self, targets: Sequence[Var], sources: Sequence[Expression], is_live: IsLive
    ) -> list[str]:
        """Assign to variables that have names, as if all at once."""
        uses = Counter(x for x in sources if isinstance(x, Var))
        is_live = _also(is_live, {var for var, count in uses.items() if count > 1})
        moves = [
            (self.names.of[target], self._moved(source, target, is_live), source)
            for target, source in zip(targets, sources)
        ]
        moves = [move for move in moves if move[0] != move[1]]
        lines = []
        while moves:
            read = [{self.names.of[var] for var in reads(source)} for _, _, source in moves]
            for at, (name, value, _) in enumerate(moves):
                if not any(name in names for other, names in enumerate(read) if other != at):
                    lines.append(f"{name} = {value}")
                    del moves[at]
                    break
            else:
                names, values, _ = zip(*moves)
                return [*lines, f"{', '.join(names)} = {', '.join(values)}"]
        return lines

    def _update(self, statement: Assign, is_live: IsLive, wishes: Wishes) -> Iterator[str]:
        (target,), call = statement.targets, statement.call
        source, *rest = call.args
        # If the result gets the source's name, the line below must not change what that means.
        others = set(reads(rest))
        inherited = self.names.of.get(source) if isinstance(source, Var) else None
        is_in_place = inherited and self._moved(source, target, is_live) == inherited
        if is_in_place and wishes.get(target, inherited) == inherited:
            name = self.names.hold(target, str(inherited))
        else:
            value = self._moved(source, target, is_live)
            (name,) = self._named([target], _also(is_live, others), wishes)
            yield f"{name} = {value}"
        if call.primitive.name == "store":
            place, value = f"{name}[{self.spell(rest[0])}]", self.spell.kept(rest[1])
            if not call.params["fresh"]:
                value = f"{place} + {self.spell(rest[1], PRODUCT)}"
            yield f"{place} = {value}"
            return
        value, indices = self.spell(rest[0]), rest[1:]
        subscript = self.spell.subscript(indices, call.params["axis"])
        if call.primitive.name == "set_at":
            yield f"{name}[{subscript}] = {value}"
        elif any(index.shape for index in indices):
            yield f"np.add.at({name}, np.s_[{subscript}], {value})"
        else:
            yield f"{name}[{subscript}] += {value}"

    def _check(self, call: Call) -> Iterator[str]:
        line = f"raise {error_name(call.params['error'])}({call.params['message']!r})"
        if is_constant(call.args[0], False):
            yield line
        else:
            yield from [f"if {self._negated(call.args[0])}:", *indented([line])]

    def _negated(self, condition: Expression) -> str:
        if isinstance(condition, Call) and condition.primitive.name == "logical_not":
            return self.spell(condition.args[0])
        if isinstance(condition, Call) and condition.primitive is not_equal:
            return self.spell(dataclasses.replace(condition, primitive=equal))
        return f"not {self.spell(condition, NOT)}"

    def _if(self, statement: If, is_live: IsLive, wishes: Wishes) -> Iterator[str]:
        condition, negated = self.spell(statement.condition), self._negated(statement.condition)
        targets = statement.targets
        names = self._named(targets, is_live, wishes)
        # The targets hold nothing until a branch has ended.
        inside: IsLive = lambda var: var not in targets and is_live(var)  # noqa: E731
        then, otherwise = (
            [
                *self.statements(branch, inside, _wishes(branch.results, names)),
                *([] if _raises(branch) else self._copies(targets, branch.results, inside)),
            ]
            for branch in statement.branches
        )
        if not then:
            condition, then, otherwise = negated, otherwise, []
        yield from [f"if {condition}:", *indented(then)]
        if (
            otherwise
            and otherwise[0].startswith("if ")
            and all(line.startswith((" ", "elif ", "else:")) for line in otherwise[1:])
        ):
            yield from [f"el{otherwise[0]}", *otherwise[1:]]
        elif otherwise:
            yield from ["else:", *indented(otherwise)]

    def _loop(self, loop: Loop, is_live: IsLive, wishes: Wishes) -> Iterator[str]:
        (trips, *ends), (go_on, *following) = loop.targets, loop.body.results
        carried, start = list(loop.carried), list(loop.start)
        for var, end in zip(carried, ends):
            var.name = var.name or end.name
        wished = {var: wishes[end] for var, end in zip(carried, ends) if end in wishes}
        entry = _entry_condition(loop.count)
        if entry is not None:
            # A `while` carries its condition, so that the test stands at the top.
            carried.append(Var((), BOOL, name="go_on"))
            start, following, go_on = [*start, entry], [*following, go_on], np.True_
        used = set(reads(loop.body))
        # What the body reads from outside is needed again in the next iteration.
        throughout = _also(is_live, {var for var in used if var in self.names.of})
        before = throughout if entry is not None else _also(throughout, set(reads(loop.count)))
        names = self._named(carried, before, wished)
        yield from self._copies(carried, start, before)

        # A `while` counts its trips with the counter itself.
        tally = loop.counter if entry is not None else trips
        counters = {loop.counter} & used | ({tally} if is_live(trips) else set())
        for var, name in ((loop.counter, "i"), (trips, "trips")):
            if var in counters:
                var.name = var.name or name
                self._named([var], _also(before, {*carried, *counters}), {})
        count_up = [f"{self.names.of[tally]} += 1"] if tally in counters else []
        if count_up:
            yield f"{self.names.of[tally]} = 0"
        if entry is not None:
            yield f"while {names[-1]}:"
        else:
            steps = f"range({self.spell(loop.count)})"
            index = self.names.of[loop.counter] if loop.counter in counters else "_"
            yield f"for {index} in {f'reversed({steps})' if loop.reverse else steps}:"

        inside = _also(lambda var: var not in loop.targets and throughout(var), counters)
        lines = [*self.statements(loop.body, inside, _wishes(following, names))]
        updates = self._copies(carried, following, inside) + count_up
        if not is_constant(go_on, True):
            stop = self._negated(go_on)
            assigned = {name for line in updates for name in re.findall(r"\w+", line.split("=")[0])}
            if assigned & {self.names.of[var] for var in reads(go_on)}:
                flag = self.names.reserve("is_last")
                lines, stop = [*lines, f"{flag} = {stop}"], flag
            updates += [f"if {stop}:", "    break"]
        yield from indented([*lines, *updates])
        for var, name in zip(ends, names):
            self.names.hold(var, name)
        if count_up:
            self.names.hold(trips, self.names.of[tally])


def _entry_condition(count: Expression) -> Expression | None:
    """What a loop with this trip count tests first, if it is a `while`."""
    if isinstance(count, Call) and count.primitive.name == "where":
        condition, forever, never = count.args
        is_while = _entry_condition(forever) is np.True_ and isinstance(never, np.integer)
        return condition if is_while and never == 0 else None
    return np.True_ if isinstance(count, np.integer) and count == FOREVER else None


def _raises(body: Body) -> bool:
    last = body.statements[-1] if body.statements else None
    return (
        isinstance(last, Assign)
        and last.call.primitive.name == "check"
        and is_constant(last.call.args[0], False)
    )


def _wishes(results: Sequence[Expression], names: Sequence[str]) -> dict[Var, str]:
    return {x: name for x, name in zip(results, names) if isinstance(x, Var)}


def _inherited(body: Body, wishes: Wishes) -> Wishes:
    """What is updated in place should have the name of its result from the start."""
    wishes = dict(wishes)
    for statement in reversed(body.statements):
        if isinstance(statement, Assign) and statement.call.primitive.name in UPDATES:
            (target,), source = statement.targets, statement.call.args[0]
            if target in wishes and isinstance(source, Var):
                wishes.setdefault(source, wishes[target])
    return wishes
