"""The plugin's error codes, for `# type: ignore[...]` and `disable_error_code`."""

from typing import Final

from mypy.errorcodes import ErrorCode

DIMENSION: Final = ErrorCode("tg-dimension", "Check that dimensions fit together", "typegrad")
KIND: Final = ErrorCode("tg-kind", "Check that kinds of values fit together", "typegrad")
AXIS: Final = ErrorCode("tg-axis", "Check that the axes asked for exist", "typegrad")
FOREIGN: Final = ErrorCode("tg-foreign", "Check that values stay out of math and NumPy", "typegrad")
INPUT: Final = ErrorCode("tg-input", "Check that a transform can take its inputs", "typegrad")
OUTPUT: Final = ErrorCode("tg-output", "Check what a transformed function returns", "typegrad")
WRT: Final = ErrorCode("tg-wrt", "Check that wrt names a parameter or field", "typegrad")
UNKNOWN: Final = ErrorCode("tg-unknown", "Report types that cannot be worked out", "typegrad")
