"""Pick the arguments, or the fields of arguments, that a derivative is taken in."""

from __future__ import annotations

import inspect
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from typegrad._core.staging import invoke, look_up
from typegrad._core.tracing import Raw
from typegrad._transforms.parameters import Parameters, name_of, signature_of
from typegrad._trees.containers import Shell, open_container
from typegrad._trees.hints import Hint
from typegrad._trees.roles import Reader, check_annotation, read_parameter
from typegrad._trees.tree import Branch, Tree, leaves, rebuild
from typegrad._values.base import describe
from typegrad.errors import KindError, UsageError

_ALL_THE_REST = "*"
_RAW = operator.attrgetter("_raw")


class Target(NamedTuple):
    """A parameter, by name and by position where it has one, and a path of fields into it."""

    name: str
    position: int | None
    hint: Hint
    fields: tuple[str, ...] = ()


def choose_targets(
    function: Any, parameters: Parameters, wrt: Any, *, is_method: bool
) -> list[Target]:
    positional, _, variadic = parameters
    if wrt is None:
        targets = [
            Target(name, position, hint)
            for position, (name, hint, has_default) in enumerate(positional)
            if not has_default and position >= is_method
        ]
        if variadic is not None:
            # A wrapper's bare *args stand for the separate parameters of what it wraps.
            is_bare = variadic.hint.origin is None
            targets.append(_variadic(parameters, _ALL_THE_REST if is_bare else variadic.name))
    else:
        picks = wrt if isinstance(wrt, tuple | list) else [wrt]
        targets = [_target(function, parameters, pick, is_method) for pick in picks]
    if not targets:
        raise UsageError(f"{name_of(function)} has no parameter to differentiate; name one in wrt=")
    for a, b in itertools.combinations(targets, 2):
        if a.name == b.name and all(x == y for x, y in zip(a.fields, b.fields)):
            raise UsageError(f"wrt={wrt!r} names {a.name}, or a part of it, twice")
    for target in targets:
        if not target.fields:
            check_annotation(target.hint, f"the parameter {target.name} of {name_of(function)}")
    return targets


def _variadic(parameters: Parameters, name: str) -> Target:
    start = len(parameters.positional)
    return Target(_ALL_THE_REST + name.strip(_ALL_THE_REST), start, parameters.at(start).hint)


def _target(function: Any, parameters: Parameters, pick: Any, is_method: bool) -> Target:
    positional, keyword_only, variadic = parameters
    names = [parameter.name for parameter in positional + keyword_only]
    if isinstance(pick, int) and not isinstance(pick, bool):
        position = pick + is_method
        if pick >= 0 and (position < len(positional) or variadic):
            return Target(parameters.at(position).name, position, parameters.at(position).hint)
    elif isinstance(pick, str):
        name, *fields = pick.split(".")
        name = names[0] if name == "self" and is_method and names else name
        if name in names:
            place = names.index(name) if names.index(name) < len(positional) else None
            return Target(name, place, parameters.named(name).hint, tuple(fields))
        if variadic and pick == variadic.name:
            return _variadic(parameters, name)
    else:
        raise KindError(f"wrt takes names and positions, or a tuple of them, not {describe(pick)}")
    raise UsageError(
        f"wrt={pick!r} is no parameter of {name_of(function)}, which has: "
        + ", ".join(names[is_method:])
    )


class Call:
    """One call of a function, as a function of the engine values that are differentiated."""

    def __init__(
        self,
        function: Any,
        parameters: Parameters,
        targets: Sequence[Target],
        is_tuple: bool,
        args: Sequence[Any],
        keywords: Mapping[str, Any],
    ) -> None:
        self.function = function
        self.args, self.keywords = parameters.conformed(args, keywords)
        if targets[-1].name == _ALL_THE_REST:
            rest = range(len(parameters.positional), len(args))
            targets = [*targets[:-1], *(Target(parameters.at(i).name, i, Hint()) for i in rest)]
        self.targets = targets
        reader = Reader(strict=True)
        self.trees: list[Tree] = []
        for target in targets:
            self.trees.append(self._read(reader, target))
        self.values = reader.found
        self.inputs: list[Raw] = [*map(_RAW, self.values)]
        self.tree: Tree = self.trees[0] if len(targets) == 1 and not is_tuple else self._joined()

    def owners(self) -> list[str]:
        """The name of the parameter that holds each input."""
        return [t.name for t, tree in zip(self.targets, self.trees) for _ in leaves(tree)]

    def _joined(self) -> Tree:
        return Branch(Shell(tuple, range(len(self.trees))), self.trees)

    def _read(self, reader: Reader, target: Target) -> Tree:
        where, position, hint, fields = target
        if where[0] == _ALL_THE_REST:
            items = Hint(tuple, (hint, Hint(Ellipsis)))
            return reader.read(tuple(self.args[position:]), items, where[1:])
        is_given = position is not None and position < len(self.args)
        value = self.args[position or 0] if is_given else self._by_keyword_or_default(target)
        for field in fields:
            shell, children, at = _step(value, field, where)
            value, hint, where = children[at], shell.hints(hint)[at], f"{where}.{field}"
            check_annotation(hint, where)
        return read_parameter(reader, value, hint, where)

    def _by_keyword_or_default(self, target: Target) -> Any:
        name, position, _, _ = target
        if name not in self.keywords:
            declared = signature_of(self.function).parameters.get(name)
            if declared is None or declared.default is inspect.Parameter.empty:
                raise KindError(f"{name_of(self.function)} is missing its argument {name}")
            default = look_up(lambda f: signature_of(f).parameters[name].default, self.function)
            if declared.kind is declared.POSITIONAL_ONLY and position == len(self.args):
                self.args.append(default)
                return default
            self.keywords[name] = default
        return self.keywords[name]

    def __call__(self, inputs: Sequence[Raw]) -> Any:
        args, keywords = [*self.args], {**self.keywords}
        raws = iter(inputs)
        for (name, position, _, fields), tree in zip(self.targets, self.trees):
            value = rebuild(tree, raws)
            if name[0] == _ALL_THE_REST:
                args[position:] = value
            elif position is not None and position < len(args):
                args[position] = _replaced(args[position], fields, value) if fields else value
            else:
                keywords[name] = _replaced(keywords[name], fields, value)
        return invoke(self.function, *args, **keywords)


def _step(value: Any, field: str, where: str) -> tuple[Shell, Sequence[Any], int]:
    """Open a container, and find the child that one part of a dotted `wrt` names."""
    opened = open_container(value)
    keys = [str(key) for key in opened[0].keys] if opened else []
    if opened is None or field not in keys:
        raise UsageError(f"wrt names {where}.{field}, but {where} has the fields {keys}")
    return *opened, keys.index(field)


def _replaced(whole: Any, fields: Sequence[str], part: Any) -> Any:
    if not fields:
        return part
    shell, children, at = _step(whole, fields[0], "")
    child = _replaced(children[at], fields[1:], part)
    return shell.build([*children[:at], child, *children[at + 1 :]])
