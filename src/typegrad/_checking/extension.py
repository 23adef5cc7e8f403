"""`%load_ext typegrad`: check each cell before it runs, knowing the cells that ran before it."""

import json
import re
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Final

from ..errors import UsageError
from . import NEEDS_MYPY
from .cells import bound_names
from .magics import parse, without_magics

_EVENT: Final = "pre_run_cell"
# These shape only the output. A flag that changes the checks, even --disable-error-code, would
# make mypy throw away the cache that the user's other runs in this directory have filled.
_FLAGS: Final = (
    "--no-error-summary",
    "--no-pretty",
    "--hide-error-context",
    "--no-color-output",
    "--show-error-codes",
)


class CellChecker:
    """IPython's callback before each cell. It reports errors, and lets the cell run."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._cells = [cell for cell in shell.history_manager.input_hist_raw if _is_python(cell)]

    def __call__(self, info: Any) -> None:
        # IPython itself reports a syntax error.
        if _is_python(info.raw_cell):
            self._cells.append(info.raw_cell)
            for message in self._check_last():
                print(message, file=sys.stderr)

    def _check_last(self) -> list[str]:
        cells = [self._unseen_names(), *self._cells]
        notebook = {"cells": [{"cell_type": "code", "source": cell} for cell in cells]}
        with tempfile.TemporaryDirectory(prefix="typegrad-") as directory:
            path = Path(directory, "session.ipynb")
            path.write_text(json.dumps(notebook), encoding="utf-8")
            # In a process of its own, mypy leaves the kernel's memory and settings alone.
            command = [sys.executable, "-X", "utf8", "-m", "typegrad", "check", *_FLAGS, str(path)]
            result = subprocess.run(command, capture_output=True, encoding="utf-8")
        if result.returncode not in (0, 1):
            return [f"typegrad could not check this cell:\n{result.stdout}{result.stderr}"]
        found = re.findall(rf"session\.ipynb:cell {len(cells)}:(.*)", result.stdout)
        return [f"line {message}" for message in _without_untyped_imports(found)]

    def _unseen_names(self) -> str:
        """A cell that declares the variables that came from elsewhere, such as from `%run`."""
        unseen = set(self._shell.user_ns).difference(*map(bound_names, self._cells))
        for module in re.findall(r"from\s+([\w.]+)\s+import\s*\*", "\n".join(self._cells)):
            unseen -= set(dir(sys.modules.get(module)))
        names = sorted(name for name in unseen if name.isidentifier() and not name.endswith("__"))
        return "\n".join(["import typing as _typing_", *(f"{n}: _typing_.Any" for n in names)])


def _without_untyped_imports(messages: list[str]) -> list[str]:
    """Leave out the errors about libraries that ship no types, with the notes that follow them."""
    kept, muted = [], None
    for message in messages:
        place = message.partition(" ")[0]
        if message.endswith("[import-untyped]"):
            muted = place
        elif not message.startswith(f"{muted} note:"):
            kept.append(message)
    return kept


def _is_python(cell: str) -> bool:
    source = without_magics(cell)
    return bool(source.strip()) and not isinstance(parse(source), SyntaxError)


def load(shell: Any) -> None:
    """Start checking the cells of an IPython shell."""
    if find_spec("mypy") is None:
        raise UsageError(NEEDS_MYPY)
    unload(shell)
    shell.events.register(_EVENT, CellChecker(shell))


def unload(shell: Any) -> None:
    """Stop checking the cells of an IPython shell."""
    for callback in list(shell.events.callbacks[_EVENT]):
        if isinstance(callback, CellChecker):
            shell.events.unregister(_EVENT, callback)
