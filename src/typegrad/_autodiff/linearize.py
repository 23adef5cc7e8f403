"""From a primitive's one derivative rule to records, which both modes then use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typegrad._autodiff.maps import linear_map
from typegrad._autodiff.records import Node
from typegrad._autodiff.tangents import Tangent
from typegrad._core.primitive import Discrete, Elementwise, Linear, Primitive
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


class Dual(Tracer):
    """A value and its tangent. In reverse mode the tangent is a record of how it would follow."""

    __slots__ = ("tangent",)

    def __init__(self, trace: Trace, value: Raw, tangent: Tangent | Node) -> None:
        self.trace = trace
        self.value = value
        self.shape = value.shape
        self.dtype = value.dtype
        self.tangent: Any = tangent


class Differentiation(Trace):
    """What forward and reverse mode share."""

    differentiates = True

    def concrete(self, tracer: Tracer) -> Raw:
        return concrete(read(tracer))

    def split(self, args: Sequence[Raw]) -> tuple[list[Raw], list[Any]]:
        """The values, and the tangents of those that belong to this trace."""
        values, tangents = [], []
        for x in args:
            is_own = type(x) is Dual and x.trace is self
            values.append(x.value if is_own else x)
            tangents.append(x.tangent if is_own else None)
        return values, tangents

    def unpacked(self, args: Sequence[Raw]) -> tuple[list[Raw], list[int], list[Any]]:
        """The values, the positions of those that belong to this trace, and their tangents."""
        values: list[Raw] = []
        active, tangents = [], []
        for x in args:
            if type(x) is Dual and x.trace is self:
                active.append(len(values))
                tangents.append(x.tangent)
                x = x.value
            values.append(x)
        return values, active, tangents

    def scaled(self, result: Raw, tangents: Sequence[Any], partials: Sequence[Raw]) -> Raw:
        """`result` as a tracer, whose tangent is the sum of `tangents` times their `partials`."""
        raise NotImplementedError

    def unary(self, primitive: Elementwise, x: Raw) -> Raw:
        rule, value = primitive.partials[0], x.value
        if rule is None:
            return self.elementwise(primitive, (x,), {})
        result = primitive.unary(value) if isinstance(value, Tracer) else primitive.evaluate(value)
        partial = rule(result, value)
        return result if partial is None else self.scaled(result, (x.tangent,), (partial,))

    def binary(self, primitive: Elementwise, a: Raw, b: Raw) -> Raw:
        left, right = primitive.partials
        x = a.value if type(a) is Dual and a.trace is self else a
        y = b.value if type(b) is Dual and b.trace is self else b
        is_nested = isinstance(x, Tracer) or isinstance(y, Tracer)
        result = primitive.binary(x, y) if is_nested else primitive.evaluate(x, y)
        p = None if x is a or left is None else left(result, x, y)
        q = None if y is b or right is None else right(result, x, y)
        if q is None:
            return result if p is None else self.scaled(result, (a.tangent,), (p,))
        if p is None:
            return self.scaled(result, (b.tangent,), (q,))
        return self.scaled(result, (a.tangent, b.tangent), (p, q))

    def elementwise(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        values, active, own = self.unpacked(args)
        result = primitive.apply(values, params)
        rules: Sequence[Any] = primitive.partials or ()
        tangents, partials = [], []
        for position, tangent in zip(active, own):
            rule = rules[position]
            partial = rule and rule(result, *values, **params)
            if partial is not None:
                tangents.append(tangent)
                partials.append(partial)
        if primitive is read:
            raise DifferentiationError(
                f"this value is being differentiated by {self.name}, and would lose its "
                "derivative as a float, an array or a pickle; compute with typegrad's "
                "functions (tg.sin, not math.sin or np.sin), or use tg.stop_gradient(value)"
            )
        if primitive is moves:
            return filled(result.shape, BOOL, True)
        return self.scaled(result, tangents, partials) if partials else result


def linearize(
    primitive: Primitive,
    args: Sequence[Raw],
    active: Sequence[int],
    parents: Sequence[Node],
    result: Raw,
    params: Params,
) -> list[Node | None]:
    """A record for each output, by the `jvp` rule. The `active` operands' are `parents`."""
    if isinstance(primitive, Discrete):
        return [None] * (len(result) if primitive.several_outputs else 1)
    with _Linearization(primitive.name) as trace:
        tangents: list[Raw] = [None] * len(args)
        for position, node in zip(active, parents):
            tangents[position] = Dual(trace, Spec(node.shape, node.dtype), node)
        answer = primitive.jvp(tangents, result, *args, **params)
    records: list[Node | None] = trace.split(answer if primitive.several_outputs else [answer])[1]
    return records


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


class _Linearization(Differentiation):
    """Runs a `jvp` rule on tangents that have only a shape, to record what it does to them."""

    differentiates = False
    unary, binary = Trace.unary, Trace.binary

    def concrete(self, tracer: Tracer) -> Raw:
        raise UsageError(f"the derivative rule of {self.name} must not read a tangent's value")

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        values, active, parents = self.unpacked(args)
        if not _is_linear(primitive, active):
            raise UsageError(
                f"the derivative rule of {self.name} applies {primitive.name} to a tangent, but "
                "must be linear in the tangents; a linear routine of your own needs transpose="
            )
        if primitive.partials is None:
            result = primitive.infer(*values, **params)
            map = linear_map(primitive, values, active, params)
            return Dual(self, result, Node(result.shape, result.dtype, parents, (), map))
        shape = common_shape([getattr(value, "shape", ()) for value in values])
        result = Spec(shape, params.get("dtype") or parents[0].dtype)
        rules: Sequence[Any] = primitive.partials
        partials = [rules[position](result, *values, **params) for position in active]
        return Dual(self, result, Node(shape, result.dtype, parents, partials))


def _is_linear(primitive: Primitive, positions: Sequence[int]) -> bool:
    if primitive.partials is not None:
        return any(allowed.issuperset(positions) for allowed in _LINEAR_IN.get(primitive.name, []))
    if isinstance(primitive, Linear):
        return True
    return len(positions) == 1 and type(primitive).transpose is not Primitive.transpose
