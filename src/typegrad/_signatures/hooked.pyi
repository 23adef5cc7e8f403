"""The transforms as mypy sees them. The plugin replaces every result that is `Any` here.

Each is an object with `__call__`, because a hook on a method also fires under another name, as
in `d = derive`, and for a decorator.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias

import numpy as np
from typing_extensions import TypeVar

from .._values.kinds import ColumnVector, Differentiable, Matrix, Scalar
from .._values.typevars import ElementsT, Number

_Transform = TypeVar("_Transform")
_Picks = TypeVar("_Picks")
_HasAux = TypeVar("_HasAux")
_Role = TypeVar("_Role")
_Rule = TypeVar("_Rule")
_Value = TypeVar("_Value", bound=Differentiable, default=Scalar)

_Function: TypeAlias = Callable[..., object]
_Wrt: TypeAlias = str | int | tuple[str | int, ...] | None

# What `plain` puts in place of each kind, as a parameter and as a result.
_Real: TypeAlias = np.dtype[np.floating | np.integer]
_TakesVector: TypeAlias = np.ndarray[tuple[int], _Real]
_TakesMatrix: TypeAlias = np.ndarray[tuple[int, int], _Real]
_TakesTensor: TypeAlias = np.ndarray[tuple[Any, ...], _Real]
_TakesIndex: TypeAlias = np.ndarray[tuple[int], np.dtype[np.integer]]
_GivesIndex: TypeAlias = np.ndarray[tuple[int], np.dtype[np.int64]]
_GivesVector: TypeAlias = np.ndarray[tuple[int], np.dtype[np.float64]]
_GivesMatrix: TypeAlias = np.ndarray[tuple[int, int], np.dtype[np.float64]]
_GivesTensor: TypeAlias = np.ndarray[tuple[Any, ...], np.dtype[np.float64]]

class _Named:
    __name__: str
    __qualname__: str

class _AnyOutput(_Named):
    def __call__(
        self,
        f: _Function = ...,
        *,
        wrt: _Wrt = None,
        mode: str = "auto",
        check: bool = False,
        tag: str | None = None,
    ) -> Callable[..., Any]: ...

class _ScalarOutput(_Named):
    def __call__(
        self,
        f: _Function = ...,
        *,
        wrt: _Wrt = None,
        has_aux: bool = False,
        mode: str = "auto",
        check: bool = False,
        tag: str | None = None,
    ) -> Callable[..., Any]: ...

class Derive(_AnyOutput): ...
class Jacobian(_AnyOutput): ...
class Hessian(_AnyOutput): ...
class Grad(_ScalarOutput): ...
class ValueAndGrad(_ScalarOutput): ...

class _Compiling(_Named):
    def __call__(self, f: _Function = ..., *, strict: bool = False) -> Callable[..., Any]: ...

class Jit(_Compiling): ...

class Checkpoint(_Named):
    def __call__(self, f: _Function) -> Callable[..., Any]: ...

class Vmap(_Named):
    def __call__(self, f: _Function) -> Callable[..., Any]: ...

class Plain(_Named):
    def __call__(self, f: _Function, /, **constants: object) -> Callable[..., Any]: ...

class Jvp(_Named):
    def __call__(
        self, f: _Function, primals: tuple[object, ...], tangents: tuple[object, ...]
    ) -> tuple[Any, Any]: ...

class Hvp(_Named):
    def __call__(
        self, f: _Function, primals: tuple[object, ...], tangents: tuple[object, ...]
    ) -> tuple[Any, ...]: ...

class Vjp(_Named):
    def __call__(self, f: _Function, *primals: object) -> tuple[Any, Callable[..., Any]]: ...

class Ravel(_Named):
    def __call__(self, tree: object) -> tuple[ColumnVector, Callable[..., Any]]: ...

class TreeMap(_Named):
    def __call__(self, fn: _Function, tree: object, /, *others: object) -> Any: ...

class BlockMatrix(_Named):
    def __call__(self, blocks: object) -> Matrix: ...

class Primitive(_Named):
    def __call__(
        self,
        routine: _Function = ...,
        /,
        *,
        derivative: _Function | None = None,
        jvp: _Function | None = None,
        transpose: _Function | None = None,
    ) -> Callable[..., Any]: ...

class Defining(Generic[_Role, _Rule]):
    """`primitive` with its rule, waiting for the routine."""

    def __call__(self, routine: _Function, /) -> Callable[..., Any]: ...

# The signatures of an elementwise primitive with one operand, and with several.
def _unary(x: ElementsT, /) -> ElementsT: ...
def _mixed(x: _Value | Scalar | Number, /) -> _Value: ...

class Configured(Generic[_Transform, _Picks, _HasAux]):
    """A transform that has its options and waits for a function, as in `@derive(wrt="x")`."""

    def __call__(self, f: _Function) -> Callable[..., Any]: ...

block_matrix: BlockMatrix
checkpoint: Checkpoint
derive: Derive
grad: Grad
hessian: Hessian
hvp: Hvp
jacobian: Jacobian
jit: Jit
jvp: Jvp
plain: Plain
primitive: Primitive
ravel: Ravel
tree_map: TreeMap
value_and_grad: ValueAndGrad
vjp: Vjp
vmap: Vmap
