"""The functions of typed values that `typegrad` exports."""

from typegrad._functions.elementwise import *  # noqa: F403
