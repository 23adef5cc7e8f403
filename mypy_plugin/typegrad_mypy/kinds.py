"""The full names of typegrad's classes of values."""

from typing import Final

MODULE: Final = "typegrad._values.kinds"

DIFFERENTIABLE: Final = f"{MODULE}.Differentiable"
SCALAR: Final = f"{MODULE}.Scalar"
COLUMN: Final = f"{MODULE}.ColumnVector"
ROW: Final = f"{MODULE}.RowVector"
MATRIX: Final = f"{MODULE}.Matrix"
TENSOR: Final = f"{MODULE}.Tensor"
INDEX: Final = f"{MODULE}.Index"
MASK: Final = f"{MODULE}.Mask"
CONDITION: Final = f"{MODULE}.Condition"
AT: Final = f"{MODULE}.At"
UPDATE: Final = f"{MODULE}.Update"
