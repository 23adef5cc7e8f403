"""Type checking from the command line and in notebooks. Only `command` imports mypy."""

from typing import Final

NEEDS_MYPY: Final = 'type checking needs mypy; install it with: pip install "typegrad[mypy]"'
