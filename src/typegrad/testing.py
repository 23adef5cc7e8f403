"""Test derivatives."""
