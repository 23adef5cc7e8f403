"""`map`, `map_rows` and `map_columns`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from typegrad._control.mapping import map_batch
from typegrad._core.staging import invoke
from typegrad._core.tracing import Raw
from typegrad._values import kinds
from typegrad._values.base import Kind, describe, wrap
from typegrad._values.convert import is_number
from typegrad._values.operands import number_raw
from typegrad.errors import KindError


def mapped(what: str, function: Callable[[Any], Any], kind: Kind, elements: Raw) -> Raw:
    """Apply `function` to each of `elements` as a `kind`. It may give no more axes than it gets."""

    def per_element(element: Raw) -> list[Raw]:
        result = invoke(function, wrap(kind, element))
        if is_number(result):
            return [number_raw(result, elements.dtype)]
        if not isinstance(result, kinds.Differentiable) or result.ndim > element.ndim:
            wanted = "a Scalar or a vector" if element.ndim else "a Scalar"
            raise KindError(f"the function of {what} must return {wanted}, not {describe(result)}")
        return [result._raw]

    return map_batch(what, per_element, [elements])[0]
