"""What typegrad adds to the start of a program and to a run of mypy."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.timing import seconds_per_call

_WORKLOADS = Path(__file__).parent / "workloads"


@dataclass(frozen=True)
class Overheads:
    """Median seconds, each without typegrad's part and with it."""

    importing: tuple[float, float]
    checking: tuple[float, float]


def measure_overheads() -> Overheads:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        importing = _compare(["-c", "import numpy"], ["-c", "import typegrad"], scratch, rounds=41)
        bare = _mypy_arguments(scratch / "bare.ini", plugins="")
        ours = _mypy_arguments(scratch / "ours.ini", plugins="typegrad_mypy")
        return Overheads(importing, _compare(bare, ours, scratch, rounds=5))


def _mypy_arguments(config: Path, plugins: str) -> list[str]:
    config.write_text(f"[mypy]\nstrict = True\nplugins = {plugins}\n")
    return ["-m", "mypy", f"--config-file={config}", f"--cache-dir={os.devnull}", str(_WORKLOADS)]


def _compare(
    bare: Sequence[str], ours: Sequence[str], scratch: Path, rounds: int
) -> tuple[float, float]:
    """The median seconds of two Python commands that take turns."""
    times = [
        [seconds_per_call(partial(_python, arguments, scratch)) for arguments in (bare, ours)]
        for _ in range(rounds)
    ]
    without, with_ours = map(statistics.median, zip(*times))
    return without, with_ours


def _python(arguments: Sequence[str], scratch: Path) -> None:
    # An installed package has its bytecode cached, so a checkout must be allowed to cache its own.
    caching = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch)}
    command = [sys.executable, *arguments]
    run = subprocess.run(command, env=os.environ | caching, capture_output=True, text=True)
    if run.stderr:  # The status would not tell: without the plugin, mypy reports type errors.
        raise RuntimeError(f"{' '.join(command)} failed: {run.stderr}")
