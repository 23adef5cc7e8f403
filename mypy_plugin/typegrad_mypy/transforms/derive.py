"""`derive`, `grad`, `value_and_grad`, `jacobian`, `hessian`, `jit` and `checkpoint`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from mypy import errorcodes
from mypy.nodes import Expression, LambdaExpr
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
from .lambdas import converted, outer_call, typing_lambdas
from .trees import as_output, numbers_as_scalars
from .wrt import Wrt, as_literal, input_of

_CONFIGURED: Final = f"{HOOKED}.Configured"
_CLASSES: Final = ("Derive", "Grad", "ValueAndGrad", "Jacobian", "Hessian", "Jit", "Checkpoint")


@dataclass(frozen=True)
class _Transform:
    """One of the transforms, with the types of the options that bear on its result."""

    which: Instance
    wrt: Type
    has_aux: Type

    @staticmethod
    def called(own: Type, option: Callable[[str], Type]) -> _Transform:
        """The transform behind an object being called, given the types of the call's options."""
        proper = get_proper_type(own)
        assert isinstance(proper, Instance)
        if proper.type.fullname != _CONFIGURED:
            return _Transform(proper, option("wrt"), option("has_aux"))
        which, wrt, has_aux = get_proper_types(proper.args)
        assert isinstance(which, Instance)
        return _Transform(which, wrt, has_aux)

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


def _result(checker: Checker, ctx: MethodContext) -> Type:
    given = dict(zip(ctx.callee_arg_names, ctx.arg_types))
    called = _Transform.called(
        ctx.type, lambda name: as_literal(given[name][0]) if given.get(name) else NoneType()
    )
    for mode in map(as_literal, given.get("mode", [])):
        if isinstance(mode, LiteralType) and mode.value not in ("auto", "forward", "reverse"):
            checker.report('mode must be "auto", "forward" or "reverse"', errorcodes.ARG_TYPE)
    if not ctx.args[0]:
        return checker.instance(_CONFIGURED, called.which, called.wrt, called.has_aux)
    return called.apply(checker, ctx.arg_types[0][0], ctx.args[0][0])


def _inner_call(checker: Checker, ctx: MethodSigContext) -> CallableType | None:
    call = outer_call(checker)
    given = dict(zip(ctx.default_signature.arg_names, ctx.args))
    called = _Transform.called(
        ctx.type, lambda name: checker.peek(given[name][0]) if given.get(name) else NoneType()
    )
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


def _jit_through_partial(ctx: FunctionContext) -> Type:
    """`partial(jit, strict=True)`, whose options have no bearing on the type."""
    if not ctx.args[0]:
        return ctx.default_return_type
    checker = Checker(ctx.api, ctx.context)
    jit = _Transform(checker.instance(f"{HOOKED}.Jit"), NoneType(), NoneType())
    return checker.answer(lambda: jit.apply(checker, ctx.arg_types[0][0], ctx.args[0][0]))


def _derive_through_partial(ctx: FunctionContext) -> Type:
    if ctx.args[0]:
        message = 'Cannot tell which options partial holds; write derive(wrt="x") without it'
        ctx.api.fail(message, ctx.context, code=codes.UNKNOWN)
    return ctx.default_return_type


_CALLS: Final = [f"{HOOKED}.{name}.__call__" for name in [*_CLASSES, "Configured"]]

HOOKS = Hooks(
    method=dict.fromkeys(_CALLS, answering(_result)),
    method_signature=dict.fromkeys(_CALLS, typing_lambdas(_inner_call)),
    # `functools.partial` calls a bare signature, which mypy knows only by these names.
    function={
        "__call__ of _Compiling": _jit_through_partial,
        "__call__ of _AnyOutput": _derive_through_partial,
        "__call__ of _ScalarOutput": _derive_through_partial,
    },
)
