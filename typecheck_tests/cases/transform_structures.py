"""Structures as inputs and outputs, `Blocks`, and the transforms that work on structures."""

import enum
from collections.abc import Callable
from dataclasses import KW_ONLY, InitVar, dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, TypedDict, TypeVar, assert_type

import numpy as np
from numpy.typing import NDArray

import typegrad as tg
from typegrad import CV, RV, Blocks, M, Real, Scalar, Tensor, derive


class N(tg.Dim): ...


class K(tg.Dim): ...


D = TypeVar("D")
s, v, m = Scalar(2), CV[N]([1, 2]), M[K, N].ones(3, 2)


class Link(enum.Enum):
    LOG = 1


@dataclass(frozen=True, slots=True)
class Layer(Generic[D]):
    w: CV[D]
    b: Real


@dataclass
class Net:
    layer: Layer[N]
    scales: list[Scalar]
    depth: int = 1
    link: Link = Link.LOG
    prior: CV[N] | None = None
    squash: Callable[[Scalar], Scalar] = abs
    rate: float = field(default=0.1, metadata=tg.CONSTANT)
    data: CV[N] = field(default=v, metadata=tg.CONSTANT)


def cost(net: Net) -> Scalar:
    return (net.layer.w**2).sum() * net.layer.b * net.scales[0]


net = Net(Layer(v, 1), [s])
assert_type(derive(cost)(net), Net)
assert_type(derive(cost, wrt="net.layer")(net), Layer[N])
assert_type(derive(cost, wrt=("net.layer.b", "net.scales"))(net), tuple[Scalar, list[Scalar]])
derive(cost, wrt="net.layr")  # error: [tg-wrt] "Net" has no field "layr"; did you mean "layer"?
derive(cost, wrt="net.depth")  # error: [tg-input] "net.depth" of type "int"
derive(cost, wrt="net.data")  # error: [tg-wrt] marked CONSTANT

h = tg.hessian(cost)(net)
assert_type(h, Blocks[Net, Net])
assert_type(h.layer.w.layer.w, M[N, N])
assert_type(h.layer.w.layer.b, CV[N])
assert_type(h.layer.b, Net)
assert_type(h.scales[0].layer.w, CV[N])
assert_type(h.layer.w.scales, list[CV[N]])
assert_type((h.depth, h.rate, h.data), tuple[int, float, CV[N]])
assert_type(derive(tg.hessian(cost))(net).layer.w.layer.w.layer.w, Tensor[N, N, N])
assert_type(tg.block_matrix(h), M[Any, Any])
print(h.layer.v)  # error: [attr-defined] has no field "v"; it has "w", "b"


class Point(NamedTuple):
    x: Scalar
    rest: CV[N]


class Table(TypedDict):
    z: RV[N]
    a: Scalar


def move(point: Point, table: Table, extra: dict[str, Scalar]) -> CV[K]:
    return m @ point.rest * point.x * table["a"] * extra["k"]


def locate(w: CV[N]) -> tuple[Point, list[float]]:
    return Point(w.sum(), w), [1.0]


by_point, by_table, by_extra = derive(move)(Point(s, v), {"z": v.T, "a": s}, {"k": s})
assert_type((by_point.x, by_point.rest), tuple[CV[K], M[N, K]])
assert_type((by_table["z"], by_table["a"]), tuple[M[N, K], CV[K]])
assert_type(by_extra, dict[str, CV[K]])
assert_type(derive(locate)(v), tuple[Blocks[CV[N], Point], list[CV[N]]])
assert_type(by_point[1], M[N, K])
print(h[0])  # error: [index] by their fields' names
assert_type(tg.plain(locate)(np.ones(2))[0].x, float)
assert_type(tg.jacobian(locate)(v)[0].rest, M[N, N])


@dataclass
class Cube:
    t: Tensor[N, N, N]


def scale(cube: Cube) -> CV[N]:
    return v * cube.t.sum()


by_cube = derive(scale)(Cube(Tensor(np.ones((2, 2, 2)))))
assert_type(by_cube.t, Tensor[N, N, N, N])
assert type(by_cube) is Blocks


@dataclass
class Tree:
    value: Scalar
    children: "list[Tree]"


def weigh(tree: Tree) -> CV[N]:
    return v * tree.value * tree.children[0].value


assert_type(derive(weigh)(Tree(s, [Tree(s, [])])).children[0].value, CV[N])


@dataclass
class WithPseudoFields:
    unit: ClassVar[float] = 1.0
    w: CV[N]
    _: KW_ONLY
    b: Scalar
    seed: InitVar[float] = 0.0


assert_type(derive(lambda a: a.w * a.b)(WithPseudoFields(v, b=s)).b, CV[N])


@dataclass
class Unmarked:
    w: CV[N]
    rate: float


@dataclass
class Raw:
    w: NDArray[np.float64]


@dataclass
class Derived:
    w: CV[N]
    total: Scalar = field(init=False)


def refused(a: Unmarked, b: Raw, c: Derived, d: list[int], e: tg.Index[N]) -> Scalar:
    return s


def describe(a: Scalar) -> str:
    return str(a)


derive(refused, wrt="a")  # error: [tg-input] "a.rate" of type "float"; make it a Scalar, or mark
derive(refused, wrt="b")  # error: [tg-input] make it a CV, RV or Matrix
derive(refused, wrt="c")  # error: [tg-input] "c.total", which has init=False
derive(refused, wrt="d")  # error: [tg-input] "d" of type "list[int]"
derive(refused, wrt="e")  # error: [tg-input] "e" of type "Index[N]"
derive(describe)  # error: [tg-output] of type "str"

flat, unravel = tg.ravel(net)
assert_type(flat, CV[Any])
assert_type(unravel(flat.numpy()), Net)

assert_type(tg.tree_map(lambda p, g: p - 0.1 * g, net, derive(cost)(net)), Net)
assert_type(tg.tree_map(tg.zeros_like, (net, [m])), tuple[Net, list[M[K, N]]])
assert_type(tg.tree_map(lambda p: p.sum(), (v, m)), tuple[Scalar, Scalar])
assert_type(tg.tree_map(lambda p: p.sum(), net).layer.w, Scalar)
points = [Point(s, v), Point(s, v)]
assert_type(tg.tree_map(lambda *parts: tg.stack(parts), *points).rest, M[Any, N])
tg.tree_map(lambda p, g: p + g, net, Point(s, v))  # error: [tg-input] trees of one structure
tg.tree_map(np.exp, net)  # error: [tg-foreign] "np.exp" does not take typed values
tg.tree_map(lambda p, g: p + g, [m], [m.T])  # error: [tg-dimension]


class Counted(TypedDict):
    level: Scalar
    count: int


counted = Counted(level=Scalar(1), count=3)
assert_type(tg.tree_map(lambda a, b: a - b, counted, counted), Counted)
assert type(assert_type(tg.ravel(counted)[1](np.ones(1))["count"], int)) is int


def raised(pair: tuple[Scalar, int]) -> Scalar:
    return pair[0] ** pair[1]


assert_type(tg.vjp(raised, (Scalar(2), 3))[1](1.0), tuple[tuple[Scalar, int]])
assert_type(tg.hessian(raised)((Scalar(2), 3)), tuple[tuple[Scalar, Scalar], int])
assert tg.block_matrix(tg.hessian(raised)((Scalar(2), 3)))[0, 0] == 12
