"""Notebook files as modules that mypy can check, and its messages in terms of their cells."""

import io
import json
import re
from pathlib import Path
from typing import Final, TextIO, cast

from ..errors import UsageError
from .cells import EARLIER, HEADER_LINES, as_modules

# A cell's module with a line number, at the start of one of mypy's messages.
_PLACE: Final = re.compile(r"^.*?(?P<module>\w+_cell\d+)\.py(?::(?P<line>\d+))?(?=:)", re.MULTILINE)
_MODULE: Final = re.compile(r"\w+_cell\d+(?=\.py)")


def read_cells(path: str) -> dict[int, str]:
    """The source of each code cell, by its position among all cells, counted from 1."""
    try:
        cells = json.loads(Path(path).read_bytes())["cells"]
        return {
            number: "".join(cell["source"])
            for number, cell in enumerate(cells, start=1)
            if cell["cell_type"] == "code"
        }
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise UsageError(f"{path} is no notebook: it is not valid JSON ({error})") from None
    except (KeyError, TypeError):
        raise UsageError(
            f"{path} is no notebook in format 4: it needs a list of cells, each with a cell_type "
            "and a source; open and save it in Jupyter"
        ) from None


class Notebooks:
    """Some notebooks, written to a scratch directory as one module per cell."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._places: dict[str, tuple[str, int]] = {}
        self.directories: list[str] = []

    def add(self, path: str) -> list[str]:
        """Write out a notebook's cells, and return the paths of their modules."""
        cells = read_cells(path) or {1: ""}
        stem = re.sub(r"\W|^(?=\d)", "_", Path(path).stem, flags=re.ASCII)
        while any(module.startswith(f"{stem}_cell") for module in self._places):
            stem += "_"
        modules = as_modules({f"{stem}_cell{number}": source for number, source in cells.items()})
        self._places |= {module: (path, number) for module, number in zip(modules, cells)}
        # A notebook imports from its own directory.
        self.directories.append(str(Path(path).resolve().parent))
        files = [self._scratch / f"{module}.py" for module in modules]
        for file, source in zip(files, modules.values()):
            file.write_text(source, encoding="utf-8", errors="backslashreplace")
        return list(map(str, files))

    def origin(self, text: str) -> str:
        """The file that a path or message of mypy's is about: for a cell, its notebook."""
        file = re.split(r":(?![\\/])", text, maxsplit=1)[0]
        return self._places.get(Path(file).stem, (file,))[0]

    def relabel(self, text: str) -> str:
        """mypy's output with notebooks, cells and their own lines in place of the modules."""
        if text.startswith("{") and (found := _MODULE.search(text)) and found[0] in self._places:
            message = json.loads(text)
            message["file"], message["cell"] = self._places[found[0]]
            for key in {"line", "end_line"} & message.keys():
                message[key] = message[key] and _own_line(message[key])
            text = json.dumps(message) + "\n"
        else:
            text = _PLACE.sub(self._place, text)
        return text.replace(EARLIER, "")

    def _place(self, match: re.Match[str]) -> str:
        if match["module"] not in self._places:
            return match[0]
        path, cell = self._places[match["module"]]
        line = f":{_own_line(int(match['line']))}" if match["line"] else ""
        return f"{path}:cell {cell}{line}"

    def relabelling(self, stream: TextIO) -> TextIO:
        """A stream that passes what mypy writes through `relabel`."""
        return cast(TextIO, _Relabelling(self, stream)) if self._places else stream


def _own_line(line: int) -> int:
    return max(line - HEADER_LINES, 1)


class _Relabelling(io.TextIOBase):
    def __init__(self, notebooks: Notebooks, stream: TextIO) -> None:
        self._notebooks = notebooks
        self._stream = stream

    def write(self, text: str) -> int:
        self._stream.write(self._notebooks.relabel(text))
        return len(text)
