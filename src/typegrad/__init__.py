"""Typed automatic differentiation."""
