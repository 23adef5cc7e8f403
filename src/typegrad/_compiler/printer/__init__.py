"""Print a block as a Python module that needs only the standard library, NumPy and SciPy."""
