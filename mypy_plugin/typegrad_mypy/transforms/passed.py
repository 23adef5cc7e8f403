"""A transform that is passed as a value, as in `map(grad, functions)` or `partial(grad, wrt=0)`.

No hook fires where other code calls it. mypy then solves the declared signature, whose result
`Applied` names the transform and the function. The plugin works that out when the call that took
the transform returns. Where it does not see that call, using the result is an error.
"""

from __future__ import annotations

from itertools import chain
from typing import Final

from mypy.nodes import TempNode
from mypy.plugin import AnalyzeTypeContext, FunctionContext, MethodContext
from mypy.plugins.functools import partial_new_callback
from mypy.type_visitor import TypeTranslator
from mypy.types import (
    Instance,
    Type,
    TypeAliasType,
    TypeVarType,
    UnboundType,
    UninhabitedType,
    get_proper_type,
    get_proper_types,
)

from ..hooks import Hooks
from .callables import APPLIED, called_elsewhere
from .checker import HOOKED, Checker, Problem, answering
from .derive import CONFIGURABLE, Transform, keywords_of, with_options
from .leaves import is_a, is_vague
from .plain import made_plain
from .vmap import vmapped

_TRANSFORM: Final = f"{HOOKED}.Transform"
_JOINS: Final = (_TRANSFORM, f"{HOOKED}.AnyOutputTransform", f"{HOOKED}.ScalarOutputTransform")
# Those whose results depend on more than a function, which `Applied` has no room for.
_DIRECT_ONLY: Final = [
    f"{HOOKED}.{name}" for name in ("Jvp", "Vjp", "Hvp", "Ravel", "TreeMap", "Primitive")
]
_WHICH: Final = "Cannot tell which transform this is; keep different ones in a tuple, not a list"


def after_call(ctx: FunctionContext | MethodContext) -> Type:
    """The result of a function that may have been given a transform."""
    result = ctx.default_return_type
    transforms = [each for each in chain(*ctx.arg_types) if is_a(each, _TRANSFORM)]
    if not transforms:
        return result
    checker = Checker(ctx.api, ctx.context)

    def work_out() -> Type:
        for each in transforms:
            if is_a(each, *_DIRECT_ONLY) and is_vague(result):
                raise called_elsewhere(each)
        return result.accept(_Settling(checker, keywords_of(ctx)))

    return checker.answer(work_out)


class _Settling(TypeTranslator):
    """Puts the type of the transformed function in place of each `Applied`.

    `options` are the keywords of the call, which a `ParamSpec` hands on to the transform.
    """

    def __init__(self, checker: Checker, options: dict[str, Type]) -> None:
        super().__init__()
        self.checker = checker
        self.options = options

    def visit_instance(self, t: Instance) -> Type:
        if t.type.fullname != APPLIED:
            return super().visit_instance(t)
        return self._settled(t)

    def visit_type_alias_type(self, t: TypeAliasType) -> Type:
        return t.copy_modified(args=[each.accept(self) for each in t.args])

    def _settled(self, applied: Instance) -> Type:
        which, f = (get_proper_type(each.accept(self)) for each in applied.args)
        if not isinstance(which, Instance) or which.type.fullname in _JOINS:
            raise Problem(_WHICH)
        if isinstance(f, (UninhabitedType, TypeVarType)):
            raise called_elsewhere(which)
        if is_a(which, f"{HOOKED}.Vmap"):
            return vmapped(self.checker, f, TempNode(f))
        if is_a(which, f"{HOOKED}.Plain"):
            return made_plain(self.checker, f, TempNode(f), self.options)
        called = Transform.called(which, self.options)
        return called.apply(self.checker, f, TempNode(f))


def _unsettled(checker: Checker, ctx: MethodContext) -> Type:
    assert isinstance(ctx.type, Instance)
    raise called_elsewhere(ctx.type.args[0])


def _partial(ctx: FunctionContext) -> Type:
    """`partial(grad, wrt="x")` is `grad(wrt="x")`."""
    given = get_proper_types([*chain(*ctx.arg_types)])
    if not (given and isinstance(given[0], Instance) and is_a(given[0], _TRANSFORM)):
        return partial_new_callback(ctx)  # mypy's own hook, which this one displaces
    checker, options = Checker(ctx.api, ctx.context), keywords_of(ctx)
    if not is_a(given[0], *CONFIGURABLE) or len(given) > len(options) + 1:
        return checker.refuse(called_elsewhere(given[0]))
    partial_new_callback(ctx)  # It reports options that the transform does not take.
    return with_options(checker, given[0], options)


def _one_of_several(checker: Checker, ctx: MethodContext) -> Type:
    raise Problem(_WHICH)


def _as_applied(ctx: AnalyzeTypeContext) -> Type:
    return ctx.api.analyze_type(UnboundType("Applied", args=ctx.type.args, line=ctx.type.line))


HOOKS = Hooks(
    function={"functools.partial": _partial, "builtins.map": after_call},
    method={
        **{f"{name}.__call__": answering(_one_of_several) for name in _JOINS},
        f"{APPLIED}.__call__": answering(_unsettled),
    },
    type_analyze={f"{HOOKED}._Result": _as_applied},
)
