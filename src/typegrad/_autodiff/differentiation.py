"""What forward and reverse mode share: their tracers, and the use of elementwise rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from typegrad._autodiff.records import Node, Scaling, clock
from typegrad._core.primitive import OPEN_STAGES, Elementwise
from typegrad._core.staging import current_stage
from typegrad._core.tracing import BOOL, Params, Raw, Trace, Tracer, concrete, filled
from typegrad._ops.elementwise import moves, read
from typegrad.errors import DifferentiationError


class Dual(Tracer):
    """A value and its tangent. In reverse mode the tangent is a record of how it would follow."""

    __slots__ = ("tangent",)
    tangent: Any

    if TYPE_CHECKING:

        def __init__(self) -> None: ...

    else:  # Its makers fill in the slots themselves, in half the time that a constructor takes.
        __init__ = object.__init__


class Differentiation(Trace):
    differentiates = True

    def concrete(self, tracer: Tracer) -> Raw:
        return concrete(read(tracer))

    def dual(self, value: Raw, tangent: Any) -> Dual:
        raise NotImplementedError

    def scaled(
        self, result: Raw, first: Any, by_first: Raw, second: Any = None, by_second: Raw = None
    ) -> Dual:
        """`result` as a tracer, whose tangent is the sum of one or two times their partials."""
        raise NotImplementedError

    def join(self, values: Sequence[Raw], tangents: Sequence[Any]) -> list[Raw]:
        return [x if t is None else self.dual(x, t) for x, t in zip(values, tangents)]

    def split(self, args: Sequence[Raw]) -> tuple[list[Raw], list[Any]]:
        """The values, and the tangents of those that belong to this trace."""
        values, tangents = [], []
        for x in args:
            if type(x) is Dual and x.trace is self:
                values.append(x.value)
                tangents.append(x.tangent)
            else:
                values.append(x)
                tangents.append(None)
        return values, tangents

    def unpacked(self, args: Sequence[Raw]) -> tuple[list[Raw], Sequence[int], Sequence[Any]]:
        """The values, the positions of those that belong to this trace, and their tangents."""
        if len(args) == 1:
            return [args[0].value], (0,), (args[0].tangent,)
        if len(args) == 2:
            a, b = args
            if type(b) is not Dual or b.trace is not self:
                return [a.value, b], (0,), (a.tangent,)
            if type(a) is not Dual or a.trace is not self:
                return [a, b.value], (1,), (b.tangent,)
            return [a.value, b.value], (0, 1), (a.tangent, b.tangent)
        values, active, tangents = [*args], [], []
        for position, x in enumerate(args):
            if type(x) is Dual and x.trace is self:
                values[position] = x.value
                active.append(position)
                tangents.append(x.tangent)
        return values, active, tangents

    def unary(self, primitive: Elementwise, x: Raw) -> Raw:
        rule, value = primitive.partials[0], x.value
        is_small = not isinstance(value, Tracer) and value.size < primitive.least_shared
        result = primitive.evaluate(value) if is_small else primitive.unary(value)
        if rule is not None:
            partial = rule(result, value)
            return result if partial is None else self.scaled(result, x.tangent, partial)
        if primitive is read:
            raise DifferentiationError(
                f"this value is being differentiated by {self.name}, and would lose its "
                "derivative as a float, an array or a pickle; compute with typegrad's "
                "functions (tg.sin, not math.sin or np.sin; tg.isnan; int(tg.floor(x))), "
                "or use tg.stop_gradient(value)"
            )
        return filled(result.shape, BOOL, True) if primitive is moves else result

    def binary(self, primitive: Elementwise, a: Raw, b: Raw) -> Raw:
        left, right = primitive.partials
        x = a.value if type(a) is Dual and a.trace is self else a
        y = b.value if type(b) is Dual and b.trace is self else b
        least = primitive.least_shared
        if (x.size >= least if type(x) is np.ndarray else isinstance(x, Tracer)) or (
            y.size >= least if type(y) is np.ndarray else isinstance(y, Tracer)
        ):
            result = primitive.binary(x, y)
        else:
            result = primitive.evaluate(x, y)
        p = None if x is a or left is None else left(result, x, y)
        q = None if y is b or right is None else right(result, x, y)
        if q is None:
            return result if p is None else self.scaled(result, a.tangent, p)
        if p is None:
            return self.scaled(result, b.tangent, q)
        return self.scaled(result, a.tangent, p, b.tangent, q)

    def elementwise(self, primitive: Any, args: Sequence[Raw], params: Params) -> Raw:
        """`unary` and `binary` for any number of operands, and for parameters."""
        if len(args) == 1 and not params:
            return self.unary(primitive, args[0])
        values, active, tangents = self.unpacked(args)
        result = primitive.apply(values, params)
        terms: list[Any] = []  # Tangents, each followed by its partial.
        for position, tangent in zip(active, tangents):
            rule = primitive.partials[position]
            if rule is not None and (partial := rule(result, *values, **params)) is not None:
                if len(terms) == 4:
                    terms = [self.scaled(result, *terms).tangent, 1.0]
                terms += tangent, partial
        return self.scaled(result, *terms) if terms else result


class Recorder(Differentiation):
    """A differentiation whose tangents are records."""

    def __init__(self, name: str) -> None:
        Trace.__init__(self, name)
        # Whether records hold another transform's values, in which no NaN can be looked for.
        self.is_nested = False
        # While code is being staged, each record's value is kept for the sake of its name.
        self.staged: dict[Node, Raw] = {}
        self._is_staged = bool(OPEN_STAGES and current_stage())

    def dual(self, value: Raw, tangent: Node) -> Dual:
        dual = Dual()
        dual.trace = self
        dual.value = value
        dual.shape = tangent.shape
        dual.dtype = tangent.dtype
        dual.tangent = tangent
        if isinstance(value, Tracer):
            self.is_nested = True
            if self._is_staged:
                self.staged[tangent] = value
        return dual

    def scaled(
        self,
        result: Raw,
        first: Node,
        by_first: Raw,
        second: Node | None = None,
        by_second: Raw = None,
    ) -> Dual:
        node, dual = Scaling(), Dual()  # Calling `self.dual` would cost a tenth of an operation.
        node.shape = dual.shape = result.shape
        node.dtype = dual.dtype = result.dtype
        node.rank = 1 + (first if second is None or second.rank < first.rank else second).rank
        node.born = next(clock)
        node.first = first
        node.by_first = by_first
        node.second = second
        node.by_second = by_second
        dual.trace = self
        dual.value = result
        dual.tangent = node
        return self.dual(result, node) if isinstance(result, Tracer) else dual
