"""From a primitive's one derivative rule to records, which both modes then use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typegrad._autodiff.maps import Mixture, Rearrangement
from typegrad._autodiff.records import Node
from typegrad._core.primitive import IEEE, Discrete, Elementwise, Linear, Primitive, Product
from typegrad._core.tracing import (
    BOOL,
    Params,
    Raw,
    Spec,
    Trace,
    Tracer,
    common_shape,
    concrete,
    filled,
)
from typegrad._ops.elementwise import moves, read
from typegrad.errors import DifferentiationError, UsageError


class Recorded(Tracer):
    """A value and the record of how it was computed."""

    __slots__ = ("node",)

    def __init__(self, trace: Trace, value: Raw, node: Node) -> None:
        self.trace = trace
        self.value = value
        self.shape = node.shape
        self.dtype = node.dtype
        self.node = node


class Differentiation(Trace):
    """What forward and reverse mode share."""

    differentiates = True

    def concrete(self, tracer: Tracer) -> Raw:
        return concrete(read(tracer))

    def scaled(self, result: Raw, active: Sequence[Any], partials: Sequence[Raw]) -> Raw:
        """`result` as a tracer, whose tangent is the active arguments' times their partials."""
        raise NotImplementedError

    def unary(self, primitive: Elementwise, x: Raw) -> Raw:
        rule, value = primitive.partials[0], x.value
        if rule is None:
            return self.elementwise(primitive, (x,), {})
        result = primitive.unary(value)
        partial = IEEE.copy().run(rule, result, value)
        return result if partial is None else self.scaled(result, (x,), (partial,))

    def binary(self, primitive: Elementwise, a: Raw, b: Raw) -> Raw:
        left, right = primitive.partials
        x = a.value if isinstance(a, Tracer) and a.trace is self else a
        y = b.value if isinstance(b, Tracer) and b.trace is self else b
        result = primitive.binary(x, y)
        quiet = IEEE.copy().run
        p = None if x is a or left is None else quiet(left, result, x, y)
        q = None if y is b or right is None else quiet(right, result, x, y)
        if q is None:
            return result if p is None else self.scaled(result, (a,), (p,))
        return self.scaled(result, (b,), (q,)) if p is None else self.scaled(result, (a, b), (p, q))

    def elementwise(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        values = [x.value if isinstance(x, Tracer) and x.trace is self else x for x in args]
        result = primitive.apply(values, params)
        active, partials = [], []
        for arg, value, rule in zip(args, values, primitive.partials or ()):
            if arg is not value and rule is not None:
                partial = IEEE.copy().run(rule, result, *values, **params)
                if partial is not None:
                    active.append(arg)
                    partials.append(partial)
        if primitive is read:
            raise DifferentiationError(
                f"this value is being differentiated by {self.name}, and would lose its "
                "derivative as a float, an array or a pickle; compute with typegrad's "
                "functions (tg.sin, not math.sin or np.sin), or use tg.stop_gradient(value)"
            )
        if primitive is moves:
            return filled(result.shape, BOOL, True)
        return self.scaled(result, active, partials) if active else result


def linearize(
    primitive: Primitive,
    args: Sequence[Raw],
    nodes: Sequence[Node | None],
    result: Raw,
    params: Params,
) -> list[Node | None]:
    """A record for each output, given those of the operands that have one."""
    if isinstance(primitive, (Linear, Product)):
        return [_linear_node(primitive, args, nodes, result, params)]
    count = len(result) if primitive.several_outputs else 1
    if isinstance(primitive, Discrete):
        return [None] * count
    with _Linearization(primitive.name) as trace:
        tangents = [
            node and Recorded(trace, Spec(arg.shape, arg.dtype), node)
            for arg, node in zip(args, nodes)
        ]
        answer = primitive.jvp(tangents, result, *args, **params)
    return [
        tangent.node if isinstance(tangent, Recorded) and tangent.trace is trace else None
        for tangent in (answer if primitive.several_outputs else [answer])
    ]


def _linear_node(
    primitive: Primitive,
    args: Sequence[Raw],
    nodes: Sequence[Node | None],
    result: Raw,
    params: Params,
) -> Node:
    shape, dtype = result.shape, result.dtype
    active, parents = [], []
    for position, node in enumerate(nodes):
        if node is not None:
            active.append(position)
            parents.append(node)
    if isinstance(primitive, Linear):
        return Node(shape, dtype, parents, (), Rearrangement(primitive, args, active, params))
    terms = []
    for position, node in zip(active, parents):
        terms.append(Node(shape, dtype, (node,), (), Mixture(primitive, args, position, params)))
    return terms[0] if len(terms) == 1 else Node(shape, dtype, terms, [1.0] * len(terms))


# The positions at which elementwise primitives take tangents, all at once.
_LINEAR_IN = {
    "add": [{0, 1}],
    "subtract": [{0, 1}],
    "negative": [{0}],
    "multiply": [{0}, {1}],
    "divide": [{0}],
    "where": [{1, 2}],
    "cast": [{0}],
    "expect_number": [{0}],
}


class _Linearization(Trace):
    """Runs a `jvp` rule on tangents that have only a shape, to record what it does to them."""

    def concrete(self, tracer: Tracer) -> Raw:
        raise UsageError(f"the derivative rule of {self.name} must not read a tangent's value")

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        nodes = [x.node if isinstance(x, Recorded) and x.trace is self else None for x in args]
        values = [x.value if node else x for x, node in zip(args, nodes)]
        active = {position: node for position, node in enumerate(nodes) if node}
        if not _is_linear(primitive, set(active)):
            raise UsageError(
                f"the derivative rule of {self.name} applies {primitive.name} to a tangent, but "
                "must be linear in the tangents; a linear routine of your own needs transpose="
            )
        if primitive.partials is None:
            result = primitive.infer(*values, **params)
            return Recorded(self, result, _linear_node(primitive, values, nodes, result, params))
        shape = common_shape([getattr(value, "shape", ()) for value in values])
        result = Spec(shape, params.get("dtype") or next(iter(active.values())).dtype)
        rules: Sequence[Any] = primitive.partials
        partials = [rules[position](result, *values, **params) for position in active]
        return Recorded(self, result, Node(shape, result.dtype, list(active.values()), partials))


def _is_linear(primitive: Primitive, positions: set[int]) -> bool:
    if primitive.partials is not None:
        return any(positions <= allowed for allowed in _LINEAR_IN.get(primitive.name, []))
    if isinstance(primitive, Linear):
        return True
    return len(positions) == 1 and type(primitive).transpose is not Primitive.transpose
