"""The results as text: a line per row while running, and a Markdown page at the end."""

import importlib.metadata
import os
import platform
from collections.abc import Iterable, Sequence

import llvmlite.binding

from benchmarks.contenders import CONTENDERS, JAX, JIT, PEERS, TORCH, UNCOMPILED
from benchmarks.measure import Result
from benchmarks.targets import MEMORY_NOISE, Verdict

PROGRESS_HEADING = f"{'times as fast as peers:':26}{'jit':>7}{'uncompiled':>12}   microseconds"

_METHOD = f"""\
- Answers are compared before timing. The contenders of a row then take turns in one process, with
  a pause between turns, and each figure is a median. Numbers are float64 unless the row says not.
- On a shared machine a time can swing by a factor of two between runs, so a target that compares
  two rows is the least certain. Ratios also vary with the processor.
- An uncompiled call that takes several seconds is timed once.
- typegrad runs typed code with Python loops, under `jit(strict=True)` and uncompiled. JAX runs
  under `jax.jit` with `scan` and `while_loop`, its inputs on the device and its results awaited.
  PyTorch uses its built-in LSTM. It and typegrad use their built-in cross-entropy, except that
  typegrad's `map` rows spell it out.
- `torch.compile` can take minutes on a row, and runs only with `--torch-compile SECONDS`.
- A floor is work that no library can avoid, done by NumPy or SciPy: the large products, a
  factorisation, or one pass over memory. A compiler that fuses or threads it can go below.
- First calls run in new processes, after SciPy's imports and a trivial derivative, which finishes
  the library's own. `torch.compile` gets no such derivative.
- Peak memory is the growth of resident memory during that call, with the inputs in place. It counts
  compilation, and the pages of shared libraries that the call is the first to touch, which on small
  rows are several megabytes for both `jit` and PyTorch.
  An excess of up to {MEMORY_NOISE:g} MB counts as noise.
- mypy is timed on the source of the workloads, from an empty cache."""


def figure(number: float | None, unit: str = "") -> str:
    """Three significant digits or the nearest whole number; a dash for what was not measured."""
    if number is None:
        return "-"
    return (f"{number:,.0f}" if abs(number) >= 99.95 else f"{number:#.3g}") + unit


def progress_line(result: Result) -> str:
    times = [f"{name} {_microseconds(result, name)}" for name in _measured([result])]
    compiled = figure(result.compiled_speedup, "x")
    uncompiled = figure(result.uncompiled_speedup, "x")
    lines = [f"{result.row.key:26}{compiled:>7}{uncompiled:>12}   {'; '.join(times)}"]
    if result.first:
        firsts = (
            f"{name} {figure(first.seconds * 1e3, ' ms')}, {_megabytes(result, name)} MB"
            for name, first in result.first.items()
        )
        lines.append(f"    first calls: {'; '.join(firsts)}")
    return "\n".join([*lines, *(f"    {name}: {why}" for name, why in result.failures.items())])


def summary(verdicts: Sequence[Verdict]) -> str:
    rows = [(v.target, v.measured, "met" if v.is_met else "**missed**") for v in verdicts]
    return _table(["Target", "Measured", "Verdict"], rows, text_columns=3)


def page(results: Sequence[Result], verdicts: Sequence[Verdict], chart: str) -> str:
    gaps = [
        f"- {result.row.key}, {name}: {why}"
        for result in results
        for name, why in result.failures.items()
    ]
    sections = [
        "# Benchmark results",
        "`python -m benchmarks --data MNIST_FOLDER --torch-compile 25 --write docs` "
        "writes this page.",
        _machine(),
        f"![How many times as fast typegrad is as its peers, row by row]({chart})",
        "## Targets",
        summary(verdicts),
        "## Microseconds per call",
        "`jit` is compared with the fastest peer, and uncompiled typegrad with the faster of "
        "PyTorch and autograd. A ratio below 1 is a loss.",
        _times(results),
        "## First call and peak memory",
        _first_calls(results),
        *(["## Gaps in the tables", "\n".join(gaps)] if gaps else []),
        "## Method",
        _METHOD,
    ]
    return "\n\n".join(sections) + "\n"


def _machine() -> str:
    wanted = {"numpy", "scipy", "llvmlite", *(package for package, _ in PEERS.values())}
    installed = {d.name: d.version for d in importlib.metadata.distributions() if d.name in wanted}
    versions = ", ".join(f"{name} {version}" for name, version in sorted(installed.items()))
    processor = f"{platform.machine()} ({llvmlite.binding.get_host_cpu_name()})"
    return (
        f"Measured on {os.cpu_count()} cores of {processor}, under {platform.system()} and "
        f"Python {platform.python_version()}, with {versions}."
    )


def _measured(results: Sequence[Result]) -> list[str]:
    return [name for name in CONTENDERS if any(name in result.seconds for result in results)]


def _microseconds(result: Result, contender: str) -> str:
    return figure(result.seconds[contender] * 1e6 if contender in result.seconds else None)


def _megabytes(result: Result, contender: str) -> str:
    megabytes = result.megabytes(contender)
    return "-" if megabytes is None else f"{megabytes:.1f}"


def _times(results: Sequence[Result]) -> str:
    names = _measured(results)
    rows = [
        [
            result.row.name,
            result.row.detail,
            figure(result.compiled_speedup, "x"),
            figure(result.uncompiled_speedup, "x"),
            *(_microseconds(result, name) for name in names),
        ]
        for result in results
    ]
    return _table(["Workload", "Size", "Ratio, jit", "Ratio, uncompiled", *names], rows)


def _first_calls(results: Sequence[Result]) -> str:
    timed = [name for name in CONTENDERS if any(name in result.first for result in results)]
    weighed = [JIT, UNCOMPILED, TORCH, JAX]
    rows = [
        [
            result.row.name,
            result.row.size,
            *(figure(result.first[n].seconds * 1e3 if n in result.first else None) for n in timed),
            *(_megabytes(result, name) for name in weighed),
        ]
        for result in results
    ]
    headings = [*(f"{name}, ms" for name in timed), *(f"{name}, MB" for name in weighed)]
    return _table(["Workload", "Size", *headings], rows)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 2) -> str:
    rule = ["---" if column < text_columns else "--:" for column in range(len(headings))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))
