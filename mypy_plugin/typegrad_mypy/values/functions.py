"""One rule for all of typegrad's functions on values, read from their own annotations.

It picks an overload by the kinds of the arguments alone, then holds each dimension variable to one
dimension. So a new function is checked, and its errors are worded, with no change to the plugin.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from mypy import nodes
from mypy.argmap import map_actuals_to_formals
from mypy.erasetype import erase_typevars
from mypy.plugin import FunctionContext, FunctionSigContext
from mypy.types import (
    CallableType,
    FunctionLike,
    Instance,
    LiteralType,
    Type,
    TypeVarType,
    get_proper_type,
)

from typegrad_mypy.values import axes, elementwise
from typegrad_mypy.values.calls import Call, MismatchError, Rule
from typegrad_mypy.values.checking import checked, loosen
from typegrad_mypy.values.einsum import einsum
from typegrad_mypy.values.matching import Match
from typegrad_mypy.values.operands import (
    ANY,
    SHAPED,
    TYPED,
    VECTORS,
    Kind,
    Operand,
    alternatives,
    is_unknown,
    kind_of,
)
from typegrad_mypy.values.refinements import REFINEMENTS
from typegrad_mypy.values.wording import WRAP_ARRAY, either, what_it_is, with_article

# The functions whose results no annotation can express.
_OWN_RULES: dict[str, Rule] = {
    "clip": elementwise.combining_function,
    "einsum": einsum,
    "where": elementwise.where,
}

_Function = nodes.FuncDef | nodes.OverloadedFuncDef | nodes.Decorator | nodes.Var


def signature_hook(ctx: FunctionSigContext) -> CallableType:
    """Leave the checking of a function's arguments to `result_hook`."""
    return loosen(ctx) if _signatures(_callee(ctx.context)) else ctx.default_signature


def result_hook(ctx: FunctionContext) -> Type:
    """The result of a call of one of typegrad's functions."""
    signatures = _signatures(callee := _callee(ctx.context))
    if not signatures:
        return ctx.default_return_type
    return checked(_OWN_RULES.get(signatures[0].name or "", _by_declaration), ctx, callee)


def _callee(context: nodes.Context) -> _Function | None:
    callee = context.callee if isinstance(context, nodes.CallExpr) else None
    node = callee.node if isinstance(callee, nodes.RefExpr) else None
    return node if isinstance(node, _Function) and node.type is not None else None


@cache
def _signatures(callee: _Function | None) -> Sequence[CallableType]:
    """The overloads of a function; none if mypy should check its calls itself."""
    declared = get_proper_type(callee.type if callee else None)
    if not isinstance(declared, FunctionLike):
        return ()
    parameters = [get_proper_type(typ) for item in declared.items for typ in item.arg_types]
    # A lambda takes the types of its parameters from the signature, which must then stay whole.
    return () if any(isinstance(typ, CallableType) for typ in parameters) else declared.items


def _by_declaration(call: Call) -> Type:
    signatures = _signatures(_callee(call.ctx.context))
    results: list[Type] = []
    misfits: list[tuple[int, Type, Operand]] = []
    for signature in signatures:
        if (pairs := _paired(call, signature)) is None:
            continue
        match = Match(call)
        unfit = next((i for i, pair in enumerate(pairs) if not match.fits(*pair)), None)
        if unfit is None:
            result = _with_axis(call, signatures, signature, match.result(signature))
            refine = REFINEMENTS.get(signature.name or "")
            results.append(refine(call, result) if refine else result)
            if not match.is_vague:
                break
        elif match.misfit is not None:
            misfits.append((unfit, *match.misfit))
    if results:
        return results[0] if all(result == results[0] for result in results) else ANY
    if misfits:
        raise _wrong_kind(call, misfits, _likely_result(call, signatures[0]))
    return ANY  # The number of arguments is wrong, which mypy has reported.


def _paired(call: Call, signature: CallableType) -> list[tuple[Type, Operand]] | None:
    """Each argument beside its parameter's type, or None if they do not pair up."""
    written = call.ctx.context
    assert isinstance(written, nodes.CallExpr)
    operands = {operand.expression: operand for operand in call.operands}
    taken = map_actuals_to_formals(
        written.arg_kinds,
        written.arg_names,
        signature.arg_kinds,
        signature.arg_names,
        lambda _: ANY,
    )
    pairs = [
        (declared, operands[written.args[actual]])
        for declared, actuals in zip(signature.arg_types, taken)
        for actual in actuals
        if written.args[actual] in operands
    ]
    is_missing = any(
        kind.is_required() and not got for kind, got in zip(signature.arg_kinds, taken)
    )
    return None if is_missing or len(pairs) != len(written.args) else pairs


def _with_axis(
    call: Call, signatures: Sequence[CallableType], chosen: CallableType, result: Type
) -> Type:
    """Settle what an annotation must leave open about `axis=`."""
    choice = call.argument("axis")
    if choice is None or choice.is_none or axes.subject(call).kind not in (Kind.SCALAR, *SHAPED):
        return result
    if isinstance(chosen.ret_type, TypeVarType):
        axes.chosen_axes(call, call.operands[0], choice)
    elif is_unknown(result):
        of_matrix = {kind_of(s.ret_type) for s in signatures if _is_reduction(s)}
        if Kind.ROW in of_matrix:
            return axes.reduction(call)
        if Kind.INDEX in of_matrix:
            return axes.position_of_extreme(call)
    return result


def _is_reduction(signature: CallableType) -> bool:
    """Whether an overload takes a matrix, and needs nothing else but an axis."""
    needed = [
        name for name, kind in zip(signature.arg_names, signature.arg_kinds) if kind.is_required()
    ]
    return needed[1:] == ["axis"] and kind_of(signature.arg_types[0]) is Kind.MATRIX


def _wrong_kind(call: Call, misfits: list[tuple[int, Type, Operand]], meant: Type) -> MismatchError:
    """Blame the argument at which the overloads that came furthest gave up."""
    furthest = max(position for position, _, _ in misfits)
    misfits = [misfit for misfit in misfits if misfit[0] == furthest]
    operand = misfits[0][2]
    wanted = [
        choice
        for _, declared, blamed in misfits
        if blamed.expression is operand.expression
        for choice in _choices(declared)
        if not is_unknown(choice)
    ]
    kinds = set(map(kind_of, wanted))
    remedy = ""
    if operand.kind is Kind.ARRAY and kinds.intersection(TYPED):
        remedy = "; wrap it in Index(...)" if Kind.INDEX in kinds else f"; {WRAP_ARRAY}"
    elif operand.kind in VECTORS and operand.kind not in kinds and kinds.intersection(VECTORS):
        remedy = "; transpose it with .T"
    if Kind.GENERIC in kinds:  # "A typed value" covers the other kinds.
        wanted = [choice for choice in wanted if kind_of(choice) not in (Kind.SCALAR, *SHAPED)]
    needed = either(_noun(call, choice) for choice in wanted)
    is_taken_alone = Kind.GENERIC in kinds or operand.kind in kinds
    if operand.kind in SHAPED and is_taken_alone:
        needed = "a value of the same kind as the others"
    sentence = f"{what_it_is(call, operand)}, but {call.name} needs {needed}{remedy}"
    return MismatchError(sentence, meant=meant)


def _likely_result(call: Call, signature: CallableType) -> Type:
    first = call.operands[0]
    if isinstance(signature.ret_type, TypeVarType) and first.kind in TYPED:
        return first.type
    return erase_typevars(signature.ret_type)


def _choices(declared: Type) -> list[Type]:
    return [
        choice
        for member in alternatives(declared)
        for choice in (
            _choices(member.upper_bound) if isinstance(member, TypeVarType) else [member]
        )
    ]


def _noun(call: Call, declared: Type) -> str:
    declared, kind = get_proper_type(declared), kind_of(declared)
    if isinstance(declared, LiteralType):
        return declared.value_repr()
    if kind is Kind.GENERIC:
        return "a typed value"
    if not isinstance(declared, Instance):
        return call.show(declared)
    if kind is Kind.NUMBER and declared.type.fullname not in ("builtins.int", "builtins.bool"):
        return "a number"
    return with_article(declared.type.name)
