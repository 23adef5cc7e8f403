"""Read what a differentiated function returns."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from typegrad._core.tracing import Raw, Tracer
from typegrad._trees.hints import UNKNOWN
from typegrad._trees.roles import Reader, is_array
from typegrad._trees.tree import NUMBER, Fixed, Tree, leaf_of, map_typed, rebuild
from typegrad._values import kinds
from typegrad._values.base import Kind, describe, wrap
from typegrad._values.convert import is_number
from typegrad.errors import KindError


class _ResultReader(Reader):
    def leaf(self, value: Any, kind: Kind, where: str) -> Tree:
        if is_array(value) and not is_number(value):
            raise KindError(
                f"{where} is {describe(value)}, which carries no derivative; compute it with "
                "typed values, or wrap a constant in CV(...) or M(...)"
            )
        return super().leaf(value, kind, where)


class Results:
    """A function of engine values, made from one that returns a structure, which it remembers."""

    tree: Tree
    aux: Any = None

    def __init__(
        self,
        name: str,
        function: Callable[[Sequence[Raw]], Any],
        scalar_only: bool = False,
        has_aux: bool = False,
    ) -> None:
        self.name = name
        self.function = function
        self.scalar_only = scalar_only
        self.has_aux = has_aux

    def __call__(self, inputs: Sequence[Raw]) -> list[Raw]:
        output = self.function(inputs)
        if self.has_aux:
            if not isinstance(output, tuple | list) or len(output) != 2:
                raise KindError(
                    f"with has_aux=True, {self.name} needs a pair (Scalar, anything), "
                    f"but got {describe(output)}"
                )
            output, self.aux = output[0], _without_trace(output[1], inputs)
        if isinstance(output, kinds.Differentiable):
            self.tree, values = leaf_of(type(output)), [output]
        else:
            reader = _ResultReader(strict=True)
            self.tree, values = reader.read(output, UNKNOWN, "the result"), reader.found
        if self.tree is not NUMBER:
            self._check_structure(output)
        raws = []
        for value in values:
            raw = value._raw
            if isinstance(raw, Tracer) and raw.trace.closed:
                raise raw.trace.escaped()
            raws.append(raw)
        return raws

    def _check_structure(self, output: Any) -> None:
        if self.scalar_only:
            raise KindError(
                f"{self.name} needs a function that returns a Scalar, but it returned "
                f"{describe(output)}; sum it, or use derive or jacobian"
                + (", or has_aux=True" if isinstance(output, tuple) else "")
            )
        if isinstance(self.tree, Fixed):
            raise KindError(f"{self.name} has nothing to differentiate in {describe(output)}")

    def typed(self, raws: Sequence[Raw]) -> Any:
        """The structure that the function returned, holding other values of the same kinds."""
        return rebuild(self.tree, iter(raws))


def _without_trace(aux: Any, inputs: Sequence[Raw]) -> Any:
    trace = inputs[0].trace if inputs else None

    def plain(x: Any) -> Any:
        is_own = isinstance(x._raw, Tracer) and x._raw.trace is trace
        return wrap(type(x), x._raw.value) if is_own else x

    return map_typed(plain, aux, kinds.Differentiable)
