import pytest

import typegrad as tg


@pytest.fixture(params=["forward", "reverse"])
def mode(request):
    return request.param


def _under_vmap(function):
    def call(*args):
        # Multiplying by a batch of ones makes every argument a batch, and changes no entry.
        batch = tg.vmap(lambda one: function(*tg.tree_map(lambda x: x * one, args)))(tg.CV([1, 1]))
        return tg.tree_map(lambda y: y[1].T if y.ndim == 2 else y[1], batch)

    return call


WAYS = {
    "plain": lambda function: function,
    "vmap": _under_vmap,
    "jit": lambda function: tg.jit(function, strict=True),
}


@pytest.fixture(params=WAYS)
def run(request):
    """Calls a function in one of the ways that must all give the same."""
    return lambda function, *args: WAYS[request.param](function)(*args)


@pytest.fixture(params=["plain", "jit"])
def compiled_or_not(request):
    return WAYS[request.param]
