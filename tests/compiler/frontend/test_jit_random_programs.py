"""Random programs give the same values and derivatives uncompiled, compiled and printed."""

import pytest
from jit_helpers import assert_same, printed, runs_compiled, variants
from random_programs import load_programs, program_text, random_arguments

import typegrad as tg

PROGRAMS, BATCH = 1000, 50
CHAOTIC = 1e4  # With a slope like this, a last digit of one sine decides the result.


@pytest.mark.parametrize("first", range(0, PROGRAMS, BATCH))
def test_compiled_programs_agree_on_other_paths(first, tmp_path):
    compared = 0
    for seed, program in load_programs(range(first, first + BATCH), tmp_path).items():
        function = tg.value_and_grad(program, mode="forward" if seed % 5 == 0 else "reverse")
        compiled = tg.jit(function, strict=True)
        try:
            calls = random_arguments(seed, 4)
            from_source = printed(tg.source(function, *calls[0]))
            for args in calls:
                expected = function(*args)
                if abs(tg.ravel(expected)[0]).max() > CHAOTIC:
                    continue
                compared += 1
                assert_same(compiled(*args), expected, rtol=1e-7, atol=1e-9)
                # `tree_map` turns the printed code's floats and arrays into values.
                result = tg.tree_map(lambda x: x, from_source(*(x.numpy() for x in args)))
                assert_same(result, expected, rtol=1e-7, atol=1e-9)
            assert variants(compiled) == 1
            assert runs_compiled(compiled, *args)
        except Exception as error:
            error.add_note(program_text(seed))
            raise
    assert compared > 0.95 * 4 * BATCH
