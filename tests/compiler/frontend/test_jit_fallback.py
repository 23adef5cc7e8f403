"""What cannot be compiled runs uncompiled, with one warning that names the line."""

import inspect
import itertools
import logging
import math
import random
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from jit_helpers import agree, assert_same, runs_compiled, variants

import typegrad as tg
from typegrad import CV, Scalar
from typegrad._compiler import jit

X = Scalar(1.5)
LOG, TABLE, BUFFER = [], {}, np.zeros(3)
RNG, TICKETS = np.random.default_rng(0), itertools.count()
CALLS = 0


class Counter:
    count = 0


COUNTER = Counter()


def counts_in_a_global(x):
    global CALLS
    CALLS += 1  # here
    return x * CALLS


def counts_in_an_attribute(x):
    COUNTER.count += 1  # here
    return x * COUNTER.count


def appends_outside(x):
    for _ in range(20):
        if x > 0:
            LOG.append(x)  # here
    return x * len(LOG)


def writes_a_dict(x):
    TABLE[len(TABLE)] = x  # here
    return x * len(TABLE)


def writes_an_array(x):
    BUFFER[0] += 1  # here
    return x * BUFFER[0]


def writes_through_out(x):
    np.add(BUFFER, 1, out=BUFFER)  # here
    return x * BUFFER[0]


def draws_in_a_helper(x):
    def noise():
        return RNG.normal()  # here

    return x + noise()


RESTLESS = [
    counts_in_a_global,
    counts_in_an_attribute,
    appends_outside,
    writes_a_dict,
    writes_an_array,
    writes_through_out,
    draws_in_a_helper,
    lambda x: x + random.random(),  # here
    lambda x: x + random.gauss(0, 1),  # here
    lambda x: x + np.random.rand(),  # here
    lambda x: x + CV(np.random.default_rng().normal(size=2)).sum(),  # here
    lambda x: x + np.random.RandomState().rand(),  # here
    lambda x: x * next(TICKETS),  # here
    lambda x: x * time.perf_counter_ns(),  # here
]


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return first + next(i for i, line in enumerate(lines) if "# here" in line)


@pytest.mark.parametrize("function", RESTLESS)
def test_a_function_with_a_state_is_never_frozen(function):
    compiled = tg.jit(function)
    with pytest.warns(tg.CompileWarning, match=f"fallback.py:{marked_line(function)}") as caught:
        results = {compiled(X).item() for _ in range(5)}
    assert len(results) == 5
    assert [warning.lineno for warning in caught] == [marked_line(function)]


@pytest.mark.parametrize("function", RESTLESS)
def test_strict_raises_there(function):
    for _ in range(2):
        with pytest.raises(tg.CompileError, match=f"fallback.py:{marked_line(function)}"):
            tg.jit(tg.derive(function), strict=True)(X)


def test_effects_happen_once_per_call(capsys, caplog):
    def talks(x):
        print("x is", x)
        logging.getLogger("talks").warning("hello")
        LOG.append(x)
        return x

    compiled, before = tg.jit(talks), len(LOG)
    with pytest.warns(tg.CompileWarning, match="print"):
        compiled(X)
    compiled(X)
    assert capsys.readouterr().out == "x is Scalar(1.5)\n" * 2
    assert (len(caplog.records), len(LOG) - before) == (2, 2)


def test_an_effect_that_is_switched_off_does_not_count(capsys):
    def sometimes_talks(x, verbose):
        if verbose:
            print(x)
        return x + 1

    compiled = tg.jit(sometimes_talks)
    with pytest.warns(tg.CompileWarning):
        compiled(X, True)
    assert_same(compiled(X, False), Scalar(2.5))
    assert "is compiled" in tg.explain(compiled, X, False)
    assert capsys.readouterr().out == "Scalar(1.5)\n"


def test_a_returned_function_works():
    with pytest.warns(tg.CompileWarning, match="returns a function"):
        _, pullback = tg.jit(lambda x: tg.vjp(tg.exp, x))(Scalar(0))
    assert_same(pullback(Scalar(3)), (Scalar(3),))


def depth(x):
    return 0 if x < 1 else 1 + depth(x - 1)


def test_variants_are_limited(monkeypatch):
    monkeypatch.setattr(jit, "MOST_VARIANTS", 4)
    compiled, strict = tg.jit(depth), agree(depth, *map(Scalar, range(4)))
    with pytest.warns(tg.CompileWarning, match="more than 4 variants") as caught:
        assert [compiled(Scalar(n)) for n in range(12)] == list(range(12))
    assert (len(caught), variants(compiled)) == (1, 4)
    with pytest.raises(tg.CompileError, match="more than 4 variants"):
        strict(Scalar(9))


def test_a_long_loop_is_not_unrolled():
    def spells(x):
        for i in range(10**4):
            x = x + len(str(i))
        return x

    with pytest.warns(tg.CompileWarning, match="would unroll"):
        assert_same(tg.jit(spells)(Scalar(0)), Scalar(38890))


def test_deep_recursion_still_works():
    with pytest.warns(tg.CompileWarning, match="too deeply"):
        assert tg.jit(depth)(Scalar(400)) == 400


def test_an_error_of_the_function_is_no_reason_to_warn():
    with warnings.catch_warnings(action="error"), pytest.raises(tg.ShapeError) as caught:
        tg.jit(lambda a, b: a + b)(CV([1]), CV([1, 2]))
    package = Path(tg.__file__).parent
    ours = [entry for entry in caught.traceback if entry.path.is_relative_to(package)]
    assert len(ours) <= 3


def test_explain_tells_inputs_guards_and_obstacles():
    rate, steps = 0.5, 30

    def decay(x):
        for _ in range(steps):
            x = tg.sin(x * rate)
        return x + depth(x)

    text = tg.explain(decay, X)
    for part in ("1 loop", "rate: float64", "steps equals 30", "depth calls itself"):
        assert part in text
    assert f"{marked_line(draws_in_a_helper)}" in tg.explain(draws_in_a_helper, X)


def outgrows(x, n):
    count = 1
    for _ in range(n):
        count = count * 3 + 1  # here
    return x * (count % 7)


def catches(x, n):
    try:  # here
        return x * CV([1, 2, 3])[n]
    except IndexError:
        return x


@pytest.mark.parametrize("function", [outgrows, catches])
def test_a_call_that_machine_code_gives_up_on_is_reported(function):
    compiled, strict = tg.jit(function), agree(function, (X, 1), (X, 2))
    with pytest.warns(tg.CompileWarning) as caught:
        for n in (1, 2, 300, 301, 2):
            assert_same(compiled(X, n), function(X, n))
    assert [warning.lineno for warning in caught] == [marked_line(function)]
    assert "gave up on 2 calls" in tg.explain(compiled, X, 2)
    with pytest.warns(tg.CompileWarning):
        assert_same(strict(X, 300), function(X, 300))
    assert runs_compiled(strict, X, 1)


def first_above(x, level):
    found = None
    for t in x:
        if found is None and t > level:
            found = t
    if found is None:
        level = 0
    return found, level


@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (lambda x, i: x[i : i + 3].mean(), [(CV(range(5)), i) for i in (0, 1, 3, -4)]),
        (first_above, [(CV(range(12)), Scalar(level)) for level in (3, 20)]),
        (lambda t: math.exp(t) + math.log(-t), [(-1.0,), (math.nan,), (-math.inf,)]),
        (lambda t: math.fsum([t, 1.0]), [(1.0,), (math.nan,), (math.inf,)]),
    ],
)
def test_unusual_calls_get_machine_code_too(function, calls):
    compiled = agree(function, *calls)
    assert all(runs_compiled(compiled, *args) for args in calls)


def test_too_many_separate_values_are_refused(monkeypatch):
    monkeypatch.setattr(jit, "MOST_SEPARATE_VALUES", 50)
    values = {str(i): Scalar(i) for i in range(60)}
    with pytest.warns(tg.CompileWarning, match="more than 50 values"):
        assert tg.jit(lambda d: {k: d[k] * 2 for k in d})(values)["7"].item() == 14
