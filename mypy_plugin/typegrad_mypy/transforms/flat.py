"""`ravel`, `block_matrix` and `tree_map`, which work on structures and not on functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from mypy.nodes import ARG_STAR, Expression, LambdaExpr
from mypy.plugin import MethodContext
from mypy.subtypes import is_subtype
from mypy.types import AnyType, ProperType, Type, TypedDictType, UnionType, has_recursive_types

from .. import codes, kinds
from ..hooks import Hooks
from .blocks import BLOCKS, DEEPEST, fields_of, with_fields
from .checker import HOOKED, Checker, Problem, answering, any_type
from .containers import declared, items_of, resolve, with_items
from .lambdas import converted
from .leaves import is_a, is_integer, is_value
from .trees import as_input, widen


def _ravel(checker: Checker, ctx: MethodContext) -> Type:
    tree = as_input(checker, _as_mapped(checker, ctx.arg_types[0][0]), "tree")
    vector = checker.instance(kinds.COLUMN, any_type())
    unravel = checker.function([widen(checker, vector)], tree).with_name("unravel")
    return checker.tuple_of(vector, unravel)


def _block_matrix(checker: Checker, ctx: MethodContext) -> Type:
    blocks = as_input(checker, ctx.arg_types[0][0], "blocks")
    return blocks if is_a(blocks, kinds.MATRIX) else ctx.default_return_type


def _tree_map(checker: Checker, ctx: MethodContext) -> Type:
    # An unpacked argument comes once for each parameter that it fills.
    arguments = zip(*(chain(*each[1:]) for each in (ctx.args, ctx.arg_kinds, ctx.arg_types)))
    trees: list[Type] = []
    for kind, type_ in {each: (kind, type_) for each, kind, type_ in arguments}.values():
        items = items_of(resolve(type_)) if kind == ARG_STAR else [("", type_)]
        if not items:
            raise Problem("Cannot tell which trees * gives to tree_map; unpack a list or a tuple")
        trees += [_as_mapped(checker, item) for _, item in items]
    return _Mapper(checker, ctx.args[0][0], ctx.arg_types[0][0]).over(trees, ())


def _as_mapped(checker: Checker, tree: Type) -> Type:
    """A tree with values for its numbers and arrays, but for the `int` fields of a TypedDict."""
    node = resolve(tree)
    items = items_of(node)
    if items is None or has_recursive_types(tree):
        return converted(checker, tree)
    keeps = isinstance(node, TypedDictType)
    parts = [item if keeps and is_integer(item) else _as_mapped(checker, item) for _, item in items]
    return declared(checker, with_items(checker, node, parts))


def _may_be(other: ProperType, value: Type) -> bool:
    """Whether `other`, such as an array of unknown rank, has `value` among its alternatives."""
    return isinstance(other, UnionType) and is_subtype(value, other)


@dataclass
class _Mapper:
    """Checks a function against each combination of values that it will meet."""

    checker: Checker
    expression: Expression
    function: Type
    results: dict[tuple[Type, ...], Type] = field(default_factory=dict)

    def over(self, trees: Sequence[Type], enclosing: tuple[Type, ...]) -> Type:
        """The type of the result for trees, or for parts of them at one path."""
        first, *others = map(resolve, trees)
        if first in enclosing or len(enclosing) > DEEPEST:
            return trees[0]
        enclosing = (*enclosing, first)
        if isinstance(first, UnionType):
            # Each alternative is taken to meet its like in the other trees.
            items = [self.over([item] * len(trees), enclosing) for item in first.items]
            return with_items(self.checker, first, items)
        parts = self._parts(first)
        if parts is None:
            alike = [first if _may_be(other, first) else other for other in others]
            return self._apply((first, *alike)) if is_value(first) else trees[0]
        beside = [self._matching(first, parts, other) for other in others]
        fields = fields_of(self.checker, first) or {}
        changed = [
            part
            if label in fields and fields[label].constant
            else self.over([part, *(other[label] for other in beside)], enclosing)
            for label, part in parts.items()
        ]
        return (with_fields if fields else with_items)(self.checker, first, changed)

    def _parts(self, tree: ProperType) -> dict[str, Type] | None:
        if (fields := fields_of(self.checker, tree)) is not None:
            return {name: each.type for name, each in fields.items()}
        items = items_of(tree)
        return None if items is None else dict(items)

    def _matching(
        self, first: ProperType, parts: dict[str, Type], other: ProperType
    ) -> dict[str, Type]:
        """Another tree's parts, under the labels of the first's."""
        theirs = self._parts(other)
        if theirs is not None and theirs.keys() == parts.keys():
            return theirs
        # The items of a list and those of a tuple have different labels, yet may well match.
        loose = theirs is not None and {"[i]", "[key]"} & {*theirs, *parts}
        if loose or isinstance(other, (AnyType, UnionType)) or (is_a(other, BLOCKS) and not theirs):
            return dict.fromkeys(parts, any_type())
        show = self.checker.show
        message = f"tree_map needs trees of one structure, but has {show(first)} and {show(other)}"
        raise Problem(message, codes.INPUT)

    def _apply(self, values: tuple[Type, ...]) -> Type:
        if values not in self.results:
            result = resolve(self._call(values))
            # A result that only forgot a dimension's name, or is unknown, keeps its value's type.
            unchanged = is_subtype(result, values[0])
            self.results[values] = values[0] if unchanged else result
        return self.results[values]

    def _call(self, values: tuple[Type, ...]) -> Type:
        if isinstance(self.expression, LambdaExpr) and self.expression.arg_kinds == [ARG_STAR]:
            return self.checker.variadic_result(self.expression, values)
        function = self.function
        if isinstance(self.expression, LambdaExpr):
            function = self.checker.check_lambda(self.expression, values)
        if isinstance(resolve(function), AnyType):
            return function
        return self.checker.call(function, values).ret_type


HOOKS = Hooks(
    method={
        f"{HOOKED}.Ravel.__call__": answering(_ravel, needs=1),
        f"{HOOKED}.BlockMatrix.__call__": answering(_block_matrix, needs=1),
        f"{HOOKED}.TreeMap.__call__": answering(_tree_map, needs=2),
    }
)
