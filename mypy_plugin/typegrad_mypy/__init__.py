"""The mypy plugin of typegrad. Turn it on with `plugins = ["typegrad_mypy"]`."""

import hashlib
from pathlib import Path

from mypy.nodes import SymbolNode, TypeInfo, Var
from mypy.plugin import Plugin, ReportConfigContext

from . import hooks, own_functions, transforms, values

HOOKS = values.HOOKS | transforms.HOOKS

_function_hook = hooks.finder(HOOKS.function)
_method_hook = hooks.finder(HOOKS.method)
_LIBRARIES = ("builtins.", "typing.", "numpy.", "typegrad.")
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()


class TypegradPlugin(Plugin):
    """Answers each of mypy's requests for a hook from the table."""

    get_function_signature_hook = staticmethod(hooks.finder(HOOKS.function_signature))
    get_method_signature_hook = staticmethod(hooks.finder(HOOKS.method_signature))
    get_attribute_hook = staticmethod(hooks.finder(HOOKS.attribute))
    get_type_analyze_hook = staticmethod(hooks.finder(HOOKS.type_analyze))
    get_class_decorator_hook = staticmethod(hooks.finder(HOOKS.class_decorator))

    def report_config_data(self, ctx: ReportConfigContext) -> str:
        # mypy watches only this file, so after an upgrade it would repeat the old rules' results.
        return _DIGEST

    def get_function_hook(self, fullname: str) -> hooks.FunctionHook | None:
        if (hook := _function_hook(fullname)) or fullname.startswith(_LIBRARIES):
            return hook
        node = self._definition(fullname)
        # A variable may hold a derivative. So may a local name, and one such as "grad(f)" is one.
        is_open = isinstance(node, Var) or "(" in fullname or "." not in fullname
        return own_functions.result if is_open or self._concerns_us(node) else None

    def get_method_hook(self, fullname: str) -> hooks.MethodHook | None:
        if (hook := _method_hook(fullname)) or fullname.startswith(_LIBRARIES):
            return hook
        owner, _, name = fullname.rpartition(".")
        info = self._definition(owner)
        method = info.get_method(name) if isinstance(info, TypeInfo) else None
        return own_functions.result if self._concerns_us(method) else None

    def _definition(self, fullname: str) -> SymbolNode | None:
        symbol = self.lookup_fully_qualified(fullname)
        return symbol.node if symbol else None

    def _concerns_us(self, node: object) -> bool:
        return own_functions.concerns_us(node, self._modules or {})


def plugin(version: str) -> type[Plugin]:
    """The entry point that mypy calls."""
    return TypegradPlugin
