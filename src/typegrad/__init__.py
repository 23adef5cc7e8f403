"""Automatic differentiation in which mypy knows the type of every derivative."""

from typing import TYPE_CHECKING

from typegrad import errors as errors
from typegrad import linalg as linalg
from typegrad import special as special
from typegrad import testing as testing
from typegrad._functions import *  # noqa: F403
from typegrad._transforms.compiled import explain as explain
from typegrad._transforms.compiled import source as source
from typegrad._trees.containers import CONSTANT as CONSTANT
from typegrad._values.kinds import *  # noqa: F403
from typegrad.errors import *  # noqa: F403

# Type checkers see the transforms through declarations that the mypy plugin hooks onto.
if TYPE_CHECKING:
    from typegrad._signatures import *  # noqa: F403
else:
    from typegrad._transforms import *  # noqa: F403

__version__ = "0.1.0"


def load_ipython_extension(shell: object) -> None:
    """`%load_ext typegrad` type-checks each cell before it runs."""
    from typegrad._checking import extension

    extension.load(shell)


def unload_ipython_extension(shell: object) -> None:
    """`%unload_ext typegrad` stops the checking."""
    from typegrad._checking import extension

    extension.unload(shell)
