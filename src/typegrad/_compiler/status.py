"""How a run of machine code ends when it has no results."""

from typing import Final

MISMATCH: Final = 1  # An input has another type, shape or layout than the code was built for.
FAILED: Final = 2  # The function raises here; running it uncompiled gives the error.
MISSED: Final = 3  # A traced branch went the other way.
UNSAFE: Final = 4  # A derivative came out NaN, which masks for untouched entries may mend.
