"""What typegrad adds to the start of a program and to a run of mypy."""

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from benchmarks.timing import seconds_per_call

_WORKLOADS = Path(__file__).parent / "workloads"


@dataclass(frozen=True)
class Overheads:
    """Median seconds, each without typegrad's part and with it."""

    importing: tuple[float, float]
    checking: tuple[float, float]


def measure_overheads() -> Overheads:
    return Overheads(_compare(_import, rounds=9), _compare(_check, rounds=3))


def _compare(run: Callable[[bool], None], rounds: int) -> tuple[float, float]:
    without, with_ours = [], []
    for _ in range(rounds):
        without.append(seconds_per_call(lambda: run(False)))
        with_ours.append(seconds_per_call(lambda: run(True)))
    return statistics.median(without), statistics.median(with_ours)


def _import(ours: bool) -> None:
    subprocess.run([sys.executable, "-c", f"import {'typegrad' if ours else 'numpy'}"], check=True)


def _check(with_plugin: bool) -> None:
    """Check the workloads from an empty cache."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "mypy.ini")
        config.write_text("[mypy]\n" + ("plugins = typegrad_mypy\n" if with_plugin else ""))
        flags = ["--strict", f"--config-file={config}", f"--cache-dir={folder}", str(_WORKLOADS)]
        run = subprocess.run([sys.executable, "-m", "mypy", *flags], capture_output=True, text=True)
    if run.returncode > 1:  # Without the plugin there may be type errors, which give 1.
        raise RuntimeError(f"mypy could not run: {run.stderr or run.stdout}")
