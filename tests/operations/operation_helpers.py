"""Small functions that several tests of operations use."""

import numpy as np

from typegrad import CV, M, Scalar, Tensor, derive


def nth(order, function, mode):
    for _ in range(order):
        function = derive(function, mode=mode)
    return function


def typed(x):
    return (Scalar, CV, M, Tensor)[min(np.ndim(x), 3)](x)


def as_tuple(result):
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)
