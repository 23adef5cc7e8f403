"""Print a block as a Python module that needs only the standard library, NumPy and SciPy."""

from typegrad._compiler.printer.function import source_text

__all__ = ["source_text"]
