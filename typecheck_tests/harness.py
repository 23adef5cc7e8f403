"""Runs real type checkers on source text, and reads the expectations written in a case file."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import types
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

CASES = sorted((Path(__file__).parent / "cases").glob("*.py"))
CONFIG = "[mypy]\nstrict = True\nplugins = typegrad_mypy\n"

_MESSAGE = re.compile(r"(.+?):(\d+): (error|note): (.*?)(?:  \[([\w-]+)\])?")
_EXPECTED = re.compile(r"# error: \[([\w-]+)\] ?(.*)")


@dataclass(frozen=True)
class Message:
    file: str
    line: int
    severity: str
    text: str
    code: str | None


def parse_messages(output):
    matches = filter(None, map(_MESSAGE.fullmatch, output.splitlines()))
    return [Message(match[1], int(match[2]), *match.group(3, 4, 5)) for match in matches]


class Mypy:
    """mypy --strict with the plugin, in a directory of its own whose cache all runs share.

    Filling the cache takes far longer than any check, and a run with other options replaces it.
    """

    def __init__(self, directory):
        self.directory = directory
        self.write({"mypy.ini": CONFIG})

    def write(self, files):
        for name, source in files.items():
            path = self.directory / name
            # mypy takes a file of the same size and second for unchanged.
            later = path.stat().st_mtime + 2 if path.exists() else None
            path.write_text(source, encoding="utf-8")
            if later is not None:
                os.utime(path, (later, later))

    def run(self, module, *arguments):
        command = [sys.executable, "-m", module, *arguments]
        return subprocess.run(command, cwd=self.directory, capture_output=True, text=True)

    def command(self, *paths):
        """Run `typegrad check --strict` as someone would who has no configuration file."""
        return self.run("typegrad", "check", "--config-file=", "--strict", *paths)

    def check(self, files):
        """Write `files`, a dict of names and sources, and return mypy's messages on them."""
        self.write(files)
        result = self.run("mypy", "--show-traceback", *files)
        assert result.returncode in (0, 1) and not result.stderr, result.stdout + result.stderr
        return parse_messages(result.stdout)


def expected_errors(source):
    """The code and fragment of text in each `# error: [code] fragment`, by line."""
    lines = enumerate(source.splitlines(), start=1)
    return {number: match.groups() for number, line in lines if (match := _EXPECTED.search(line))}


def mismatches(source, messages):
    """Each way in which mypy's errors differ from the ones that the source expects."""
    expected = expected_errors(source)
    found = []
    for message in messages:
        if message.severity != "error":
            continue
        code, fragment = expected.pop(message.line, (None, None))
        if fragment is None or code != message.code or fragment not in message.text:
            found.append(f"line {message.line}: unexpected [{message.code}] {message.text}")
    return found + [f"line {line}: missing {error}" for line, error in expected.items()]


class _DropMistakes(ast.NodeTransformer):
    """Replaces the innermost statement around each of some lines by `pass`."""

    def __init__(self, lines):
        self.lines = set(lines)

    def visit(self, node):
        self.generic_visit(node)
        if not isinstance(node, ast.stmt):
            return node
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        inside = self.lines.intersection(range(first, node.end_lineno + 1))
        self.lines -= inside
        return ast.copy_location(ast.Pass(), node) if inside else node


def run_without_mistakes(source, filename):
    """Run a source as a module, leaving out the statements marked as errors."""
    tree = _DropMistakes(expected_errors(source)).visit(ast.parse(source))
    module = types.ModuleType(f"case_{Path(filename).stem}")
    sys.modules[module.__name__] = module
    exec(compile(tree, filename, "exec"), vars(module))
    return module


def pyright(paths):
    """pyright's errors on some files. Skips the test where pyright cannot run as installed."""
    package, node = find_spec("pyright"), shutil.which("node")
    script = package and Path(package.origin).parent / "dist" / "index.js"
    if not (node and script and script.exists()):
        pytest.skip("needs the pyright package, and node on the PATH")
    command = [node, script, "--outputjson", "--pythonpath", sys.executable, *paths]
    report = json.loads(subprocess.run(command, capture_output=True, text=True).stdout)
    return [
        Message(
            Path(entry["file"]).name,
            entry["range"]["start"]["line"] + 1,
            entry["severity"],
            entry["message"],
            entry.get("rule"),
        )
        for entry in report["generalDiagnostics"]
        if entry["severity"] == "error"
    ]
