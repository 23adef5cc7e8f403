"""The compiler behind `jit` and `source`, imported at first use."""
