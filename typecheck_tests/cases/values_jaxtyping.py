"""jaxtyping checks sizes at run time, and leaves mypy the class inside its annotation."""

from typing import Any, assert_type

import pytest
from beartype import beartype
from jaxtyping import Float, TypeCheckError, jaxtyped

import typegrad as tg
from typegrad import CV, M, Matrix, Scalar


@jaxtyped(typechecker=beartype)
def apply(m: Float[Matrix, "rows columns"], v: Float[CV, "columns"]) -> Float[CV, "rows"]:  # noqa: F722, F821
    assert_type(m, M[Any, Any])
    v @ v  # error: [tg-kind] Both sides are a ColumnVector[Any]
    return m @ v


def total(v: CV[Any]) -> Scalar:
    return apply(M.ones(3, 2), v).sum()


assert tg.grad(total)(CV([1, 2])).numpy().tolist() == [3, 3]
with pytest.raises(TypeCheckError):
    total(CV([1, 2, 3]))
