"""Keep our own frames out of users' tracebacks."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from types import TracebackType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def shorten(error: BaseException) -> None:
    """Drop typegrad's frames from the traceback, except for the one that raised."""
    if os.environ.get("TYPEGRAD_TRACEBACK") == "full":
        return
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    kept = None
    for entry in reversed(entries):
        module = entry.tb_frame.f_globals.get("__name__", "")
        if kept is None or module.partition(".")[0] != "typegrad":
            kept = TracebackType(kept, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    error.__traceback__ = kept


def with_short_tracebacks(function: Function) -> Function:
    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        try:
            return function(*args, **keywords)
        except Exception as error:
            shorten(error)
            raise

    return cast(Function, call)
