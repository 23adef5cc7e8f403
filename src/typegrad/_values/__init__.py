"""The typed values that users compute with."""
