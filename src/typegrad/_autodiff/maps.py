"""The linear maps of primitives that are linear, in all operands or in one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from typegrad._autodiff.records import Map, Node, clock
from typegrad._autodiff.sums import SPARSE, Sums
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
from typegrad._core.tracing import Params, Raw, is_tape, spec_of, zeros
from typegrad._ops.elementwise import where
from typegrad._ops.products import Outer, outer


class _UnknownTape(Unknown):
    __slots__ = ()
    tape = True


class _Application(Map):
    """A primitive applied to `args`, of which those at the `active` positions have tangents."""

    __slots__ = ("active", "args", "params", "primitive")
    primitive: Any
    args: Sequence[Raw]
    active: Sequence[int]
    params: Params

    def saved(self) -> Iterable[Raw]:
        return self.args


class Rearrangement(_Application):
    """A `Linear` primitive. Masks go through it just as values do."""

    __slots__ = ()

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        given = dict(zip(self.active, tangents))
        data = {p: given.get(p) for p, arg in enumerate(self.args) if arg.dtype.kind == "f"}
        values = {p: zeros(self.args[p]) if t is None else value_of(t) for p, t in data.items()}
        result = self._apply(values)
        dense = [t for t in data.values() if t is not None and type(t) is not Masked]
        is_masked = any(type(tangent) is Masked for tangent in tangents)
        if not (careful or is_masked) or any(map(is_tape, dense)):
            return result
        if len(dense) == len(data) and not self.primitive.pads:
            return result
        masks = {p: mask_of(t, spec_of(self.args[p])) for p, t in data.items()}
        return masked(result, self._apply(masks))

    def _apply(self, data: dict[int, Raw]) -> Raw:
        return self.primitive.apply([data.get(p, x) for p, x in enumerate(self.args)], self.params)

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        primitive, parents = self.primitive, self.parents
        is_masked = type(cotangent) is Masked
        value = cotangent.value if is_masked else cotangent
        shares = primitive.transpose(value, *self.args, **self.params)
        if is_masked or (sums.careful and primitive.drops):
            mask = mask_of(cotangent, spec_of(value))
            masks = primitive.transpose(mask, *self.args, **self.params)
            for parent, position in zip(parents, self.active):
                share, touched = shares[position], masks[position]
                sums.add(parent, (Masked if type(share) in SPARSE else masked)(share, touched))
        else:
            for parent, position in zip(parents, self.active):
                sums.add(parent, shares[position])


class Move(Rearrangement):
    """The commonest rearrangement: of one operand, which indices may follow."""

    __slots__ = ()

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        if type(tangents[0]) is Masked or self.primitive.pads:
            return super().push(tangents, careful)
        return self.primitive.apply((tangents[0], *self.args[1:]), self.params)

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        if sums.is_plain:
            args = self.args
            sums.add(args[0], self.primitive.transpose(cotangent, *args, **self.params)[0])
        else:
            super().pull(cotangent, sums)


def move(
    primitive: Primitive, parent: Node, indices: tuple[Raw, ...], params: Params, result: Raw
) -> Move:
    map = Move()
    map.primitive = primitive
    map.params = params
    map.active = (0,)
    map.parents = parents = (parent,)
    map.args = parents + indices
    map.rank = parent.rank + 1
    map.born = next(clock)
    map.shape = result.shape
    map.dtype = result.dtype
    return map


class Mixture(_Application):
    """A primitive that is linear in each active operand alone, and mixes its entries."""

    __slots__ = ()

    def push(self, tangents: Sequence[Tangent], careful: bool) -> Tangent:
        result = None
        for position, tangent in zip(self.active, tangents):
            if tangent is None:
                continue
            args = [*self.args]
            if type(tangent) is Masked:
                self._clear_unmet(args, tangent, position, position)
            args[position] = value_of(tangent)
            term = self.primitive(*args, **self.params)
            if type(tangent) is Masked:
                term = restrict(term, self._spread(tangent, position, -1))
            result = plus(result, term)
        return result

    def pull(self, cotangent: Tangent, sums: Sums) -> None:
        transpose, params, parents = self.primitive.transpose, self.params, iter(self.parents)
        for position in self.active:
            args = [*self.args]
            args[position] = parent = next(parents)
            if type(cotangent) is not Masked:
                sums.add(parent, transpose(cotangent, *args, **params)[position])
                continue
            self._clear_unmet(args, cotangent, -1, position)
            share = transpose(cotangent.value, *args, **params)[position]
            share = outer(*share) if type(share) is Outer else share
            sums.add(parent, restrict(share, self._spread(cotangent, -1, position)))

    def _clear_unmet(self, args: list[Raw], tangent: Masked, source: int, position: int) -> None:
        """Put zeros where the factors beside `position` meet no touched entry."""
        for other, factor in enumerate(args if self.primitive.has_factors else ()):
            if other != position and not is_surely_finite(factor):
                args[other] = where(self._spread(tangent, source, other), factor, 0.0)

    def _spread(self, tangent: Masked, source: int, target: int) -> Raw:
        return self.primitive.spread(tangent.touched, source, target, *self.args, **self.params)


def linear_map(
    primitive: Primitive,
    args: list[Raw],
    active: Sequence[int],
    parents: Sequence[Node],
    params: Params,
    result: Raw,
) -> Map:
    """The record of a primitive that is linear in its `active` operands, or in each of them.

    It takes the list `args` over, and lets go of the values that it does not need.
    """
    map: _Application
    if not isinstance(primitive, Linear):
        map = Mixture()
        if len(active) == 1:
            args[active[0]] = parents[0]
    else:
        map = Rearrangement()
        args = [spec_of(x) if x.dtype.kind == "f" else x for x in args]
        for position, parent in zip(active, parents):
            args[position] = _UnknownTape.like(parent) if args[position].tape else parent
    map.primitive = primitive
    map.args = args
    map.active = active
    map.params = params
    map.follow(parents, result.shape, result.dtype)
    return map
