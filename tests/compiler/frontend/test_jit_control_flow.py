"""Loops and branches stay in the machine code: one variant serves every path."""

import collections
import contextlib
import dataclasses
import enum
import functools
import itertools
import math
import operator
from typing import NamedTuple

import numpy as np
import pytest
from jit_helpers import LISTED, POINTS, WEIGHTS, agree, runs_compiled, variants

import typegrad as tg
from typegrad import CV, M, Scalar

TABLE = M(np.sin(np.arange(120.0)).reshape(40, 3))
SAMPLES = np.cos(np.arange(50.0))
GRID = np.sin(np.arange(100.0)).reshape(50, 2)
PAIRS = [(0.1 * k, Scalar(k % 3)) for k in range(40)]
STAGED = []


def staged(function):
    STAGED.append(pytest.param(function, id=function.__name__))
    return function


@staged
def if_elif_else(x):
    if x < 0:
        y = -x * x
    elif x < 1:
        y = tg.sin(x)
    else:
        y = 3.0
    return y * x


@staged
def boolean_operators(x):
    flag = x > 0 and x < 3
    other = not flag or x > 2
    y = x * 2 if 0 < x < 1 or (x < -1 and not x < -2) else x**3
    return y + (x if other else 1.0) + ((tg.relu(x - 1) or 0.5) if flag else x)


@staged
def early_returns(x):
    if x < -1:
        return x * x
    y = tg.exp(x)
    if y > 3:
        if y > 100:
            return y / 2
        y = y - x
    return y * x


@staged
def match_on_values(x):
    match (int(tg.stop_gradient(x)), x):
        case (0, y) if y > 0.5:
            return y * y
        case (0 | 1 | 2, y):
            return tg.cos(y)
        case (-1, _):
            return x**3
        case _:
            return x


@staged
def while_to_tolerance(x):
    target, root = x * x + 1, x * x + 1
    while abs(root * root - target) > 1e-13:
        root = (root + target / root) / 2
    return root


@staged
def while_true_with_break(x):
    steps = 0
    while True:
        x = x * 0.5 + 0.01
        steps += 1
        if abs(x) < 0.1:
            break
    return x * steps


@staged
def while_true_with_return(x):
    while True:
        y = x * x
        if y < 0.05:
            return y + x
        x = x / 2


@staged
def continue_break_and_else(x):
    total = 0.0
    for i in range(30):
        if i % 3 == 0:
            continue
        total += tg.sin(x * i) + x / 10
        if total > 2:
            break
    else:
        total = total * x
    return total + i


@staged
def while_else(x):
    n = 0
    while n < 12:
        n += 1
        if x * n > 5:
            break
    else:
        return x * x
    return x * n


@staged
def return_from_nested_loops(x):
    for i in range(10):
        for j in range(i):
            if x * i * j > 20:
                return x * j
    return x * x


@staged
def bound_only_in_the_loop(x):
    for i in range(20):
        last = x * i
        if i > 0:
            x = x + 0.01 * previous  # noqa: F821
        previous = tg.sin(last)  # noqa: F841
    return last


@staged
def none_until_found(x):
    best = None
    for w in WEIGHTS:
        if w * x > 0.2 and (best is None or w * x < best):
            best = w * x
    if best is None:
        return x
    return best


@staged
def zip_enumerate_reversed(x):
    total = 0
    for i, (w, row) in enumerate(zip(WEIGHTS, TABLE), start=1):
        total = total * 0.9 + w * row[0] * x / i
    for row in reversed(TABLE.rows()):
        total = tg.tanh(total + row.sum())
    for column in TABLE.columns():
        total += column[3] * x
    return total


@staged
def over_outside_arrays_and_lists(x):
    total = Scalar(0)
    for t, (a, b) in zip(SAMPLES, GRID):
        total = total * 0.5 + tg.sin(x * t) + a * b + math.exp(a) + np.sqrt(abs(b))
    for i in range(len(LISTED)):
        total = total * 0.9 + LISTED[i] * x + GRID[i % 50, 1]
    for a, b in PAIRS:
        total += a * b * x
    return total


@staged
def appended_lists(x):
    states = [x]
    for _ in range(60):
        states.append(states[-1] * 0.9 + tg.sin(states[len(states) // 2]))
    return CV(states).sum() + tg.stack(states)[3] + CV(states[5:50:2]).mean() + max(states)


@staged
def lists_of_unknown_length(x):
    terms, y = [], x
    while abs(y) > 0.2:
        y = y / 2
        if y < 1:
            terms.append(y * y)
    if not terms:
        return x
    return sum(terms) / len(terms) + terms[-1] + terms[0]


@staged
def appended_vectors_and_tuples(x):
    v, path, log = CV([x, 1.0]), [], []
    for t in range(30):
        v = CV([v[0] + 0.1 * v[1], v[1] - 0.1 * v[0]])
        if x > 0:
            path.append(v)
        else:
            path.append(-v)
        log.append((t, v[0]))
    joined = tg.stack(path).sum() + tg.stack_columns(path)[1, 4] + tg.concatenate(path)[7]
    return joined + sum(t * y for t, y in log)


@staged
def comprehensions(x):
    squares = [(x * k) ** 2 for k in range(25)]
    grid = M([[tg.sin(x * i + j) for j in range(10)] for i in range(12)])
    picked = sum(s for s in squares if s < 30)
    named = {name: x * len(name) for name in ("a", "bc")}
    return picked + grid.mean() + named["bc"] + CV([w * x for w in WEIGHTS]).max()


@staged
def written_list_items(x):
    cells, short = [0.0] * 40, [x, 1.0, 2.0]
    for i in range(1, 40):
        cells[i] = cells[i - 1] * 0.5 + x * short[i % 3]
        short[0] = short[0] * 0.99
    return cells[-1] + sum(cells)


@staged
def updates_in_place(x):
    v = CV.zeros(30)
    for i in range(1, 30):
        v = v.at[i].set(v[i - 1] * 0.8 + x * x)
    return sum(v[i : i + 3].sum() for i in range(20))


def countdown(x, factor):
    while abs(x) > 0.1:
        yield x
        x = x * factor


def everything(x):
    yield from countdown(x, 0.5)
    while True:
        yield x


@staged
def generators(x):
    total = sum(countdown(x, 0.7))
    for i, y in enumerate(everything(x)):
        total += y * y
        if i > 6:
            break
    first = next(y for y in everything(x) if y != 0)
    return total + first + sum(a * b for a, b in zip(WEIGHTS, everything(x)))


@staged
def builtins_on_scalars(x):
    parts = [x, 1 - x, x * x, 0.5]
    total = min(parts) + max(x, 0.0) + max(parts, key=abs) + sorted(parts)[1] + abs(x)
    if any(p > 3 for p in parts) or all(p > 0 for p in parts):
        total = total * 2
    total += functools.reduce(operator.mul, parts) + math.prod(map(tg.cos, parts))
    return total + sum(filter(lambda p: p > 0.6, parts))


@staged
def itertools_loops(x):
    total = sum(a * b for a, b in itertools.pairwise(itertools.accumulate(WEIGHTS * x)))
    for i, j in itertools.product(range(5), range(6)):
        total += tg.sin(x * i - j)
    for k in itertools.count(1):
        if k > 8 * abs(x):
            break
    return total * k + sum(itertools.islice(itertools.chain([x], everything(x)), 4))


@staged
def plain_numbers(x):
    t, total, fixed = 0.0, x, tg.stop_gradient(x).item()
    while t < abs(fixed):
        t += 0.25
        total += x * math.sin(t) + math.floor(t) + round(t) + math.ceil(fixed) + divmod(t, 0.7)[1]
    return total * (2 if math.isclose(t, 0.75) or math.isinf(t) or t in (1.5, 3.0) else 1)


@dataclasses.dataclass(frozen=True)
class Body:
    position: Scalar
    speed: Scalar = dataclasses.field(default_factory=lambda: Scalar(0))

    @property
    def energy(self):
        return self.speed**2 if self.position > 0 else self.position**2

    def __add__(self, other):
        return Body(self.position + other.position, self.speed + other.speed)


class Pair(NamedTuple):
    low: Scalar
    high: Scalar


class Meter:
    def __init__(self):
        self.__total = 0.0

    def add(self, value):
        if value > 0:
            self.__total += value

    def read(self):
        return self.__total


class DoubleMeter(Meter):
    def add(self, value):
        super().add(2 * value)


@staged
def records_and_objects(x):
    body, pair, meter, state = Body(x), Pair(x, x), DoubleMeter(), {"sum": 0.0}
    for _ in range(20):
        body = body + Body(0.1 * body.speed, -0.1 * body.position)
        if body.position < -1:
            body = dataclasses.replace(body, speed=-body.speed)
        pair = pair._replace(low=min(pair.low, body.position))
        meter.add(body.speed)
        state["sum"] += body.energy
    match body:
        case Body(position, speed=speed) if position > speed:
            return position * state["sum"]
    return pair.low + meter.read()


@staged
def closures_and_nonlocal(x):
    total = 0.0

    def add(value: Scalar, scale=2.0):
        nonlocal total
        if value > 0:
            total += value * scale

    for i in range(15):
        add(functools.partial(lambda a, b: tg.sin(a * b), x)(i))
    return total + x


def integrate(f, n=12):
    return sum(f(k / n) for k in range(n)) / n


@staged
def helper_inside_itself(x):
    return integrate(lambda s: integrate(lambda t: tg.exp(-x * s * t) if s > t else x))


@staged
def derivative_in_a_loop(x):
    def residual(y: Scalar):
        power = y
        for _ in range(2):
            power = power * y
        return power + y - x

    y = Scalar(1)
    while abs(residual(y)) > 1e-13:
        y = y - residual(y) / tg.derive(residual)(y)
    return y


@staged
def checkpoint_in_a_loop(x):
    step = tg.checkpoint(lambda y: tg.sin(y) * x if y > 0 else y + 1)
    y = x
    for _ in range(20):
        y = step(y)
    return y


@staged
def mapped_branches_and_loops(x):
    def halved(w):
        while w > 0.3:
            w = w / 2
        return w if w > 0 else 0.0

    by_rows = (TABLE * x).map_rows(lambda row: row / row.max() if row.max() > 0.5 else row)
    batched = tg.vmap(lambda w: max(w, x))(WEIGHTS)
    return (WEIGHTS * x).map(halved).sum() + by_rows.sum() + batched.sum()


@staged
def assertions_that_hold(x):
    for i in range(12):
        assert x < 1000, f"{x} is too large"
        if x < -1000:
            raise ValueError(f"{x:.2f} is too small in step {i}")
        x = x * 1.1
    return x


@staged
def handlers_and_contexts(x):
    scales = {"a": 2.0}
    try:
        scale = scales["b"]
    except KeyError:
        scale = 3.0
    finally:
        x = x + 1
    with np.errstate(all="ignore"), contextlib.suppress(IndexError):
        for _ in range(10):
            x = x * 0.9 if x > 0 else x
        x = [x][1]
    return x * scale


@staged
def starts_as_a_number_ends_as_a_vector(x):
    return sum(row * x for row in TABLE).sum()


class Phase(enum.Enum):
    RISING = 1
    FALLING = 2


def size_of(x):
    if x > 2:
        return "large"
    return "small" if x > 0 else "negative"


@staged
def strings_and_enums_as_states(x):
    phase = Phase.RISING
    for _ in range(20):
        if phase is Phase.RISING:
            x = x + 0.5
            if x > 5:
                phase = Phase.FALLING
        else:
            x = x * 0.7
        match size_of(x):
            case "large" | "huge":
                x = x * 0.99
            case other if other in ("negative", "zero"):
                x = x * x
    return x if phase == Phase.FALLING else -x


def first_above(limit):
    for w in WEIGHTS:
        if w > limit:
            return w


@staged
def helper_that_may_return_none(x):
    for _ in range(10):
        found = first_above(x)
        if found is not None:
            x = x + 0.1 * found
    return x


@staged
def none_only_where_it_is_not_used(x):
    start, is_open, total = None, False, x
    for w in WEIGHTS:
        if is_open:
            total += w * x - start
            start, is_open = None, False
        elif w > x:
            start, is_open = w, True
    return total


def until_small(x, path):
    for _ in range(30):
        x = x / 2
        path.append(x)
        if abs(x) < 0.1:
            path.append(-x * x)
            return path
    return path


@staged
def list_returned_from_a_loop(x):
    return sum(until_small(x, []))


@staged
def list_that_is_concatenated(x):
    parts, totals = [], collections.defaultdict(float)
    while abs(x) > 0.1:
        parts = parts + [x]  # noqa: RUF005
        x = x / 2
    totals["all"] += x
    return sum(parts) + totals["all"]


@staged
def integer_powers_and_bits(x):
    n, total, k = int(abs(tg.stop_gradient(x)) * 10), 0.0, 0
    while n:
        if n & 1:
            total += (-1) ** k * x / 2**k + x * 10**-k + (1 << k)
        n >>= 1
        k += 1
    return total


@pytest.mark.parametrize("function", STAGED)
def test_one_variant_serves_all_paths(function):
    for transformed in (function, tg.derive(function)):
        compiled = agree(transformed, *POINTS)
        assert variants(compiled) == 1
        assert all(runs_compiled(compiled, x) for x in POINTS)
    assert "Not staged" not in tg.explain(function, POINTS[0])


@pytest.mark.parametrize(
    "function", [while_to_tolerance, continue_break_and_else, lists_of_unknown_length]
)
@pytest.mark.parametrize("modes", [*itertools.product(["forward", "reverse"], repeat=2)])
def test_second_derivatives(function, modes):
    second = tg.derive(tg.derive(function, mode=modes[0]), mode=modes[1])
    assert variants(agree(second, *POINTS)) == 1


def test_a_reversed_while_gives_the_known_derivative():
    derivative = tg.jit(tg.derive(while_to_tolerance), strict=True)
    for x in (0.5, 30.0, -2.0):
        assert derivative(x).item() == pytest.approx(x / math.hypot(x, 1), rel=1e-9)


def pendulum(k: Scalar, steps: int = 1000):
    angle, speed = 1.0, 0.0
    for _ in range(steps):
        speed -= 0.01 * (k * tg.sin(angle) + 0.1 * speed)
        angle += 0.01 * speed
    return angle


def test_the_code_does_not_grow_with_the_trip_count():
    summaries = {
        tg.explain(tg.derive(pendulum), 2.0, steps).splitlines()[0] for steps in (1000, 10**6)
    }
    assert len(summaries) == 1


def test_a_changing_trip_count_becomes_an_input():
    compiled = agree(tg.derive(pendulum), *[(2.0, steps) for steps in range(100)])
    assert variants(compiled) == 2


def test_a_changing_index_becomes_an_input():
    compiled = agree(lambda v, i: v[i] * LISTED[i], *[(WEIGHTS, i) for i in range(-40, 40)])
    assert variants(compiled) == 2
    with pytest.raises(IndexError):
        compiled(WEIGHTS, 40)


def test_a_length_that_follows_from_arguments_is_known_inside_a_loop():
    def simulate(x, duration, dt):
        total = x
        for _ in range(10):
            path = []
            for _ in range(int(duration / dt)):
                x = x * (1 - dt)
                path.append(x)
            total += CV(path).mean()
        return total

    compiled = agree(simulate, (POINTS[0], 2.0, 0.1), (POINTS[1], 4.0, 0.2), (POINTS[1], 3.0, 0.1))
    assert variants(compiled) == 2


def test_a_returned_list_is_a_real_one():
    def trajectory(x):
        states = []
        for t in range(50):
            x = x * 0.9
            states.append((t, x, CV([x, x])))
        return states

    assert variants(agree(trajectory, *POINTS)) == 1


def test_float32_stays_float32():
    def decay(v):
        total = 0.0
        for w in v:
            total = total * 0.5 + (w if w > 0 else 0)
        return total

    assert agree(decay, CV(SAMPLES, np.float32))(CV(SAMPLES, np.float32)).dtype == np.float32
