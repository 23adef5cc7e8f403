"""From a primitive's `jvp` rule to records, which both modes then use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from typegrad._autodiff.differentiation import Recorder
from typegrad._autodiff.maps import linear_map
from typegrad._autodiff.records import Node
from typegrad._core.primitive import Discrete, Linear, Primitive
from typegrad._core.tracing import BOOL, Params, Raw, Spec, Trace, Tracer, common_shape, filled
from typegrad._ops.elementwise import isfinite
from typegrad.errors import UsageError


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
            tangents[position] = trace.dual(Spec(node.shape, node.dtype), node)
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


class _Linearization(Recorder):
    """Runs a `jvp` rule on tangents that have only a shape, to record what it does to them."""

    differentiates = False
    unary, binary = Trace.unary, Trace.binary

    def concrete(self, tracer: Tracer) -> Raw:
        raise UsageError(f"the derivative rule of {self.name} must not read a tangent's value")

    def process(self, primitive: Primitive, args: Sequence[Raw], params: Params) -> Raw:
        values, active, parents = self.unpacked(args)
        if primitive is isfinite:  # Linear functions such as `interp` ask this, to avoid 0 * inf.
            return filled(args[0].shape, BOOL, True)
        if not _is_linear(primitive, active):
            raise UsageError(
                f"the derivative rule of {self.name} applies {primitive.name} to a tangent, but "
                "must be linear in the tangents; a linear routine of your own needs transpose="
            )
        if primitive.partials is None:
            result = primitive.infer(*values, **params)
            return self.dual(result, linear_map(primitive, values, active, parents, params, result))
        shape = common_shape([getattr(value, "shape", ()) for value in values])
        result = Spec(shape, params.get("dtype") or parents[0].dtype)
        rules: Sequence[Any] = primitive.partials
        terms: list[Any] = []
        for position, parent in zip(active, parents):
            terms += parent, rules[position](result, *values, **params)
        return self.scaled(result, *terms)


def _is_linear(primitive: Primitive, positions: Sequence[int]) -> bool:
    if primitive.partials is not None:
        return any(allowed.issuperset(positions) for allowed in _LINEAR_IN.get(primitive.name, []))
    if isinstance(primitive, Linear):
        return True
    return len(positions) == 1 and type(primitive).transpose is not Primitive.transpose
