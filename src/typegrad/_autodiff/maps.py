"""The linear maps of primitives that are linear, in all operands or in one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from typegrad._autodiff.records import Map, Node, Sums
from typegrad._autodiff.scattered import Sparse
from typegrad._autodiff.tangents import (
    Masked,
    Tangent,
    is_surely_finite,
    mask_of,
    masked,
    restrict,
    value_of,
)
from typegrad._core.primitive import Linear, Primitive, Unknown
from typegrad._core.tracing import Params, Raw, Spec, is_tape, spec_of, zeros
from typegrad._ops.elementwise import where
from typegrad._ops.products import Outer, outer


def unknown(x: Raw) -> Unknown:
    return tuple.__new__(Unknown, (x.shape, x.dtype, is_tape(x)))  # The constructor is slow.


class Rearrangement(Map):
    """A `Linear` primitive. Masks go through it just as values do."""

    def __init__(
        self, primitive: Linear, args: Sequence[Raw], active: Sequence[int], params: Params
    ) -> None:
        self.primitive = primitive
        self.params = params
        self.active = active
        # Of the floating-point operands, only shapes are kept.
        self.args = list(args)
        for position in active:
            self.args[position] = unknown(args[position])
        if len(active) < len(args):
            for position, arg in enumerate(self.args):
                if arg.dtype.kind == "f" and type(arg) is not Unknown:
                    self.args[position] = spec_of(arg)

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        if len(self.args) == 1 and type(tangents[0]) is not Masked and not self.primitive.pads:
            return self.primitive.apply(tangents, self.params)
        given = dict(zip(self.active, tangents))
        data = {p: given.get(p) for p, arg in enumerate(self.args) if isinstance(arg, Spec)}
        values = {p: zeros(self.args[p]) if t is None else value_of(t) for p, t in data.items()}
        result = self._apply(values)
        dense = [t for t in data.values() if t is not None and type(t) is not Masked]
        is_masked = any(type(tangent) is Masked for tangent in tangents)
        if not (careful or is_masked) or any(map(is_tape, dense)):
            return result
        if len(dense) == len(data) and not self.primitive.pads:
            return result
        return masked(result, self._apply({p: mask_of(t, self.args[p]) for p, t in data.items()}))

    def _apply(self, data: dict[int, Raw]) -> Raw:
        return self.primitive.apply([data.get(p, x) for p, x in enumerate(self.args)], self.params)

    def pull(self, cotangent: Tangent, parents: Sequence[Node], sums: Sums) -> None:
        value = value_of(cotangent)
        shares = self.primitive.transpose(value, *self.args, **self.params)
        if type(cotangent) is not Masked and not (sums.careful and self.primitive.drops):
            for parent, position in zip(parents, self.active):
                sums.add(parent, shares[position])
            return
        mask = mask_of(cotangent, spec_of(value))
        masks = self.primitive.transpose(mask, *self.args, **self.params)
        for parent, position in zip(parents, self.active):
            share, touched = shares[position], masks[position]
            sums.add(parent, (Masked if isinstance(share, Sparse) else masked)(share, touched))

    def saved(self) -> Iterable[Raw]:
        return self.args


class Mixture(Map):
    """A primitive as a function of the one operand at `position`, whose entries it mixes."""

    def __init__(
        self, primitive: Primitive, args: Sequence[Raw], position: int, params: Params
    ) -> None:
        self.primitive = primitive
        self.params = params
        self.position = position
        self.args = list(args)
        self.args[position] = unknown(args[position])

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        (tangent,) = tangents
        args = self._met_by(tangent, self.position)
        args[self.position] = value_of(tangent)
        return self._reached(self.primitive(*args, **self.params), tangent, self.position, -1)

    def pull(self, cotangent: Tangent, parents: Sequence[Node], sums: Sums) -> None:
        args = self._met_by(cotangent, -1) if type(cotangent) is Masked else self.args
        share = self.primitive.transpose(value_of(cotangent), *args, **self.params)[self.position]
        sums.add(parents[0], self._reached(share, cotangent, -1, self.position))

    def _met_by(self, tangent: Tangent, source: int) -> list[Raw]:
        """The operands, with zeros in those parts of a factor that no touched entry meets."""
        args = list(self.args)
        if type(tangent) is Masked and self.primitive.has_factors:
            for other, factor in enumerate(args):
                if other != self.position and not is_surely_finite(factor):
                    args[other] = where(self._spread(tangent, source, other), factor, 0.0)
        return args

    def _reached(self, result: Raw, tangent: Tangent, source: int, target: int) -> Tangent:
        if type(tangent) is not Masked:
            return result
        result = outer(*result) if type(result) is Outer else result
        return restrict(result, self._spread(tangent, source, target))

    def _spread(self, tangent: Masked, source: int, target: int) -> Raw:
        return self.primitive.spread(tangent.touched, source, target, *self.args, **self.params)

    def saved(self) -> Iterable[Raw]:
        return self.args
