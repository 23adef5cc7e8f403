"""Forward mode, reverse mode and batching: three meanings for the same primitives."""
