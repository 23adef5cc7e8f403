# mypy: ignore-errors
# pyright: reportOverlappingOverload=false
"""The transforms as pyright and other checkers without plugins see them.

The common derivatives get their exact result, and all else is `Any`. Parameters are left open,
since a derivative takes keywords, numbers and arrays that no `ParamSpec` would let through.
"""

from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeAlias, TypedDict, Unpack, overload

from typing_extensions import TypeVar

from .._values.kinds import CV, RV, M, Real, Scalar, Tensor

_A = TypeVar("_A")
_B = TypeVar("_B")
_C = TypeVar("_C")
_N = TypeVar("_N", default=Any)
_R = TypeVar("_R", default=Any)
_K = TypeVar("_K", default=Any)
_L = TypeVar("_L", default=Any)

_Function: TypeAlias = Callable[..., Any]
_Gives: TypeAlias = Callable[..., _A]
_Wrt: TypeAlias = str | int | tuple[str | int, ...] | None
_FromVector: TypeAlias = Callable[[CV[_N]], _A] | Callable[[RV[_N]], _A]

class _Unrelated: ...

class _Vague(Protocol):
    """A function whose first parameter has no annotation, which says nothing of its derivative.

    As `__call__` is overloaded, a checker does not take a lambda's parameters from it.
    """

    @overload
    def __call__(self, first: _Unrelated, /, *args: Any, **kwargs: Any) -> Any: ...
    @overload
    def __call__(self, first: None, /, *args: Any, **kwargs: Any) -> Any: ...

class _Options(TypedDict, total=False):
    mode: Literal["auto", "forward", "reverse"] | str
    check: bool
    tag: str | None

@overload
def derive(f: _Vague, *, wrt: _Wrt = None, **options: Unpack[_Options]) -> _Function:
    """The derivative of `f` by each positional parameter without a default, or by `wrt`.

    The result has the structure of the input, with the output in place of each of its values.
    """

@overload
def derive(f: Callable[[Real], Real], **options: Unpack[_Options]) -> _Gives[Scalar]: ...
@overload
def derive(f: Callable[[_A], Real], **options: Unpack[_Options]) -> _Gives[_A]: ...
@overload
def derive(f: Callable[[_A, _B], Real], **options: Unpack[_Options]) -> _Gives[tuple[_A, _B]]: ...
@overload
def derive(
    f: Callable[[_A, _B, _C], Real], **options: Unpack[_Options]
) -> _Gives[tuple[_A, _B, _C]]: ...
@overload
def derive(f: Callable[[Scalar], _A], **options: Unpack[_Options]) -> _Gives[_A]: ...
@overload
def derive(
    f: _FromVector[_N, CV[_K] | RV[_K]], **options: Unpack[_Options]
) -> _Gives[M[_N, _K]]: ...
@overload
def derive(
    f: _FromVector[_N, M[_K, _L]], **options: Unpack[_Options]
) -> _Gives[Tensor[_N, _K, _L]]: ...
@overload
def derive(
    f: Callable[[M[_R, _N]], CV[_K] | RV[_K]], **options: Unpack[_Options]
) -> _Gives[Tensor[_R, _N, _K]]: ...
@overload
def derive(
    f: Callable[[M[_R, _N]], M[_K, _L]], **options: Unpack[_Options]
) -> _Gives[Tensor[_R, _N, _K, _L]]: ...
@overload
def derive(f: _Function = ..., *, wrt: _Wrt = None, **options: Unpack[_Options]) -> _Function: ...
@overload
def grad(
    f: _Vague, *, wrt: _Wrt = None, has_aux: bool = False, **options: Unpack[_Options]
) -> _Function:
    """`derive` for a `Scalar` output. With `has_aux`, `f` returns `(Scalar, anything)`."""

@overload
def grad(f: Callable[[Real], Real], **options: Unpack[_Options]) -> _Gives[Scalar]: ...
@overload
def grad(f: Callable[[_A], Real], **options: Unpack[_Options]) -> _Gives[_A]: ...
@overload
def grad(f: Callable[[_A, _B], Real], **options: Unpack[_Options]) -> _Gives[tuple[_A, _B]]: ...
@overload
def grad(
    f: Callable[[_A, _B, _C], Real], **options: Unpack[_Options]
) -> _Gives[tuple[_A, _B, _C]]: ...
@overload
def grad(
    f: _Function = ..., *, wrt: _Wrt = None, has_aux: bool = False, **options: Unpack[_Options]
) -> _Function: ...
@overload
def value_and_grad(
    f: _Vague, *, wrt: _Wrt = None, has_aux: bool = False, **options: Unpack[_Options]
) -> _Function:
    """A function that returns `(value, gradient)`, or `((value, aux), gradient)`."""

@overload
def value_and_grad(
    f: Callable[[_A], Real], **options: Unpack[_Options]
) -> _Gives[tuple[Scalar, _A]]: ...
@overload
def value_and_grad(
    f: _Function = ..., *, wrt: _Wrt = None, has_aux: bool = False, **options: Unpack[_Options]
) -> _Function: ...
@overload
def jacobian(f: _Vague, *, wrt: _Wrt = None, **options: Unpack[_Options]) -> _Function:
    """The derivative with the output's axes first: `CV[N] -> CV[K]` gives `M[K, N]`."""

@overload
def jacobian(
    f: _FromVector[_N, CV[_K] | RV[_K]], **options: Unpack[_Options]
) -> _Gives[M[_K, _N]]: ...
@overload
def jacobian(f: _Function = ..., *, wrt: _Wrt = None, **options: Unpack[_Options]) -> _Function: ...
@overload
def hessian(f: _Vague, *, wrt: _Wrt = None, **options: Unpack[_Options]) -> _Function:
    """The second derivative of a function with a `Scalar` output."""

@overload
def hessian(f: _FromVector[_N, Real], **options: Unpack[_Options]) -> _Gives[M[_N, _N]]: ...
@overload
def hessian(f: _Function = ..., *, wrt: _Wrt = None, **options: Unpack[_Options]) -> _Function: ...
@overload
def jit(f: _Gives[_A], *, strict: bool = False) -> _Gives[_A]:
    """`f`, compiled to machine code at its first call."""

@overload
def jit(*, strict: bool = False) -> Callable[[_Gives[_A]], _Gives[_A]]: ...
def checkpoint(f: _Gives[_A]) -> _Gives[_A]:
    """`f`, recomputed in the reverse pass in place of stored."""

def vmap(f: _Function) -> _Function:
    """`f`, run over the first axis of each positional argument. Keywords are constants."""

def plain(f: _Function, /, **constants: object) -> _Function:
    """`f` on floats and NumPy arrays, for code that knows nothing of typegrad."""

def jvp(f: _Function, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, Any]:
    """The output of `f` at `primals`, and its derivative along `tangents`."""

def vjp(f: _Function, *primals: Any) -> tuple[Any, _Gives[tuple[Any, ...]]]:
    """The output of `f` at `primals`, and a pullback that gives one cotangent per primal."""

def hvp(f: _Function, primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Any, ...]:
    """The Hessian of `f` at `primals` times `tangents`, with one entry per primal."""

def ravel(tree: _A) -> tuple[CV, Callable[[Any], _A]]:
    """All values of a structure in one vector, and the function that undoes it."""

def tree_map(fn: _Function, tree: Any, /, *others: Any) -> Any:
    """`fn` applied value by value to structures of one shape."""

def block_matrix(blocks: object) -> M:
    """Nested blocks, such as a Hessian's, joined into one matrix in the order of `ravel`."""

def primitive(
    routine: _Function = ...,
    /,
    *,
    derivative: _Function | None = None,
    jvp: _Function | None = None,
    transpose: _Function | None = None,
) -> _Function:
    """A decorator that makes a new operation from a NumPy routine and one derivative rule."""
