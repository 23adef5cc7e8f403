import ast
import inspect
import sys

import numpy as np
import pytest
import samplers


def test_the_samplers_import_nothing_from_typegrad():
    nodes = list(ast.walk(ast.parse(inspect.getsource(samplers))))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [name.name for node in nodes if isinstance(node, ast.Import) for name in node.names]
    assert {module.partition(".")[0] for module in modules} <= {"numpy", *sys.stdlib_module_names}


@pytest.mark.parametrize("sampler", [samplers.hmc, samplers.mala])
def test_rejections_correct_the_bias_of_a_long_step(sampler):
    # With every proposal accepted, this step would inflate the variance by more than a half.
    chain = sampler(lambda x: -0.5 * x @ x, np.negative, np.zeros(2), draws=6000, step=1.3)
    assert 0.3 < chain.acceptance < 0.9
    np.testing.assert_allclose(chain.draws.var(axis=0), 1, atol=0.12)


@pytest.mark.parametrize("sampler", [samplers.hmc, samplers.mala])
def test_a_start_outside_the_support_is_refused(sampler):
    with pytest.raises(ValueError, match="start where it is finite"):
        sampler(lambda x: -np.inf, np.negative, np.zeros(2), draws=10, step=0.1)
