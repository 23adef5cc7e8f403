"""`checkpoint`: trade time for memory in reverse mode."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from typegrad._autodiff.recompute import call_and_forget
from typegrad._control.remat import apply_remat
from typegrad._core.staging import Stage, current_stage, invoke
from typegrad._core.tracing import Raw
from typegrad._transforms.base import Transformed
from typegrad._trees.containers import snapshot
from typegrad._trees.tree import Tree, build, typed_parts
from typegrad._values import kinds
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Value, wrap
from typegrad._values.standins import Number


def _like(original: Any, raw: Raw) -> Any:
    if isinstance(original, kinds.Mask):
        return as_mask(original._kind, raw)
    return Number(raw) if isinstance(original, Number) else wrap(type(original), raw)


class Checkpointed(Transformed):
    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        # The caller may go on to change a list or a record that it passed.
        arguments = snapshot(self.parameters.conformed(args, keywords))
        first: list[tuple[Tree, list[Any]]] = []

        def run() -> list[Raw]:
            given, named = snapshot(arguments)
            found: list[Any] = []
            tree = typed_parts(invoke(self.function, *given, **named), found, (Value, Number))
            first[:] = [(tree, found)] if keep_structure else []
            return [value._raw for value in found]

        keep_structure = True
        if current_stage() is None:
            raws = call_and_forget(self.name, run)
        else:
            with Stage.nested() as stage:
                outputs = run()
            raws = apply_remat(stage, outputs)
        # `run` lives on in the records, and must not keep the forgotten ones alive.
        keep_structure = False
        tree, found = first.pop()
        return build(tree, map(_like, found, raws))


def checkpoint(f: Any) -> Any:
    """`f`, but reverse mode runs it again in place of storing its intermediate values.

    Values that `f` captures are differentiated too. It raises if the second run differs.
    """
    return Checkpointed(checkpoint, f)
