"""Primitives, traces and the IR: what the rest of the engine is written in."""
