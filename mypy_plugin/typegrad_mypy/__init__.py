"""The mypy plugin of typegrad. Turn it on with `plugins = ["typegrad_mypy"]`."""

from mypy.plugin import Plugin

from . import hooks, transforms, values
from .transforms import passed, swaps

HOOKS = values.HOOKS | transforms.HOOKS


class TypegradPlugin(Plugin):
    """Answers each of mypy's requests for a hook from the table."""

    def get_function_hook(self, fullname: str) -> hooks.FunctionHook | None:
        if hook := hooks.find(HOOKS.function, fullname):
            return hook
        symbol = self.lookup_fully_qualified(fullname)
        node = symbol.node if symbol else None
        if passed.may_take_transforms(node, self._modules or {}):
            return passed.after_call
        return swaps.merge_errors if swaps.may_take_values(fullname, node) else None

    def get_function_signature_hook(self, fullname: str) -> hooks.FunctionSignatureHook | None:
        return hooks.find(HOOKS.function_signature, fullname)

    def get_method_hook(self, fullname: str) -> hooks.MethodHook | None:
        return hooks.find(HOOKS.method, fullname)

    def get_method_signature_hook(self, fullname: str) -> hooks.MethodSignatureHook | None:
        return hooks.find(HOOKS.method_signature, fullname)

    def get_attribute_hook(self, fullname: str) -> hooks.AttributeHook | None:
        return hooks.find(HOOKS.attribute, fullname)

    def get_type_analyze_hook(self, fullname: str) -> hooks.TypeHook | None:
        return HOOKS.type_analyze.get(fullname)

    def get_class_decorator_hook(self, fullname: str) -> hooks.ClassDecoratorHook | None:
        return hooks.find(HOOKS.class_decorator, fullname)


def plugin(version: str) -> type[Plugin]:
    """The entry point that mypy calls."""
    return TypegradPlugin
