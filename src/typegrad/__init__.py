"""Typed automatic differentiation."""

from typing import TYPE_CHECKING, Final

if TYPE_CHECKING:
    from ._signatures import *  # noqa: F403
    from ._values.kinds import *  # noqa: F403

    CONSTANT: Final = {"typegrad": "constant"}
