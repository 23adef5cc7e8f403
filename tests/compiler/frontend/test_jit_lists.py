"""Long lists, tables, stacks and queues compile to code whose size does not depend on theirs."""

import collections
import copy
import itertools
import math
from dataclasses import dataclass

import numpy as np
import pytest
from jit_helpers import agree, assert_same, printed, variants

import typegrad as tg
from typegrad import CV, M, Scalar
from typegrad._compiler.bundles import bundled
from typegrad._compiler.passes import optimize


def vector(size, seed=0):
    return CV(np.random.default_rng(seed).normal(size=size))


def code_size(function, *args):
    traced = tg.jit(function).dispatcher.trace(args, {})
    block = optimize(bundled(traced.block, traced.inputs).block)
    return len(block.inputs) + len(list(block.walk())) + len(block.outputs)


@dataclass
class Point:
    place: CV
    mass: Scalar


def squares(xs):
    return sum(x * x for x in xs)


@pytest.mark.parametrize(
    ("function", "make"),
    [
        (squares, list),
        (squares, lambda x: tuple(x.numpy().tolist())),
        (squares, lambda x: [0, *x.numpy().tolist()]),
        (tg.grad(squares), list),
        (tg.grad(squares), tuple),
        (lambda xs: squares(xs[3:]) + xs[0], list),
        (lambda xs: xs[1] * 2, tuple),
        (lambda xs: squares(xs.values()), lambda x: dict(enumerate(x))),
        (lambda x: tuple(2 * t for t in x), CV),
        (lambda x: [2 * x[0]] * len(x), CV),
        (lambda x: squares(tuple(2 * t for t in x)[1:]), CV),
        (lambda rows: sum(map(squares, rows)), lambda x: np.outer(x.numpy(), x.numpy()).tolist()),
        (
            tg.grad(lambda points: sum(p.mass * p.place.sum() for p in points)),
            lambda x: [Point(CV([t, 1]), t) for t in x],
        ),
    ],
)
def test_a_long_list_passes_as_a_whole(function, make):
    assert variants(agree(function, (make(vector(40)),), (make(vector(40, 1)),))) == 1
    assert code_size(function, make(vector(40))) == code_size(function, make(vector(80)))


def test_the_precision_and_shape_of_each_item_are_still_checked():
    items = list(vector(40))
    narrow = [Scalar(t, np.float32) for t in items]
    agree(lambda xs: (CV(xs), xs[5] * 2), (items,), (narrow,), ([*items[:5], *narrow[5:]],))
    vectors = tuple(vector(2, seed) for seed in range(40))
    agree(lambda xs: xs[0] * len(xs[9]), (vectors,), ((*vectors[:9], vector(3), *vectors[10:]),))


def warping(x):
    n = len(x)
    cost = [[1e3] * (n + 1) for _ in range(n + 1)]
    cost[0][0] = 0.0
    for i in range(1, n + 1):
        for j in range(1, n + 1):
            before = min(cost[i - 1][j], cost[i][j - 1], cost[i - 1][j - 1])
            cost[i][j] = (x[i - 1] - 0.1 * j) ** 2 + before
    return cost[n][n]


def by_named_rows(x):
    table = [[0 for _ in x] for _ in x]
    table[0] = list(x)
    for i in range(1, len(x)):
        above, row = table[i - 1], table[i]
        for j in range(len(row)):
            row[j] += tg.sin(above[j] + table[i][j - 1])
    return M(table).sum() + sum(table[-1])


def relaxed(x):
    grid = [[a * b for a in x] for b in x]
    for _ in range(10):
        new = [row[:] for row in grid]
        for i in range(1, len(x) - 1):
            for j in range(1, len(x) - 1):
                new[i][j] = (grid[i - 1][j] + grid[i + 1][j] + new[i][j - 1]) / 3
        grid = new
    return sum(squares(row) for row in grid)


def cube(x):
    cells = [[[0.0] * len(x) for _ in range(3)] for _ in x]
    for i, plane in enumerate(cells):
        for k in range(len(x)):
            plane[k % 3][k] = x[k] * x[i] + cells[i - 1][k % 3][k] / 2
    kept = copy.deepcopy(cells)
    kept[2][1][1] = x[0]
    return cells[-1][1][4] + kept[2][1][1] * cells[2][1][1]


def pivoted(x):
    n = len(x)
    a = [[tg.sin(x[i] * (j + 1) * n) for j in range(n)] for i in range(n)]
    for k in range(n):
        p = max(range(k, n), key=lambda i: abs(a[i][k]))
        a[k], a[p] = a[p], a[k]
        for i in range(k + 1, n):
            factor = a[i][k] / a[k][k]
            for j in range(k, n):
                a[i][j] -= factor * a[k][j]
    return sum(tg.log(abs(a[i][i])) for i in range(n))


def isotonic(x):
    blocks = []
    for t in x:
        total, count = t, 1
        while blocks and blocks[-1][0] * count > total * blocks[-1][1]:
            earlier, more = blocks.pop()
            total, count = total + earlier, count + more
        blocks.append((total, count))
    return sum(total * total / count for total, count in blocks)


def moving_average(x):
    window, total = [], 0.0
    for t in x:
        window.append(t)
        if len(window) > 5:
            window.pop(0)
        total += (sum(window) / len(window) - window[0] * window[-1]) ** 2
    return total


def delayed(x):
    line = list(x)
    for _ in range(100):
        line.append(tg.sin(line.pop(0) + line[-1]))
        line[3] *= 0.9
    return CV(line).sum()


def drained(x):
    rest, total = list(x), 0.0
    while rest:
        total = total / 2 + rest.pop()
    return total


def kept_in_order(x):
    best = []
    for t in x:
        place = sum(1 for other in best if other < t)
        best.insert(place, t)
        if len(best) > 6:
            del best[len(best) // 2]
    return sum(i * t for i, t in enumerate(best))


def one_row_repeated(x, table):
    return [table[0]] * len(x)


def one_row_appended(x, table):
    row = list(x)
    return [row for _ in x]


def two_rows_shared(x, table):
    table[1] = table[2]
    return table


def a_row_replaced(x, table):
    old = table[3]
    table[3] = list(x)
    old[0] = x[1]
    table[4][4] = old[1]
    return table


def a_shallow_copy(x, table):
    other = list(table)
    other[2][2] = table[:4][3][3] = x[0]
    return table


def a_row_with_a_name(x, table):
    row = list(x)
    table[5] = row
    table[5][1] = x[7]
    row[2] = row[1] * 2
    return table


def a_row_removed(x, table):
    table.append(table.pop(0))
    table[2].append(x[0])
    return table


def rows_swapped(x, table):
    for i in range(len(x) - 1):
        row = table[i]
        table[i], table[i + 1] = table[i + 1], table[i]
        row[i] = x[i]
    return table


@pytest.mark.parametrize(
    "prepare",
    [
        *(one_row_repeated, one_row_appended, two_rows_shared, a_row_replaced),
        *(a_shallow_copy, a_row_with_a_name, a_row_removed, rows_swapped),
    ],
)
def test_a_row_is_one_object_however_it_is_reached(prepare):
    def written(x):
        table = prepare(x, [[a + 2 * b for a in x] for b in x])
        for i in range(len(x)):
            table[i][i] = table[i - 1][i] + table[i][i - 1] * x[i]
        return table

    agree(written, vector(10))


def test_popping_too_often_raises():
    def last(x, count):
        rest = list(x)
        return sum(rest.pop() for _ in range(count))

    compiled = agree(last, (vector(12), 10), (vector(12), 12))
    with pytest.raises(IndexError, match="pop from empty list"):
        compiled(vector(12), 13)
    assert_same(compiled(vector(12), 11), last(vector(12), 11))


def waves(x):
    before, now, after = list(x), list(x), [0.0] * len(x)
    for step in range(20):
        for i in range(1, len(x) - 1):
            after[i] = 2 * now[i] - before[i] + 0.1 * (now[i - 1] - 2 * now[i] + now[i + 1])
        before, now, after = now, after, before
        now[0] = tg.sin(step * x[0])
    return squares(now) + before[2]


def two_grids(x):
    old = [[a * b for a in x] for b in x]
    new = [row[:] for row in old]
    for _ in range(11):
        for i, j in itertools.product(range(1, len(x) - 1), repeat=2):
            new[i][j] = (old[i - 1][j] + old[i + 1][j] + old[i][j - 1]) / 3
        old, new = new, old
    return old[3][3] + 2 * new[4][4]


def latest(x):
    errors, recent = collections.deque([0.0] * 3, maxlen=3), collections.deque()
    for t in x:
        errors.appendleft(t - 0.1 * sum(errors) * errors[-1])
        recent.append(errors[0])
        while len(recent) > 2 and recent[0] < t:
            recent.popleft()
    return squares(recent) * isinstance(recent, collections.deque)


def sliced_while_growing(x):
    kept = []
    for t in x:
        if t > -0.5:
            kept.append(t + sum(kept[-3:]) / 4)
    kept.reverse()
    return sum(a * b for a, b in zip(kept, kept[2:])) + sum(kept[:-100]) + sum(kept[2:5])


def ranked(x):
    order = sorted(((int(t > 0), t, i) for i, t in enumerate(x)), reverse=True)
    by_sign = sorted(x, key=lambda t: int(t > 0))
    return sum(place * t * i + place * by_sign[place] for place, (_, t, i) in enumerate(order))


def greedy(x):
    rest, total = list(x), 0.0
    while len(rest) > 2:
        total = total / 2 + rest[rest.index(max(rest)) - 1] * rest.count(rest[0])
        rest.remove(min(rest))
    return total


def in_pairs(x):
    pairs = itertools.combinations(enumerate(x), 2)
    return sum(a * b * math.comb(j % 9, i % 5) / math.factorial(i % 7) for (i, a), (j, b) in pairs)


@pytest.mark.parametrize(
    "function",
    [
        *(warping, by_named_rows, relaxed, cube, waves, two_grids, pivoted),
        *(isotonic, moving_average, delayed, drained, kept_in_order, latest),
        *(sliced_while_growing, ranked, greedy, in_pairs),
    ],
)
def test_work_on_lists_stays_in_loops(function):
    x, other = vector(12), vector(12, 1)
    both = tg.value_and_grad(function)
    assert variants(agree(both, x, other)) == 1
    assert code_size(function, vector(80)) < 1.1 * code_size(function, vector(40))
    for found, expected in zip(printed(tg.source(both, x))(other.numpy()), both(other)):
        np.testing.assert_allclose(found, expected.numpy(), rtol=1e-9, atol=1e-12)


def test_a_deque_is_not_returned_as_something_else():
    with pytest.warns(tg.CompileWarning, match="cannot be rebuilt"):
        assert tg.jit(lambda n: [collections.deque(range(n))])(3) == [collections.deque([0, 1, 2])]
