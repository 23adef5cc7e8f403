"""What `derive` accepts, and the structure of what it returns."""

from __future__ import annotations

import enum
import functools
import pickle
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypedDict, TypeVar

import numpy as np
import pytest
from typing_extensions import TypeAliasType

import typegrad as tg
from typegrad import CV, RV, M, Scalar, Tensor, derive

T = TypeVar("T")
modes = pytest.mark.parametrize("mode", ["auto", "forward", "reverse"])


def listed(tree):
    if isinstance(tree, tuple):
        return tuple(map(listed, tree))
    return type(tree), tree.numpy().tolist()


@modes
def test_the_rows_of_scalagrads_table(mode):
    to_matrix = derive(lambda a, b: M([[a * b, a], [b, 1]]), mode=mode)
    assert listed(to_matrix(2, 3)) == ((M, [[3, 1], [0, 0]]), (M, [[2, 0], [1, 0]]))
    to_pair = derive(lambda a, b: (a * b, a - b), mode=mode)
    assert listed(to_pair(2, 3)) == (((Scalar, 3), (Scalar, 1)), ((Scalar, 2), (Scalar, -1)))
    mixed = derive(lambda s, v: (s * v.sum(), RV([s, s * v[0], v[1]])), mode=mode)
    assert listed(mixed(2, CV([3, 4]))) == (
        ((Scalar, 7), (RV, [1, 3, 0])),
        ((CV, [2, 2]), (M, [[0, 2, 0], [0, 0, 1]])),
    )


@modes
def test_blocks_keep_their_axes_and_jacobian_reverses_them(mode):
    v = np.array([1.0, 2.0, 3.0])
    expected = np.einsum("rk,c->rck", np.eye(2), v)
    block = derive(lambda m: m @ CV(v), mode=mode)(np.ones((2, 3)))
    assert listed(block) == (Tensor, expected.tolist())
    jacobian = tg.jacobian(lambda m: m @ CV(v), mode=mode)(np.ones((2, 3)))
    assert listed(jacobian) == (Tensor, expected.transpose(2, 0, 1).tolist())


class Link(enum.Enum):
    LOG = 1


@dataclass(frozen=True, slots=True)
class Model:
    w: CV
    b: Scalar
    repeats: int = 2
    link: Link = Link.LOG
    squash: Callable = abs
    rate: float = field(default=0.5, metadata=tg.CONSTANT)

    def __post_init__(self):
        assert self.b > 0

    def __call__(self, x: Scalar) -> Scalar:
        return -self.rate * self.repeats * self.squash(self.b) * (self.w**2).sum() * x

    @derive
    def slope(self, x: Scalar) -> Scalar:
        return self.b * x * x


MODEL = Model(CV([1, 2]), 3)


@modes
def test_a_records_annotations_decide_what_is_differentiated(mode):
    gradient = derive(lambda m: m(1), mode=mode)(MODEL)
    assert type(gradient) is Model
    assert listed((gradient.w, gradient.b)) == ((CV, [-6, -12]), (Scalar, -5))
    assert (gradient.repeats, gradient.link, gradient.rate) == (2, Link.LOG, 0.5)


@modes
def test_the_hessian_of_a_record_is_blocks(mode):
    h = pickle.loads(pickle.dumps(tg.hessian(lambda m: m(1), mode=mode)(MODEL)))
    assert isinstance(h, tg.Blocks)
    assert listed(h.w.b) == listed(h.b.w) == (CV, [-2, -4])
    assert tg.block_matrix(h).numpy().tolist() == [[-6, 0, -2], [0, -6, -4], [-2, -4, 0]]


def test_methods_objects_and_partials():
    assert MODEL.slope(2).item() == Model.slope(MODEL, 2).item() == 12
    assert derive(MODEL)(1).item() == derive(MODEL.__call__)(x=1).item() == -15
    assert derive(MODEL, wrt="self")(2).b.item() == -10
    assert derive(MODEL.slope, wrt="self.b")(2).item() == 4
    assert derive(functools.partial(MODEL, x=2), wrt="self.b")().item() == -10
    assert listed(tg.hessian(MODEL, wrt="self")(1).w.b) == (CV, [-2, -4])
    assert derive(functools.partial(Model.__call__, MODEL))(1).item() == -15


def product(a: Scalar, b: Scalar, c: Scalar = 5.0, *, d: Scalar = 7.0) -> Scalar:
    return a * b * c * d


@pytest.mark.parametrize(
    ("wrt", "expected"),
    [(None, (105, 70)), ("b", 70), (1, 70), (("b",), (70,)), (("d", "a"), (30, 105)), ("c", 42)],
)
def test_wrt_picks_by_name_and_position(wrt, expected):
    for result in (derive(product, wrt=wrt)(2, 3), derive(product, wrt=wrt)(b=3, a=2)):
        assert tg.plain(lambda result=result: result)() == expected


def test_star_args_are_one_tuple_if_annotated_and_else_separate():
    def total(*xs: Scalar):
        return sum(x * x for x in xs)

    assert listed(derive(total)(3)) == ((Scalar, 6),)
    assert listed(derive(lambda *xs: total(*xs))(3)) == (Scalar, 6)


class Pair(NamedTuple):
    first: Scalar
    second: RV


class Named(TypedDict):
    x: RV
    count: int


@dataclass
class Box(Generic[T]):
    item: T


def test_containers_nest_without_registration():
    def f(pair: Pair, named: Named, boxes: list[Box[RV]]):
        return pair.first * (pair.second + named["count"] * named["x"] + boxes[0].item).sum()

    one = np.ones(1)
    pair, named, (box,) = derive(f)(Pair(2, one), {"count": 3, "x": one}, [Box(one)])
    assert (type(pair), named["count"]) == (Pair, 3)
    assert listed((*pair, named["x"], box.item)) == ((Scalar, 5), (RV, [2]), (RV, [6]), (RV, [2]))


@dataclass
class WithFloat:
    rate: float


@dataclass
class WithDerived:
    x: Scalar
    square: Scalar = field(init=False)

    def __post_init__(self):
        self.square = self.x * self.x


def takes_int(n: int): ...
def takes_model(m: Model): ...
def takes_column(v: CV): ...


@pytest.mark.parametrize(
    ("attempt", "error", "words"),
    [
        (lambda: derive(takes_int), TypeError, "n of takes_int is annotated int"),
        (lambda: derive(lambda x: x)("1"), TypeError, "x is a str"),
        (lambda: derive(lambda p: p.rate)(WithFloat(1.0)), TypeError, r"p\.rate .*CONSTANT"),
        (lambda: derive(lambda p: p.x)(WithDerived(Scalar(1))), TypeError, "init=False"),
        (lambda: derive(takes_model)((1, 2)), TypeError, "must be a Model"),
        (lambda: derive(takes_column)(RV([1])), TypeError, "v must be of kind CV"),
        (lambda: derive(takes_column)(np.ones((2, 2))), ValueError, "v: CV cannot hold"),
        (lambda: derive(product, wrt="z"), ValueError, "has: a, b, c, d"),
        (lambda: derive(product, wrt=("a", 0)), ValueError, "twice"),
        (lambda: derive(product, mode="sideways"), ValueError, "forward"),
        (lambda: derive(product)(1), TypeError, "missing its argument b"),
        (lambda: derive(lambda m: m.b, wrt="m.c")(MODEL), ValueError, "fields"),
        (lambda: tg.grad(lambda x: x)(CV([1])), TypeError, "returns a Scalar"),
        (lambda: derive(lambda x: None)(1), TypeError, "nothing to differentiate"),
        (lambda: derive(lambda x: np.ones(2))(1), TypeError, "carries no derivative"),
        (lambda: derive(lambda x: x)(CV.zeros(10**6)), MemoryError, "jvp"),
    ],
)
def test_misuse_names_its_cause(attempt, error, words):
    with pytest.raises(error, match=words) as caught:
        attempt()
    assert isinstance(caught.value, tg.TypegradError)


@modes
def test_auxiliary_results_come_back_usable(mode):
    f = tg.value_and_grad(lambda x: (x**3, {"half": x / 2, "n": 1}), has_aux=True, mode=mode)
    (value, aux), gradient = f(2)
    assert (value.item(), (aux["half"] * 2).item(), aux["n"], gradient.item()) == (8, 2, 1, 12)


@modes
def test_a_derivative_has_its_inputs_precision(mode):
    gradient = derive(lambda x: (x * CV([1, 2])).sum(), mode=mode)(np.ones(2, np.float32))
    assert (gradient.dtype, gradient.numpy().tolist()) == (np.float32, [1, 2])


@derive
@derive
def second_of_cube(x: Scalar) -> Scalar:
    return x**3


def test_derivatives_pickle_even_when_they_hide_their_function():
    for f, expected in [(second_of_cube, 12), (MODEL.slope, 12), (tg.grad(MODEL), -15)]:
        stored = pickle.dumps(f)
        assert b"typegrad._" not in stored
        assert pickle.loads(stored)(2).item() == expected


def test_a_generic_base_gives_its_fields_their_roles():
    @dataclass
    class Pair(Generic[T]):
        first: T

    @dataclass
    class Counted(Pair[int]):
        x: Scalar

    @dataclass
    class Weighted(Pair[RV]): ...

    gradient = derive(lambda p: p.x**p.first)(Counted(3, 2))
    assert (type(gradient.first), gradient.first, gradient.x.item()) == (int, 3, 12)
    assert type(derive(lambda p: p.first.sum())(Weighted(np.ones(2))).first) is RV


def test_names_of_typing_need_not_be_global():
    from typing import Final

    @dataclass
    class Power:
        x: Scalar
        degree: Final[int]

    assert derive(lambda p: p.x**p.degree)(Power(2, 3)).degree == 3


def test_an_alias_passes_its_arguments_on():
    def total(pair):
        return (pair[0] * pair[1]).sum()

    total.__annotations__["pair"] = TypeAliasType("Two", tuple[T, T], type_params=(T,))[RV]
    assert listed(derive(total)((np.ones(1), np.zeros(1)))) == ((RV, [0]), (RV, [1]))


@pytest.mark.parametrize(
    "capture",
    [
        lambda model: lambda: model.x,
        lambda model: model.read,
        lambda model: tg.jit(model.read),
        lambda model: functools.partial(abs, model.x),
    ],
)
def test_a_function_that_a_record_makes_of_itself_is_refused(capture):
    @dataclass
    class Model:
        x: Scalar

        def __post_init__(self):
            self.activation = tg.tanh
            self.get = capture(self)

        def read(self):
            return self.x

    with pytest.raises(tg.KindError, match=r"m\.get is set outside __init__"):
        derive(lambda m: m.get())(Model(Scalar(1)))


def test_a_type_variable_that_stands_for_int_passes_through():
    @dataclass
    class Power(Generic[T]):
        x: Scalar
        degree: T

    def power(p):
        return p.x**p.degree

    power.__annotations__["p"] = Power[int]
    p = Power(Scalar(2), 3)
    assert tg.tree_map(lambda x, g: x - g, p, derive(power)(p)).degree == 3
    assert tg.block_matrix(tg.hessian(power)(p)).numpy().tolist() == [[12]]


@pytest.mark.parametrize("stride", [2, (2, 3)])
def test_a_union_of_constants_passes_through(stride):
    @dataclass
    class Layer:
        x: Scalar
        stride: int | tuple[int, ...]

    assert derive(lambda layer: layer.x)(Layer(1, stride)).stride is stride


def test_a_derivative_as_the_default_of_a_field_is_no_method():
    slope = derive(lambda x, y: x * y)

    @dataclass
    class Layer:
        backward: Callable = slope

    assert listed(Layer().backward(2, 3)) == listed(slope(2, 3)) == ((Scalar, 3), (Scalar, 2))


def test_a_method_skips_self_under_another_decorator():
    @dataclass(frozen=True)
    class Model:
        w: Scalar

        @functools.cache  # noqa: B019
        @derive
        def slope(self, x: Scalar) -> Scalar:
            return self.w * x * x

    assert listed(Model(Scalar(3)).slope(2)) == (Scalar, 12)


def test_a_transformed_function_keeps_its_names():
    fast = tg.jit(derive(listed))
    assert (fast.__name__, fast.__qualname__) == ("listed", "listed")
    assert repr(fast) == "jit(derive(listed))"


@dataclass
class Parabola:
    w: Scalar

    @tg.grad
    @tg.jit
    def slope(self, x: Scalar) -> Scalar:
        return self.w * x * x


def test_a_pickled_method_of_a_compiled_function_still_skips_self():
    slope = pickle.loads(pickle.dumps(Parabola(Scalar(3)).slope))
    assert listed(slope(2)) == (Scalar, 12)


def test_a_record_is_read_anew_at_each_call():
    @dataclass
    class Line:
        slope: Scalar
        offset: Scalar

    def f(line: Line):
        return 2 * line.slope + 3 * line.offset

    gradient, line = derive(f), Line(Scalar(1), Scalar(1))
    for change in (
        lambda: None,
        lambda: setattr(line, "slope", 5),
        lambda: vars(line).pop("slope"),
    ):
        change()
        line.slope = getattr(line, "slope", Scalar(1))  # Put back, it comes last in `vars`.
        slopes = gradient(line)
        assert (type(slopes), slopes.slope.item(), slopes.offset.item()) == (Line, 2, 3)
        doubled = tg.tree_map(lambda a, b: a + b, slopes, gradient(line))
        assert (doubled.slope.item(), doubled.offset.item()) == (4, 6)
    line.note = "kept"
    assert gradient(line).note == "kept"


def test_a_tree_map_that_changes_kinds_gives_blocks():
    @dataclass
    class Layer:
        w: CV
        b: Scalar

    layer = Layer(CV([1, 2]), Scalar(3))
    products = tg.tree_map(lambda a, b: (a * b).sum(), layer, layer)
    assert (type(products), products.w.item(), products.b.item()) == (tg.Blocks, 5, 9)


@pytest.mark.parametrize("lookup", [dict.get, dict.__getitem__])
def test_a_dict_that_answers_to_any_attribute(lookup):
    class Settings(dict):
        __getattr__ = lookup

    def f(p):
        return p.a**2 * p.b

    assert tg.plain(tg.grad(f))(Settings(a=Scalar(3), b=Scalar(2))) == {"a": 12, "b": 9}


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def __getattr__(self, name):
        return getattr(self.inner, name)


def test_a_constant_that_passes_attributes_on_to_a_dataclass():
    @dataclass
    class Settings:
        rate: Scalar

    def f(x, settings: Wrapper):
        return x * settings.rate

    assert tg.grad(f, wrt="x")(1.0, Wrapper(Settings(Scalar(5)))).item() == 5


def test_tree_map_whose_function_reads_a_cached_property():
    @dataclass
    class Point:
        x: Scalar
        y: Scalar

        @functools.cached_property
        def length(self):
            return tg.hypot(self.x, self.y)

    start, step = Point(Scalar(1), Scalar(2)), Point(Scalar(3), Scalar(4))
    end = tg.tree_map(lambda p, s: p + 10 * s / step.length, start, step)
    assert (end.x.item(), end.y.item()) == (7, 10)
