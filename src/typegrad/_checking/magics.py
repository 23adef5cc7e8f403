"""IPython's additions to Python, rewritten line for line so that a cell parses."""

import ast
import re
import textwrap
import warnings
from typing import Final

_WRAPS_PYTHON: Final = re.compile(r"%%(time|timeit|capture|prun)\b")
_TIMED: Final = re.compile(r"(\s*)%time\s+(.*)")
_ASSIGNED: Final = re.compile(r"(\s*[\w\s,.()\[\]]+=\s*)[%!].*")
_COMMAND: Final = re.compile(r"(\s*)(?:[%!?].*|[\w.*]+\?\??\s*|(?:cd|ls|pwd|pip|conda)\b[^=(]*)")


def parse(source: str) -> ast.Module | SyntaxError:
    """The syntax tree of a source, or what stands in the way."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        return error
    except ValueError as error:  # a null character, or half of a surrogate pair
        return SyntaxError(str(error))


def without_magics(cell: str) -> str:
    """A cell as Python with the same line numbers. A cell in another language is left empty."""
    lines = textwrap.dedent(re.sub(r"\r\n?", "\n", cell)).split("\n")
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines[first].startswith("%%"):
        if not _WRAPS_PYTHON.match(lines[first]):
            return ""
        lines[first] = ""
    # Only lines that Python rejects are touched, which spares strings and the % operator.
    while isinstance(error := parse("\n".join(lines)), SyntaxError):
        index = min(error.lineno or 1, len(lines)) - 1
        if _as_python(lines[index]) == lines[index]:
            break
        continued = index
        while lines[continued].endswith("\\") and continued + 1 < len(lines):
            continued += 1
        lines[index : continued + 1] = [_as_python(lines[index])] + [""] * (continued - index)
    return "\n".join(lines)


def _as_python(line: str) -> str:
    if match := _TIMED.fullmatch(line):
        return match[1] + match[2]
    if match := _ASSIGNED.fullmatch(line):
        return match[1] + "get_ipython()"
    if match := _COMMAND.fullmatch(line):
        return match[1] + "pass"
    return line
