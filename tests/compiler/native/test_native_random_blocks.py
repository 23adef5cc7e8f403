"""Seeded random blocks on small whole numbers, so that machine code must match NumPy exactly."""

import math
import random

import numpy as np
import pytest
from native_blocks import assert_agrees, small_integers

from typegrad._compiler.native.scheduling import swapping, tiling
from typegrad._core.structured import stage_cond, stage_loop
from typegrad._core.tracing import Tape
from typegrad._ops import elementwise as ops
from typegrad._ops import indexing, products, reductions, shaping, slicing, tapes

EXTENTS = [(1, 2, 3), (0, 2, 9), (3, 8, 17), (2, 10, 70), (5, 33, 40), (3, 6, 300), (2, 130, 131)]
MAX_SIZE = 30_000


class Program:
    """Applies random operations to a growing pool of values."""

    def __init__(self, rng, extents, pool, depth=0):
        self.rng, self.extents, self.pool, self.depth = rng, extents, list(pool), depth
        self.dtype = pool[0].dtype

    def run(self, steps):
        rules = [getattr(self, name) for name in dir(self) if name.startswith("draw_")]
        for _ in range(steps):
            rule = self.rng.choice(rules + [self.draw_elementwise] * 6)
            result = rule(self.pick())
            if result is not None and math.prod(result.shape) <= MAX_SIZE:
                self.pool.append(result)
        return self

    def pick(self):
        return self.rng.choice(self.pool[-4:] if self.rng.random() < 0.7 else self.pool)

    def shaped(self, shape):
        """A value of this shape, taken or made from the pool if possible."""
        exact = [x for x in self.pool if x.shape == shape]
        if exact and self.rng.random() < 0.9:
            return self.rng.choice(exact[-4:])
        fitting = [x for x in self.pool if x.shape == shape[len(shape) - x.ndim :]]
        data = small_integers(self.rng.randrange(99), *shape, dtype=self.dtype)
        return self.tame(self.rng.choice(fitting) * data) if fitting else data

    def tame(self, x):
        return ops.maximum(ops.minimum(x, 5.0), -5.0)

    def span(self, n):
        start = self.rng.choice([0, 0, 1, n // 2])
        stop = self.rng.choice([n, n, n - 1, n // 2 + 1])
        return range(n)[start:stop][:: self.rng.choice([1, 1, 1, 1, 2, -1])]

    def index(self, n, shape):
        if self.rng.random() < 0.3:
            return np.random.default_rng(self.rng.randrange(99)).integers(-n, n, shape)[()]
        whole = ops.cast(self.shaped(shape) * 3.0, dtype=np.dtype(np.int64))
        return ops.remainder(whole, n)

    def indices(self, x):
        axis = self.rng.randrange(x.ndim)
        sizes = x.shape[axis : axis + self.rng.choice([1, 1, 2])]
        shape = tuple(self.rng.choices(self.extents, k=self.rng.choice([0, 0, 1, 1, 1, 2])))
        if (
            0 in sizes
            or math.prod(indexing.taken_shape(x.shape, [np.empty(shape)], axis)) > MAX_SIZE
        ):
            return None, axis
        return [self.index(n, shape) for n in sizes], axis

    def draw_elementwise(self, x):
        other = self.shaped(x.shape[self.rng.choice([0, 0, 0, 1]) :])
        return self.rng.choice(
            [
                lambda: self.tame(x * other),
                lambda: self.tame(x + other),
                lambda: ops.minimum(x, other),
                lambda: ops.where(ops.less(x, other), -x, other),
                lambda: ops.sign(ops.exp(x) - 2.0),
                lambda: -x,
            ]
        )()

    def draw_transpose(self, x):
        return shaping.transpose(x, self.rng.sample(range(x.ndim), x.ndim))

    def draw_reshape(self, x):
        shapes = [x.shape[::-1], (math.prod(x.shape),), (*x.shape[:2], 1, *x.shape[2:])]
        return shaping.reshape(x, self.rng.choice(shapes)) if x.ndim < 4 else None

    def draw_outer(self, x):
        return self.tame(products.outer(x, self.shaped((self.rng.choice(self.extents),))))

    def draw_broadcast(self, x):
        return shaping.broadcast_to(x, (self.rng.choice(self.extents), *x.shape))

    def draw_window(self, x):
        return slicing.window(x, tuple(map(self.span, x.shape)))

    def draw_embed(self, x):
        windows = tuple(tuple(map(self.span, x.shape)) for _ in range(self.rng.randint(1, 3)))
        pieces = [slicing.window(self.shaped(x.shape), window) for window in windows[::-1]]
        places = tuple(
            tuple(span if self.rng.random() < 0.5 else range(len(span)) for span in window)
            for window in windows[::-1]
        )
        return self.tame(slicing.embed(*pieces, windows=places, shape=x.shape)) if x.ndim else None

    def draw_roll(self, x):
        if not x.ndim:
            return slicing.stack([x, self.shaped(()), x])
        axis = self.rng.randrange(x.ndim)
        n = x.shape[axis]
        cut = self.rng.choice([min(n, 1), n // 2])
        parts = [slicing.along(x, axis, span) for span in (range(cut, n), range(cut))]
        return slicing.concatenate(parts, axis)

    def draw_stack(self, x):
        return slicing.stack([x, self.shaped(x.shape)], self.rng.randint(0, x.ndim))

    def draw_reduction(self, x):
        axes = tuple(axis for axis in range(x.ndim) if self.rng.random() < 0.6)
        if not axes or 0 in x.shape or self.rng.random() < 0.6:
            return self.tame(shaping.total(x, axes))
        return self.rng.choice([reductions.greatest, reductions.least])(x, axes=axes)

    def draw_along_axis(self, x):
        if not x.ndim or 0 in x.shape:
            return None
        axis = self.rng.randrange(x.ndim)
        if self.rng.random() < 0.5:
            return self.tame(reductions.cumsum(x, axis=axis, reverse=self.rng.random() < 0.5))
        place = self.rng.choice([reductions.argmax, reductions.argmin])(x, axis=axis)
        return ops.cast(ops.remainder(place, 5), dtype=self.dtype)

    def draw_matmul(self, x):
        if not x.ndim:
            return None
        n = self.rng.choice(self.extents)
        if x.ndim > 2:
            batch = [self.rng.choice([1, size]) for size in x.shape[:-2]]
            return self.tame(products.matmul(x, self.shaped((*batch, x.shape[-1], n))))
        if x.ndim == 2 and self.rng.random() < 0.4:
            x = shaping.swap_last(x)
        other = self.shaped(self.rng.choice([(x.shape[-1],), (x.shape[-1], n)]))
        return self.tame(products.matmul(x, other))

    def draw_take(self, x):
        indices, axis = self.indices(x) if x.ndim else (None, 0)
        return indices and indexing.take(x, *indices, axis=axis)

    def draw_scatter(self, x):
        indices, axis = self.indices(x) if x.ndim else (None, 0)
        if indices is None:
            return None
        values = self.shaped(indexing.taken_shape(x.shape, indices, axis))
        if self.rng.random() < 0.5:
            return indexing.set_at(x, values, *indices, axis=axis)
        return self.tame(indexing.add_at(x, values, *indices, axis=axis))

    def nested(self, state):
        """New values for `state`, often made by updating it in place."""
        inner = Program(self.rng, self.extents, [*self.pool, *state], self.depth + 1).run(3)
        updated = [inner.draw_scatter(x) if self.rng.random() < 0.4 else None for x in state]
        return [inner.shaped(x.shape) if y is None else y for x, y in zip(state, updated)]

    def draw_cond(self, x):
        if self.depth > 1:
            return None
        state = [x, self.pick()]
        condition = ops.less(self.shaped(()), 0.0)
        branches = (lambda: self.nested(state), lambda: self.nested(state))
        first, second = stage_cond(condition, *branches)
        self.pool.append(second)
        return first

    def draw_loop(self, x):
        if self.depth > 1:
            return None

        def body(i, carry):
            tape, *state = carry
            earlier = tapes.load(tape, ops.maximum(i - 1, 0))
            following = self.nested([*state, earlier])[:-1]
            tape = tapes.store(tape, ops.floor_divide(i, 2), state[0])
            return ops.less(self.shaped(()), 4.0), [tape, *following]

        carry = [Tape(x.shape, x.dtype), x, self.shaped(x.shape), self.pick()]
        count, reverse = np.int64(self.rng.choice([0, 1, 3, 4])), self.rng.random() < 0.3
        trips, (tape, *state) = stage_loop(count, carry, body, reverse=reverse)
        self.pool.extend(state)
        return self.tame(tapes.load(tape, ops.floor_divide(trips, 2)))


def check_random_block(seed):
    rng = random.Random(seed)
    extents, dtype = rng.choice(EXTENTS), rng.choice([np.float64, np.float64, np.float32])
    shapes = [(), *(rng.choices(extents, k=rng.choice([1, 1, 2, 2])) for _ in range(4))]
    args = [small_integers(seed + i, *shape, dtype=dtype) for i, shape in enumerate(shapes)]

    def function(*inputs):
        pool = Program(rng, extents, inputs).run(14).pool
        return [pool[-1], *rng.sample(pool, 3)]

    assert_agrees(function, *args)


@pytest.mark.parametrize("seed", range(40))
def test_random_block(seed):
    check_random_block(seed)


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_random_block_cut_into_tiles(seed, monkeypatch):
    monkeypatch.setattr(tiling, "_MIN_WORK", 10)
    monkeypatch.setattr(tiling, "_MIN_SEED_SIZE", 16)
    check_random_block(seed)


@pytest.mark.parametrize("seed", range(3000, 3020))
def test_random_block_whose_loops_swap_small_arrays(seed, monkeypatch):
    monkeypatch.setattr(swapping, "_SMALLEST", 2)
    check_random_block(seed)


@pytest.mark.parametrize("seed", range(2000, 2010))
def test_random_block_on_each_kind_of_processor(seed, cpu):
    check_random_block(seed)
