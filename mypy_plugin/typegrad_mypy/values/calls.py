"""A call as the rules see it: its operands, and the means to build its result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from mypy import nodes
from mypy.checker import TypeChecker
from mypy.errorcodes import ErrorCode
from mypy.messages import format_type_bare
from mypy.plugin import FunctionContext, FunctionSigContext, MethodContext, MethodSigContext
from mypy.types import Instance, Type, UnpackType

from typegrad_mypy import codes, kinds
from typegrad_mypy.values.operands import ANY, Kind, Operand
from typegrad_mypy.values.source_text import source_text

CallContext = FunctionContext | MethodContext
SignatureContext = FunctionSigContext | MethodSigContext


class MismatchError(Exception):
    """Raised by a rule, with the sentence to report and perhaps the result that was meant."""

    def __init__(
        self, sentence: str, code: ErrorCode = codes.KIND, meant: Type | None = None
    ) -> None:
        super().__init__(sentence[0].upper() + sentence[1:])
        self.code = code
        self.meant = meant


@dataclass(frozen=True)
class Call:
    """One call, with unions already split into their cases."""

    ctx: CallContext
    operands: tuple[Operand, ...]  # The receiver of a method comes first.
    parameters: tuple[str | None, ...]  # The parameter that took each operand.

    @property
    def name(self) -> str:
        """What messages call the function."""
        return callee_name(self.ctx.context)

    def argument(self, parameter: str) -> Operand | None:
        """The operand given for `parameter`, if any."""
        return dict(zip(self.parameters, self.operands)).get(parameter)

    def items_of(self, container: Operand) -> tuple[Operand, ...]:
        """The items of an argument. Those of a list written out keep their own types."""
        if not isinstance(container.expression, nodes.ListExpr):
            return container.items()
        items: list[Operand] = []
        for entry in container.expression.items:
            expression = entry.expr if isinstance(entry, nodes.StarExpr) else entry
            item = Operand(self.ctx.api.get_expression_type(expression), "an item", expression)
            items += item.items() if isinstance(entry, nodes.StarExpr) else [item]
        return tuple(items)

    def make(self, kind: Kind, *dims: Type) -> Instance:
        """The type of one of our classes."""
        return self.make_class(kind.value, *dims)

    def make_class(self, name: str, *arguments: Type) -> Instance:
        """The type of a class in the stub of the kinds."""
        info = class_info(self.ctx, name)
        assert info is not None
        return Instance(info, arguments)

    def value_with(self, dims: Sequence[Type], vector: Kind = Kind.COLUMN) -> Instance:
        """The type of the value that has these axes. `vector` is its kind if there is one."""
        by_rank = {0: Kind.SCALAR, 1: vector, 2: Kind.MATRIX}
        return self.make(by_rank.get(len(dims), Kind.TENSOR), *dims)

    def any_tensor(self) -> Instance:
        """The type of a tensor whose number of axes is unknown."""
        axes = self.ctx.api.named_generic_type("builtins.tuple", [ANY])
        return self.make(Kind.TENSOR, UnpackType(axes))

    def builtin(self, name: str) -> Instance:
        """The type of a built-in class without parameters."""
        return self.ctx.api.named_generic_type(f"builtins.{name}", [])

    def show(self, typ: Type) -> str:
        """A type as messages write it."""
        return format_type_bare(typ, self.ctx.api.options)


Rule = Callable[[Call], Type]


def checker_of(ctx: CallContext | SignatureContext) -> TypeChecker:
    """The checker itself, for the little that the plugin interface leaves out."""
    return cast(TypeChecker, ctx.api)


def class_info(ctx: CallContext | SignatureContext, name: str) -> nodes.TypeInfo | None:
    """A class in the stub of the kinds, or None in a program that does not import typegrad."""
    module = checker_of(ctx).modules.get(kinds.MODULE)
    symbol = module.names.get(name) if module else None
    return symbol.node if symbol and isinstance(symbol.node, nodes.TypeInfo) else None


def callee_name(context: nodes.Context) -> str:
    """The function or operator of an expression, quoted."""
    match context:
        case nodes.OpExpr():
            return f'"{context.op}"'
        case nodes.OperatorAssignmentStmt():
            return f'"{context.op}="'
        case nodes.ComparisonExpr():
            return f'"{context.operators[0]}"'
        case nodes.CallExpr() if text := source_text(context.callee):
            return f'"{text}"'
        case nodes.CallExpr() if isinstance(context.callee, nodes.MemberExpr):
            return f'"{context.callee.name}"'
    return "this operation"


def other_side(ctx: MethodSigContext) -> Type | None:
    """The argument of an operator's method, which except in `+=` mypy has inferred already."""
    if len(ctx.args) != 1 or len(ctx.args[0]) != 1 or isinstance(ctx.context, nodes.CallExpr):
        return None
    other = ctx.args[0][0]
    if isinstance(other, nodes.TempNode):
        return other.type
    if isinstance(ctx.context, nodes.OperatorAssignmentStmt):
        return ctx.api.get_expression_type(other)
    return checker_of(ctx).lookup_type_or_none(other)


def read_call(ctx: CallContext) -> Call:
    """The receiver and arguments of a call."""
    operands: list[Operand] = []
    parameters: list[str | None] = []
    for parameter, *given in zip(ctx.callee_arg_names, ctx.arg_types, ctx.args, ctx.arg_names):
        for typ, expression, keyword in zip(*given):
            role = f'"{keyword}"' if keyword else f"argument {len(operands) + 1}"
            operands.append(Operand(typ, role, expression))
            parameters.append(parameter)
    if isinstance(ctx, MethodContext):
        receiver = Operand(ctx.type, "the value", _receiver_of(ctx.context))
        return Call(ctx, (receiver, *operands), ("self", *parameters))
    return Call(ctx, tuple(operands), tuple(parameters))


def _receiver_of(context: nodes.Context) -> nodes.Expression | None:
    if isinstance(context, nodes.IndexExpr):
        return context.base
    if isinstance(context, nodes.CallExpr) and isinstance(context.callee, nodes.MemberExpr):
        return context.callee.expr
    return None


def sides(call: Call, reflected: bool = False) -> tuple[Operand, Operand]:
    """The left and right operands of an operator's method."""
    left, right = call.operands[::-1] if reflected else call.operands
    written = [left.expression, right.expression]
    context = call.ctx.context
    if isinstance(context, nodes.OpExpr):
        written = [context.left, context.right]
    elif isinstance(context, nodes.ComparisonExpr) and len(context.operands) == 2:
        if isinstance(right.expression, nodes.TempNode):  # mypy has turned `a < b` into `b > a`.
            left, right = right, left
        written = [*context.operands]
    return (
        Operand(left.type, "the left side", written[0]),
        Operand(right.type, "the right side", written[1]),
    )
