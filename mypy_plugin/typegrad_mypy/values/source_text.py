"""Short expressions printed back as the user wrote them, for messages."""

from __future__ import annotations

from mypy import nodes

_LONGEST = 32


class _UnprintableError(Exception):
    pass


def source_text(expression: nodes.Expression | None) -> str | None:
    """The text of `expression`, or None if it is too long or intricate to quote."""
    try:
        text = _text(expression)
    except _UnprintableError:
        return None
    return text if len(text) <= _LONGEST else None


def _text(node: nodes.Expression | None) -> str:
    match node:
        case nodes.NameExpr():
            return node.name
        case nodes.IntExpr() | nodes.FloatExpr():
            return repr(node.value)
        case nodes.MemberExpr():
            return f"{_grouped(node.expr)}.{node.name}"
        case nodes.UnaryExpr() if node.op != "not":
            return f"{node.op}{_grouped(node.expr)}"
        case nodes.OpExpr():
            return f"{_grouped(node.left)} {node.op} {_grouped(node.right)}"
        case nodes.ComparisonExpr() if len(node.operators) == 1:
            return f" {node.operators[0]} ".join(map(_grouped, node.operands))
        case nodes.IndexExpr():
            keys = node.index.items if isinstance(node.index, nodes.TupleExpr) else [node.index]
            return f"{_grouped(node.base)}[{', '.join(map(_text, keys))}]"
        case nodes.SliceExpr():
            parts = [node.begin_index, node.end_index, *([node.stride] if node.stride else [])]
            return ":".join(_text(part) if part else "" for part in parts)
        case nodes.CallExpr() if not any(kind.is_star() for kind in node.arg_kinds):
            arguments = [
                f"{name}={_text(argument)}" if name else _text(argument)
                for name, argument in zip(node.arg_names, node.args)
            ]
            return f"{_grouped(node.callee)}({', '.join(arguments)})"
    raise _UnprintableError


def _grouped(node: nodes.Expression) -> str:
    is_operation = isinstance(node, (nodes.OpExpr, nodes.ComparisonExpr))
    return f"({_text(node)})" if is_operation else _text(node)
