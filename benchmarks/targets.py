"""The project's speed targets, each held against a run."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.contenders import FLOOR, JAX, JIT, TORCH, UNCOMPILED
from benchmarks.measure import Result
from benchmarks.overheads import Overheads

# Below this many megabytes, a difference in resident memory is the allocator's noise.
MEMORY_NOISE = 1.0


class Verdict(NamedTuple):
    target: str
    measured: str
    is_met: bool


def judge(results: Sequence[Result], overheads: Overheads | None) -> list[Verdict]:
    """A verdict on each target for which the run has figures."""
    by_key = {result.row.key: result for result in results}
    return [
        *_speed(results),
        *_single_rows(by_key),
        *_first_calls(by_key),
        *_memory(results),
        *(_overheads(overheads) if overheads else ()),
    ]


def _at_least(target: str, ratio: float | None, limit: float) -> Iterator[Verdict]:
    if ratio is not None:
        yield Verdict(f"{target}: at least {limit:g}x", f"{ratio:.2f}x", ratio >= limit)


def _at_most(target: str, ratio: float | None, limit: float) -> Iterator[Verdict]:
    if ratio is not None:
        yield Verdict(f"{target}: at most {limit:g}x", f"{ratio:.2f}x", ratio <= limit)


def _every_row(target: str, misses: Sequence[str], rows: int) -> Verdict:
    measured = f"not on {', '.join(misses)}" if misses else f"on all {rows} rows"
    return Verdict(target, measured, not misses)


def _speed(results: Sequence[Result]) -> Iterator[Verdict]:
    if compiled := {r.row: ratio for r in results if (ratio := r.compiled_speedup)}:
        title = "`jit` against the fastest peer"
        yield from _at_least(f"{title}, geometric mean", geometric_mean(compiled.values()), 3)
        misses = [
            f"{row.key} ({ratio:.2f}x)"
            for row, ratio in compiled.items()
            if ratio < (0.9 if row.blas_bound else 1)
        ]
        yield _every_row(f"{title}: at least 1x, or 0.9x if BLAS dominates", misses, len(compiled))
    if uncompiled := {r.row: ratio for r in results if (ratio := r.uncompiled_speedup)}:
        title = "Uncompiled against the faster of PyTorch and autograd"
        yield from _at_least(f"{title}, geometric mean", geometric_mean(uncompiled.values()), 2)
        misses = [f"{row.key} ({ratio:.2f}x)" for row, ratio in uncompiled.items() if ratio < 0.9]
        yield _every_row(f"{title}: at least 0.9x", misses, len(uncompiled))


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def _single_rows(by_key: Mapping[str, Result]) -> Iterator[Verdict]:
    def seconds(key: str, contender: str) -> float | None:
        return by_key[key].seconds.get(contender) if key in by_key else None

    if result := by_key.get("perceptron-float32/small"):
        title = "Small float32 perceptron, `jit` against the fastest peer"
        yield from _at_least(title, result.compiled_speedup, 2)
    over_floor = _ratio(seconds("perceptron/small", JIT), seconds("perceptron/small", FLOOR))
    yield from _at_most(
        "Small float64 perceptron, `jit`'s time over its products'", over_floor, 1.2
    )
    for contender, limit in ((JIT, 1.2), (UNCOMPILED, 2)):
        forms = seconds("perceptron-map/small", contender), seconds("perceptron/small", contender)
        title = f"Small perceptron, time with `map` over the array form's, {contender}"
        yield from _at_most(title, _ratio(*forms), limit)
    if result := by_key.get("posterior/small"):
        yield from _at_least(
            "Small log posterior, `jit` against JAX", result.speedup(JIT, [JAX]), 8
        )
    if result := by_key.get("mnist-epoch/large"):
        title = "MNIST epoch, `jit` against JAX and PyTorch"
        yield from _at_least(title, result.speedup(JIT, [JAX, TORCH]), 1.5)
        title = "MNIST epoch, uncompiled against PyTorch"
        yield from _at_least(title, result.speedup(UNCOMPILED, [TORCH]), 1)


def _first_calls(by_key: Mapping[str, Result]) -> Iterator[Verdict]:
    ours = {key: r.first[JIT].seconds for key, r in by_key.items() if JIT in r.first}
    ratios = [
        ours[key] / by_key[key].first[JAX].seconds for key in ours if JAX in by_key[key].first
    ]
    if ratios:
        yield from _at_most(
            "First call's time over JAX's, geometric mean", geometric_mean(ratios), 0.5
        )
    growth = _ratio(ours.get("pendulum/large"), ours.get("pendulum/small"))
    yield from _at_most("First call's time for 100 times the pendulum's steps", growth, 1.5)


def _memory(results: Sequence[Result]) -> Iterator[Verdict]:
    for contender in (JIT, UNCOMPILED):
        excess = {
            result.row.key: ours - theirs
            for result in results
            if (ours := result.megabytes(contender)) is not None
            and (theirs := result.megabytes(TORCH)) is not None
        }
        if excess:
            misses = [f"{key} (+{mb:.0f} MB)" for key, mb in excess.items() if mb > MEMORY_NOISE]
            yield _every_row(f"Peak memory, {contender}: at most PyTorch's", misses, len(excess))


def _overheads(overheads: Overheads) -> Iterator[Verdict]:
    numpy, ours = overheads.importing
    extra = (ours - numpy) * 1000
    yield Verdict(
        "`import typegrad`: at most NumPy's time plus 50 ms", f"{extra:+.0f} ms", extra <= 50
    )
    bare, with_plugin = overheads.checking
    yield from _at_most("mypy's time with the plugin over that without", with_plugin / bare, 1.1)
