"""The typed values: a thin face over the engine."""

# The other modules here look the kinds up when they are called, so this import must come first.
from typegrad._values import kinds

__all__ = ["kinds"]
