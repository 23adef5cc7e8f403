"""A `jit` function as an object: under transforms, as a method, pickled and shared by threads."""

import _thread
import dataclasses
import inspect
import math
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from jit_helpers import agree, assert_same, runs_compiled, variants

import typegrad as tg
from typegrad import CV, M, Scalar


@tg.jit(strict=True)
def cube(x: Scalar) -> Scalar:
    """The cube of a positive number."""
    return x**3 if x > 0 else 0 * x


@dataclasses.dataclass(frozen=True, slots=True)
class Line:
    slope: Scalar
    offset: Scalar

    @tg.jit
    def at(self, x: Scalar):
        return self.slope * x + self.offset


def misfit(w: CV, x: M, y: CV) -> Scalar:
    return ((x @ w - y) ** 2).sum()


def test_it_looks_like_the_function():
    assert list(inspect.signature(cube).parameters) == ["x"]
    assert cube.__doc__ == "The cube of a positive number."
    assert_same([cube(2), cube(x=np.float32(2))], [Scalar(8), Scalar(8, np.float32)])
    with pytest.raises(TypeError, match=r"missing .* 'x'"):
        cube()


def test_as_a_method():
    lines = [Line(Scalar(k), Scalar(1)) for k in range(3)]
    assert_same([line.at(2.0) for line in lines], [Scalar(1), Scalar(3), Scalar(5)])
    assert variants(Line.at) == 1
    assert_same(tg.derive(lines[2].at)(7.0), Scalar(2))
    assert_same(tg.derive(lines[2].at, wrt="self")(7.0), Line(Scalar(7), Scalar(1)))


def test_transforms_of_it_are_compiled_as_a_whole():
    second, batched = tg.derive(tg.derive(cube)), tg.vmap(cube)
    assert_same(second(2.0), Scalar(12))
    assert_same(batched(CV([-1, 2])), CV([0, 8]))
    assert runs_compiled(second, 3.0)
    assert runs_compiled(batched, CV([3, 4]))


def test_inside_other_functions():
    def outer(x):
        captures = tg.jit(lambda y: x * y, strict=True)
        return cube(x) + captures(Scalar(2)) + CV([x, -x]).map(cube).sum()

    for derivative in (tg.derive(outer), tg.jit(tg.derive(outer), strict=True)):
        assert_same([derivative(2.0), derivative(1.0)], [Scalar(26), Scalar(8)])
    assert_same(tg.jvp(cube, (Scalar(2),), (Scalar(1),)), (Scalar(8), Scalar(12)))
    assert_same(tg.hvp(cube, (Scalar(2),), (Scalar(1),)), (Scalar(12),))


@pytest.mark.parametrize("is_plain_outside", [False, True])
def test_with_plain_in_either_order(is_plain_outside):
    x, y, w = np.array([[1.0, 2.0], [3.0, 4.0]]), np.ones(2), np.array([1.0, -1.0])
    inner = tg.value_and_grad(misfit, wrt="w")
    if is_plain_outside:
        function = tg.plain(tg.jit(inner, strict=True), x=x, y=y)
    else:
        function = tg.jit(tg.plain(inner, x=x, y=y), strict=True)
    function(w)[1].fill(0)
    assert_same(function(w), (8.0, 2 * x.T @ (x @ w - y)))
    assert runs_compiled(function, w)


def test_what_was_not_selected_contributes_nothing():
    gradient = tg.jit(tg.derive(lambda v: tg.sqrt(v)[1]), strict=True)
    for v in (CV([1, 4]), CV([0, 4]), CV([1, 4])):
        assert_same(gradient(v), CV([0, 0.25]))


def test_run_time_type_checks_still_apply():
    jaxtyping, beartype = pytest.importorskip("jaxtyping"), pytest.importorskip("beartype")
    vector = jaxtyping.Float[CV, "2"]

    @jaxtyping.jaxtyped(typechecker=beartype.beartype)
    def squares(v: vector) -> Scalar:
        return (v * v).sum()

    gradient = tg.jit(tg.derive(squares), strict=True)
    assert_same(gradient(CV([1, 2])), CV([2, 4]))
    assert runs_compiled(gradient, CV([3, 4]))
    with pytest.raises(jaxtyping.TypeCheckError):
        gradient(CV([1, 2, 3]))


def test_pickles_recompile_where_they_arrive():
    cube(2.0)
    for function, expected in [
        (cube, 8),
        (tg.derive(cube), 12),
        (Line(Scalar(3), Scalar(1)).at, 7),
    ]:
        assert_same(pickle.loads(pickle.dumps(function))(2.0), Scalar(expected))
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(0.0))"
    sent = pickle.dumps(tg.jit(tg.plain(tg.derive(tg.exp))))
    arrived = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True)
    assert arrived.stdout.strip() == b"1.0"


def root(a: Scalar):
    x = a
    while abs(x * x - a) > 1e-12 * a:
        x = (x + a / x) / 2
    return x


def test_from_several_threads_at_once():
    compiled, ready = tg.jit(lambda v: v.map(tg.derive(root)), strict=True), threading.Barrier(8)

    def work(k):
        ready.wait()
        data = np.arange(2.0, 5 + k % 2) + k
        return all(np.allclose(compiled(CV(data)).numpy(), 0.5 / data**0.5) for _ in range(300))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))
    assert variants(compiled) == 2


def test_an_endless_loop_releases_the_gil_and_stops_on_ctrl_c():
    @tg.jit(strict=True)
    def spin(x: Scalar):
        while x < 2:
            x = tg.sin(x)
        return x

    assert spin(math.pi).item() == math.pi
    # The timer's thread can interrupt only if the loop lets it run.
    timer = threading.Timer(0.2, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        spin(1.0)
    timer.join()


@pytest.mark.parametrize("name", ["eigh", "qr", "svd", "slogdet"])
def test_the_named_results_of_linalg_can_be_returned_and_carried(name):
    decompose = getattr(tg.linalg, name)

    def last(a):
        result = decompose(a)
        for i in range(20):
            result = decompose(a + i)
        return result

    agree(last, tg.M([[2, 1], [1, 3]]))
    agree(lambda parts: 2 * parts[-1], (decompose(tg.M.eye(2)),), (decompose(3 * tg.M.eye(2)),))
