"""Branches, loops and recomputed calls as primitives, with their derivatives and batching."""

# The core finds these primitives by name.
from typegrad._control import cond, loop, remat

__all__ = ["cond", "loop", "remat"]
