"""Random programs give the same values and derivatives uncompiled, compiled and printed.

Each program is a test of its own. pytest-xdist starts the files with the most tests first, and this
one takes the longest.
"""

import functools

import pytest
from jit_helpers import assert_same, printed, runs_compiled, variants
from random_programs import load_program, program_text, random_arguments

import typegrad as tg

PROGRAMS, BATCH, CALLS = 1000, 50, 4
CHAOTIC = 1e4  # With a slope like this, a last digit of one sine decides the result.


@pytest.fixture(scope="module")
def uncompiled(tmp_path_factory):
    """For a seed, the function, and the arguments and result of each call that is not chaotic."""
    directory = tmp_path_factory.mktemp("programs")

    @functools.cache
    def run(seed):
        mode = "forward" if seed % 5 == 0 else "reverse"
        function = tg.value_and_grad(load_program(seed, directory), mode=mode)
        calls = [(args, function(*args)) for args in random_arguments(seed, CALLS)]
        return function, [(args, result) for args, result in calls if not is_chaotic(result)]

    return run


def is_chaotic(result):
    return abs(tg.ravel(result)[0]).max() > CHAOTIC


@pytest.mark.parametrize("seed", range(PROGRAMS))
def test_a_compiled_program_agrees_on_other_paths(seed, uncompiled):
    print(program_text(seed))  # pytest shows it if the test fails.
    function, calls = uncompiled(seed)
    first, *_, last = random_arguments(seed, CALLS)
    compiled, from_source = tg.jit(function, strict=True), printed(tg.source(function, *first))
    for args, expected in calls:
        assert_same(compiled(*args), expected, rtol=1e-7, atol=1e-9)
        # `tree_map` turns the printed code's floats and arrays into values.
        result = tg.tree_map(lambda x: x, from_source(*(x.numpy() for x in args)))
        assert_same(result, expected, rtol=1e-7, atol=1e-9)
    assert variants(compiled) == 1
    assert runs_compiled(compiled, *last)


@pytest.mark.parametrize("first", range(0, PROGRAMS, BATCH))
def test_few_calls_are_left_out_as_chaotic(first, uncompiled):
    compared = sum(len(uncompiled(seed)[1]) for seed in range(first, first + BATCH))
    assert compared > 0.95 * CALLS * BATCH
