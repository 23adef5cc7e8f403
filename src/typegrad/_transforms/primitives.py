"""`primitive`: a new operation from a NumPy or native routine and one derivative rule."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

from typegrad._core.primitive import as_dtype
from typegrad._core.staging import NeedsValue, current_stage
from typegrad._core.tracing import FLOAT32, FLOAT64, DType, Raw, concrete
from typegrad._transforms.base import Transformed
from typegrad._transforms.parameters import name_of
from typegrad._transforms.routines import EntryByEntry, LinearInLast, Use, Whole
from typegrad._trees.hints import TYPED, UNKNOWN
from typegrad._values import kinds
from typegrad._values.base import Kind, Value, describe
from typegrad._values.convert import is_number
from typegrad._values.operands import elementwise, number_raw, raw_of
from typegrad._values.standins import Number, StagedArray
from typegrad.errors import KindError, UsageError


class Operation(Transformed):
    """What `primitive` makes. `jit` calls its routine, and never looks into it."""

    def __init__(self, routine: Callable[..., Any], **rules: Any) -> None:
        super().__init__(primitive, routine, **rules)
        self.name = name_of(routine)
        # Annotations say what the routine gets. Only kinds also say what the operation takes.
        self._wanted = self.parameters
        keeps_kinds = rules["derivative"] is None
        self.parameters = self._wanted.with_hints(
            lambda hint: hint if keeps_kinds and hint.origin in TYPED else UNKNOWN
        )
        self.derivative, self.jvp = rules["derivative"], rules["jvp"]
        self.transpose = rules["transpose"]

    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        args, keywords = list(args), dict(keywords)
        for name, _, has_default in self.parameters.positional[len(args) :]:
            if has_default or name not in keywords:
                break
            args.append(keywords.pop(name))
        if not args:
            raise KindError(f"{self.name} needs its operands as positional arguments")
        constants = {name: self._constant(name, value) for name, value in keywords.items()}
        if self.derivative is None:
            return self._whole(self.parameters.conformed(args, {})[0], constants)
        return elementwise(self.name, functools.partial(self._entry_by_entry, constants), *args)

    def _constant(self, name: str, value: Any) -> Any:
        if isinstance(value, Number):
            return concrete(value._raw).item()
        if isinstance(value, Value | StagedArray) or not isinstance(value, Hashable):
            raise KindError(
                f"{self.name} takes only unchanging options by keyword, but {name} is "
                f"{describe(value)}; pass it by position, as a typed value"
            )
        return value

    def _entry_by_entry(self, constants: Mapping[str, Any], *raws: Raw) -> Raw:
        use = self._use(self.derivative, [kinds.Scalar] * len(raws), constants, raws[0].dtype)
        wants_floats = all(self._wanted.at(i).hint.origin is float for i in range(len(raws)))
        return EntryByEntry(use, one_by_one=wants_floats or any(use.typed))(*raws)

    def _use(
        self, rule: Any, given: Sequence[Kind], constants: Mapping[str, Any], dtype: DType
    ) -> Use:
        typed = [self._wanted.at(i).hint.origin in TYPED for i in range(len(given))]
        return Use(self.name, self.function, rule, given, typed, constants, dtype)

    def _whole(self, args: Sequence[Any], constants: Mapping[str, Any]) -> Any:
        dtypes = {x.dtype for x in args if isinstance(x, kinds.Differentiable)}
        dtype = FLOAT32 if dtypes == {FLOAT32} else FLOAT64

        def operand(x: Any) -> Raw:
            if isinstance(x, kinds.Index):
                return x._raw
            return number_raw(x, dtype) if is_number(x) else as_dtype(raw_of(x, self.name), dtype)

        raws = [operand(x) for x in args]
        given = [kinds.Scalar if is_number(x) else type(x) for x in args]
        use = self._use(self.jvp, given, constants, dtype)
        if self.transpose is None:
            whole = Whole(use)
            return whole.typed(whole(*raws, batch=()))
        linear = LinearInLast(use, self.transpose)
        return linear.typed([linear(*raws, batch=())])

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle finds functions by name, and a lambda's only name is its place in this object.
        for role, rule in {**self.options, "function": self.function}.items():
            if getattr(rule, "__qualname__", None) == "<lambda>":
                namespace = getattr(sys.modules.get(rule.__module__), "__dict__", {})
                for name in [name for name, value in namespace.items() if value is self]:
                    rule.__qualname__ = f"{name}.{role}"
        return super().__reduce__()


def primitive(
    routine: Callable[..., Any] | None = None,
    /,
    *,
    derivative: Callable[..., Any] | None = None,
    jvp: Callable[..., Any] | None = None,
    transpose: Callable[..., Any] | None = None,
) -> Any:
    """A decorator that makes a new operation from a routine on arrays and one derivative rule.

    The operation works in both modes, to any order, and under `vmap` and `jit`. Its positional
    arguments are its operands, and keywords are constants. Rules work on typed values:

    - `derivative(y, *args)` gives one partial derivative per operand of an elementwise routine.
    - `jvp(tangents, y, *args)` gives the tangent of `y`, which may be a tuple, for any routine.
    - `transpose(cotangent, *others)` is for a routine that is linear in its last operand. With
      it, rules may apply the operation to tangents. The other operands need a `jvp` as well.
    """
    rules = {"derivative": derivative, "jvp": jvp, "transpose": transpose}
    if (derivative is None) == (jvp is None and transpose is None):
        raise UsageError(
            "primitive needs either derivative=, for an elementwise routine, or else jvp= or "
            "transpose=, as in @tg.primitive(derivative=lambda y, x: ...)"
        )
    for role, rule in rules.items():
        if rule is not None and not callable(rule):
            raise KindError(f"{role}= takes a function, not {describe(rule)}")
    if current_stage() is not None:
        raise NeedsValue("it defines a primitive, whose routine could capture its values")
    return functools.partial(primitive, **rules) if routine is None else Operation(routine, **rules)
