"""Fit the nonlinear regressions of NIST's Statistical Reference Datasets with exact Jacobians."""

import argparse
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from nist_models import NAMES, residuals
from numpy.typing import NDArray
from scipy.optimize import least_squares

import typegrad as tg

Array = NDArray[np.float64]

WANTED_DIGITS, CERTIFIED_DIGITS = 6, 11
TOLERANCE = 1e-15


class DataError(Exception):
    """A problem could not be read. The message says why, and what to do."""


@dataclass(frozen=True)
class Problem:
    name: str
    starts: Array  # NIST gives two: a far one, then a near one.
    certified: Array
    x: Array
    y: Array


def fit(problem: Problem, start: Array) -> Array:
    name, x, y = problem.name, problem.x, problem.y
    errors = tg.plain(residuals, name=name, x=x, y=y)
    jacobian = tg.plain(tg.jacobian(residuals, wrt="b"), name=name, x=x, y=y)
    return least_squares(
        errors,
        start,
        jacobian,
        method="lm",
        ftol=TOLERANCE,
        xtol=TOLERANCE,
        gtol=TOLERANCE,
        max_nfev=10_000,  # With SciPy 1.13, Bennett5 runs past the default.
    ).x


def matching_digits(estimate: Array, certified: Array) -> float:
    """How many digits of the least accurate parameter are right."""
    worst = np.abs(estimate / certified - 1).max()
    return float(-np.log10(np.clip(worst, 10.0**-CERTIFIED_DIGITS, 1)))


def read_problem(path: Path) -> Problem:
    try:
        return _parse(path.read_text(encoding="latin-1"))
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}). Check the file.") from None
    except ValueError as error:
        raise DataError(f"{path} is cut off or not NIST's: {error}. Download it again.") from None


def _parse(text: str) -> Problem:
    name = _find(r"Dataset Name:\s+(\w+)", text, "line with the data set's name")
    if name not in NAMES:
        raise ValueError(f"{name} is none of the {len(NAMES)} nonlinear regression problems")
    parameters = int(_find(r"(\d+)\s+Parameters", text, "number of parameters"))
    observations = int(_find(r"Number of Observations:\s+(\d+)", text, "number of observations"))
    predictors = int(_find(r"(\d+)\s+Predictor", text, "number of predictors"))
    values = re.findall(r"^\s*b\d+\s*=(.*)", text, re.MULTILINE)
    data = _find(r"(?s)Data:\s+y\s+x[^\n]*(.*)", text, "table of data")
    starts_and_results = _table(" ".join(values), parameters, 4, "parameters").T
    points = _table(data, observations, 1 + predictors, "data")
    return Problem(name, starts_and_results[:2], starts_and_results[2], points[:, 1:], points[:, 0])


def _find(pattern: str, text: str, what: str) -> str:
    if found := re.search(pattern, text):
        return found[1]
    raise ValueError(f"it has no {what}")


def _table(text: str, rows: int, columns: int, what: str) -> Array:
    numbers = np.array([float(word) for word in text.split()])
    if len(numbers) != rows * columns:
        raise ValueError(f"its table of {what} has {len(numbers)} numbers, not {rows * columns}")
    if not np.isfinite(numbers).all():
        raise ValueError(f"its table of {what} has a number that is not finite")
    return numbers.reshape(rows, columns)


def read_problems(path: Path) -> list[Problem]:
    """The problems in a folder of .dat files, or the one in a file."""
    files = sorted(path.glob("*.dat")) if path.is_dir() else [path]
    if not files or not path.exists():
        raise DataError(f"{path} has no .dat files. Give a folder with NIST's, such as ENSO.dat.")
    return [read_problem(file) for file in files]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of NIST's .dat files, or one of them")
    parser.add_argument("--start", type=int, choices=[1, 2], default=2, help="1 is the far start")
    options = parser.parse_args()
    try:
        problems = read_problems(options.data)
    except DataError as error:
        raise SystemExit(f"error: {error}") from None

    solved = 0
    for problem in problems:
        digits = matching_digits(fit(problem, problem.starts[options.start - 1]), problem.certified)
        solved += digits >= WANTED_DIGITS
        print(f"{problem.name:10}{abs(digits):5.1f} digits")
    print(f"{solved} of {len(problems)} reach the certified parameters to {WANTED_DIGITS} digits")
    raise SystemExit(0 if solved == len(problems) else 1)


if __name__ == "__main__":
    main()
