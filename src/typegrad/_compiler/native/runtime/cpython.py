"""Calls from machine code into the C interfaces of Python and NumPy."""

import ctypes
import importlib
from typing import Any, Literal, TypeVar

from .emit import Function
from .module import pointer
from .values import Operand, Value

_T = TypeVar("_T")

OBJECT_HEADER = object.__basicsize__  # Where a float or a NumPy scalar keeps its number.
C_CONTIGUOUS_AND_ALIGNED = 0x101

# The public layout of an array, in words after the header, and places in NumPy's table of
# functions. NumPy keeps both fixed throughout version 2.
_ARRAY_FIELDS = {
    "data": (0, "ptr"),
    "rank": (1, "i32"),
    "shape": (2, "ptr"),
    "dtype": (5, "ptr"),
    "flags": (6, "i32"),
}
_NUMPY_FUNCTIONS = {"PyArray_Scalar": 60, "PyArray_NewFromDescr": 94, "PyArray_EquivTypes": 182}


def python_function(name: str, returns: Any, *parameters: Any) -> Any:
    """A function of Python's C interface, to be called from Python."""
    return ctypes.PYFUNCTYPE(returns, *parameters)((name, ctypes.pythonapi))


def capsule_name(capsule: object) -> bytes | None:
    """The label of a capsule, which for a Cython function is its C signature."""
    name: bytes | None = python_function("PyCapsule_GetName", ctypes.c_char_p, ctypes.py_object)(
        capsule
    )
    return name


def capsule_address(capsule: object) -> int:
    """The pointer in a capsule."""
    read = python_function(
        "PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p
    )
    return int(read(capsule, capsule_name(capsule)))


def cython_functions(module_name: str) -> dict[str, object]:
    """The capsules of the C functions that a Cython module exports, by name."""
    return dict(importlib.import_module(module_name).__pyx_capi__)


def immortal(target: _T) -> _T:
    """Keep an object alive even while the interpreter shuts down, as machine code may still run."""
    python_function("Py_IncRef", None, ctypes.py_object)(target)
    return target


def call_api(f: Function, returns: str, name: str, *arguments: Operand) -> Value:
    """Emit a call of a function of Python or NumPy."""
    return f.call(returns, pointer(_api_address(name)), *arguments)


def refer(f: Function, target: object) -> Value:
    """A Python object as an operand. It then lives as long as the code."""
    return f.pointer(f.module.reference(target))


def _api_address(name: str) -> int:
    if name in _NUMPY_FUNCTIONS:
        capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
        table = ctypes.cast(capsule_address(capsule), ctypes.POINTER(ctypes.c_void_p))
        return int(table[_NUMPY_FUNCTIONS[name]])
    return ctypes.c_void_p.from_buffer(getattr(ctypes.pythonapi, name)).value or 0


def call_object(f: Function, callee: Value, subject: Value, *numbers: Operand) -> Value:
    """Emit `callee(subject, *numbers)`, giving a new reference or null."""
    text = f.module.fresh("format")
    codes = "O" + "L" * len(numbers)
    f.module.add(f'{text} = private constant [{len(codes) + 1} x i8] c"{codes}\\00"')
    listed = ", ".join(str(f.integer(x)) for x in (callee, f.pointer(text), subject, *numbers))
    function = pointer(_api_address("PyObject_CallFunction"))
    return f.assign("ptr", f"call ptr (ptr, ptr, ...) {function}({listed})")


def release(f: Function, reference: Value) -> None:
    """Drop a reference, which may be null."""
    call_api(f, "void", "Py_DecRef", reference)


def type_of(f: Function, target: Value) -> Value:
    """The class of an object."""
    return f.load("ptr", target.offset(OBJECT_HEADER - 8))


def array_field(
    f: Function, array: Value, name: Literal["data", "rank", "shape", "dtype", "flags"]
) -> Value:
    """A field of an `ndarray`."""
    word, type = _ARRAY_FIELDS[name]
    return f.load(type, array.offset(OBJECT_HEADER + 8 * word))


class Layout:
    """A record of machine words that Python fills and machine code reads."""

    def __init__(self, **types: str) -> None:
        self._types = types
        self.position = {name: word for word, name in enumerate(types)}
        self.size = len(types)

    def words(self, **values: int) -> list[int]:
        """The record's contents. Fields that are not given are zero."""
        return [values.get(name, 0) for name in self._types]

    def field(self, record: Value, name: str) -> Value:
        """Emit the address of a field."""
        return record.offset(self.position[name], "i64")

    def read(self, record: Value, name: str) -> Value:
        """Emit a load of a field."""
        return record.function.load(self._types[name], self.field(record, name))

    def write(self, record: Value, name: str, value: Operand) -> None:
        """Emit a store to a field."""
        f = record.function
        stored = value if isinstance(value, Value) else f.constant(self._types[name], value)
        f.store(stored, self.field(record, name))
