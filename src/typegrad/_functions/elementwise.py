"""Functions that work entry by entry."""

from __future__ import annotations

from typing import Any, cast

from typegrad._ops import elementwise as ops
from typegrad._values.base import outlived, wrap
from typegrad._values.discrete import mask_from
from typegrad._values.operands import elementwise, operands
from typegrad._values.typevars import ElementsT, binary

__all__ = ["exp", "log", "maximum", "sqrt", "stop_gradient", "where"]


def exp(x: ElementsT, /) -> ElementsT:
    """The exponential."""
    return cast(ElementsT, elementwise("exp", ops.exp, x))


def log(x: ElementsT, /) -> ElementsT:
    """The natural logarithm."""
    return cast(ElementsT, elementwise("log", ops.log, x))


def sqrt(x: ElementsT, /) -> ElementsT:
    """The square root."""
    return cast(ElementsT, elementwise("sqrt", ops.sqrt, x))


@binary
def maximum(a: Any, b: Any, /) -> Any:
    """The larger of the two. In a tie they share the derivative equally."""
    return elementwise("maximum", ops.maximum, a, b)


def where(condition: Any, a: Any, b: Any, /) -> Any:
    """`a` where the condition holds, else `b`. What is not selected adds nothing to a derivative."""
    kind, raws = operands("where", a, b, mask=mask_from(condition, "where"))
    return wrap(kind, ops.where(*raws))


def stop_gradient(x: Any, /) -> Any:
    """`x` as a constant to every enclosing differentiation."""
    return elementwise("stop_gradient", lambda raw: ops.stop_gradient(outlived(raw)), x)
