"""Writes the Python function that starts one variant of a `jit` function.

It checks the guards, gathers the inputs, calls the machine code and wraps the results, in straight
lines. Objects and text reach it as constants; only plain attribute names are written into it.
"""

import keyword
import operator
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.bundles import Bundled
from typegrad._compiler.frontend.layouts import Layout, Leaf, Same, Table, Tree
from typegrad._compiler.frontend.origins import (
    Applied,
    Argument,
    Attribute,
    Fixed,
    Guard,
    Origin,
    Test,
    same_value,
)
from typegrad._compiler.status import MISMATCH
from typegrad._core.tracing import Raw
from typegrad._trees.containers import Shell, keeps_in_dict
from typegrad._values import kinds
from typegrad._values.standins import Number, StagedArray

# Is told `(status, args, keywords)` when the variant gives no result.
Otherwise = Callable[[int, tuple[Any, ...], dict[str, Any]], Any]

_CONVERSIONS = {"f": "float", "i": "int", "b": "bool"}
_TEMPLATE = """\
def bind(otherwise):
    def launch(*args, **keywords):
        try:
            {checks}
        except Exception:
            status = {mismatch}
        else:
            {run}
        return otherwise(status, args, keywords)
    return launch
"""


class Launcher:
    """Collects the lines of the function for calls with `count` arguments and these keywords."""

    def __init__(self, count: int, names: Sequence[str], guards: Sequence[Guard]) -> None:
        # Being one of the package's modules keeps its frames out of tracebacks.
        self._namespace: dict[str, Any] = {"__name__": __name__, "new": object.__new__}
        self._names: dict[Origin, str] = {Argument(i, ""): f"a{i}" for i in range(count)}
        self._checks = [f"[{', '.join(self._names.values())}] = args"]
        self._run: list[str] = []
        self._shared: set[str] = set()  # The outputs whose memory another result has, too.
        self._miss_if(f"len(keywords) != {len(names)}" if names else "keywords")
        for name in names:
            self._value(Argument(name, name))
        for guard in guards:
            self._guard(guard)

    def calling(self, function: Callable[..., Any]) -> Callable[[Otherwise], Callable[..., Any]]:
        """Finish with a call of `function(args, keywords)`."""
        self._run.append(f"return {self._constant(function)}(args, keywords)")
        return self._finish()

    def running(
        self, entry: Callable[..., Any], bundled: Bundled, result: Layout
    ) -> Callable[[Otherwise], Callable[..., Any]]:
        """Finish with a run of machine code."""
        call = f"status = {self._constant(entry)}({', '.join(map(self._value, bundled.inputs))})"
        names = [f"r{i}" for i in range(len(bundled.block.outputs))]
        outputs = [names[i] if at is None else f"{names[i]}[{at}]" for i, at in bundled.outputs]
        uses = Counter(number for number, _ in bundled.outputs)
        self._shared = {name for name, (i, _) in zip(outputs, bundled.outputs) if uses[i] > 1}
        self._run.append(f"[{', '.join(names)}] = status")
        self._run.append(f"return {self._built(result, iter(outputs))}")
        self._run = [call, "if type(status) is tuple:", *(f"    {line}" for line in self._run)]
        return self._finish()

    def _finish(self) -> Callable[[Otherwise], Callable[..., Any]]:
        checks, run = (f"\n{' ' * 12}".join(lines) for lines in (self._checks, self._run))
        text = _TEMPLATE.format(checks=checks, run=run, mismatch=MISMATCH)
        exec(compile(text, "<typegrad launcher>", "exec"), self._namespace)
        return self._namespace["bind"]  # type: ignore[no-any-return]

    def _constant(self, value: Any) -> str:
        name = f"c{len(self._namespace)}"
        self._namespace[name] = value
        return name

    def _miss_if(self, condition: str) -> None:
        self._checks.append(f"if {condition}: raise LookupError")

    def _guard(self, guard: Guard) -> None:
        value, expected = self._value(guard.origin), self._value(guard.expected)
        if guard.test is Test.HAS_TYPE:
            self._miss_if(f"type({value}) is not {expected}")
        elif guard.test is Test.IS:
            self._miss_if(f"{value} is not {expected}")
        else:
            same = f"{self._value(Fixed(same_value))}({value}, {expected})"
            self._miss_if(f"{value} is not {expected} and not {same}")

    def _value(self, origin: Origin) -> str:
        """The name that holds what `origin` gives."""
        if origin not in self._names:
            if isinstance(origin, Fixed):
                self._names[origin] = self._constant(origin.value)
            else:
                expression = self._expression(origin)
                self._names[origin] = f"v{len(self._names)}"
                self._checks.append(f"{self._names[origin]} = {expression}")
        return self._names[origin]

    def _expression(self, origin: Argument | Attribute | Applied) -> str:
        match origin:
            case Argument(key):
                return f"keywords[{self._constant(key)}]"
            case Attribute(base, name):
                if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
                    return f"{self._value(base)}.{name}"
                return f"getattr({self._value(base)}, {self._constant(name)})"
            case Applied(operator.getitem, (base, key)):
                return f"{self._value(base)}[{self._value(key)}]"
            case Applied(operator.contains, (base, key)):
                return f"{self._value(key)} in {self._value(base)}"
        assert isinstance(origin, Applied)
        parts = [self._value(part) for part in origin.arguments]
        parts += [f"**{{{self._constant(name)}: {self._value(x)}}}" for name, x in origin.keywords]
        return f"{self._constant(origin.function)}({', '.join(parts)})"

    def _built(self, layout: Layout, outputs: Iterator[str]) -> str:
        """An expression for the part of the result that `layout` describes."""
        match layout:
            case Same(value, origin):
                name = self._value(origin or Fixed(value))
                return (
                    f"{name}.copy()" if origin is None and isinstance(value, np.ndarray) else name
                )
            case Leaf(kind, spec) if kind is Number:
                return f"{_CONVERSIONS[spec.dtype.kind]}({next(outputs)})"
            case Leaf(kind) if kind is StagedArray:
                output = next(outputs)  # Unlike a typed value, an array is mutable.
                return f"{output}.copy()" if output in self._shared else output
            case Leaf(kind, _, compared):
                made = self._new(kind)
                self._run.append(f"{made}._raw = {next(outputs)}")
                if kind is kinds.Mask:
                    self._run.append(f"{made}._kind = {self._constant(compared)}")
                return made
            case Tree(shell, children):
                return self._container(shell, [self._built(child, outputs) for child in children])
        own = "".join(f"{next(outputs)}, " for _ in layout.specs())
        return f"{self._constant(_unstacked)}({self._constant(layout)}, iter(({own})))"

    def _container(self, shell: Shell, children: Sequence[str]) -> str:
        items = "".join(f"{child}, " for child in children)
        if shell.cls is tuple:
            return f"({items})"
        if not shell.is_record or shell.is_blocks or not _are_in_dict(shell):
            return f"{self._constant(shell.build)}([{items}])"
        made = self._new(shell.cls)
        self._run.append(f"fields = {made}.__dict__")
        for key, child in zip(shell.keys, children):
            self._run.append(f"fields[{self._constant(key)}] = {child}")
        return made

    def _new(self, cls: type) -> str:
        made = f"o{len(self._run)}"
        self._run.append(f"{made} = new({self._constant(cls)})")
        return made


def _are_in_dict(shell: Shell) -> bool:
    has_dict = bool(shell.cls.__dictoffset__) and not issubclass(shell.cls, tuple)
    return has_dict and all(keeps_in_dict(shell.cls, name) for name in shell.keys)


def _unstacked(layout: Layout, raws: Iterator[Raw]) -> Any:
    """As `layout.build`, with real lists in place of rows."""
    if isinstance(layout, Tree):
        return layout.shell.build([_unstacked(child, raws) for child in layout.children])
    if not isinstance(layout, Table):
        return layout.build(raws)
    assert layout.size is not None
    columns = [next(raws) for _ in layout.specs()]
    rows = ((column[i] for column in columns) for i in range(layout.size.extra))
    return [_unstacked(layout.item, row) for row in rows]
