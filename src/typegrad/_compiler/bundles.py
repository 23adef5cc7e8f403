"""Passes the items of long lists into and out of the machine code as whole arrays.

A value that passes by itself takes instructions of its own, and LLVM's time grows with the square
of their number. So the launcher stacks the inputs that the block would, and splits its outputs.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from typegrad._compiler.frontend.layouts import LONG
from typegrad._compiler.frontend.origins import Applied, Fixed, Origin
from typegrad._core.ir import Atom, Block, Step, Var, prune_block
from typegrad._core.tracing import PRIMITIVES, Spec


class Output(NamedTuple):
    """One of a block's outputs, or with a `position` an item along its first axis."""

    number: int
    position: int | None


class Bundled(NamedTuple):
    block: Block
    inputs: Sequence[Origin]
    outputs: Sequence[Output]  # Where each output of the original block is found.


class _Item(NamedTuple):
    whole: Var
    position: int


def bundled(block: Block, inputs: Sequence[Origin]) -> Bundled:
    bundler = _Bundler(dict(zip(block.inputs, inputs)))
    for step in block.steps:
        bundler.add(step)
    wholes, outputs = _outputs(block.outputs, bundler.items)
    pruned, live = prune_block(Block([], bundler.steps, wholes), wholes)
    bundler.stack_unread(live)
    kept = [var for var in bundler.origins if var in live or var not in bundler.stacked]
    origins = [bundler.origins[var] for var in kept]
    return Bundled(Block(kept, pruned.steps, wholes), origins, outputs)


class _Bundler:
    def __init__(self, origins: dict[Var, Origin]) -> None:
        self.origins = origins
        self.steps: list[Step] = []
        self.stacked: set[Var] = set()  # The inputs that are part of another input.
        self.items: dict[Var, _Item] = {}
        self._windows: dict[Var, _Item] = {}
        self._checked: dict[Var, Var] = {}

    def add(self, step: Step) -> None:
        name, params = step.primitive.name, step.params
        if name == "stack" and not params["axis"] and step.outputs[0].shape[0] > LONG:
            self._stack(step)
            return
        self.steps.append(step)
        if not step.inputs or not isinstance(x := step.inputs[0], Var) or len(step.outputs) != 1:
            return
        (result,) = step.outputs
        if name == "take" and len(step.inputs) == 2 and not params["axis"]:
            if isinstance(step.inputs[1], np.integer):
                self.items[result] = _Item(x, int(step.inputs[1]))
        elif name == "window" and result.shape == (1, *x.shape[1:]):
            if all(span.step == 1 for span in params["window"]):
                self._windows[result] = _Item(x, params["window"][0].start)
        elif name == "reshape" and x in self._windows and result.shape == x.shape[1:]:
            self.items[result] = self._windows[x]
        elif name == "expect_number" and x in self.items:
            whole, position = self.items[x]
            if whole not in self._checked:
                self._checked[whole] = self._emit(name, [whole], whole.fresh())
            self.items[result] = _Item(self._checked[whole], position)

    def stack_unread(self, live: set[Var]) -> None:
        """These stay inputs, as the trace may rest on their shapes, which machine code checks."""
        alike: defaultdict[Spec, list[Var]] = defaultdict(list)
        for var in self.origins:
            if var not in live and var not in self.stacked:
                alike[var.spec].append(var)
        for spec, run in alike.items():
            if len(run) > LONG:
                self._joined(run, Var((len(run), *spec.shape), spec.dtype))

    def _stack(self, step: Step) -> None:
        (result,) = step.outputs
        runs = [
            [x for _, x in run] for _, run in itertools.groupby(enumerate(step.inputs), self._key)
        ]
        if len(runs) == 1:
            self._joined(step.inputs, result)
            return
        shape, dtype = result.shape[1:], result.dtype
        parts = [self._joined(run, Var((len(run), *shape), dtype)) for run in runs]
        self._emit("concatenate", parts, result, axis=0)

    def _key(self, numbered: tuple[int, Atom]) -> Hashable:
        """What neighbours have in common if they can be had in one step."""
        place, x = numbered
        if not isinstance(x, Var) or x in self.origins:
            return "outside"
        return (item.whole, item.position - place) if (item := self.items.get(x)) else None

    def _joined(self, run: Sequence[Atom], result: Var) -> Var:
        key, given = self._key((0, run[0])), {x for x in run if isinstance(x, Var)}
        if isinstance(key, tuple):
            whole, start = key
            place = (range(start, start + len(run)), *map(range, whole.shape[1:]))
            return self._emit("window", [whole], result, window=place)
        if key is None or len(given) < 2:
            return self._emit("stack", run, result, axis=0)
        parts = (self.origins[x] if isinstance(x, Var) else Fixed(x) for x in run)
        self.origins[result] = Applied(_stacked, tuple(parts))
        self.stacked |= given
        return result

    def _emit(self, name: str, inputs: Sequence[Atom], result: Var, **params: Any) -> Var:
        self.steps.append(Step(PRIMITIVES[name], tuple(inputs), params, (result,)))
        return result


def _outputs(atoms: Sequence[Atom], items: dict[Var, _Item]) -> tuple[list[Atom], list[Output]]:
    """The outputs that hold all of `atoms`, each once, and where each atom is in them."""
    found = [items.get(x) if isinstance(x, Var) else None for x in atoms]
    counts = Counter(item.whole for item in set(found) if item)
    wholes: list[Atom] = []
    numbers: dict[Hashable, int] = {}
    outputs = []
    for x, item in zip(atoms, found):
        whole, position = item if item and counts[item.whole] > LONG else (x, None)
        key = (whole.dtype, whole.tobytes()) if isinstance(whole, np.generic) else id(whole)
        if numbers.setdefault(key, len(wholes)) == len(wholes):
            wholes.append(whole)
        outputs.append(Output(numbers[key], position))
    return wholes, outputs


def _stacked(*items: Any) -> Any:
    """An array of the items. As with unequal shapes, the launcher takes an error as a miss."""
    if len({item.dtype for item in map(np.asarray, items)}) > 1:
        raise TypeError
    return np.array(items)
