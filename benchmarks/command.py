"""Time typegrad beside JAX, PyTorch and autograd. Peers that are not installed are left out."""

import argparse
import fnmatch
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks import report
from benchmarks.contenders import CONTENDERS, JIT, TORCH_COMPILE, UNCOMPILED, is_installed
from benchmarks.measure import Result, measure
from benchmarks.overheads import measure_overheads
from benchmarks.targets import Verdict, judge
from benchmarks.timing import FULL, QUICK
from benchmarks.workloads import all_rows

_PAGE, _CHART = "benchmark-results.md", "benchmark-results.svg"


def _parser() -> argparse.ArgumentParser:
    names = ", ".join(dict.fromkeys(row.name for row in all_rows(Path())))
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description=__doc__, epilog=f"Workloads: {names}."
    )
    option = parser.add_argument
    option("workloads", nargs="*", default=["*"], help="names or patterns, such as 'logistic*'")
    option("--size", choices=["small", "large"], help="run only this size")
    option("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS, help="these contenders")
    option("--quick", action="store_true", help="fewer samples, and nothing in new processes")
    option("--data", type=Path, help="a folder with MNIST's IDX files, for the mnist-epoch row")
    option(
        "--torch-compile",
        type=float,
        default=0,
        metavar="SECONDS",
        help="include torch.compile on the rows that it compiles in this time (try 60)",
    )
    option("--overheads", action="store_true", help="also time `import typegrad` and mypy")
    option(
        "--write",
        type=Path,
        metavar="FOLDER",
        help=f"measure the overheads too, and save {_PAGE} and {_CHART} there",
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the chosen rows. The status is 1 if typegrad failed or disagreed on one."""
    parser = _parser()
    options = parser.parse_args(arguments)
    rows = [row for row in all_rows(options.data) if options.size in (None, row.size)]
    for pattern in options.workloads:
        if not fnmatch.filter([row.name for row in rows], pattern):
            parser.error(
                f"no row matches {pattern}; --help lists them, and mnist-epoch needs --data"
            )
    rows = [row for row in rows if any(fnmatch.fnmatch(row.name, p) for p in options.workloads)]
    wanted = [name for name in options.only if name != TORCH_COMPILE or options.torch_compile]
    contenders = [name for name in wanted if is_installed(name)]
    if missing := [name for name in wanted if name not in contenders]:
        print(f"Not installed, so left out: {', '.join(missing)}", file=sys.stderr)

    print(report.PROGRESS_HEADING)
    results = []
    for row in rows:
        result = measure(
            row,
            contenders,
            QUICK if options.quick else FULL,
            fresh=not options.quick,
            compile_limit=options.torch_compile,
        )
        results.append(result)
        print(report.progress_line(result), flush=True)
    overheads = measure_overheads() if options.overheads or options.write else None
    verdicts = judge(results, overheads)
    print(f"\n{report.summary(verdicts)}")
    if options.write:
        _write(options.write, results, verdicts)
    return int(any(name in r.failures for r in results for name in (JIT, UNCOMPILED)))


def _write(folder: Path, results: Sequence[Result], verdicts: Sequence[Verdict]) -> None:
    from benchmarks.chart import draw  # Only this needs Matplotlib.

    folder.mkdir(parents=True, exist_ok=True)
    (folder / _PAGE).write_text(report.page(results, verdicts, _CHART), encoding="utf-8")
    draw(results, folder / _CHART)
