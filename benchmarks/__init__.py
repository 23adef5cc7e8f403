"""Times typegrad beside JAX, PyTorch and autograd: `python -m benchmarks --help`."""
