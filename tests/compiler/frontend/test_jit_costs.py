"""Programs whose compiled form must not grow with their sizes, nor be made again at each call."""

import bisect
import functools
import itertools
import math

import numpy as np
import pytest
from jit_helpers import agree, assert_same, variants

import typegrad as tg
from typegrad import CV
from typegrad._compiler.passes import optimize

X = CV(np.random.default_rng(0).normal(size=50))


def block_of(function, *args):
    return optimize(tg.jit(function).dispatcher.trace(args, {}).block)


def loop_bodies(block):
    return [step.params["body"] for step in block.walk() if step.primitive.name == "loop"]


def test_replacing_the_items_of_a_built_list_does_not_copy_it():
    def smooth(x):
        items = list(x)
        for i in range(1, len(items)):
            items[i] = tg.sin(items[i - 1] * items[i])
        return sum(items)

    agree(tg.grad(smooth), X)
    assert not any(map(loop_bodies, loop_bodies(block_of(smooth, X))))


@pytest.mark.parametrize("filler", [lambda x: 0.0, lambda x: x[0]])
def test_a_list_of_one_repeated_item_is_stacked_at_once(filler):
    def backwards(x):
        items = [filler(x)] * len(x)
        items[-1] = x[-1]
        for i in reversed(range(len(x) - 1)):
            items[i] += x[i] * tg.sin(items[i + 1])
        return CV(items).sum()

    agree(tg.grad(backwards), X)
    assert max(len(step.inputs) for step in block_of(backwards, X).walk()) < 10


def test_reversing_a_write_to_a_moving_slice_fills_no_whole_array():
    def sweep(x):
        for i in range(0, len(x) - 4, 2):
            x = x.at[i : i + 2].set(tg.sin(x[i + 2 : i + 4] * x[i : i + 2]))
        return x.sum()

    tg.testing.check_derivatives(sweep, X, order=1)
    agree(tg.grad(sweep), X)
    made = [step for body in loop_bodies(block_of(tg.grad(sweep), X)) for step in body.steps]
    assert not any(var.shape == X.shape and var.dtype == int for s in made for var in s.outputs)


def test_only_the_last_of_a_few_equal_writes_has_a_derivative():
    def written(v, places):
        return CV.zeros(50).at[places].set(v).sum()

    gradient = tg.grad(written, wrt="v")
    for function in (gradient, tg.jit(gradient, strict=True)):
        assert_same(function(CV.ones(4), tg.Index([7, 3, 7, -47])), CV([0, 0, 1, 1]))


def test_gathers_from_evenly_spaced_integers():
    def picked(x, places):
        steps = tg.Index(np.arange(40, 4, -3))
        return x[steps[places]], x[steps[places[0]]], x[steps[tg.Index([1, 2, 3])]]

    agree(picked, (X, tg.Index([0, 11, -2, 5, 5, 1, 7, 3, 2])))


def test_counting_comparisons_and_cutting_series_stay_loops():
    def series(x):
        rising = sum(int(a < b) + float(a > 1) for a, b in itertools.pairwise(x))
        rest = itertools.dropwhile(lambda t: t > 0, x)
        return rising * x[0] + sum(itertools.takewhile(lambda t: t < 1, rest))

    assert variants(agree(series, X, -X, 3 * X)) == 1


def test_cycles_and_repeated_choices():
    def alternating(x):
        pairs = itertools.combinations_with_replacement(x[:3], 2)
        signed = sum(t * sign for t, sign in zip(x, itertools.cycle([1, -1, 0.5])))
        return signed + sum(itertools.chain.from_iterable(pairs)) + sum(itertools.cycle([]))

    agree(tg.grad(alternating), X)
    assert "unrolled" not in tg.explain(alternating, X)


@pytest.mark.parametrize(
    "make",
    [
        lambda k: tg.grad(lambda x: (k * x * x).sum()),
        lambda k: tg.jit(tg.grad(lambda x, k=k: (k * x * x).sum())),
        lambda k: tg.grad(functools.partial(lambda x, k: (k * x * x).sum(), k=k)),
        lambda k: tg.grad(lambda x, y=k * X: (x * y * y).sum() / k, wrt="y"),
        lambda k: tg.vmap(tg.derive(lambda t: k * t * t)),
    ],
)
def test_a_transform_that_is_made_anew_compiles_nothing(make):
    descend = tg.jit(lambda slope, x: x - slope(x), strict=True)
    for k in (1.5, 2.5, 3.5):
        assert_same(descend(make(k), X), X - make(k)(X))
    assert variants(descend) == 1


def test_transforms_of_one_function_are_told_apart():
    def f(x, y):
        return (x * y * y).sum()

    slopes = [tg.grad(f, wrt=0), tg.grad(f, wrt=1), tg.jacobian(f, wrt=1), tg.checkpoint(f)]
    agree(lambda slope: slope(X, 2 * X), *slopes)


@pytest.mark.parametrize("search", [bisect.bisect_left, bisect.bisect_right])
def test_a_table_is_searched_without_guards(search):
    knots, heights = [-1.0, 0.0, 0.0, 0.5], [1.0, 2.0, 3.0, 4.0, 5.0]

    def step(t):
        return heights[search(knots, t)] * t + search(knots, t, 1, 3)

    assert variants(agree(step, *map(tg.Scalar, [0.2, -3, 0, 0.5, 7, math.nan]))) == 1


def test_functions_of_a_counter_keep_the_loop():
    def series(x):
        total = 0.0
        for k in range(1, len(x)):
            weight = math.gamma(1 + 1 / k) * math.copysign(math.exp2(1 / k), k - 5)
            total += x[k] * (weight + math.log(k, 2) + math.radians(k) + math.fmod(-k, 3))
        return total

    agree(series, X)
    assert "unrolled" not in tg.explain(series, X)


def test_a_long_list_of_tuples_is_one_input_for_each_column():
    def misfit(w, data):
        return sum((y - w[k]) ** 2 for k, y in data)

    data = [(k % 7, math.sin(k)) for k in range(100)]
    slope = tg.grad(misfit, wrt="w")
    assert len(block_of(slope, X, data).inputs) == 3
    compiled = agree(slope, (X, data))
    for changed in [(9, 0.5), (9, 2), [9, 0.5], (9, X[0])]:
        data[40] = changed
        assert_same(compiled(X, data), slope(X, data))
    agree(lambda data: tg.M(data), [(0.5 * k, k) for k in range(40)])


def filled_table(x):
    table = tg.M.zeros(len(x), len(x))
    for i in range(1, len(x)):
        for j in range(1, len(x)):
            table = table.at[i, j].set(x[i] * x[j] + tg.sin(table[i - 1, j] * table[i, j - 1]) / 2)
    return table[-1].sum()


def test_the_gradient_of_nested_loops_keeps_no_copies_of_their_table():
    gradient = tg.grad(filled_table)
    agree(gradient, X)
    agree(lambda x: tg.hvp(filled_table, (x,), (x,)), X[:30])
    tapes = [var for step in block_of(gradient, X).walk() for var in step.outputs if var.tape]
    assert tapes
    assert max(math.prod(var.shape) for var in tapes) < len(X) ** 2


def test_a_short_list_is_staged_only_under_a_long_body():
    def layered(repeats):
        def function(layers, x):
            for scale, shift in layers:
                for _ in range(repeats):
                    x = tg.sin(scale * x + shift) * tg.cos(x - shift) + 0.1 * x.mean() * scale
            return x.sum()

        return function

    layers = [(X * k / 40, 0.1 * k) for k in range(24)]
    agree(tg.grad(layered(8)), (layers, X))
    assert not loop_bodies(block_of(layered(1), layers, X))
    half, whole = (block_of(layered(8), part, X) for part in (layers[:12], layers))
    assert len([*whole.walk()]) < 1.25 * len([*half.walk()])
