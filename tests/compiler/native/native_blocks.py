"""Stage engine code as a block, and compare its machine code with NumPy's evaluation."""

import numpy as np

import typegrad._control  # noqa: F401 (It defines the primitives `cond` and `loop`.)
from typegrad._compiler.native import compile_block
from typegrad._compiler.native.lowering import lower
from typegrad._compiler.native.scheduling import schedule
from typegrad._compiler.native.statements import walk
from typegrad._core.ir import run_block
from typegrad._core.staging import Stage
from typegrad._core.tracing import spec_of


def staged(function, *args):
    with Stage() as stage:
        outputs = function(*(stage.input(spec_of(arg)) for arg in args))
    return stage.finish(outputs if isinstance(outputs, list | tuple) else [outputs]).block


def compiled(function, *args):
    """The entry to the machine code of a function, for arguments like these."""
    return compile_block(staged(function, *args))


def scheduled(function, *args, kind=object):
    """The statements of one kind that a function is compiled to, nested ones included."""
    statements = walk(schedule(lower(staged(function, *args))))
    return [statement for statement in statements if isinstance(statement, kind)]


def assert_agrees(function, *args, rtol=0.0):
    block = staged(function, *args)
    originals = [np.copy(arg) for arg in args]
    results = compile_block(block)(*args)
    assert isinstance(results, tuple), f"status {results}\n{block}"
    for result, expected in zip(results, run_block(block, args), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        np.testing.assert_allclose(result, expected, rtol=rtol, atol=0, err_msg=str(block))
    for arg, original in zip(args, originals):
        np.testing.assert_array_equal(arg, original)
    return results


def small_integers(seed, *shape, dtype=np.float64):
    """Numbers on which sums and products are exact, in whatever order they are taken."""
    return np.random.default_rng(seed).integers(-3, 4, shape).astype(dtype)[()]
