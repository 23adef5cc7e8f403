"""Products of a Jacobian or a Hessian with a vector, which never form the matrix."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from typegrad._autodiff.forward import ForwardTrace
from typegrad._autodiff.jacobians import or_zeros, push, record
from typegrad._autodiff.safeguard import direction, is_careful, safeguarded
from typegrad._autodiff.tangents import Tangent, value_of
from typegrad._core.primitive import as_dtype
from typegrad._core.tracebacks import with_short_tracebacks
from typegrad._core.tracing import Raw, Tracer, ones
from typegrad._transforms.crosscheck import checks_everything, crosscheck
from typegrad._transforms.parameters import name_of, parameters_of
from typegrad._transforms.results import Results
from typegrad._transforms.wrt import Call, choose_targets
from typegrad._trees.roles import as_kind
from typegrad._trees.tree import Tree, alongside, leaves, rebuild
from typegrad._values.base import describe
from typegrad.errors import KindError, ShapeError


def _positions(primals: Any) -> tuple[int, ...]:
    if not isinstance(primals, tuple | list):
        raise KindError(f"primals must be a tuple, as in (x,), but is {describe(primals)}")
    return tuple(range(len(primals)))


def _call(function: Any, primals: Any) -> Call:
    parameters = parameters_of(function)
    targets = choose_targets(function, parameters, _positions(primals), is_method=False)
    return Call(function, parameters, targets, True, primals, {})


def _directions(tree: Tree, likes: Sequence[Raw], given: Any, where: str) -> list[Raw]:
    """The values of `given`, which must have the structure, kinds and shapes of `likes`."""
    raws = []
    for value, (path, leaf), like in zip(alongside(tree, given, where), leaves(tree, where), likes):
        raw = as_kind(value, leaf.kind, path)._raw
        if raw.shape != like.shape:
            raise ShapeError(f"{path} must have the shape {like.shape}, but has {raw.shape}")
        raws.append(as_dtype(raw, like.dtype))
    return raws


@with_short_tracebacks
def jvp(f: Any, primals: Any, tangents: Any) -> tuple[Any, Any]:
    """`f(*primals)` and its derivative along `tangents`, in one forward pass. Both are tuples."""
    call = _call(f, primals)
    directions = _directions(call.tree, call.inputs, tangents, "tangents")
    results = Results(f"jvp({name_of(f)})", call)
    outputs: list[Raw] = []

    def sweep(careful: bool) -> list[Tangent]:
        seeds = [direction(x, careful) for x in directions]
        outputs[:], pushed, _ = push(results.name, results, call.inputs, seeds, careful)
        return pushed

    pushed = or_zeros(safeguarded(sweep, can_retry=False), outputs)
    return results.typed(outputs), results.typed(pushed)


@with_short_tracebacks
def vjp(f: Any, *primals: Any) -> tuple[Any, Callable[[Any], Any]]:
    """`f(*primals)` and its pullback, which can be called again and again.

    The pullback takes a cotangent of the output's type, and gives a tuple with one per primal.
    """
    call = _call(f, primals)
    results = Results(f"vjp({name_of(f)})", call)
    recording = record(results.name, results, call.inputs)

    @with_short_tracebacks
    def pullback(cotangent: Any) -> Any:
        seeds = _directions(results.tree, recording.values, cotangent, "the cotangent")
        pulled = safeguarded(
            lambda careful: recording.pull([direction(x, careful) for x in seeds], careful),
            can_retry=not (recording.is_nested or any(isinstance(x, Tracer) for x in seeds)),
        )
        return rebuild(call.tree, iter(or_zeros(pulled, call.inputs)))

    return results.typed(recording.values), pullback


@with_short_tracebacks
def hvp(f: Any, primals: Any, tangents: Any) -> Any:
    """The Hessian of `f` at `primals` times `tangents`, as a tuple with one entry per primal."""
    call = _call(f, primals)
    directions = _directions(call.tree, call.inputs, tangents, "tangents")
    results = Results(f"hvp({name_of(f)})", call, scalar_only=True)
    if checks_everything():
        crosscheck(results.name, results, call.inputs, call.owners())
    # Forward mode over reverse mode. Only the backward sweep can be repeated with masks.
    with ForwardTrace(results.name, is_careful()) as trace:
        seeds = [direction(x, trace.careful) for x in directions]
        recording = record(results.name, results, [*map(trace.dual, call.inputs, seeds)])
        one = [ones(recording.values[0])]
        pushed = safeguarded(
            lambda careful: trace.split([*map(value_of, recording.pull(one, careful))])[1],
            can_retry=not any(isinstance(x, Tracer) for x in (*call.inputs, *directions)),
        )
    return rebuild(call.tree, iter(or_zeros(pushed, call.inputs)))
