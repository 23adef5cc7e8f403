"""Break lines that are too long."""

from __future__ import annotations

import itertools

_WIDTH = 100


def wrapped(line: str) -> str:
    """Put the items of the line's last bracket on lines of their own, if it is too long."""
    if len(line) <= _WIDTH or line[-1] not in ")]}" or "'" in line or '"' in line or "\n" in line:
        return line
    depth, cuts = 0, [len(line) - 1]
    for at in reversed(range(len(line))):
        depth += (line[at] in ")]}") - (line[at] in "([{")
        if depth == 0 or (depth == 1 and line[at] == ","):
            cuts.insert(0, at)
        if depth == 0:
            break
    indent = line[: len(line) - len(line.lstrip())]
    items = [line[start + 1 : end].strip() for start, end in itertools.pairwise(cuts)]
    # A trailing comma would turn a single item in parentheses into a tuple.
    comma = "," if len(items) > 1 else ""
    inner = [wrapped(f"{indent}    {item}") + comma for item in items if item]
    return "\n".join([line[: cuts[0] + 1], *inner, indent + line[-1]])
