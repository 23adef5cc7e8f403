"""Generated matrix products against NumPy's, for many shapes and layouts."""

import numpy as np
import pytest

from typegrad._compiler.native.runtime import Batch, Module, Product, matmul
from typegrad._compiler.native.runtime.algebra.plans import plan

LAYOUTS = ["rows", "columns", "spaced", "reversed"]


def laid_out(rng, shape, layout, dtype):
    """Random memory, and a view of it that has the given shape."""
    *batch, rows, columns = shape
    if layout == "columns":
        memory = rng.standard_normal((*batch, columns, rows)).astype(dtype)
        return memory, memory.swapaxes(-1, -2)
    if layout == "spaced":
        memory = rng.standard_normal((*batch, rows + 1, 2 * columns + 3)).astype(dtype)
        return memory, memory[..., 1:, 3::2]
    memory = rng.standard_normal(shape).astype(dtype)
    return memory, memory[..., ::-1, :] if layout == "reversed" else memory


@pytest.fixture
def check(build):
    def check(m, n, k, layouts, adds, dtype=np.float64, batches=((), ()), serial=False):
        """`layouts` are those of a, b and c."""
        rng, batch = np.random.default_rng(m + n + k), np.broadcast_shapes(*batches)
        shapes = (*batches[0], m, k), (*batches[1], k, n), (*batch, m, n)
        pairs = [laid_out(rng, shape, layout, dtype) for shape, layout in zip(shapes, layouts)]
        memories = [memory for memory, _ in pairs]
        views = [np.broadcast_to(view, batch + view.shape[-2:]) for _, view in pairs]
        a, b, c = [tuple(s // view.itemsize for s in view.strides) for view in views]
        axes = tuple(map(Batch, batch, a, b, c))
        matrices = a[-2:], b[-2:], c[-2:]
        module = Module()
        routine = matmul(module, Product(np.dtype(dtype), m, n, k, *matrices, adds, axes, serial))
        starts = [view.ctypes.data - memory.ctypes.data for memory, view in pairs]

        def emit(f, run, workspace, *arrays):
            pointers = [array.offset(start) for array, start in zip(arrays, starts)]
            f.call("void", routine.name, *pointers, workspace)

        entry = build(emit, memories, module=module, workspace=routine.scratch)
        expected = views[0].astype(float) @ views[1] + (views[2] if adds else 0)
        before = memories[2].copy()
        assert entry(*memories) == ()
        tolerance = 10 * np.finfo(dtype).eps * (k + 1) ** 0.75
        np.testing.assert_allclose(views[2], expected, rtol=tolerance, atol=tolerance)
        assert np.count_nonzero(memories[2] != before) <= expected.size

    return check


@pytest.mark.parametrize("seed", range(40))
def test_random_shapes_and_layouts(check, cpu, seed):
    rng = np.random.default_rng(seed)
    m, n, k = (int(rng.choice([1, 2, 3, 5, 8, 17, 36, 64, 131, 300])) for _ in range(3))
    layouts = [*rng.choice(LAYOUTS, 3, p=[0.45, 0.35, 0.1, 0.1])]
    adds, dtype = bool(rng.integers(2)), [np.float64, np.float32][seed % 2]
    batches = [((), ()), ((), ()), ((3,), (3,)), ((2, 1), (1, 3))][seed // 2 % 4]
    check(m, n, k, layouts, adds, dtype, batches, serial=seed % 5 == 0)


@pytest.mark.parametrize("layouts", [("rows", "rows"), ("columns", "rows"), ("rows", "columns")])
@pytest.mark.parametrize(
    "shape", [(7, 9, 30_001), (1, 1, 300_000), (9001, 1, 50), (1, 700, 900), (530, 410, 620)]
)
def test_large_products(check, cpu, shape, layouts):
    check(*shape, (*layouts, "rows"), adds=True)


@pytest.mark.parametrize("shape", [(0, 3, 4), (3, 0, 4), (2, 2, 0), (20, 20, 0)])
@pytest.mark.parametrize("adds", [False, True])
def test_empty_axes(check, shape, adds):
    check(*shape, ("rows", "rows", "rows"), adds)


@pytest.mark.parametrize("size", [3, 9])
def test_many_small_products(check, size):
    check(size, size, size, ("rows", "columns", "rows"), adds=False, batches=((5000,), (5000,)))


def test_threads_share_a_deep_product_by_its_depth():
    def splits(k):
        return plan(Product(np.dtype(np.float32), 64, 36, k, (k, 1), (36, 1), (36, 1))).splits

    assert (splits(200), splits(800)) == (1, 2)
