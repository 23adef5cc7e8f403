"""`typegrad check`: mypy with the plugin, on top of the user's own configuration."""

import io
import os
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Final

from mypy import main as mypy_main
from mypy import util
from mypy.fscache import FileSystemCache

from ..errors import UsageError
from .notebooks import Notebooks

_PLUGIN: Final = "typegrad_mypy"
_RECURSION_LIMIT: Final = 2**14  # as mypy's own command sets it


def check(arguments: Sequence[str]) -> int:
    """Check what mypy's command line names, notebooks included, and return the exit status."""
    with tempfile.TemporaryDirectory(prefix="typegrad-") as directory:
        notebooks = Notebooks(Path(directory))
        try:
            expanded = [
                each
                for argument in arguments
                for each in (notebooks.add(argument) if _is_notebook(argument) else [argument])
            ]
        except UsageError as error:
            print(f"typegrad: {error}", file=sys.stderr)
            return 2
        return _run_mypy(expanded, notebooks)


def _is_notebook(argument: str) -> bool:
    return argument.lower().endswith(".ipynb") and not argument.startswith("-")


def _run_mypy(arguments: list[str], notebooks: Notebooks) -> int:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    started, files = time.time(), FileSystemCache()
    sources, options = mypy_main.process_options(arguments, fscache=files, program="typegrad check")
    if _PLUGIN not in options.plugins:
        options.plugins = [*options.plugins, _PLUGIN]
    # mypy loads plugins only if it believes that it has read a configuration file.
    options.config_file = options.config_file or os.devnull
    options.mypy_path = [*options.mypy_path, *notebooks.directories]
    if getattr(options, "num_workers", 0):
        options.native_parser = True  # the only parser that parallel workers have

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    out, err = notebooks.relabelling(sys.stdout), notebooks.relabelling(sys.stderr)
    _, messages, blockers = mypy_main.run_build(sources, options, files, started, out, err)

    errors, notes, _ = util.count_stats(messages)
    only_notes = notes == len(messages)
    if options.error_summary:
        hide_success = bool(options.output)
        style = util.FancyFormatter(sys.stdout, sys.stderr, options.hide_error_codes, hide_success)
        checked = len({notebooks.origin(source.path or source.module) for source in sources})
        if errors:
            failed = {notebooks.origin(each) for each in messages if ": error:" in each}
            summary = style.format_error(
                errors, len(failed), checked, blockers=blockers, use_color=options.color_output
            )
            print(summary)
        elif only_notes:
            print(style.format_success(checked, options.color_output))
    return 0 if only_notes else 2 if blockers else 1
