"""What stands above the printed function: imports, constants and helper functions."""

from __future__ import annotations

import ast
import builtins
import importlib
import inspect
import sys
import textwrap
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from typegrad._compiler.printer.naming import Names, identifier
from typegrad._core.primitive import Primitive
from typegrad.errors import CompileError


class Module:
    def __init__(self, names: Names, *, tapes_have_gaps: bool) -> None:
        self.names = names
        self._tapes_have_gaps = tapes_have_gaps
        self._imports = {"import numpy as np"}
        self._constants: dict[tuple[str, str | None], str] = {}
        self._helpers: dict[Callable[..., Any], tuple[str, str]] = {}

    def text(self, function: str) -> str:
        imports = sorted(self._imports, key=lambda line: (line.startswith("from"), line))
        installed = [line for line in imports if "numpy" in line or "scipy" in line]
        standard = [line for line in imports if line not in installed]
        constants = [f"{name} = {value}" for (value, _), name in self._constants.items()]
        sections = ["\n".join(lines) for lines in (standard, installed, constants)]
        helpers = [text for _, text in self._helpers.values()]
        if any(f"{name}(" in sections[-1] for name, _ in self._helpers.values()):
            helpers.append(sections.pop())  # Constants come after a helper that makes one.
        head = "\n\n".join(filter(None, sections))
        return "\n\n\n".join([head, *helpers, function]) + "\n"

    def tape(self, zero: str) -> str:
        if not self._tapes_have_gaps:
            return "{}"
        self._imports.add("from collections import defaultdict")
        return f"defaultdict(lambda: {zero})"

    def constant(self, value: str, name: str | None = None) -> str:
        """A short constant is written where it is used."""
        if name is None and len(value) < 40:
            return value
        if (value, name) not in self._constants:
            self._constants[value, name] = self.names.reserve(name or "CONSTANT")
        return self._constants[value, name]

    def record(self, name: str, fields: Sequence[str]) -> str:
        self._imports.add("from collections import namedtuple")
        name, rename = identifier(name), ", rename=True" * any(f[0] == "_" for f in fields)
        return self.constant(f"namedtuple({name!r}, {list(fields)!r}{rename})", name)

    def reference(self, function: Callable[..., Any]) -> str:
        return self._reference(function.__name__, function, function)

    def function(self, primitive: Primitive) -> str:
        """The name of a function that evaluates the primitive."""
        routine = getattr(primitive, "routine", None) or primitive.evaluate
        routine = getattr(routine, "__func__", routine)
        if isinstance(routine, types.FunctionType):
            return self.helper(routine, primitive.name)
        if (name := self._library_name(getattr(routine, "__name__", primitive.name))) is None:
            raise CompileError(f"source cannot print {primitive.name}, which has no Python text")
        return name

    def _library_name(self, name: str) -> str | None:
        if isinstance(getattr(np, name, None), np.ufunc):
            return f"np.{name}"
        from scipy import special

        if name not in special.__all__:
            return None
        self._imports.add("import scipy.special")
        return f"scipy.special.{name}"

    def helper(self, function: Callable[..., Any], name: str | None = None) -> str:
        """Copy a function, with the functions and constants that it uses, into the module."""
        if function not in self._helpers:
            definition = _definition(function)
            is_generic = definition.name in ("routine", "evaluate") and name is not None
            name = self.names.reserve(str(name) if is_generic else definition.name)
            self._helpers[function] = name, ""
            outside = inspect.getclosurevars(function)
            free = {**function.__globals__, **outside.nonlocals}
            local = {n.arg for n in ast.walk(definition) if isinstance(n, ast.arg)}
            local |= _bound_in(definition)
            if any(
                isinstance(node, ast.Name) and node.id == "self" for node in ast.walk(definition)
            ):
                raise CompileError(f"source cannot print {name}, which has no text of its own")
            for node in ast.walk(definition):
                if isinstance(node, ast.Name) and node.id in free and node.id not in local:
                    node.id = self._reference(node.id, free[node.id], function)
            definition.name = name
            self._helpers[function] = self._helpers.pop(function)[0], ast.unparse(definition)
        return self._helpers[function][0]

    def _reference(self, name: str, value: Any, user: Callable[..., Any]) -> str:
        """How the module gets something that a helper reads from outside."""
        if isinstance(value, types.ModuleType) and _is_allowed(value.__name__):
            if value is not np:
                self._imports.add(f"import {value.__name__}")
            return "np" if value is np else str(value.__name__)
        if isinstance(value, bool | int | float | str | tuple | np.number):
            return self.constant(repr(value), name)
        if isinstance(value, np.ndarray):
            return self.constant(f"np.array({value.tolist()}, np.{value.dtype.name})", name)
        home = getattr(value, "__module__", None) or ""
        if isinstance(value, np.ufunc) and (known := self._library_name(value.__name__)):
            return known
        if _is_allowed(home):
            module = importlib.import_module(home.removeprefix("_"))
            return f"{self._reference(home, module, user)}.{value.__name__}"
        if isinstance(value, types.FunctionType):
            return self.helper(value)
        if isinstance(value, type) and issubclass(value, Exception):
            return error_name(value)
        raise CompileError(f"source cannot print {user.__name__}, because it uses {name}")


def error_name(error: type) -> str:
    """The nearest class to `error` that a module without typegrad can name."""
    if issubclass(error, np.linalg.LinAlgError):
        return "np.linalg.LinAlgError"
    ours_last = sorted(error.__mro__, key=lambda cls: cls in (Exception, BaseException, object))
    return next(str(cls.__name__) for cls in ours_last if vars(builtins).get(cls.__name__) is cls)


def _is_allowed(module: str) -> bool:
    return module.partition(".")[0] in {"numpy", "scipy", *sys.stdlib_module_names}


def _bound_in(definition: ast.FunctionDef) -> set[str]:
    bound = set()
    for node in ast.walk(definition):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif isinstance(node, ast.alias):
            bound.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.FunctionDef) and node is not definition:
            bound.add(node.name)
    return bound


def _definition(function: Callable[..., Any]) -> ast.FunctionDef:
    """The function's syntax, without decorators and annotations."""
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    except (OSError, SyntaxError):
        definition = ast.Pass()
    if not isinstance(definition, ast.FunctionDef) or definition.name != function.__name__:
        raise CompileError(f"source cannot print {function.__name__}, which has no `def` to copy")
    definition.decorator_list = []
    definition.args.args = [arg for arg in definition.args.args if arg.arg != "self"]
    for node in ast.walk(definition):
        if isinstance(node, ast.arg):
            node.annotation = None
        elif isinstance(node, ast.FunctionDef):
            node.returns = None
    return _WithoutAnnotations().visit(definition)  # type: ignore[no-any-return]


class _WithoutAnnotations(ast.NodeTransformer):
    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], node.value, lineno=node.lineno)
