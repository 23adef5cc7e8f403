"""The errors that typegrad raises. Each is also the built-in that one would catch."""

import numpy as np

__all__ = [
    "CompileError",
    "CompileWarning",
    "DerivativeCheckError",
    "DifferentiationError",
    "KindError",
    "LinAlgError",
    "OutOfRangeError",
    "ShapeError",
    "TooLargeError",
    "TypegradError",
    "UsageError",
]


class TypegradError(Exception):
    """The base of every error that typegrad raises."""


class KindError(TypegradError, TypeError):
    """A value, parameter or field is of a kind that the operation does not take."""


class ShapeError(TypegradError, ValueError):
    """Sizes do not fit together."""


class UsageError(TypegradError, ValueError):
    """An option or argument has a value that makes no sense."""


class OutOfRangeError(TypegradError, IndexError):
    """An index lies outside its axis."""


class LinAlgError(TypegradError, np.linalg.LinAlgError):
    """A matrix is singular or indefinite, or a factorisation did not converge."""


class DifferentiationError(TypegradError, TypeError, ValueError):
    """A value left its differentiation in a way that would give a wrong derivative."""


class DerivativeCheckError(TypegradError, AssertionError, ValueError):
    """Two ways of computing one derivative disagree."""


class TooLargeError(TypegradError, MemoryError, ValueError):
    """A result would not fit in memory."""


class CompileError(TypegradError, TypeError, ValueError):
    """A function lies outside the subset of Python that `jit` and `source` compile."""


class CompileWarning(UserWarning):
    """A `jit` function runs uncompiled."""
