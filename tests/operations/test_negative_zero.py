"""The slopes at -0.0 that docs/numerics.md states."""

import math

import pytest
from every_path import on_every_path

import typegrad as tg
from typegrad import CV


@on_every_path
@pytest.mark.parametrize("function", [tg.sqrt, tg.log, tg.log2, tg.log10, tg.special.logit])
def test_a_slope_keeps_the_sign_of_zero(function, call, mode):
    zeros = CV([0.0, -0.0])
    slopes = call(tg.grad(lambda x: function(x).sum(), mode=mode), zeros)
    assert slopes.tolist() == [math.inf, -math.inf]
