"""Run a function uncompiled, as machine code or as printed code, and get an array back."""

import numpy as np
import pytest
from jit_helpers import printed

import typegrad as tg


def _printed(function, *args):
    return printed(tg.source(function, *args))(*(x.numpy()[()] for x in args))


PATHS = {
    "plain": lambda function, *args: np.asarray(function(*args)),
    "jit": lambda function, *args: np.asarray(tg.jit(function, strict=True)(*args)),
    "source": _printed,
}
on_every_path = pytest.mark.parametrize("call", PATHS.values(), ids=PATHS)
