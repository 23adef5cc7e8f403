"""A compiled function never goes stale, and new values of its inputs compile nothing."""

import collections
import copy
import dataclasses
import enum
import functools
import math
import types

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from jit_helpers import agree, assert_same, runs_compiled, variants

import typegrad as tg
from typegrad import CV, M, Scalar

X = Scalar(1.5)
SCALE = 2.0


def follows(function, *changes, recompiles=False):
    """Each change shows in the result of the compiled function, as in the function's own."""
    compiled = agree(function, X)
    for change in changes:
        before = function(X)
        change()
        assert function(X) != before
        assert_same(compiled(X), function(X))
        assert runs_compiled(compiled, X)
    assert recompiles or variants(compiled) == 1


def test_a_global(monkeypatch):
    changes = [functools.partial(monkeypatch.setitem, globals(), "SCALE", k) for k in (3.0, -1.0)]
    follows(lambda x: x * SCALE + math.sqrt(abs(SCALE)) + np.exp(SCALE), *changes)


def test_a_global_that_comes_to_hide_a_builtin(monkeypatch):
    hide = functools.partial(monkeypatch.setitem, globals(), "abs", lambda x: 7 * x)
    follows(lambda x: abs(x), hide, recompiles=True)


def test_a_cell():
    scale = Scalar(2)

    def change():
        nonlocal scale
        scale = scale + 1

    follows(tg.derive(lambda x: scale * x * x), change, change)


def test_items_of_lists_and_dicts():
    terms, table = [1.0, [2.0]], {"a": 1.0, "history": []}

    def function(x):
        return terms[0] * x + terms[1][0] + table["a"] + table.get("b", 0.0)

    follows(
        function,
        lambda: terms.__setitem__(0, 5.0),
        lambda: terms[1].__setitem__(0, 7.0),
        lambda: (table["history"].append(1), table.update(a=3.0)),
    )
    follows(function, lambda: table.update(b=4.0), recompiles=True)


def test_the_length_of_a_list():
    terms = [1.0, 2.0]
    follows(lambda x: sum(t * x for t in terms), lambda: terms.append(3.0), recompiles=True)


def test_a_long_list_is_one_input():
    terms = [float(k) for k in range(5000)]

    def function(x):
        return sum(t * x for t in terms) + CV(terms).sum()

    follows(function, lambda: terms.__setitem__(4000, 0.5))
    for outer in (function, lambda x: tg.derive(lambda y, ts: y * ts[7], wrt="y")(x, terms)):
        assert len(tg.explain(outer, X).splitlines()) < 25


@pytest.mark.parametrize(
    "use",
    [
        lambda data: CV(data).sum(),
        lambda data: data[1],
        lambda data: data.sum() + np.linalg.norm(data),
        lambda data: CV(data[1:] - data.mean()).max(),
        lambda data: CV(np.concatenate([data, 2 * data])).sum(),
        lambda data: CV(np.where(data > 2, data, 0.0)).sum(),
        lambda data: max(data),
        lambda data: data.tolist()[1],
    ],
)
def test_an_element_of_an_array(use):
    data = np.array([1.0, 2.0, 3.0])
    follows(lambda x: x * use(data), lambda: data.__setitem__(1, 9.0))


def test_an_index_array():
    picks, v = np.array([0, 1], np.int32), CV([1, 10, 100])
    follows(lambda x: v[picks].sum() * x, lambda: picks.__setitem__(0, 2))


def test_a_data_frame():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3, 4], "name": ["p", "q"]})

    def function(x):
        x = x + frame.loc[0, "a"] + frame.iloc[1, 1] + scipy.stats.norm.ppf(0.9)
        return (CV(frame["a"]) * CV(frame.b.to_numpy())).sum() * x + M(frame[["a", "b"]]).sum()

    follows(function, lambda: frame.loc.__setitem__((0, "a"), 8.0))


@dataclasses.dataclass
class Model:
    weight: Scalar
    history: list = dataclasses.field(default_factory=list, metadata=tg.CONSTANT)
    bias = 0.5

    @property
    def doubled(self):
        return 2 * self.weight

    def __call__(self, x: Scalar):
        return self.doubled * x * x + self.bias * x


def test_attributes_properties_and_methods(monkeypatch):
    model = Model(Scalar(2))

    def train():
        model.weight = model.weight + 1
        model.history.append(model.weight)

    follows(tg.derive(model), train, train, lambda: monkeypatch.setattr(Model, "bias", 3.0))
    follows(
        model,
        lambda: monkeypatch.setattr(Model, "doubled", property(lambda self: self.weight)),
        lambda: monkeypatch.setattr(Model, "__call__", lambda self, x: -x),
        recompiles=True,
    )


def test_the_object_behind_wrt_self():
    model = Model(Scalar(2))
    gradient = tg.derive(lambda x: model(x) ** 2)
    in_self = tg.derive(model, wrt="self")
    follows(lambda x: in_self(x).weight + gradient(x), lambda: setattr(model, "weight", Scalar(5)))
    assert_same(tg.jit(in_self, strict=True)(3.0).weight, Scalar(18))


def test_an_attribute_that_appears():
    options = types.SimpleNamespace()
    follows(
        lambda x: (
            x * getattr(options, "scale", 1.0) + hasattr(options, "shift") + len(vars(options))
        ),
        lambda: setattr(options, "scale", 2.0),
        lambda: setattr(options, "shift", None),
        recompiles=True,
    )


def test_an_attribute_of_a_module():
    settings = types.ModuleType("settings")
    settings.rate = 0.1
    follows(lambda x: x * settings.rate, lambda: setattr(settings, "rate", 0.2))


def test_a_default_value():
    def function(x, scales=[2.0], *, shift=1.0):  # noqa: B006
        return x * scales[0] + shift

    follows(
        function,
        lambda: function.__defaults__[0].__setitem__(0, 3.0),
        lambda: function.__kwdefaults__.update(shift=5.0),
    )


def test_a_set_and_a_deque():
    chosen, recent = {"a"}, collections.deque([1.0, 2.0], maxlen=2)
    follows(
        lambda x: x * ("b" in chosen) + len(chosen) + sum(recent),
        lambda: chosen.add("b"),
        lambda: recent.append(5.0),
        recompiles=True,
    )


def test_a_cached_helper():
    @functools.cache
    def nodes(count):
        return np.linspace(0.0, 1.0, count)

    @functools.cache
    def square(x):
        return x * x

    follows(lambda x: CV(nodes(4)).sum() * square(x), lambda: nodes(4).fill(2.0))


def test_two_names_for_one_object():
    a, b = Model(Scalar(2)), Model(Scalar(3))
    agree(lambda p, q: p.weight - 2 * q.weight + (p is q), (a, a), (a, b), (b, a), (b, b))


def test_a_fresh_closure_is_not_a_new_variant():
    def scaled(k):
        return lambda x: k * x

    compiled = agree(lambda f, x: tg.derive(f)(x), *[(scaled(k / 2), X) for k in range(5)])
    assert variants(compiled) == 1
    assert_same(compiled(tg.sin, X), Scalar(math.cos(1.5)))


class Mode(enum.Enum):
    LOW = 1
    HIGH = 2


def test_arguments_of_any_type():
    def function(x, option):
        match option:
            case None:
                return x
            case str(text) | bytes(text):
                return x * len(text)
            case Mode():
                return x * option.value
            case {"scale": scale, **rest}:
                return x * scale + len(rest)
            case [first, *others]:
                return x * first + len(others)
        return x + option

    options = [None, "ab", b"abc", Mode.LOW, Mode.HIGH, {"scale": 2.0, "b": 1}, (3, 4), [1.5]]
    agree(function, *[(X, option) for option in [*options, True, 1, 1.0, np.float32(2), 2**70]])


def test_zeros_of_either_sign_stay_apart():
    compiled = tg.jit(lambda x, zero: x * math.copysign(1, zero), strict=True)
    assert [compiled(X, zero).item() for zero in (0.0, -0.0)] == [1.5, -1.5]


def test_shapes_kinds_and_precisions():
    values = [CV([1, 2]), CV([1, 2, 3]), tg.RV([1, 2]), CV([1, 2], np.float32), M([[1, 2]]).T]
    compiled = agree(lambda v: v * len(v), *values, *values)
    assert variants(compiled) == len(values)


def total(v: CV, m: M):
    return (m @ v).sum()


BASE = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize(
    "matrix",
    [
        np.asfortranarray(BASE),
        np.repeat(BASE, 2, axis=1)[:, ::2],
        BASE.astype(">f8"),
        BASE.astype(np.uint8),
        np.broadcast_to(BASE, BASE.shape),
        pd.DataFrame(BASE),
        BASE.tolist(),
    ],
)
def test_any_layout_of_an_array(matrix):
    compiled = tg.jit(total, strict=True)
    for m in (matrix, BASE, matrix):
        assert_same(compiled([1, 1, 1, 1], m), Scalar(66))
        assert_same(compiled(m=m, v=pd.Series([1, 0, 0, 0])), Scalar(12))


@pytest.mark.parametrize("bad", [np.ma.masked_array(BASE), BASE * 1j, BASE.astype(str), BASE[0]])
def test_bad_arrays_raise_as_uncompiled(bad):
    compiled = tg.jit(total, strict=True)
    compiled(np.ones(4), BASE)
    with pytest.raises((tg.KindError, tg.ShapeError), match=r"^m: "):
        compiled(np.ones(4), bad)


def test_results_share_nothing_with_the_caller_or_each_other():
    data = np.ones(3)
    compiled = tg.jit(
        lambda a: (CV(a), np.zeros(2), [1], copy.deepcopy({"a": [a[0]]})), strict=True
    )
    first = compiled(data)
    data[0] = 5
    first[1][0] = first[2][0] = 7
    assert_same(first[0], CV([1, 1, 1]))
    assert_same(compiled(data), (CV([5, 1, 1]), np.zeros(2), [1], {"a": [5.0]}))


def test_equal_arrays_from_plain_share_no_memory():
    first, second = tg.jit(tg.plain(lambda x: (2 * x, 2 * x)), strict=True)(np.ones(2))
    first[0] = 7
    assert second.tolist() == [2, 2]


def test_outside_objects_come_back_as_themselves():
    compiled = tg.jit(lambda model, x: (model, x + 1), strict=True)
    models = [Model(X), Model(X)]
    assert all(compiled(model, X)[0] is model for model in models)


def test_names_and_text_never_become_code():
    hostile = "x); raise SystemExit #\n"
    holder = types.SimpleNamespace(**{hostile: 2.0, "class": 3.0})

    def function(x, **named):
        return {hostile: x * getattr(holder, hostile) * getattr(holder, "class") * named[hostile]}

    assert_same(tg.jit(function, strict=True)(X, **{hostile: 2.0}), {hostile: Scalar(18)})


@pytest.mark.parametrize("kind", [np.float64, np.float32, float, "float32"])
def test_a_dtype_is_compared_as_numpy_does(kind):
    doubles, singles = tg.CV([1.0]), tg.CV([1.0], dtype=np.float32)
    agree(lambda x: (x.dtype == kind, kind != x.dtype, x.dtype in (kind,)), doubles, singles)
