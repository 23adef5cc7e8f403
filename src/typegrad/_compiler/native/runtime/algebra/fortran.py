"""Calls of the BLAS and LAPACK that SciPy carries, which take every argument by reference."""

from ..cpython import capsule_address, cython_functions
from ..emit import Function
from ..module import pointer
from ..values import Value


def call(f: Function, library: str, name: str, *arguments: str | int | Value) -> None:
    """Emit a call with letters, integers and pointers. `library` is "blas" or "lapack"."""

    def reference(x: str | int | Value) -> Value:
        if isinstance(x, Value):
            return x
        return f.pack([f.constant("i8", ord(x)) if isinstance(x, str) else f.constant("i32", x)])

    routine = capsule_address(cython_functions(f"scipy.linalg.cython_{library}")[name])
    f.call("void", pointer(routine), *map(reference, arguments))
