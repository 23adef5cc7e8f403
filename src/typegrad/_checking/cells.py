"""A notebook's cells as modules, each of which imports what it needs from the earlier ones.

A cell that binds a name anew starts a new variable, which may have a new type. A cell that updates
a name in a loop or branch keeps the earlier variable, and its type.
"""

import ast
import builtins
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Final

from .magics import parse, without_magics

# The prefix under which a cell reads a name before it binds it anew, as in `x = CV(x)`.
EARLIER: Final = "_earlier_"
HEADER_LINES: Final = 2

# A list made in one cell may well be filled in the next, so it needs no annotation.
_SETTINGS: Final = (
    "# mypy: implicit-reexport, allow-untyped-globals, "
    'disable-error-code="top-level-await,await-not-async"'
)
_SILENCED: Final = (
    "  # type: ignore[assignment, attr-defined, import, misc, no-redef, unused-ignore]"
)
_FROM_IPYTHON: Final = {"In", "Out", "display", "get_ipython"}
_DEFINITIONS: Final = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_COMPREHENSIONS: Final = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


@dataclass
class _Names:
    """The global names that a cell binds, and where it reads them before that."""

    bound: set[str] = field(default_factory=set)
    updated: set[str] = field(default_factory=set)
    early_reads: list[ast.Name] = field(default_factory=list)
    star_imports: list[str] = field(default_factory=list)

    def scan(self, statement: ast.stmt) -> None:
        """Take note of one statement at the top of the cell."""
        outright = isinstance(statement, (ast.Assign, ast.AnnAssign, *_DEFINITIONS))
        for use in _uses(statement, frozenset()):
            if isinstance(use, ast.ImportFrom):
                self.star_imports.append(ast.unparse(use))
            elif isinstance(use, ast.Name):
                if use.id not in self.bound:
                    self.early_reads.append(use)
            elif use not in self.bound:
                self.bound.add(use)
                if not outright and any(read.id == use for read in self.early_reads):
                    self.updated.add(use)


def _uses(node: ast.AST, local: frozenset[str]) -> Iterator[ast.Name | ast.ImportFrom | str]:
    """In the order of execution: each read of a global, name bound, and import of `*`."""
    children: list[ast.AST] = list(ast.iter_child_nodes(node))
    bound = None
    match node:
        case ast.Name(id=name) if name not in local:
            yield name if isinstance(node.ctx, ast.Store) else node
        case ast.ImportFrom(names=[ast.alias(name="*")]):
            yield node
            return
        case ast.alias():
            bound = node.asname or node.name.partition(".")[0]
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            children, bound = [*node.decorator_list, node.args], node.name
        case ast.ClassDef():
            children, bound = [*node.decorator_list, *node.bases], node.name
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            yield name
        case ast.AugAssign(target=ast.Name() as target):
            yield target
        case ast.Assign() | ast.AnnAssign() | ast.NamedExpr():
            children.sort(key=lambda child: child is not node.value)
        case ast.For() | ast.AsyncFor():
            children.sort(key=lambda child: child is not node.iter)
        case ast.Lambda():
            local |= {each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg)}
        case _ if isinstance(node, _COMPREHENSIONS):
            yield from _uses(node.generators[0].iter, local)
            targets = (part for each in node.generators for part in ast.walk(each.target))
            local |= {part.id for part in targets if isinstance(part, ast.Name)}
    for child in children:
        yield from _uses(child, local)
    if bound:
        yield bound


def _names_of(source: str) -> _Names:
    names, tree = _Names(), parse(source)
    for statement in tree.body if isinstance(tree, ast.Module) else []:
        names.scan(statement)
    return names


def bound_names(cell: str) -> set[str]:
    """The global names that a cell binds."""
    return _names_of(without_magics(cell)).bound


def as_modules(cells: Mapping[str, str]) -> dict[str, str]:
    """The source of each cell's module, by name. `HEADER_LINES` come before the cell's own."""
    sources = {module: without_magics(cell) for module, cell in cells.items()}
    scanned = {module: _names_of(source) for module, source in sources.items()}
    bound_anywhere = set().union(*(names.bound for names in scanned.values()))
    homes: dict[str, str] = {}
    star_imports: list[str] = []
    modules = {}
    for module, source in sources.items():
        names = scanned[module]
        fresh = names.bound - (names.updated & homes.keys())
        needed = set(re.findall(r"[^\W\d]\w*", source)) - fresh
        renamed = [read for read in names.early_reads if read.id in fresh and read.id in homes]
        # A function may use a name that only a later cell binds. Its type is left open.
        later = bound_anywhere - {read.id for read in names.early_reads} - set(dir(builtins))
        unknown = (needed & (later | _FROM_IPYTHON)) - homes.keys()
        header = [
            "import typing as _typing",
            *(f"from {homes[name]} import {name}" for name in sorted(needed & homes.keys())),
            *sorted({f"from {homes[r.id]} import {r.id} as {EARLIER}{r.id}" for r in renamed}),
            *star_imports,
            *(f"{name}: _typing.Any" for name in sorted(unknown)),
        ]
        lines = [_SETTINGS, "; ".join(header) + _SILENCED, _with_prefix(source, renamed)]
        modules[module] = "\n".join(lines)
        homes |= dict.fromkeys(fresh, module)
        star_imports += names.star_imports
    return modules


def _with_prefix(source: str, reads: list[ast.Name]) -> str:
    if not reads:
        return source
    # Python counts columns in bytes.
    lines = source.encode().split(b"\n")
    for line, column in sorted({(read.lineno - 1, read.col_offset) for read in reads})[::-1]:
        lines[line] = lines[line][:column] + EARLIER.encode() + lines[line][column:]
    return b"\n".join(lines).decode()
