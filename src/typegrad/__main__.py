"""The `typegrad` command."""

import argparse
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from ._checking import NEEDS_MYPY


def main(arguments: Sequence[str] | None = None) -> int:
    """Run `typegrad check`, and return mypy's exit status."""
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="typegrad",
        usage="typegrad check [mypy's flags] PATH...",
        description="Run mypy with typegrad's plugin on files, directories and notebooks.",
    )
    parser.add_argument("command", choices=["check"], help="all that follows it goes to mypy")
    parser.parse_args(arguments[:1])
    if find_spec("mypy") is None:
        parser.exit(2, f"typegrad: {NEEDS_MYPY}\n")

    from ._checking.command import check

    return check(arguments[1:])


if __name__ == "__main__":
    sys.exit(main())
