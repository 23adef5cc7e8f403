"""Finds the syntax tree of a code object, and makes sure that it is the code that runs.

Source text can lie: the file may have been edited since it was imported, and a line may hold
several lambdas. So each candidate is compiled again and its instructions are compared.
"""

import __future__

import ast
import copy
import dis
import linecache
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import Any

Definition = ast.FunctionDef | ast.Lambda

# These depend on the module around a function, or on rewritten asserts inside it.
_INCIDENTAL = ("PUSH_NULL", "PRECALL", "EXTENDED_ARG", "NOP", "NOT_TAKEN", "RESUME", "MAKE_CELL")
_SPELLINGS = {"LOAD_METHOD": "LOAD_ATTR", "LOAD_FAST_CHECK": "LOAD_FAST"}


def definition_of(code: CodeType, namespace: dict[str, Any]) -> Definition | None:
    """The `def` or `lambda` that `code` was compiled from, or None if its text is not at hand."""
    found = _find(code, _text_of(code.co_filename, namespace))
    if found is None:
        linecache.checkcache(code.co_filename)
        found = _find(code, _text_of(code.co_filename, namespace))
    return found


def nested_code(parent: CodeType, node: Definition) -> CodeType:
    """The code object that `parent` holds for a definition inside it."""
    return next(code for code in all_code(parent) if code is not parent and _belongs(code, node))


def postpones_annotations(code: CodeType) -> int:
    """The compiler flag of `from __future__ import annotations`, or 0."""
    return code.co_flags & __future__.annotations.compiler_flag


def _text_of(filename: str, namespace: dict[str, Any]) -> str:
    if filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        return sys.orig_argv[sys.orig_argv.index("-c") + 1]
    return "".join(linecache.getlines(filename, namespace))


@lru_cache(maxsize=32)
def _parse(text: str) -> list[ast.stmt]:
    try:
        return ast.parse(text).body
    except (SyntaxError, ValueError):
        return []


@lru_cache(maxsize=1024)
def _find(code: CodeType, text: str) -> Definition | None:
    for statement in _parse(text):
        if not _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            continue
        for node, owner in _definitions(statement, owner=""):
            if _belongs(code, node) and _compiles_to(code, node, statement):
                return _with_private_names(node, owner)
    return None


def _first_line(node: ast.stmt | ast.expr) -> int:
    decorators: list[ast.expr] = getattr(node, "decorator_list", [])
    return decorators[0].lineno if decorators else node.lineno


def _definitions(node: ast.AST, owner: str) -> Iterator[tuple[Definition, str]]:
    """Every definition in `node`, innermost first, with the name of the class around it."""
    for child in ast.iter_child_nodes(node):
        yield from _definitions(child, node.name if isinstance(node, ast.ClassDef) else owner)
    if isinstance(node, Definition):
        yield node, owner


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)


def _belongs(code: CodeType, node: Definition) -> bool:
    """Whether `code` has the name and the place of `node`."""
    if code.co_firstlineno != _first_line(node):
        return False
    if isinstance(node, ast.FunctionDef):
        return code.co_name == node.name
    if code.co_name != "<lambda>":
        return False
    # Instructions that only start or end the function have an empty span or that of the whole.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno, body.end_col_offset)
    whole = ((node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset))
    spans = {
        ((line, column), (end_line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_line and column is not None and end_column
    } - {whole}
    inner = [lambda_ for lambda_ in ast.walk(body) if isinstance(lambda_, ast.Lambda)]
    inside = bool(spans) and all(start <= first and last <= end for first, last in spans)
    return inside and not any(_belongs(code, lambda_) for lambda_ in inner)


def _compiles_to(code: CodeType, node: Definition, statement: ast.stmt) -> bool:
    flags = postpones_annotations(code) | ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        module = compile(ast.Module([statement], []), code.co_filename, "exec", flags, True)
    except SyntaxError:
        return False
    # pytest rewrites asserts, so their instructions differ from what the text compiles to.
    rewritten = any("@pytest_ar" in inner.co_names for inner in all_code(code))
    skipped = {
        line
        for inner in ast.walk(node)
        if rewritten and isinstance(inner, ast.Assert)
        for line in range(inner.lineno, (inner.end_lineno or 0) + 1)
    }
    expected = _fingerprint(code, skipped)
    return any(
        _belongs(fresh, node) and _fingerprint(fresh, skipped) == expected
        for fresh in all_code(module)
    )


def _fingerprint(code: CodeType, skipped_lines: set[int]) -> set[object]:
    """What each instruction of `code` and of its nested functions does, and where."""
    marks: set[object] = set()
    for inner in all_code(code):
        for instruction in dis.get_instructions(inner):
            where, argument = instruction.positions, instruction.argval
            if where is None or where.end_lineno is None or where.end_lineno in skipped_lines:
                continue
            name = _SPELLINGS.get(instruction.opname, instruction.opname)
            if name == "KW_NAMES" or (name == "LOAD_CONST" and isinstance(argument, tuple)):
                # Where the names of keyword arguments are placed depends on the module's imports.
                marks.add(repr(inner.co_consts[instruction.arg or 0]))
                continue
            if instruction.opcode in dis.hasjrel:
                if "IF" not in name:
                    continue
                name, argument = name.partition("IF")[2], None
            elif isinstance(argument, CodeType):
                argument = argument.co_name
            if name not in _INCIDENTAL and not (skipped_lines and _may_move(name, argument)):
                marks.add((where.end_lineno, where.end_col_offset, name, repr(argument)))
    return marks


def _may_move(name: str, argument: object) -> bool:
    """Whether an instruction may be the implicit `return None`, which follows a last assert."""
    return name.startswith("RETURN") or (name == "LOAD_CONST" and argument is None)


def _with_private_names(node: Definition, owner: str) -> Definition:
    """`node` with `x.__name` spelled as Python stores it inside the class `owner`."""
    if not owner.strip("_"):
        return node
    node = copy.deepcopy(node)
    for inner in ast.walk(node):
        if isinstance(inner, ast.Attribute):
            name = inner.attr
            if name.startswith("__") and not name.endswith("__"):
                inner.attr = f"_{owner.lstrip('_')}{name}"
    return node
