"""Elementwise functions, as inlined vector code where we have it and library calls otherwise.

Vectors of any width give the same bits. A scalar's result may differ in its last places.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..emit import Function
from ..module import Module, piece
from ..target import host
from ..values import Value, llvm_type
from . import bessel, exponential, gamma, gaussian, hyperbolic, scalar, trigonometric


class _Formula(NamedTuple):
    emit: Callable[..., Value]
    arity: int = 1
    for_scalars: bool = False  # Whether it beats the C library on one number, or spares SciPy.
    needs_fma: bool = False


_FORMULAS = {
    "exp": _Formula(exponential.exp),
    "exp2": _Formula(exponential.exp2),
    "expm1": _Formula(exponential.expm1),
    "tanh": _Formula(exponential.tanh, for_scalars=True),
    "log": _Formula(exponential.log),
    "log1p": _Formula(exponential.log1p),
    "log2": _Formula(exponential.log2),
    "log10": _Formula(exponential.log10, needs_fma=True),
    "logit": _Formula(exponential.logit),
    "power": _Formula(exponential.power, arity=2, needs_fma=True),
    "sin": _Formula(trigonometric.sin, for_scalars=True, needs_fma=True),
    "cos": _Formula(trigonometric.cos, for_scalars=True, needs_fma=True),
    "tan": _Formula(trigonometric.tan, needs_fma=True),
    "arctan": _Formula(trigonometric.arctan),
    "arcsin": _Formula(trigonometric.arcsin, needs_fma=True),
    "arccos": _Formula(trigonometric.arccos),
    "arctan2": _Formula(trigonometric.arctan2, arity=2),
    "hypot": _Formula(trigonometric.hypot, arity=2, for_scalars=True),
    "sinh": _Formula(hyperbolic.sinh),
    "cosh": _Formula(hyperbolic.cosh),
    "arcsinh": _Formula(hyperbolic.arcsinh),
    "arccosh": _Formula(hyperbolic.arccosh),
    "arctanh": _Formula(hyperbolic.arctanh),
    "gammaln": _Formula(gamma.gammaln, for_scalars=True),
    "digamma": _Formula(gamma.digamma, for_scalars=True),
    "erfcx": _Formula(gaussian.erfcx, for_scalars=True, needs_fma=True),
    "log_ndtr": _Formula(gaussian.log_ndtr, for_scalars=True, needs_fma=True),
    "erf": _Formula(gaussian.erf, needs_fma=True),
    "erfc": _Formula(gaussian.erfc, needs_fma=True),
    "ndtr": _Formula(gaussian.ndtr, for_scalars=True, needs_fma=True),
    "erfinv": _Formula(gaussian.erfinv),
    "erfcinv": _Formula(gaussian.erfcinv),
    "ndtri": _Formula(gaussian.ndtri),
    "i0": _Formula(bessel.i0, for_scalars=True),
    "i1": _Formula(bessel.i1, for_scalars=True),
    "i0e": _Formula(bessel.i0e, for_scalars=True),
    "i1e": _Formula(bessel.i1e, for_scalars=True),
}


def is_vectorised(name: str) -> bool:
    """Whether the function of this name works on all lanes at once on this machine."""
    return name in _FORMULAS and (host().has_fma or not _FORMULAS[name].needs_fma)


@piece
def elementwise(module: Module, name: str, dtype: np.dtype[Any], lanes: int) -> str | None:
    """The function that NumPy or SciPy calls `name`, on `lanes` floats, if there is one."""
    if np.dtype(dtype).kind != "f":
        return None
    formula = _FORMULAS[name] if is_vectorised(name) else None
    if formula and lanes == 1 and not formula.for_scalars:
        formula = None
    arity = formula.arity if formula else scalar.arity(name)
    if arity is None:
        return None
    type = llvm_type(dtype, lanes)
    f = Function(module, name, type, [type] * arity, inline=True)
    return f.finish(formula.emit(*f.arguments) if formula else scalar.call(name, *f.arguments))
