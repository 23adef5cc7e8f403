"""Each optimisation happens where it should, and keeps the results."""

import numpy as np
import pytest
from native_blocks import assert_agrees, compiled, scheduled, small_integers, staged

from typegrad._compiler.native.emission.program import emit_program
from typegrad._compiler.native.lowering import lower
from typegrad._compiler.native.runtime import Module, host
from typegrad._compiler.native.scheduling import schedule
from typegrad._compiler.native.scheduling.memory import plan_memory
from typegrad._compiler.native.statements import Kernel, Product, Repeat, Tiled, walk
from typegrad._core.structured import FOREVER, stage_cond, stage_loop
from typegrad._core.tracing import Tape
from typegrad._ops import elementwise as ops
from typegrad._ops import indexing, reductions, shaping, slicing, tapes
from typegrad._ops.products import matmul


def workspace(function, *args):
    return plan_memory(schedule(lower(staged(function, *args)))).size


def module_text(function, *args):
    block, module = staged(function, *args), Module()
    emit_program(module, schedule(lower(block)), len(block.inputs) + len(block.outputs))
    return str(module)


def test_views_copy_nothing():
    def function(x):
        turned = shaping.swap_last(shaping.reshape(x, (20, 30)))
        return shaping.total(
            shaping.broadcast_to(slicing.along(turned, 0, range(1, 30, 2)), (3, 15, 20))
        )

    x = small_integers(0, 600)
    assert_agrees(function, x)
    assert len([k for k in scheduled(function, x, kind=Kernel) if k.stores[0].size > 1]) == 1


def test_siblings_and_their_producer_share_one_loop():
    def function(x):
        shared = ops.exp(x)
        return [shared * x, shaping.total(shared), reductions.greatest(shared + x, axes=(0,))]

    x = small_integers(0, 100)
    assert_agrees(function, x, rtol=1e-13)
    (kernel,) = [k for k in scheduled(function, x, kind=Kernel) if k.stores[0].size > 1]
    assert len(kernel.internal) == 1


@pytest.mark.skipif(not host().has_masked_loads, reason="needs masked loads")
def test_a_stencil_needs_no_temporary():
    n = 1000 if host().has_avx512 else 10_000

    def function(x):
        left, right = (range(0, n - 1),), (range(1, n),)
        step = slicing.window(x, right) - slicing.window(x, left)
        return slicing.embed(step, -step, windows=(left, right), shape=x.shape)

    assert_agrees(function, small_integers(0, n))
    assert workspace(function, small_integers(0, n)) == 0


def test_a_tall_matrix_is_read_in_one_pass_with_the_same_result_each_time():
    def gradient(x, w):
        return matmul(ops.exp(matmul(x, w) * 0.01), x)

    x, w = np.random.default_rng(0).random((20_001, 20)), np.linspace(0, 1, 20)
    (first,) = assert_agrees(gradient, x, w, rtol=1e-12)
    assert len(scheduled(gradient, x, w, kind=Tiled)) == 1
    entry = compiled(gradient, x, w)
    assert all((entry(x, w)[0] == first).all() for _ in range(20))


def test_arrays_between_tiled_statements_shrink_to_a_tile():
    def softmax(x):
        weights = ops.exp(x - shaping.reshape(reductions.greatest(x, axes=(1,)), (rows, 1)))
        return weights / shaping.reshape(shaping.total(weights, [1]), (rows, 1))

    rows = 50_000
    x = small_integers(0, rows, 10)
    assert_agrees(softmax, x, rtol=1e-13)
    assert workspace(softmax, x) < x.nbytes // 16 * host().threads


def test_temporaries_are_reused():
    def function(x):
        for _ in range(30):
            x = reductions.cumsum(x * 0.5, axis=0, reverse=False)
        return x

    x = small_integers(0, 1000)
    assert_agrees(function, x, rtol=1e-9)
    assert workspace(function, x) <= 3 * x.nbytes


def test_a_long_program_on_tiny_arrays_calls_its_kernels():
    def chain(count):
        def function(a, x):
            for _ in range(count):
                x = ops.remainder(matmul(a, x), 7.0)
            return x

        return function

    a, x = small_integers(0, 4, 4), small_integers(1, 4, 4)
    assert_agrees(chain(100), a, x)
    short, long = (module_text(chain(count), a, x).count("\n") for count in (100, 200))
    assert long - short < 100 * 20  # Written out, each product takes hundreds of lines.


def test_tiny_arrays_in_a_loop_need_no_memory():
    def function(x, a):
        return stage_loop(np.int64(5), [x], lambda i, c: (True, [matmul(a, c[0]) - c[0]]))[1]

    args = small_integers(0, 3), small_integers(1, 3, 3)
    assert_agrees(function, *args)
    assert workspace(function, *args) == 0


def test_element_writes_stay_in_place_through_branches_and_inner_loops():
    def inner(j, carry):
        (x,) = carry
        old = indexing.take(x, j, axis=0)
        bump = lambda: [indexing.add_at(x, old, j + 1, axis=0)]  # noqa: E731
        return True, stage_cond(ops.less(old, 2.0), bump, lambda: [x])

    def outer(i, carry):
        return True, stage_loop(i, [indexing.set_at(carry[0], np.float64(1), i, axis=0)], inner)[1]

    def function(x):
        return stage_loop(np.int64(6), [x], outer)[1]

    x = small_integers(0, 500)
    assert_agrees(function, x)
    body = scheduled(function, x, kind=Repeat)[0].body
    assert {s.stores[0].size for s in walk(body) if isinstance(s, Kernel)} == {1}


def test_a_value_read_before_an_update_in_place_keeps_its_old_contents():
    def function(x, i):
        own = reductions.cumsum(x, axis=0, reverse=False)
        row = indexing.take(own, i, axis=0)
        return [indexing.set_at(own, row * 2.0, i, axis=0), row + 1.0]

    assert_agrees(function, small_integers(0, 6, 20), np.int64(2))


def test_carried_arrays_may_swap_and_shift():
    def body(i, carry):
        a, b, c = carry
        return True, [b, a, slicing.along(c, 0, range(20)[::-1]) + a]

    args = [small_integers(seed, 20) for seed in range(3)]
    assert_agrees(lambda *carry: stage_loop(np.int64(3), carry, body)[1], *args)


def test_a_tape_grows_without_a_bound_and_reads_zero_where_unwritten():
    def body(i, carry):
        tape, x = carry
        return ops.less(i, 3000), [tapes.store(tape, 2 * i, x, fresh=True), x + 1.0]

    def function(x):
        _, (tape, _) = stage_loop(np.int64(FOREVER), [Tape(x.shape, x.dtype), x], body)
        return [
            tapes.tape_length(tape),
            *(tapes.load(tape, np.int64(i)) for i in (-1, 0, 7, 6000, 9999)),
        ]

    assert_agrees(function, small_integers(0, 9))


@pytest.mark.parametrize(("piece", "size", "times"), [("kernel", 50, 40), ("task", 100_000, 12)])
def test_equal_pieces_of_code_are_compiled_once(piece, size, times):
    if piece == "task" and host().threads == 1:
        pytest.skip("one thread has no tasks")

    def repeated(times):
        def function(x):
            for _ in range(times):
                x = x / shaping.total(ops.exp(x))
            return x

        return module_text(function, np.ones(size)).count(f"define internal i32 @{piece}")

    assert repeated(times) == repeated(4) > 0


def test_code_does_not_grow_with_sizes():
    def length(n):
        return module_text(lambda x: shaping.total(ops.exp(x), [0]), np.empty((n, 24))).count("\n")

    assert length(1 << 20) == length(1 << 16)


def test_a_long_straight_line_compiles():
    def function(x):
        for step in range(3000):
            x = ops.minimum(x + 1.0, float(step % 7))
        return x

    assert_agrees(function, np.float64(0))
    assert_agrees(function, small_integers(0, 20))


@pytest.mark.parametrize("columns", [1, 3, 7])
def test_one_element_from_each_short_row_needs_no_indexed_access(columns):
    def function(x, labels):
        place = np.arange(50), labels
        picked = indexing.take(x, *place, axis=0)
        updates = [f(x, picked + 1.0, *place, axis=0) for f in (indexing.set_at, indexing.add_at)]
        return [picked, *updates]

    x, labels = small_integers(0, 50, columns), np.arange(50) * 5 % columns - 1
    x[::7, 0], x[1::7, -1] = np.nan, -np.inf
    assert_agrees(function, x, labels)
    stores = [store for k in scheduled(function, x, labels, kind=Kernel) for store in k.stores]
    assert all(access.shift is None for s in stores for access in (s.target, *s.loads))


@pytest.mark.parametrize("arrange", [np.sort, np.asarray])
def test_scattered_sums_keep_every_term(arrange):
    groups = arrange(np.random.default_rng(0).integers(7, size=60_001))
    terms = small_integers(0, 60_001)
    assert_agrees(lambda t, g: indexing.add_at(np.ones(7), t, g, axis=0), terms, groups)


def test_threads_in_different_products_of_a_tile_keep_their_scratch_memory_apart():
    def function(x, a, b):
        narrow = matmul(x * 2.0, shaping.swap_last(a))
        return shaping.total(matmul(narrow * 2.0, b), [0])

    args = small_integers(0, 40_000, 30), small_integers(1, 12, 30), small_integers(2, 12, 5)
    (expected,) = assert_agrees(function, *args)
    entry = compiled(function, *args)
    assert all((entry(*args)[0] == expected).all() for _ in range(30))


@pytest.mark.parametrize("size", [3, 30])
def test_a_moving_slice_is_read_and_written_in_place(size):
    def body(i, carry):
        run = ops.add(i, np.arange(size))
        return True, [
            indexing.add_at(carry[0], indexing.take(carry[0], run, axis=1), run + 1, axis=1)
        ]

    assert_agrees(lambda x: stage_loop(np.int64(4), [x], body)[1], small_integers(0, 9, 40))


def test_a_constant_with_even_diagonals_takes_little_memory():
    band = np.eye(70, 90, 2) - 3 * np.tri(70, 90, -1)

    def function(x):
        return [band * x, matmul(band, shaping.swap_last(x))]

    assert_agrees(function, small_integers(0, 70, 90))
    kernels = scheduled(function, small_integers(0, 70, 90))
    assert max(b.size for k in kernels for b in k.buffers if b.data is not None) == 70 + 90 - 1


def smoothed(i, carry):
    (x,) = carry
    return True, [slicing.along(x, 0, range(x.shape[0])[::-1]) - x * 2.0]


@pytest.mark.parametrize("trips", [0, 1, 2, 5])
@pytest.mark.parametrize("size", [200, 100_000])
def test_a_state_that_cannot_be_updated_in_place_is_swapped_and_not_copied(size, trips):
    def function(x, count):
        return stage_loop(count, [x], smoothed)[1]

    args = small_integers(0, size), np.int64(trips)
    assert_agrees(function, *args)
    (repeat,) = scheduled(function, *args, kind=Repeat)
    assert len(repeat.swaps) == 1
    assert sum(buffer.size == size for s in repeat.body for buffer in s.writes) == 1


def test_swaps_nest_and_leave_other_temporaries_alone():
    def outer(i, carry):
        x, y = carry
        early = reductions.cumsum(y, axis=0, reverse=False)
        (x,) = stage_loop(i, [x + early], smoothed)[1]
        return True, [*smoothed(i, [x])[1], *smoothed(i, [y])[1]]

    def function(x, y):
        return [end + 1.0 for end in stage_loop(np.int64(5), [x, y], outer)[1]]

    args = small_integers(0, 200), small_integers(1, 200)
    assert_agrees(function, *args)
    assert all(repeat.swaps for repeat in scheduled(function, *args, kind=Repeat))


def test_a_loop_multiplies_by_a_matrix_that_was_turned_before_it():
    def function(x, w):
        turned = shaping.swap_last(w)
        return stage_loop(np.int64(3), [x], lambda i, c: (True, [matmul(c[0], turned)]))[1]

    args = small_integers(0, 8, 40), small_integers(1, 40, 40)
    assert_agrees(function, *args)
    (product,) = scheduled(function, *args, kind=Product)
    assert product.operands[1].position.strides[-2] == 1


def test_a_chain_of_gathers_is_cut_into_pairs():
    def function(links):
        places = links
        for _ in range(6):
            places = indexing.take(links, places, axis=0)
        return places

    links = np.random.default_rng(0).permutation(100)
    assert_agrees(function, links)
    assert len(scheduled(function, links, kind=Kernel)) == 3


def test_an_array_is_checked_for_nan_in_the_order_of_its_memory():
    def function(x):
        return ops.expect_number(shaping.swap_last(x))

    (check, *_) = lower(staged(function, small_integers(0, 1000, 3)))
    assert check.target.position.strides == check.loads[0].position.strides
