"""Types of the transforms."""

from ..hooks import Hooks

HOOKS = Hooks()
