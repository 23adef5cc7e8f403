"""One call of a user's routine as a primitive of the engine, with the user's rule as its own."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from typegrad._autodiff.differentiation import Dual
from typegrad._autodiff.records import Node, clock, in_falling_rank, saved_by
from typegrad._control.mapping import map_batch
from typegrad._core.ir import Var
from typegrad._core.primitive import Elementwise, Primitive, Unknown, as_dtype
from typegrad._core.quiet import quietly
from typegrad._core.staging import NeedsValue, call_staged, current_stage, invoke, unstaged
from typegrad._core.tracing import DType, Raw, Shape, Spec, Trace, Tracer, zeros
from typegrad._ops.shaping import broadcast_to
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe, wrap
from typegrad._values.convert import is_number, real_data
from typegrad._values.operands import by_rank, kind_of_rank, number_raw, raw_of
from typegrad.errors import DifferentiationError, KindError, ShapeError, UsageError


class Use(NamedTuple):
    """What one call of an operation fixes, apart from the contents of its operands."""

    name: str
    routine: Callable[..., Any]
    rule: Any
    kinds: Sequence[Kind]
    typed: Sequence[bool]  # Whether the routine asks for each operand as a typed value.
    constants: Mapping[str, Any]
    dtype: DType

    def run(self, args: Sequence[Raw]) -> Any:
        """Call the routine. It gets copies, since it may write to them."""
        given = [
            wrap(kind, x) if is_typed else np.array(x, order="C")[()]
            for x, kind, is_typed in zip(args, self.kinds, self.typed)
        ]
        with unstaged():
            return self.routine(*given, **self.constants)

    def owned(self, result: Any) -> Raw:
        """A copy of one result. A typed one that is being differentiated raises here."""
        plain = result.numpy() if isinstance(result, Value) else result
        return real_data(plain, self.dtype, f"the result of {self.name}")

    def listed(self, answer: Any, count: int, what: str) -> Sequence[Any]:
        """A rule's answer as a sequence. A single item may come bare."""
        items = answer if isinstance(answer, tuple | list) else [answer]
        if len(items) != count:
            wanted = f"{count} {what}" + "s" * (count != 1)
            raise UsageError(f"the rule of {self.name} must give {wanted}, not {len(items)}")
        return items

    def shaped(self, answer: Any, *shapes: Shape) -> Raw:
        """One item of a rule's answer, which is a number or has one of `shapes`."""
        if is_number(answer):
            return number_raw(answer, self.dtype)
        raw = raw_of(answer, f"the result of the rule of {self.name}")
        if raw.shape not in shapes:
            raise ShapeError(
                f"the rule of {self.name} must give the shape {shapes[0]}, not {describe(answer)}"
            )
        return as_dtype(raw, self.dtype)


def _traces(values: Sequence[Raw]) -> set[Trace]:
    found = set()
    for x in values:
        while isinstance(x, Tracer):
            found.add(x.trace)
            x = x.value
    return found


class _Routine(Primitive):
    may_raise = True

    def __init__(self, use: Use) -> None:
        super().__init__(f"primitive({use.name})", register=False)
        self.use = use

    def __call__(self, *args: Raw, **params: Any) -> Raw:
        # Even on constants it runs at each call, since `jit` cannot guard what it reads.
        return call_staged(self, *args, **params)

    def push(
        self, tangents: Sequence[Raw], outputs: Sequence[Raw], *args: Any, **params: Any
    ) -> Any:
        """The outputs' tangents, by the user's rule."""
        raise NotImplementedError

    def jvp(self, tangents: Sequence[Raw], result: Raw, *args: Raw, **params: Any) -> Raw:
        start = next(clock)
        pushed = self.push(tangents, result if self.several_outputs else [result], *args, **params)
        nodes = [t.tangent for t in pushed if isinstance(t, Dual) and isinstance(t.tangent, Node)]
        records = in_falling_rank(nodes, start)
        self._refuse_captured([*pushed, *saved_by(records)], [*tangents, *args])
        return pushed if self.several_outputs else pushed[0]

    def _for_each(
        self, function: Callable[..., list[Raw]], args: Sequence[Raw], axes: int
    ) -> list[Raw]:
        """Run a rule, which is written for one element, over the first `axes` axes."""
        if not axes:
            return function(*args)
        return map_batch(self.name, lambda *one: self._for_each(function, one, axes - 1), args)

    def _refuse_captured(self, used: Sequence[Raw], given: Sequence[Raw]) -> None:
        for trace in _traces(used) - _traces(given):
            if trace.differentiates:
                raise DifferentiationError(
                    f"the rule of {self.use.name} captures a value that is being differentiated "
                    f"by {trace.name}; pass that value to {self.use.name} as an argument"
                )


class EntryByEntry(_Routine):
    """An elementwise routine, whose rule gives one partial derivative per operand."""

    batch = Elementwise.batch

    def __init__(self, use: Use, *, one_by_one: bool) -> None:
        super().__init__(use)
        self.one_by_one = one_by_one  # The routine and its rule are written for single numbers.

    def infer(self, *args: Raw) -> Spec:
        return Spec(np.broadcast_shapes(*(x.shape for x in args)), self.use.dtype)

    def evaluate(self, *args: Raw) -> Raw:
        use, shape = self.use, self.infer(*args).shape
        args = tuple(broadcast_to(x, shape) for x in args)
        if self.one_by_one:
            results = [use.owned(use.run([x[i] for x in args])) for i in np.ndindex(shape)]
            return np.array(results, use.dtype).reshape(shape)[()]
        result = use.owned(use.run(args))
        if result.shape != shape:
            raise ShapeError(
                f"{use.name} gave the shape {result.shape} for operands of shape {shape}; "
                "derivative= is for elementwise routines, and jvp= for all others"
            )
        return result

    def push(self, tangents: Sequence[Raw], outputs: Sequence[Raw], *args: Raw) -> list[Raw]:
        use, shape = self.use, outputs[0].shape
        active = [position for position, tangent in enumerate(tangents) if tangent is not None]

        def partials(*raws: Raw) -> list[Raw]:
            answer = invoke(use.rule, *map(by_rank, raws), **use.constants)
            items = use.listed(answer, len(args), "partial derivative")
            for position in active:
                if items[position] is None:
                    raise _no_derivative(use, position)
            return [use.shaped(items[position], raws[0].shape, ()) for position in active]

        whole = [broadcast_to(x, shape) for x in (*outputs, *args)]
        factors = self._for_each(partials, whole, len(shape) if self.one_by_one else 0)
        terms = [broadcast_to(tangents[p], shape) * factor for p, factor in zip(active, factors)]
        return [sum(terms[1:], terms[0])]


def _no_derivative(use: Use, position: int) -> DifferentiationError:
    return DifferentiationError(
        f"{use.name} has no derivative in its argument {position}, counting from 0; "
        "give it a rule for that, or pass tg.stop_gradient(value)"
    )


class Whole(_Routine):
    """Any routine, whose rule pushes tangents forward. It is called once per element of `batch`."""

    several_outputs = True

    def __init__(self, use: Use) -> None:
        super().__init__(use)
        # The first run tells these.
        self.results: list[tuple[Kind, Shape]] | None = None
        self.gives_tuple = False

    def typed(self, outputs: Sequence[Raw]) -> Any:
        values = [wrap(kind, y) for (kind, _), y in zip(self.results or (), outputs)]
        return tuple(values) if self.gives_tuple else values[0]

    def _once(self, args: Sequence[Raw]) -> list[Raw]:
        answer = self.use.run(args)
        self.gives_tuple = isinstance(answer, tuple)
        if self.gives_tuple and not self.several_outputs:
            raise KindError(f"with transpose=, {self.use.name} must give one result, not a tuple")
        items = answer if self.gives_tuple else [answer]
        outputs = [self.use.owned(item) for item in items]
        results = [
            (kind_of_rank(y.ndim, kinds.RV if type(item) is kinds.RV else None), y.shape)
            for item, y in zip(items, outputs)
        ]
        if self.results not in (None, results):
            raise ShapeError(
                f"the shapes that {self.use.name} gives must depend only on those of its arguments"
            )
        self.results = results
        return outputs

    def _specs(self, args: Sequence[Any], batch: Shape) -> list[Spec]:
        if self.results is None:
            self._try_out(args, batch)
        return [Spec((*batch, *shape), self.use.dtype) for _, shape in self.results or ()]

    def _try_out(self, args: Sequence[Any], batch: Shape) -> None:
        """Run the routine only to learn the shapes of its results."""
        known = [_known(x, batch) for x in args]
        samples = [_made_up(x, batch) if value is None else value for x, value in zip(args, known)]
        try:
            quietly(self._once, samples)
        except Exception as error:
            if current_stage() is None or all(value is not None for value in known):
                raise
            raise NeedsValue(f"{self.use.name} needs real values to tell its shapes") from error

    def _packed(self, outputs: Sequence[Any]) -> Any:
        return outputs if self.several_outputs else outputs[0]

    def infer(self, *args: Any, batch: Shape) -> Any:
        return self._packed(self._specs(args, batch))

    def evaluate(self, *args: Raw, batch: Shape) -> Raw:
        if not batch:
            return self._packed(self._once(args))
        runs = [self._once([x[index] for x in args]) for index in np.ndindex(batch)]
        outputs = [
            np.array([run[position] for run in runs], dtype).reshape(shape)
            for position, (shape, dtype, _) in enumerate(self._specs(args, batch))
        ]
        return self._packed(outputs)

    def batch(self, size: int, batched: Sequence[bool], *args: Raw, batch: Shape) -> Raw:
        whole = [x if has else broadcast_to(x, (size, *x.shape)) for x, has in zip(args, batched)]
        return self(*whole, batch=(size, *batch))

    def push(
        self, tangents: Sequence[Raw], outputs: Sequence[Raw], *args: Raw, batch: Shape
    ) -> list[Raw]:
        use, count = self.use, len(args)

        def push_one(*raws: Raw) -> list[Raw]:
            moved, given, results = raws[:count], raws[count : 2 * count], raws[2 * count :]
            moves = tuple(
                None if k is kinds.Index else wrap(k, t) for k, t in zip(use.kinds, moved)
            )
            typed = map(wrap, use.kinds, given)
            answer = invoke(use.rule, moves, self.typed(results), *typed, **use.constants)
            items = use.listed(answer, len(results), "tangent")
            return [broadcast_to(use.shaped(t, y.shape), y.shape) for t, y in zip(items, results)]

        filled = [zeros(x) if t is None else t for t, x in zip(tangents, args)]
        return self._for_each(push_one, [*filled, *args, *outputs], len(batch))


class LinearInLast(Whole):
    """A routine with one result that is linear in its last operand, so may be given a tangent."""

    several_outputs = False

    def __init__(self, use: Use, transposed: Callable[..., Any]) -> None:
        super().__init__(use)
        self.transposed = transposed

    def push(
        self, tangents: Sequence[Raw], outputs: Sequence[Raw], *args: Raw, batch: Shape
    ) -> list[Raw]:
        if self.use.rule is not None:
            return super().push(tangents, outputs, *args, batch=batch)
        for position, tangent in enumerate(tangents[:-1]):
            if tangent is not None:
                raise _no_derivative(self.use, position)
        return [self(*args[:-1], tangents[-1], batch=batch)]

    def transpose(self, cotangent: Raw, *args: Any, batch: Shape) -> list[Raw]:
        use, (*others, last) = self.use, args
        if not isinstance(last, Unknown):
            raise UsageError(f"a rule may give {use.name} a tangent only as its last argument")

        def pull_one(cotangent: Raw, *given: Raw) -> list[Raw]:
            typed = map(wrap, use.kinds, given)
            answer = invoke(self.transposed, self.typed([cotangent]), *typed, **use.constants)
            shape = last.shape[len(batch) :]
            return [broadcast_to(use.shaped(answer, shape), shape)]

        pulled = self._for_each(pull_one, [cotangent, *others], len(batch))
        self._refuse_captured(pulled, [cotangent, *others])
        return [*(None for _ in others), *pulled]


def _known(x: Any, batch: Shape) -> Raw | None:
    """What one element of an operand holds in the call that is being traced, if that is known."""
    if isinstance(x, Var) and (stage := current_stage()) is not None:
        try:
            x = stage.evaluate(x)
        except NeedsValue:
            return None
    is_known = isinstance(x, np.ndarray | np.generic) and 0 not in batch
    return x[(0,) * len(batch)] if is_known else None


def _made_up(like: Any, batch: Shape) -> Raw:
    """An element that most routines accept: valid indices, and positive definite if square."""
    shape = like.shape[len(batch) :]
    if len(shape) == 2 and shape[0] == shape[1]:
        return np.eye(shape[0], dtype=like.dtype)
    return np.full(shape, 0.5).astype(like.dtype)[()]
