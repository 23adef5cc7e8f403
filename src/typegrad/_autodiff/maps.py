"""The linear maps of primitives that are linear, in all operands or in one."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from typegrad._autodiff.records import Map, Node, Sums
from typegrad._autodiff.scattered import SPARSE
from typegrad._autodiff.tangents import (
    Masked,
    Tangent,
    is_surely_finite,
    mask_of,
    masked,
    plus,
    restrict,
    value_of,
)
from typegrad._core.primitive import Linear, Primitive, Unknown
from typegrad._core.tracing import Params, Raw, Spec, is_tape, spec_of, zeros
from typegrad._ops.elementwise import where
from typegrad._ops.products import Outer, outer

_unknown = functools.lru_cache(maxsize=1024)(Unknown)  # Shared, since records are many.


def unknown(x: Raw) -> Unknown:
    return _unknown(x.shape, x.dtype, type(x) is not np.ndarray and is_tape(x))


class Rearrangement(Map):
    """A `Linear` primitive. Masks go through it just as values do."""

    __slots__ = ("active", "args", "params", "primitive")

    def __init__(
        self, primitive: Linear, args: Sequence[Raw], active: Sequence[int], params: Params
    ) -> None:
        self.primitive = primitive
        self.params = params
        self.active = active
        self.args = [*args]
        for position in active:
            self.args[position] = unknown(args[position])
        if len(active) < len(args):
            # Of the floating-point constants too, only shapes are kept.
            for position, arg in enumerate(self.args):
                if type(arg) is not Unknown and arg.dtype.kind == "f":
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
        is_masked = type(cotangent) is Masked
        value = cotangent.value if is_masked else cotangent
        shares = self.primitive.transpose(value, *self.args, **self.params)
        if not is_masked and not (sums.careful and self.primitive.drops):
            for at, position in enumerate(self.active):
                sums.add(parents[at], shares[position])
            return
        mask = mask_of(cotangent, spec_of(value))
        masks = self.primitive.transpose(mask, *self.args, **self.params)
        for parent, position in zip(parents, self.active):
            share, touched = shares[position], masks[position]
            sums.add(parent, (Masked if type(share) in SPARSE else masked)(share, touched))

    def saved(self) -> Iterable[Raw]:
        return self.args


class Mixture(Map):
    """A primitive that is linear in each active operand alone, and mixes its entries."""

    __slots__ = ("active", "args", "params", "primitive")

    def __init__(
        self, primitive: Primitive, args: Sequence[Raw], active: Sequence[int], params: Params
    ) -> None:
        self.primitive = primitive
        self.params = params
        self.active = active
        self.args = args = [*args]
        if len(active) == 1:  # No other operand's share needs this one's value.
            args[active[0]] = unknown(args[active[0]])

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        result = None
        for position, tangent in zip(self.active, tangents):
            if tangent is not None:
                args = self._met_by(tangent, position, position)
                args[position] = value_of(tangent)
                term = self.primitive(*args, **self.params)
                result = plus(result, self._reached(term, tangent, position, -1))
        return result

    def pull(self, cotangent: Tangent, parents: Sequence[Node], sums: Sums) -> None:
        for at, position in enumerate(self.active):
            args = self._met_by(cotangent, -1, position)
            share = self.primitive.transpose(value_of(cotangent), *args, **self.params)[position]
            sums.add(parents[at], self._reached(share, cotangent, -1, position))

    def _met_by(self, tangent: Tangent, source: int, position: int) -> list[Raw]:
        """The operands as the one at `position` sees them.

        There are zeros in those parts of a factor that no touched entry meets.
        """
        args = [*self.args]
        if len(self.active) > 1:
            args[position] = unknown(args[position])
        if type(tangent) is Masked and self.primitive.has_factors:
            for other, factor in enumerate(args):
                if other != position and not is_surely_finite(factor):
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


def linear_map(
    primitive: Primitive, args: Sequence[Raw], active: Sequence[int], params: Params
) -> Map:
    """The map from the `active` operands of a primitive that is linear in them, or in each."""
    if isinstance(primitive, Linear):
        return Rearrangement(primitive, args, active, params)
    return Mixture(primitive, args, active, params)
