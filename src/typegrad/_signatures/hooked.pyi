"""The transforms as mypy sees them. The plugin replaces every result that is `Any` here.

Each is an object with `__call__`, because a hook on a method also fires under another name, as
in `d = derive`, and for a decorator.
"""

from collections.abc import Callable
from typing import Any, Generic, Self, TypeAlias

import numpy as np
from typing_extensions import TypeAliasType, TypeVar

from .._values.kinds import ColumnVector, Differentiable, Matrix, Scalar
from .._values.typevars import ElementsT, Number

_Function: TypeAlias = Callable[..., object]
_Wrt: TypeAlias = str | int | tuple[str | int, ...] | None

_Which = TypeVar("_Which")
_F = TypeVar("_F", bound=_Function)
_Picks = TypeVar("_Picks")
_HasAux = TypeVar("_HasAux")
_Role = TypeVar("_Role")
_Rule = TypeVar("_Rule")
_Value = TypeVar("_Value", bound=Differentiable, default=Scalar)

# The plugin reads this as `Applied`, which without the plugin would only cause false errors.
_Result = TypeAliasType("_Result", Callable[..., Any], type_params=(_Which, _F))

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

class Transform:
    """Any of the transforms, such as an item of a list that holds several."""

    __name__: str
    __qualname__: str
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Applied(Generic[_Which, _F]):
    """What a transform gives where other code calls it, as in `map(grad, functions)`."""

    __name__: str
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class Configured(Transform, Generic[_Which, _Picks, _HasAux]):
    """A transform that has its options and waits for a function, as in `@derive(wrt="x")`."""

    def __call__(self, f: _F, **options: object) -> _Result[Self, _F]: ...

class AnyOutputTransform(Transform):
    def __call__(
        self,
        f: _F = ...,
        *,
        wrt: _Wrt = None,
        mode: str = "auto",
        check: bool = False,
        tag: str | None = None,
    ) -> _Result[Self, _F]: ...

class ScalarOutputTransform(Transform):
    def __call__(
        self,
        f: _F = ...,
        *,
        wrt: _Wrt = None,
        has_aux: bool = False,
        mode: str = "auto",
        check: bool = False,
        tag: str | None = None,
    ) -> _Result[Self, _F]: ...

class Derive(AnyOutputTransform): ...
class Jacobian(AnyOutputTransform): ...
class Hessian(AnyOutputTransform): ...
class Grad(ScalarOutputTransform): ...
class ValueAndGrad(ScalarOutputTransform): ...

class Jit(Transform):
    def __call__(self, f: _F = ..., *, strict: bool = False) -> _Result[Self, _F]: ...

class Checkpoint(Transform):
    def __call__(self, f: _F) -> _Result[Self, _F]: ...

class Vmap(Transform):
    def __call__(self, f: _F) -> _Result[Self, _F]: ...

class Plain(Transform):
    def __call__(self, f: _F, /, **constants: object) -> _Result[Self, _F]: ...

class Jvp(Transform):
    def __call__(
        self, f: _Function, primals: tuple[object, ...], tangents: tuple[object, ...]
    ) -> tuple[Any, Any]: ...

class Hvp(Transform):
    def __call__(
        self, f: _Function, primals: tuple[object, ...], tangents: tuple[object, ...]
    ) -> tuple[Any, ...]: ...

class Vjp(Transform):
    def __call__(self, f: _Function, *primals: object) -> tuple[Any, Callable[..., Any]]: ...

class Ravel(Transform):
    def __call__(self, tree: object) -> tuple[ColumnVector, Callable[..., Any]]: ...

class TreeMap(Transform):
    def __call__(self, fn: _Function, tree: object, /, *others: object) -> Any: ...

class BlockMatrix(Transform):
    def __call__(self, blocks: object) -> Matrix: ...

class Primitive(Transform):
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
