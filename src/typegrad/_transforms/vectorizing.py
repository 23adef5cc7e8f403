"""`vmap`: run a function over the first axis of its arguments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from typegrad._control.mapping import map_batch
from typegrad._core.primitive import as_dtype
from typegrad._core.staging import invoke
from typegrad._core.tracing import BOOL, FLOAT64, INT, Raw
from typegrad._transforms.base import Transformed
from typegrad._transforms.parameters import result_hint
from typegrad._trees.containers import constant_fields, open_container
from typegrad._trees.hints import TYPED, UNKNOWN, Hint
from typegrad._trees.roles import as_kind, is_array, is_truth
from typegrad._trees.tree import Branch, Fixed, Leaf, Tree, build, leaves
from typegrad._values import kinds
from typegrad._values.arithmetic import as_mask
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad._values.convert import integer_data, is_number
from typegrad._values.operands import by_rank, kind_of_rank
from typegrad._values.standins import Number, python_number
from typegrad.errors import KindError, ShapeError

_SAME_RESULT = ("jit", "checkpoint")


def _typed(raw: Raw, vector: Kind = None) -> Any:
    """An engine value of any dtype as what users see."""
    if raw.dtype == BOOL:
        return as_mask(kind_of_rank(raw.ndim, vector), raw)
    if raw.dtype == INT and raw.ndim <= 1:
        return wrap(kinds.Index, raw) if raw.ndim else python_number(raw)
    return by_rank(raw if raw.dtype.kind == "f" else as_dtype(raw, FLOAT64), vector)


class _Arguments:
    """Finds the arrays to map over, and says what one element of each argument is."""

    def __init__(self) -> None:
        self.raws: list[Raw] = []
        self.paths: list[str] = []
        self.kinds: list[Kind] = []

    def read(self, value: Any, hint: Hint, where: str) -> Tree:
        is_listed = isinstance(value, list) and (hint.origin in TYPED or hint.origin is int)
        if isinstance(value, Value) or is_listed or (is_array(value) and not is_number(value)):
            return self._leaf(value, hint, where)
        if (opened := open_container(value)) is None:
            return Fixed(value)
        shell, children = opened
        shell = shell._replace(is_blocks=False)
        constants = constant_fields(shell.cls)
        trees = [
            Fixed(child) if key in constants else self.read(child, h, shell.path(where, key))
            for key, child, h in zip(shell.keys, children, shell.hints(hint))
        ]
        return Branch(shell, trees)

    def _leaf(self, value: Any, hint: Hint, where: str) -> Tree:
        is_whole = hint.origin in (int, kinds.Index)
        raw = integer_data(value, where) if is_whole else as_kind(value, None, where)._raw
        if not raw.shape:
            raise ShapeError(f"vmap needs an axis to map over, but {where} is {describe(value)}")
        kind = kind_of_rank(raw.ndim - 1, kinds.RV if hint.origin is kinds.RV else None)
        if raw.dtype.kind != "f":
            kind = kinds.Mask if raw.dtype == BOOL else kinds.Index if raw.ndim > 1 else Number
        elif hint.origin in TYPED and hint.origin is not kind:
            raise KindError(
                f"vmap gives the function one {hint.origin._short} of {where} at a time, "
                f"which {describe(value)} does not hold along its first axis"
            )
        self.raws.append(raw)
        self.paths.append(where)
        self.kinds.append(kind)
        return Leaf(kind)


def _number(value: Any, hint: Hint) -> Raw:
    """Only an annotation makes an integer of a result: in `x if x > 0 else 0`, the 0 is none."""
    is_exact = is_truth(value) or hint.origin is int
    if isinstance(value, Number):
        return value._raw if is_exact else as_dtype(value._raw, FLOAT64)
    return value if is_exact else float(value)


def _read_result(value: Any, hint: Hint, found: list[Raw], is_field: bool = False) -> Tree:
    if isinstance(value, Value):
        found.append(value._raw)
    elif isinstance(value, Number) or (
        is_number(value) and (hint.origin is kinds.Scalar or not is_field)
    ):
        found.append(_number(value, hint))
    elif (opened := open_container(value)) is not None:
        shell, children = opened
        constants = constant_fields(shell.cls)
        trees = [
            Fixed(child) if key in constants else _read_result(child, h, found, shell.is_record)
            for key, child, h in zip(shell.keys, children, shell.hints(hint))
        ]
        return Branch(shell, trees)
    else:
        return Fixed(value)
    return Leaf(None)


def _outline(tree: Tree) -> Any:
    """What must be the same for every element: the containers, and what passes through."""
    if isinstance(tree, Branch):
        return tree.shell.cls, list(tree.shell.keys), [_outline(child) for child in tree.children]
    return isinstance(tree, Fixed) and [tree.value]


class Vectorized(Transformed):
    def __init__(self, function: Any) -> None:
        super().__init__(vmap, function)
        self._of_elements = self.parameters
        self.parameters = self.parameters.with_hints(_batched_hint)
        while isinstance(function, Transformed) and function.maker.__name__ in _SAME_RESULT:
            function = function.function
        self._result = result_hint(function)

    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        mapped = _Arguments()
        trees = []
        for position, arg in enumerate(args):
            name, hint, _ = self._of_elements.at(position)
            trees.append(Fixed(arg) if position < self.is_method else mapped.read(arg, hint, name))
            if position >= self.is_method and not any(leaves(trees[-1])):
                raise KindError(
                    f"vmap maps over each positional argument, but {name} is {describe(arg)}; "
                    "pass a constant by keyword"
                )
        sizes = {path: raw.shape[0] for path, raw in zip(mapped.paths, mapped.raws)}
        if len(set(sizes.values())) != 1:
            listed = ", ".join(f"{path} has {size}" for path, size in sizes.items())
            raise ShapeError(f"vmap needs first axes of one length, but {listed or 'got none'}")
        _, constants = self._of_elements.conformed((), keywords)
        results: list[Tree] = []

        def per_element(*raws: Raw) -> list[Raw]:
            vectors = (kind if kind is kinds.RV else None for kind in mapped.kinds)
            values = map(_typed, raws, vectors)
            output = invoke(self.function, *[build(tree, values) for tree in trees], **constants)
            found: list[Raw] = []
            results.append(_read_result(output, self._result, found))
            if _outline(results[-1]) != _outline(results[0]):
                raise KindError(f"{self} needs results of one structure from all elements")
            return found

        outputs = map_batch(self.name, per_element, mapped.raws)
        return build(results[0], map(_typed, outputs))


def _batched_hint(hint: Hint) -> Hint:
    """Integers come as an Index. For the other kinds, an array's axes say which one it is."""
    return Hint(kinds.Index, loose=True) if hint.origin in (int, kinds.Index) else UNKNOWN


def vmap(f: Any) -> Any:
    """Run `f` over the first axis of each positional argument, records included.

    A `Scalar` becomes a `CV`, a vector a `Matrix`, a matrix a `Tensor`, and what is annotated
    `int` an `Index`. Keyword arguments are the same for all elements. `f` may branch and loop: it
    runs once per path, so it must depend only on its arguments and on what it captures.
    """
    return Vectorized(f).keeping_compilation()
