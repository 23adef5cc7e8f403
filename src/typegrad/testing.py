"""Tools for testing that derivatives are right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from typegrad._core.tracebacks import with_short_tracebacks
from typegrad._transforms.differences import Floats, judge
from typegrad._transforms.parameters import name_of, parameters_of
from typegrad._transforms.products import jvp, vjp
from typegrad._transforms.results import Results
from typegrad._transforms.wrt import Call, choose_targets
from typegrad._trees.tree import kinds_of, leaves
from typegrad._values.base import wrap
from typegrad._values.convert import integer
from typegrad.errors import DerivativeCheckError, UsageError

__all__ = ["check_derivatives"]

_Function: TypeAlias = Callable[..., list[Any]]  # From typed values to typed values.


@with_short_tracebacks
def check_derivatives(
    f: Callable[..., object],
    /,
    *args: object,
    order: int = 2,
    wrt: str | int | Sequence[str | int] | None = None,
) -> None:
    """Test the derivatives of `f` at `args`, up to `order`, and raise if one is wrong.

    Forward mode is compared with finite differences, and reverse mode with forward mode, in every
    mix and along a random direction for each value. `wrt` is as for `derive`. The test runs in
    float64 and finds its own step sizes. `f` must be smooth at `args`: a kink counts as an error.
    """
    if integer(order, "order") < 1:
        raise UsageError(f"check_derivatives needs an order of at least 1, not {order}")
    parameters = parameters_of(f)
    targets = choose_targets(f, parameters, wrt, is_method=False)
    call = Call(f, parameters, targets, True, args, {})
    results = Results(f"check_derivatives({name_of(f)})", call)

    def function(*values: Any) -> list[Any]:
        outputs = results([value._raw for value in values])
        return list(map(wrap, kinds_of(results.tree), outputs))

    names = [path for t, tree in zip(call.targets, call.trees) for path, _ in leaves(tree, t.name)]
    point = [type(value)(value, dtype=np.float64) for value in call.values]
    with np.errstate(all="ignore"):
        _Checker(name_of(f), names, point, function).check_up_to(order)


def _joined(values: Sequence[Any]) -> Floats:
    return np.concatenate([np.zeros(0), *(value.numpy().ravel() for value in values)])


class _Checker:
    def __init__(self, name: str, names: list[str], point: list[Any], function: _Function) -> None:
        self.name = name
        self.names = names
        self.point = point
        self.function = function
        self.random = np.random.default_rng(0)
        dtypes = [np.dtype(np.float64), *(y.dtype for y in function(*point))]
        self.epsilon = max(float(np.finfo(dtype).eps) for dtype in dtypes)

    def check_up_to(self, highest: int) -> None:
        functions = [self.function]
        for order in range(1, highest + 1):
            for function in functions:
                for position, x in enumerate(self.point):
                    if x.size:
                        self._check(function, position, order)
            if order < highest:
                functions = [derivative for f in functions for derivative in self._derivatives(f)]

    def _noise(self, like: Any) -> Any:
        """Random entries of either sign, none of them small."""
        signs = self.random.choice([-1, 1], like.shape)
        return type(like)(signs * self.random.uniform(0.5, 1, like.shape))

    def _direction(self, x: Any, sizes: Floats) -> Any:
        return self._noise(x) * type(x)(np.nan_to_num(sizes, posinf=0))

    def _derivatives(self, function: _Function) -> list[_Function]:
        directions = [self._direction(x, abs(x.numpy()) + (x.numpy() == 0)) for x in self.point]
        weights = [self._noise(y) for y in function(*self.point)]
        return [
            lambda *values: list(jvp(function, values, directions)[1]),
            lambda *values: list(vjp(function, *values)[1](weights)),
        ]

    def _check(self, function: _Function, position: int, order: int) -> None:
        x = self.point[position]
        subject = f"the derivative of order {order} of {self.name} in {self.names[position]}"

        def of_one(value: Any) -> list[Any]:
            return function(*self.point[:position], value, *self.point[position + 1 :])

        def unconfirmed(sizes: Floats, smallest: float, among: Any = True) -> Any:
            direction = self._direction(x, sizes)
            tangents = jvp(of_one, (x,), (direction,))[1]
            claimed = _joined(tangents)
            verdict = judge(self._line(of_one, x, direction), claimed, smallest, self.epsilon)
            for entry in np.flatnonzero(verdict.refuted & among):
                raise DerivativeCheckError(
                    f"{subject} is {claimed[entry]:.9g} along a random direction, but finite "
                    f"differences give {verdict.estimate[entry]:.9g}; look for a wrong rule, a "
                    "kink, a stop_gradient, or a branch that treats this very point on its own"
                )
            self._compare_modes(of_one, x, direction, tangents, subject)
            return ~verdict.confirmed

        sizes = abs(x.numpy())
        if not sizes.all():  # Beside 0, a function may vary on any scale, however small.
            unconfirmed(1.0 * (sizes == 0), 1e-60)
        if sizes.any():
            left = unconfirmed(sizes, 1e-13)
            # Steps in proportion to a tiny entry may not move the result, so larger ones follow.
            if left.any() and (sizes < 1e-3).any():
                unconfirmed(np.maximum(sizes, 1), 1e-13, left)

    @staticmethod
    def _line(function: _Function, x: Any, direction: Any) -> Callable[[float], Floats]:
        size = len(_joined(function(x)))

        def along(step: float) -> Floats:
            try:
                return _joined(function(x + step * direction))
            except (ArithmeticError, AssertionError, ValueError):  # It left the domain.
                return np.full(size, np.nan)

        return along

    def _compare_modes(
        self, function: _Function, x: Any, direction: Any, tangents: Sequence[Any], subject: str
    ) -> None:
        outputs, pullback = vjp(function, x)
        weights = [self._noise(y) for y in outputs]
        forward = _joined(weights) * _joined(tangents)
        reverse = _joined(pullback(weights)) * _joined([direction])
        allowed = self.epsilon**0.4 * (abs(forward).sum() + abs(reverse).sum())
        # A derivative may consist of nothing but the rounding errors of terms that cancel.
        allowed += 1e3 * self.epsilon * (1 + abs(_joined(outputs)).sum())
        if abs(forward.sum() - reverse.sum()) > allowed:
            raise DerivativeCheckError(
                f"{subject} is {forward.sum():.9g} in forward mode, along a random direction, but "
                f"{reverse.sum():.9g} in reverse mode; look for a wrong transpose or random numbers"
            )
