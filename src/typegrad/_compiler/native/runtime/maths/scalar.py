"""Functions of the C library and of SciPy, called once for each lane."""

from ..cpython import capsule_address, capsule_name, cython_functions
from ..emit import Function
from ..module import Module, piece, pointer
from ..values import Value, element_of

_SAME_NAME = "cbrt cos cosh erf erfc exp exp2 expm1 hypot log log10 log1p log2 sin sinh tan tanh"
_INVERSES = "cos cosh sin sinh tan tan2 tanh"
_C_NAMES = {
    "power": "pow",
    "gammaln": "lgamma",
    **{name: name for name in _SAME_NAME.split()},
    **{f"arc{name}": f"a{name}" for name in _INVERSES.split()},
}
_TWO_ARGUMENTS = {"arctan2", "hypot", "power"}


def arity(name: str) -> int | None:
    """How many arguments a function takes, or None if neither library has it."""
    if name in _C_NAMES:
        return 2 if name in _TWO_ARGUMENTS else 1
    found = _scipy_function(name)
    return None if found is None else found[1]


def call(name: str, *arguments: Value) -> Value:
    """Emit a function on scalars or vectors."""
    f, type = arguments[0].function, arguments[0].type
    if arguments[0].lanes > 1:
        return f.call(type, _lane_by_lane(f.module, name, type, len(arguments)), *arguments)
    if name in _C_NAMES:
        symbol = "@" + _C_NAMES[name] + ("f" if type == "float" else "")
        parameters = ", ".join([type] * len(arguments))
        f.module.add(f"declare {type} {symbol}({parameters}) nounwind willreturn memory(none)")
        return f.call(type, symbol, *arguments)
    found = _scipy_function(name)
    assert found is not None
    wide = [x if type == "double" else x.convert("fpext", "double") for x in arguments]
    result = f.call("double", pointer(found[0]), *wide, f.constant("i32", 0))
    return result if type == "double" else result.convert("fptrunc", "float")


def patch(result: Value, unusual: Value, name: str, *arguments: Value) -> Value:
    """`result`, except in the unusual lanes, which the library computes."""
    f = result.function
    patched = f.variable(result)
    with f.when(f.any(unusual), rarely=True):
        patched.value = unusual.select(call(name, *arguments), result)
    return patched.value


@piece
def _lane_by_lane(module: Module, name: str, type: str, count: int) -> str:
    f = Function(module, f"{name}.lanes", type, [type] * count)
    element = element_of(type)
    inputs, output = [f.stack(type) for _ in f.arguments], f.stack(type)
    for argument, slot in zip(f.arguments, inputs):
        f.store(argument, slot)
    with f.loop(f.arguments[0].lanes) as lane:
        scalars = [f.load(element, slot.offset(lane, element)) for slot in inputs]
        f.store(call(name, *scalars), output.offset(lane, element))
    return f.finish(f.load(type, output))


def _scipy_function(name: str) -> tuple[int, int] | None:
    """The address and arity of a SciPy special function's version for doubles."""
    for symbol, capsule in cython_functions("scipy.special.cython_special").items():
        # Cython prefixes each version of a function on several types: __pyx_fuse_1_0name.
        if symbol.removeprefix("__pyx_fuse_").lstrip("0123456789_") == name:
            for count in (1, 2, 3):
                signature = f"double ({'double, ' * count}int __pyx_skip_dispatch)"
                if capsule_name(capsule) == signature.encode():
                    return capsule_address(capsule), count
    return None
