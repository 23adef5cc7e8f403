"""Special functions, under the names that they have in `scipy.special`."""

from __future__ import annotations

from typing import Any

from typegrad._functions.activations import log_sigmoid, log_softmax, logsumexp, sigmoid, softmax
from typegrad._ops import gamma as gamma_ops
from typegrad._ops import special as ops
from typegrad._values.convert import integer
from typegrad._values.operands import elementwise, unary
from typegrad._values.typevars import ElementsT, binary
from typegrad.errors import UsageError

__all__ = [
    "betaln",
    "digamma",
    "erf",
    "erfc",
    "erfcinv",
    "erfcx",
    "erfinv",
    "expit",
    "gamma",
    "gammaln",
    "i0",
    "i0e",
    "i1",
    "i1e",
    "log_expit",
    "log_ndtr",
    "log_softmax",
    "logit",
    "logsumexp",
    "ndtr",
    "ndtri",
    "polygamma",
    "psi",
    "softmax",
    "xlog1py",
    "xlogy",
]

_HIGHEST_ORDER = 100  # Not much higher, the factorials in the formula overflow.


def gamma(x: ElementsT, /) -> ElementsT:
    """The gamma function."""
    return unary("gamma", gamma_ops.gamma, x)


def gammaln(x: ElementsT, /) -> ElementsT:
    """The logarithm of the gamma function's absolute value."""
    return unary("gammaln", gamma_ops.gammaln, x)


def digamma(x: ElementsT, /) -> ElementsT:
    """The derivative of `gammaln`."""
    return unary("digamma", gamma_ops.digamma, x)


def polygamma(n: int, x: ElementsT, /) -> ElementsT:
    """The derivative of order `n` of `digamma`."""
    order = integer(n, "the order of polygamma")
    if not 0 <= order <= _HIGHEST_ORDER:
        raise UsageError(f"polygamma needs an order from 0 to {_HIGHEST_ORDER}, but got {order}")
    return unary("polygamma", lambda x: gamma_ops.polygamma(order, x), x)


@binary
def betaln(a: Any, b: Any, /) -> Any:
    """The logarithm of the beta function's absolute value."""
    return elementwise("betaln", gamma_ops.betaln, a, b)


def erf(x: ElementsT, /) -> ElementsT:
    """The error function."""
    return unary("erf", ops.erf, x)


def erfc(x: ElementsT, /) -> ElementsT:
    """`1 - erf(x)`, accurate for large `x`."""
    return unary("erfc", ops.erfc, x)


def erfcx(x: ElementsT, /) -> ElementsT:
    """`exp(x**2) * erfc(x)`, without overflow for large `x`."""
    return unary("erfcx", ops.erfcx, x)


def erfinv(x: ElementsT, /) -> ElementsT:
    """The inverse of `erf`."""
    return unary("erfinv", ops.erfinv, x)


def erfcinv(x: ElementsT, /) -> ElementsT:
    """The inverse of `erfc`."""
    return unary("erfcinv", ops.erfcinv, x)


def ndtr(x: ElementsT, /) -> ElementsT:
    """The distribution function of the standard normal."""
    return unary("ndtr", ops.ndtr, x)


def log_ndtr(x: ElementsT, /) -> ElementsT:
    """`log(ndtr(x))`, accurate far into both tails."""
    return unary("log_ndtr", ops.log_ndtr, x)


def ndtri(x: ElementsT, /) -> ElementsT:
    """The inverse of `ndtr`: the quantiles of the standard normal."""
    return unary("ndtri", ops.ndtri, x)


def logit(x: ElementsT, /) -> ElementsT:
    """`log(x / (1 - x))`, the inverse of `expit`."""
    return unary("logit", ops.logit, x)


@binary
def xlogy(x: Any, y: Any, /) -> Any:
    """`x * log(y)`, which is 0 where `x` is 0."""
    return elementwise("xlogy", ops.xlogy, x, y)


@binary
def xlog1py(x: Any, y: Any, /) -> Any:
    """`x * log1p(y)`, which is 0 where `x` is 0."""
    return elementwise("xlog1py", ops.xlog1py, x, y)


def i0(x: ElementsT, /) -> ElementsT:
    """The modified Bessel function of order 0."""
    return unary("i0", ops.i0, x)


def i1(x: ElementsT, /) -> ElementsT:
    """The modified Bessel function of order 1."""
    return unary("i1", ops.i1, x)


def i0e(x: ElementsT, /) -> ElementsT:
    """`exp(-abs(x)) * i0(x)`, without overflow. Its derivative at 0 is 0."""
    return unary("i0e", ops.i0e, x)


def i1e(x: ElementsT, /) -> ElementsT:
    """`exp(-abs(x)) * i1(x)`, without overflow."""
    return unary("i1e", ops.i1e, x)


# SciPy's other names for them.
psi = digamma
expit = sigmoid
log_expit = log_sigmoid
