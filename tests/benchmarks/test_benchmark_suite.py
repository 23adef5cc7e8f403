"""The suite's own logic. Nothing here needs a peer or asserts on a time."""

from xml.etree import ElementTree

import numpy as np
import pytest
from benchmarks import chart, command, report
from benchmarks.contenders import FLOOR, JAX, JIT, TORCH, UNCOMPILED, prepare
from benchmarks.fresh import FirstCall, first_call
from benchmarks.measure import Result, measure
from benchmarks.overheads import Overheads
from benchmarks.targets import judge
from benchmarks.timing import Effort, agree
from benchmarks.workload import Row, Workload
from benchmarks.workloads import all_rows

ROWS = {row.key: row for row in all_rows()}
BRIEF = Effort(rounds=1, turn=0.001, pause=0, patience=1)


@pytest.mark.parametrize("key", [key for key, row in ROWS.items() if row.size == "small"])
def test_each_workload_compiles_strictly_to_its_uncompiled_answer(key):
    workload = ROWS[key].make()
    assert agree(prepare(JIT, workload)(), prepare(UNCOMPILED, workload)(), workload.tolerance)


@pytest.mark.parametrize(
    "answer",
    [(np.ones(3), 2.1), (np.ones(3), np.nan), (np.ones(2), 2.0), (np.ones(3),)],
    ids=["a wrong part", "not a number", "another size", "a part missing"],
)
def test_a_different_answer_does_not_agree(answer):
    assert agree((np.ones(3), 2 + 1e-9), (np.ones(3), 2.0), 1e-8)
    assert not agree(answer, (np.ones(3), 2.0), 1e-8)


class WrongWhenCompiled(Workload):
    def ours(self, jit):
        is_compiled = jit(np.copy) is not np.copy
        return lambda: 1.0 + is_compiled

    def theirs(self, peer):
        raise AssertionError("no peer was asked for")


def test_a_wrong_answer_is_reported_and_not_timed():
    row = Row("wrong", "small", "", WrongWhenCompiled)
    result = measure(row, [JIT, UNCOMPILED, FLOOR], BRIEF, fresh=False, compile_limit=0)
    assert list(result.seconds) == [UNCOMPILED]
    assert result.failures == {JIT: "its answer differs from that of uncompiled"}


def test_a_first_call_is_weighed_in_a_new_process():
    first = first_call(UNCOMPILED, ROWS["rosenbrock/large"])
    if first.megabytes is None:
        pytest.skip("this system cannot reset a process's peak memory")
    assert first.megabytes > 7  # The gradient alone is a million doubles.


def test_a_first_call_is_given_up_at_its_limit():
    assert first_call(UNCOMPILED, ROWS["rosenbrock/small"], limit=0) is None


@pytest.fixture
def results():
    first = {JIT: FirstCall(0.1, 9.0), JAX: FirstCall(0.4, 20.0), TORCH: FirstCall(0.01, 5.0)}
    return [
        Result(ROWS["lstm/small"], {JIT: 1e-6, JAX: 32e-6, TORCH: 60e-6, UNCOMPILED: 20e-6}, first),
        Result(
            ROWS["kalman/small"], {JIT: 4e-6, JAX: 3e-6, TORCH: 2e-6}, {}, {UNCOMPILED: "broke"}
        ),
    ]


def test_targets_are_judged_against_the_fastest_peer(results):
    verdicts = judge(results, Overheads(importing=(0.1, 0.13), checking=(10, 12)))
    assert [(verdict.measured, verdict.is_met) for verdict in verdicts] == [
        ("4.00x", True),
        ("not on kalman/small (0.50x)", False),
        ("3.00x", True),
        ("on all 1 rows", True),
        ("0.25x", True),
        ("not on lstm/small (+4 MB)", False),
        ("+30 ms", True),
        ("1.20x", False),
    ]


def test_the_page_and_the_chart_show_losses(results, tmp_path):
    page = report.page(results, judge(results, None), "chart.svg")
    assert (
        "| kalman | 4 states, 2 sensors, 100 steps | 0.500x | - | 4.00 | 3.00 | - | 2.00 |" in page
    )
    assert "kalman/small, uncompiled: broke" in page
    chart.draw(results, tmp_path / "chart.svg")
    assert {"kalman, small", "0.500"} <= set(
        ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
    )


def test_the_command_runs_only_the_rows_asked_for(capsys):
    assert command.main(["rosen*", "--size", "small", "--quick", "--only", UNCOMPILED]) == 0
    keys = [word for word in capsys.readouterr().out.split() if word in ROWS]
    assert keys == ["rosenbrock/small", "rosenbrock-hvp/small"]


def test_the_command_refuses_an_unknown_workload(capsys):
    with pytest.raises(SystemExit):
        command.main(["rosenbrok"])
    assert "no row matches rosenbrok" in capsys.readouterr().err
