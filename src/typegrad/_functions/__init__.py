"""The functions of typed values that `typegrad` exports."""

from typegrad._functions.activations import *  # noqa: F403
from typegrad._functions.contraction import *  # noqa: F403
from typegrad._functions.creation import *  # noqa: F403
from typegrad._functions.diagonals import *  # noqa: F403
from typegrad._functions.elementwise import *  # noqa: F403
from typegrad._functions.gathering import *  # noqa: F403
from typegrad._functions.joining import *  # noqa: F403
from typegrad._functions.pairs import *  # noqa: F403
from typegrad._functions.rearranging import *  # noqa: F403
from typegrad._functions.sequences import *  # noqa: F403
from typegrad._functions.statistics import *  # noqa: F403
from typegrad._functions.transcendental import *  # noqa: F403
