"""`derive`, and the transforms that differ from it only in what they accept and return."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from typegrad._autodiff.jacobians import partials
from typegrad._core.tracebacks import with_short_tracebacks
from typegrad._core.tracing import Raw
from typegrad._transforms.base import DECORATING, Transformed, unbound
from typegrad._transforms.crosscheck import checks_everything, crosscheck
from typegrad._transforms.parameters import parameters_of
from typegrad._transforms.results import Results
from typegrad._transforms.wrt import Call, Target, choose_targets
from typegrad._trees.tree import NUMBER, Tree, build, kinds_of, rebuild
from typegrad._values import kinds
from typegrad._values.base import Kind, wrap
from typegrad._values.operands import by_rank
from typegrad.errors import KindError, UsageError

_MODES = ("auto", "forward", "reverse")


class Derivative(Transformed):
    def __init__(self, maker: Callable[..., Any], function: Any, **options: Any) -> None:
        super().__init__(maker, function, **options)
        if options["mode"] not in _MODES:
            raise UsageError(f"mode must be one of {_MODES}, not {options['mode']!r}")
        self._tag = f"{self.name} [{options['tag']}]" if options["tag"] else self.name
        self._chosen: list[Target] | None = None
        self._is_tuple = isinstance(options["wrt"], (tuple, list))
        self._checks = options["check"] or checks_everything()
        # Whether this is a method shows only once its class is made.
        if self.parameters.at(0).name not in ("self", "cls"):
            self._targets()

    def as_method(self) -> Self:
        self._chosen = None
        return super().as_method()

    def _targets(self) -> list[Target]:
        if self._chosen is None:
            is_method = self.is_method or self.parameters.at(0).name == "cls"
            wrt = self.options["wrt"]
            self._chosen = choose_targets(self.function, self.parameters, wrt, is_method=is_method)
        return self._chosen

    def call(self, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        maker, has_aux = self.maker, self.options.get("has_aux", False)
        targets = self._chosen or self._targets()
        call = Call(self.function, self.parameters, targets, self._is_tuple, args, keywords)
        results = Results(self.name, call, maker is grad or maker is value_and_grad, has_aux)
        if self._checks:
            crosscheck(self._tag, results, call.inputs, call.owners())
        mode, outputs_first = self.options["mode"], maker is jacobian
        outputs, blocks = partials(self._tag, results, call.inputs, mode, outputs_first)
        if results.tree is NUMBER:
            derivative = rebuild(call.tree, iter(blocks[0]))
        elif outputs_first:
            derivative = _nest(results.tree, call.tree, blocks)
        else:
            by_input = [[row[i] for row in blocks] for i in range(len(call.inputs))]
            derivative = _nest(call.tree, results.tree, by_input)
        if maker is value_and_grad:
            value = results.typed(outputs)
            return ((value, results.aux) if has_aux else value), derivative
        return (derivative, results.aux) if has_aux else derivative


def _nest(outer: Tree, inner: Tree, blocks: Sequence[Sequence[Raw]]) -> Any:
    """Put the inner structure, filled with blocks, in place of each value of the outer one."""
    if inner is NUMBER:
        return rebuild(outer, (raw for (raw,) in blocks))
    inner_kinds = kinds_of(inner)

    def block(a: Kind, b: Kind, raw: Raw) -> Any:
        return wrap(a, raw) if b is kinds.Scalar else by_rank(raw, b)

    def filled(a: Kind, row: Sequence[Raw]) -> Any:
        values = [block(a, b, raw) for b, raw in zip(inner_kinds, row)]
        return build(inner, values, more_axes=a is not kinds.Scalar)

    return build(outer, map(filled, kinds_of(outer), blocks), more_axes=True)


def _derivative(maker: Callable[..., Any], function: Any, **options: Any) -> Any:
    if function is DECORATING:
        return functools.partial(maker, **options)
    if _needs_unbinding(function, options["wrt"]):
        method, owner = unbound(function)
        return functools.partial(Derivative(maker, method, **options).as_method(), owner)
    return Derivative(maker, function, **options).keeping_compilation()


def _needs_unbinding(function: Any, wrt: Any) -> bool:
    picks = wrt if isinstance(wrt, tuple | list) else [wrt]
    names_self = any(isinstance(pick, str) and pick.split(".")[0] == "self" for pick in picks)
    return names_self and parameters_of(function).at(0).name != "self"


@with_short_tracebacks
def derive(
    f: Any = DECORATING,
    *,
    wrt: Any = None,
    mode: str = "auto",
    check: bool = False,
    tag: str | None = None,
) -> Any:
    """The derivative of `f`, which takes the same parameters.

    Each positional parameter without a default is differentiated, or those that `wrt` picks by
    name, position or dotted path. The result has the input's structure, with the output's in place
    of each value, and a block has the input's axes first. `mode` is "forward", "reverse" or
    "auto"; `check` tests one against the other; `tag` names the differentiation in messages.
    """
    return _derivative(derive, f, wrt=wrt, mode=mode, check=check, tag=tag)


@with_short_tracebacks
def jacobian(f: Any = DECORATING, **options: Any) -> Any:
    """`derive` with the output first, as SciPy has it: `CV[N] -> CV[K]` gives `M[K, N]`."""
    return _derivative(jacobian, f, **_completed(**options))


@with_short_tracebacks
def grad(f: Any = DECORATING, *, has_aux: bool = False, **options: Any) -> Any:
    """`derive`, with its options, for a function that returns a `Scalar`.

    With `has_aux`, `f` returns `(Scalar, aux)` and the result is `(gradient, aux)`.
    """
    return _derivative(grad, f, has_aux=has_aux, **_completed(**options))


@with_short_tracebacks
def value_and_grad(f: Any = DECORATING, *, has_aux: bool = False, **options: Any) -> Any:
    """Like `grad`, but gives `(value, gradient)`; with `has_aux`, `((value, aux), gradient)`."""
    return _derivative(value_and_grad, f, has_aux=has_aux, **_completed(**options))


@with_short_tracebacks
def hessian(f: Any = DECORATING, **options: Any) -> Any:
    """The second derivative of a function that returns a `Scalar`. It takes `derive`'s options."""
    if f is DECORATING:
        return functools.partial(hessian, **options)
    return derive(grad(f, **options), **options)


def _completed(
    *,
    wrt: Any = None,
    mode: str = "auto",
    check: bool = False,
    tag: str | None = None,
    **unknown: Any,
) -> dict[str, Any]:
    if unknown:
        raise KindError(f"{min(unknown)} is no option here; there are wrt, mode, check and tag")
    return {"wrt": wrt, "mode": mode, "check": check, "tag": tag}
