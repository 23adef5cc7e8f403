"""`derive`, `grad`, `value_and_grad`, `jacobian`, `hessian`, `jit` and `checkpoint`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Final

from mypy import errorcodes
from mypy.nodes import ARG_STAR2, Expression, LambdaExpr
from mypy.plugin import FunctionContext, MethodContext, MethodSigContext
from mypy.subtypes import is_subtype
from mypy.types import (
    CallableType,
    Instance,
    LiteralType,
    NoneType,
    TupleType,
    Type,
    TypeVarType,
    get_proper_type,
    get_proper_types,
)

from .. import codes
from ..hooks import Hooks
from .blocks import product
from .callables import converting, name_of, transform
from .checker import HOOKED, Checker, Problem, answering, public_name
from .containers import resolve
from .lambdas import converted, function_of, outer_call, typing_lambdas
from .trees import as_output, numbers_as_scalars
from .wrt import Wrt, as_literal, input_of

CONFIGURED: Final = f"{HOOKED}.Configured"
CONFIGURABLE: Final = [
    f"{HOOKED}.{name}"
    for name in ("Derive", "Grad", "ValueAndGrad", "Jacobian", "Hessian", "Jit", "Configured")
]


@dataclass(frozen=True)
class Transform:
    """One of the transforms, with the types of the options that bear on its result."""

    which: Instance
    wrt: Type
    has_aux: Type

    @staticmethod
    def called(own: Type, options: Mapping[str, Type]) -> Transform:
        """The transform behind an object being called, given the types of the call's options."""
        proper = get_proper_type(own)
        assert isinstance(proper, Instance)
        wrt, has_aux = (as_literal(options.get(name, NoneType())) for name in ("wrt", "has_aux"))
        if proper.type.fullname != CONFIGURED:
            return Transform(proper, wrt, has_aux)
        which, earlier_wrt, earlier_has_aux = get_proper_types(proper.args)
        assert isinstance(which, Instance)
        return Transform(
            which,
            earlier_wrt if isinstance(wrt, NoneType) else wrt,
            earlier_has_aux if isinstance(has_aux, NoneType) else has_aux,
        )

    @property
    def name(self) -> str:
        return public_name(self.which)

    @property
    def differentiates(self) -> bool:
        return self.name not in ("jit", "checkpoint")

    def apply(self, checker: Checker, f: Type, expression: Expression) -> Type:
        """The type of the transformed function."""
        if isinstance(get_proper_type(f), TypeVarType) and not self.differentiates:
            return f

        def rule(signature: CallableType) -> list[CallableType]:
            if self.differentiates:
                inputs = input_of(checker, signature, expression, Wrt.read(self.wrt))
                result = self._result(checker, inputs, signature)
                signature = signature.copy_modified(ret_type=result)
            return [converting(checker, signature)]

        return transform(checker, self.name, f, expression, rule, by_kind=self.differentiates)

    def _result(self, checker: Checker, inputs: Type, signature: CallableType) -> Type:
        function, output = name_of(signature), signature.ret_type
        if self.name == "derive":
            return product(checker, inputs, as_output(checker, output, function))
        if self.name == "jacobian":
            return product(checker, as_output(checker, output, function), inputs)
        aux = None
        if self._with_aux():
            output, aux = _split_aux(checker, output, function)
        require_scalar(checker, self.name, output, function)
        if self.name == "hessian":
            # The gradient is an output, in which integers outside records count as scalars.
            return product(checker, inputs, numbers_as_scalars(checker, inputs))
        if self.name == "grad":
            return checker.tuple_of(inputs, aux) if aux else inputs
        value = checker.tuple_of(checker.scalar(), aux) if aux else checker.scalar()
        return checker.tuple_of(value, inputs)

    def _with_aux(self) -> bool:
        literal = as_literal(self.has_aux)
        if isinstance(literal, (LiteralType, NoneType)):
            return isinstance(literal, LiteralType) and bool(literal.value)
        raise Problem("Cannot tell the value of has_aux; write True or False")


def require_scalar(checker: Checker, name: str, output: Type, function: str) -> None:
    """Raise a problem unless a function returns a `Scalar` or a number."""
    if not is_subtype(numbers_as_scalars(checker, output), checker.scalar()):
        fix = "reduce it, or use derive or jacobian"
        if isinstance(resolve(output), TupleType) and name.endswith("grad"):
            fix = "pass has_aux=True, or use derive or jacobian"
        raise Problem(
            f'{name} needs a Scalar output, but "{function}" returns {checker.show(output)}; {fix}',
            codes.OUTPUT,
        )


def _split_aux(checker: Checker, output: Type, function: str) -> tuple[Type, Type]:
    pair = resolve(output)
    if isinstance(pair, TupleType) and len(pair.items) == 2:
        return pair.items[0], pair.items[1]
    raise Problem(
        f'has_aux=True needs a pair (Scalar, anything), but "{function}" returns '
        + checker.show(output),
        codes.OUTPUT,
    )


def with_options(checker: Checker, own: Type, options: Mapping[str, Type]) -> Type:
    """The type of a transform that is given options and no function."""
    called = _called(checker, own, options)
    return checker.instance(CONFIGURED, called.which, called.wrt, called.has_aux)


def _called(checker: Checker, own: Type, options: Mapping[str, Type]) -> Transform:
    mode = as_literal(options.get("mode", NoneType()))
    if isinstance(mode, LiteralType) and mode.value not in ("auto", "forward", "reverse"):
        checker.report('mode must be "auto", "forward" or "reverse"', errorcodes.ARG_TYPE)
    return Transform.called(own, options)


def keywords_of(ctx: FunctionContext | MethodContext) -> dict[str, Type]:
    """The types of the arguments that a call gives by name."""
    pairs = zip(chain(*ctx.arg_names), chain(*ctx.arg_types))
    return {name: type_ for name, type_ in pairs if name}


def _result(checker: Checker, ctx: MethodContext) -> Type:
    options = keywords_of(ctx)
    for formal, arg_kinds, types in zip(ctx.callee_arg_names, ctx.arg_kinds, ctx.arg_types):
        if ARG_STAR2 in arg_kinds and formal in ("wrt", "has_aux"):
            options[formal] = types[0]
    if not ctx.args[0]:
        return with_options(checker, ctx.type, options)
    return _called(checker, ctx.type, options).apply(checker, function_of(ctx), ctx.args[0][0])


def _inner_call(checker: Checker, ctx: MethodSigContext) -> CallableType | None:
    call = outer_call(checker)
    given = zip(ctx.default_signature.arg_names, ctx.args)
    options = {name: checker.peek(each[0]) for name, each in given if name == "wrt" and each}
    called = Transform.called(ctx.type, options)
    function = ctx.args[0][0]
    if call is None or not called.differentiates:
        return call
    try:
        wrt = Wrt.read(called.wrt)
    except Problem:
        return call
    names = dict(enumerate(function.arg_names)) if isinstance(function, LambdaExpr) else {}
    types = [
        converted(checker, type_) if wrt.may_pick(index, name or names.get(index)) else type_
        for index, (name, type_) in enumerate(zip(call.arg_names, call.arg_types))
    ]
    return call.copy_modified(arg_types=types)


_CALLS: Final = [f"{name}.__call__" for name in [*CONFIGURABLE, f"{HOOKED}.Checkpoint"]]

HOOKS = Hooks(
    method=dict.fromkeys(_CALLS, answering(_result)),
    method_signature=dict.fromkeys(_CALLS, typing_lambdas(_inner_call)),
)
