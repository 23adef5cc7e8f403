"""The mypy plugin of typegrad."""
