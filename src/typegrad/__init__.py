"""Automatic differentiation in which mypy knows the type of every derivative."""

# ruff: noqa: F403, F405
import importlib
from typing import TYPE_CHECKING

from typegrad import errors
from typegrad._functions import *
from typegrad._functions import abs as abs
from typegrad._functions import max as max
from typegrad._functions import min as min
from typegrad._functions import pow as pow
from typegrad._functions import round as round
from typegrad._functions import sum as sum
from typegrad._transforms.compiled import explain, source
from typegrad._trees.containers import CONSTANT
from typegrad._values.kinds import *
from typegrad.errors import *

# Type checkers see the transforms through declarations that the mypy plugin hooks onto.
if TYPE_CHECKING:
    from typegrad import linalg, special, testing
    from typegrad._signatures import *
else:
    from typegrad._transforms import *

    def __getattr__(name: str) -> object:
        """Import `linalg`, `special` and `testing` when they are first used."""
        if name not in __all__:
            raise AttributeError(f"module 'typegrad' has no attribute {name!r}")
        return importlib.import_module(f"typegrad.{name}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


# `abs`, `max`, `min`, `pow`, `round` and `sum` are left out, so as not to hide Python's own.
__all__ = [
    "CONSTANT",
    "CV",
    "RV",
    "Blocks",
    "ColumnVector",
    "CompileError",
    "CompileWarning",
    "DerivativeCheckError",
    "Differentiable",
    "DifferentiationError",
    "Dim",
    "Index",
    "KindError",
    "LinAlgError",
    "M",
    "Mask",
    "Matrix",
    "OutOfRangeError",
    "Real",
    "RowVector",
    "Scalar",
    "ShapeError",
    "Tensor",
    "TooLargeError",
    "TypegradError",
    "UsageError",
    "absolute",
    "acos",
    "acosh",
    "arange",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "argsort",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "block_matrix",
    "broadcast_to",
    "cbrt",
    "ceil",
    "checkpoint",
    "clip",
    "concatenate",
    "convolve",
    "copysign",
    "cos",
    "cosh",
    "cross",
    "cross_entropy",
    "cumprod",
    "cumsum",
    "deg2rad",
    "degrees",
    "derive",
    "diag",
    "diagonal",
    "diff",
    "dot",
    "einsum",
    "elu",
    "errors",
    "exp",
    "exp2",
    "explain",
    "expm1",
    "fabs",
    "flip",
    "floor",
    "fmax",
    "fmin",
    "fmod",
    "full_like",
    "gelu",
    "grad",
    "heaviside",
    "hessian",
    "hvp",
    "hypot",
    "interp",
    "isfinite",
    "isinf",
    "isnan",
    "jacobian",
    "jit",
    "jvp",
    "kron",
    "leaky_relu",
    "linalg",
    "linspace",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_sigmoid",
    "log_softmax",
    "logaddexp",
    "logaddexp2",
    "logsumexp",
    "matmul",
    "matrix_transpose",
    "maximum",
    "mean",
    "median",
    "minimum",
    "mod",
    "moveaxis",
    "nan_to_num",
    "negative",
    "one_hot",
    "ones_like",
    "outer",
    "pad",
    "plain",
    "power",
    "primitive",
    "prod",
    "rad2deg",
    "radians",
    "ravel",
    "reciprocal",
    "relu",
    "remainder",
    "repeat",
    "rint",
    "roll",
    "searchsorted",
    "segment_mean",
    "segment_sum",
    "sigmoid",
    "sign",
    "silu",
    "sin",
    "sinc",
    "sinh",
    "softmax",
    "softplus",
    "sort",
    "source",
    "special",
    "split",
    "sqdist",
    "sqrt",
    "square",
    "stack",
    "stack_columns",
    "std",
    "stop_gradient",
    "subtract_outer",
    "swapaxes",
    "take",
    "take_along_axis",
    "tan",
    "tanh",
    "testing",
    "tile",
    "trace",
    "tree_map",
    "tril",
    "triu",
    "trunc",
    "value_and_grad",
    "var",
    "vjp",
    "vmap",
    "where",
    "zeros_like",
]  # fmt: skip

__version__ = "0.1.0"


def load_ipython_extension(shell: object) -> None:
    """`%load_ext typegrad` type-checks each cell before it runs."""
    from typegrad._checking import extension

    extension.load(shell)


def unload_ipython_extension(shell: object) -> None:
    """`%unload_ext typegrad` stops the checking."""
    from typegrad._checking import extension

    extension.unload(shell)
