"""What a row of the tables of operations holds. Each `table_*.py` lists its rows in `ROWS`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from typegrad import CV, RV, M, Scalar, Tensor


@dataclass(frozen=True, eq=False)
class Row:
    """One use of an operation.

    `name` is "exp", "linalg.solve", or ".sum" for a method or operator. More names that the row
    covers may follow after spaces, and then a remark after a colon. `function` takes `args`, which
    are all differentiated, and `reference` takes them as arrays. Both give a value or a tuple.
    The reference must be smooth as far as `radius` from each entry of the arguments.
    """

    name: str
    function: Callable
    reference: Callable
    args: tuple
    kind: type | None = None  # Of the result, if it is to be checked.
    radius: float = 0.02

    @property
    def covers(self):
        return self.name.partition(":")[0].split()


def as_in(ours, theirs):
    """A maker of rows whose `call(module, *args)` reads the same with both modules."""

    def make(name, call, *args, kind=None):
        return Row(name, lambda *xs: call(ours, *xs), lambda *xs: call(theirs, *xs), args, kind)

    return make


def sample(*shape, low=-2.0, high=2.0, seed=0):
    """Numbers spread over an interval, in random order. No two of one seed are close."""
    size = int(np.prod(shape))
    rng = np.random.default_rng([seed, *shape])
    places = (rng.permutation(size) + rng.uniform(0.3, 0.7, size)) / max(size, 1)
    return (low + (high - low) * places).reshape(shape)


def scalar(**options):
    return Scalar(sample(**options))


def column(n, **options):
    return CV(sample(n, **options))


def row(n, **options):
    return RV(sample(n, **options))


def matrix(rows, columns, **options):
    return M(sample(rows, columns, **options))


def tensor(*shape, **options):
    return Tensor(sample(*shape, **options))
