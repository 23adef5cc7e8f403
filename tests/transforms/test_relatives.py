"""`jvp`, `vjp`, `hvp`, `vmap`, `map`, `plain`, `ravel` and `tree_map`."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pytest

import typegrad as tg
from typegrad import CV, RV, Index, M, Scalar, Tensor, derive


@dataclass
class Line:
    slope: CV
    offset: Scalar
    name: str = "line"


LINE = Line(CV([1, 2]), Scalar(3))


def cubic(line: Line) -> Scalar:
    return line.offset * (line.slope**2).sum()


def flat(tree):
    return tg.ravel(tree)[0].numpy().tolist()


def test_products_with_directions():
    direction = Line(np.array([1.0, 0.0]), 2)
    assert flat(tg.jvp(cubic, (LINE,), (direction,))) == [15, 16]
    assert flat(tg.hvp(cubic, (LINE,), (direction,))) == [10, 8, 2]
    value, pullback = tg.vjp(cubic, LINE)
    assert [value.item(), flat(pullback(1)), flat(pullback(2))] == [15, [6, 12, 5], [12, 24, 10]]


def test_a_zero_direction_that_is_differentiated_still_counts():
    slope = derive(lambda t: tg.jvp(lambda x: x * x, (3.0,), (t,))[1])
    assert slope(0).item() == 6


@pytest.mark.parametrize(
    ("primals", "tangents", "error", "words"),
    [
        (CV([1]), CV([1]), TypeError, "tuple"),
        ((CV([1]),), (CV([1, 2]),), ValueError, r"tangents\[0\] must have the shape \(1,\)"),
        ((CV([1]),), (RV([1]),), TypeError, "kind CV"),
        ((CV([1]),), (), TypeError, "entries"),
    ],
)
def test_directions_must_fit(primals, tangents, error, words):
    with pytest.raises(error, match=words):
        tg.jvp(lambda x: x, primals, tangents)


def test_ravel_and_tree_map():
    vector, unravel = tg.ravel({"line": LINE, "m": M([[4, 5], [6, 7]])})
    assert vector.numpy().tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert unravel(np.arange(7))["m"].numpy().tolist() == [[3, 4], [5, 6]]
    assert flat(derive(lambda v: cubic(unravel(v)["line"]))(vector)) == [6, 12, 5, 0, 0, 0, 0]
    stepped = tg.tree_map(lambda p, g: p - g, LINE, derive(cubic)(LINE))
    assert (type(stepped), stepped.name, flat(stepped)) == (Line, "line", [-5, -10, -2])
    assert flat(tg.tree_map(lambda a, b: a - b, {"x": 1, "y": 5}, {"y": 1, "x": 0})) == [1, 4]


def test_plain_speaks_floats_and_arrays():
    def loss(x: M, w: CV, scale: Scalar) -> Scalar:
        return scale * (x @ w).sum()

    f = tg.plain(tg.value_and_grad(loss, wrt="w"), x=np.ones((3, 2)))
    value, gradient = f(np.ones(2), 2)
    gradient += 1
    assert (type(value), value, gradient.tolist()) == (float, 12, [7, 7])
    assert f([1, 1], scale=2)[1].tolist() == [6, 6]
    with pytest.raises(ValueError, match="no parameter"):
        tg.plain(loss, y=1)


def test_vmap_adds_an_axis_to_every_kind():
    def f(
        s: Scalar, row: RV, label: int, *, shift: Scalar
    ) -> tuple[Scalar, RV, M, Scalar, int, str]:
        return s + shift, row * s, row.T @ row, row[label], row.argmax(), "same"

    results = tg.vmap(f)(CV([1, 2]), M([[1, 2], [4, 3]]), Index([1, 1]), shift=10)
    assert list(map(type, results)) == [CV, M, Tensor, CV, Index, str]
    assert flat(results[:2]) == [11, 12, 1, 2, 8, 6]
    assert (flat(results[3]), list(results[4])) == ([2, 3], [1, 0])


def test_vmap_over_records_in_both_directions():
    gradients = tg.vmap(derive(cubic))(Line(M([[1, 2], [0, 1]]), CV([3, 1])))
    assert isinstance(gradients, tg.Blocks)
    assert flat(gradients) == [6, 12, 0, 2, 5, 1]
    assert flat(tg.vmap(cubic)(gradients)) == [900, 4]


def test_vmap_refuses_what_it_cannot_map():
    with pytest.raises(ValueError, match="a has 1, b has 2"):
        tg.vmap(lambda a, b: a)(CV([1]), CV([1, 2]))
    with pytest.raises(TypeError, match="by keyword"):
        tg.vmap(lambda a, b: a)(CV([1]), 2.0)
    with pytest.raises(ValueError, match="one shape"):
        tg.vmap(lambda a: CV([a]) if a > 0 else CV([a, a]))(CV([1, -1]))


def root(a):
    if a <= 0:
        return 0
    x = a
    while abs(x * x - a) > 1e-14 * a:
        x = x - (x * x - a) / derive(lambda y: y * y)(x)
    return x


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_map_follows_branches_and_loops(mode):
    data = np.array([[4.0, -1.0, 1e4], [0.25, 0.0, 2.0]])
    slopes = [[0.5 / math.sqrt(a) if a > 0 else 0 for a in row] for row in data]
    np.testing.assert_allclose(M(data).map(root).numpy(), np.sqrt(data.clip(0)))
    np.testing.assert_allclose(derive(lambda m: m.map(root).sum(), mode=mode)(data), slopes)
    np.testing.assert_allclose(M(data).map(derive(root, mode=mode)), slopes)
    np.testing.assert_allclose(M(data).map_rows(lambda row: row.map(root)), np.sqrt(data.clip(0)))


def test_map_runs_once_per_path():
    runs = []
    x = CV(np.linspace(-1, 1, 1000), np.float32)
    result = x.map(lambda s: runs.append(1) or (s if s > 0 else 0))
    assert (len(runs), result.dtype) == (2, np.float32)
    assert CV([]).map(root).shape == (0,)


def test_map_rows_and_columns_keep_their_orientation():
    m = M([[1, 2, 3], [4, 5, 6]])
    sums = m.map_rows(lambda row: row.sum()), m.map_columns(lambda column: column.sum())
    assert (list(map(type, sums)), flat(sums)) == ([CV, RV], [6, 15, 5, 7, 9])
    assert m.map_columns(lambda column: column[:1]).shape == (1, 3)


class Power(TypedDict):
    degree: int
    base: Scalar


def power(p: Power) -> Scalar:
    return p["base"] ** p["degree"]


def test_the_integer_fields_of_a_typed_dict_pass_through():
    p = Power(degree=3, base=Scalar(2))
    stepped = tg.tree_map(lambda x, g: x - 0.5 * g, p, tg.grad(power)(p))
    assert (type(stepped["degree"]), stepped["degree"], stepped["base"].item()) == (int, 3, -4)
    assert tg.block_matrix(tg.hessian(power)(p)).numpy().tolist() == [[12]]


def test_an_integer_that_has_a_gradient_is_mapped():
    p = {"w": Scalar(2), "b": 1}
    stepped = tg.tree_map(lambda x, g: x - g, p, tg.grad(lambda q: q["w"] * q["b"])(p))
    assert flat(stepped) == [1, -1]


@pytest.mark.parametrize("outer", [lambda f: f, tg.jit(strict=True)], ids=["plain", "jit"])
def test_vmap_gives_an_index_only_for_a_result_annotated_int(outer):
    def largest(x: CV) -> int:
        return x.argmax()

    assert type(outer(tg.vmap(lambda x: x if x > 0 else 0))(CV([-1, -2]))) is CV
    assert type(outer(tg.vmap(lambda x: 1 if x > 0 else 0))(CV([-1, 2]))) is CV
    assert list(outer(tg.vmap(tg.jit(largest)))(M([[1, 2], [4, 3]]))) == [1, 0]
    assert type(outer(tg.vmap(largest))(M([[1, 2], [4, 3]]))) is Index


def test_plain_converts_for_a_type_variable():
    assert tg.plain(tg.exp)(np.zeros(2)).tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        lambda f: tg.jit(f)(Scalar(1)),
        lambda f: CV([1]).map(f),
        lambda f: M([[1]]).map_rows(f),
        lambda f: tg.testing.check_derivatives(f, 1.0),
    ],
)
def test_a_traceback_has_one_of_our_frames_at_most(call):
    with pytest.raises(ZeroDivisionError) as caught:
        call(lambda x: 1 / 0)
    assert sum(str(entry.path) != __file__ for entry in caught.traceback) <= 1


def test_hvp_leaves_out_what_was_not_selected():
    def f(x):
        return tg.where(x > 0, x * tg.log(x), 0.0).sum() + tg.sqrt(x[1:]).sum()

    (product,) = tg.hvp(f, (CV([-2, 4]),), (CV([1, 32]),))
    np.testing.assert_allclose(product.numpy(), [0, 32 / 4 - 32 / 32])


def test_hvp_of_a_function_that_captures_an_outer_variable():
    def curvature(s):
        return tg.hvp(lambda x: (s * tg.sqrt(x))[1] ** 3, (CV([0, 4]),), (CV([1, 1]),))[0].sum()

    for mode in ("forward", "reverse"):
        assert derive(curvature, mode=mode)(2.0).item() == pytest.approx(3 * 2**2 * 0.75 / 2)


def test_hvp_needs_a_scalar_output():
    with pytest.raises(tg.KindError, match=r"hvp.* returns a Scalar"):
        tg.hvp(lambda x: x * x, (CV([1, 2]),), (CV([1, 1]),))
