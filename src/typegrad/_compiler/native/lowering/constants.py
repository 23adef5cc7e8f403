"""Constant arrays, which take little or no memory if they have a pattern."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from typegrad._compiler.native.expressions import (
    Buffer,
    Constant,
    Lazy,
    Load,
    Position,
    filled,
    whole,
)
from typegrad._core.tracing import INT

_LARGEST_POSITION = 1 << 40  # Strides are added and multiplied without a thought of overflow.
_LARGE_SIDE = 64


def constant_array(data: NDArray[Any]) -> Lazy:
    """The patterns are one number, evenly spaced integers, and one number on each diagonal."""
    if data.size == 0:
        return filled(data.shape, 0, data.dtype)
    data = np.ascontiguousarray(data)
    bits = data.view(f"u{data.itemsize}")  # Bits tell -0.0 from 0.0, and make NaN equal itself.
    if (bits == bits.flat[0]).all():
        return Lazy(data.shape, Constant(data.flat[0], data.dtype))
    if _is_evenly_spaced(data):
        return Lazy(data.shape, Position(int(data[0]), (int(data[1] - data[0]),)))
    if data.ndim == 2 and min(data.shape) >= _LARGE_SIDE and (bits[1:, 1:] == bits[:-1, :-1]).all():
        diagonals = _buffer(np.concatenate([data[:0:-1, 0], data[0]]))
        return Lazy(data.shape, Load(diagonals, Position(data.shape[0] - 1, (-1, 1))))
    return whole(_buffer(data), data.shape)


def _is_evenly_spaced(data: NDArray[Any]) -> bool:
    if data.dtype != INT or data.ndim != 1:
        return False
    is_moderate = data.min() > -_LARGEST_POSITION and data.max() < _LARGEST_POSITION
    return bool(is_moderate and not np.diff(data, 2).any())


def _buffer(data: NDArray[Any]) -> Buffer:
    return Buffer(data.size, data.dtype, data=data.reshape(-1))
