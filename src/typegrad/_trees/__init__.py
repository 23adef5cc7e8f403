"""Nested structures of values, and the annotations that say what their parts are."""
