"""Parallel loops in machine code run each unit of work once."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from typegrad._compiler.native.runtime import host
from typegrad._compiler.native.runtime.threads import in_parallel
from typegrad._compiler.status import FAILED

ROWS, COLUMNS = 37, 2000


@pytest.fixture
def count_visits(build):
    """An entry that counts visits to each cell by nested parallel loops, and fails at one row."""

    def visit_cell(f, shared, column, worker):
        cell = shared[0].offset(column, "i64")
        f.store(f.load("i64", cell) + 1, cell)

    def visit_row(f, shared, row, worker):
        failing, cells = shared
        with f.when(row.equals(failing) | (worker >= host().threads)):
            f.leave(FAILED)
        in_parallel(f, COLUMNS, 4, [cells.offset(row * COLUMNS, "i64")], visit_cell)

    def emit(f, run, workspace, failing, cells):
        f.clear(cells, 8 * ROWS * COLUMNS)
        return in_parallel(f, ROWS, 11, [f.load("i64", failing), cells], visit_row)

    return lambda: build(emit, [1], [np.zeros((ROWS, COLUMNS), np.int64)], work=1e9)


def visits_each_once(entry):
    return all((entry(-1)[0] == 1).all() for _ in range(50))


def test_every_unit_runs_once_whether_workers_spin_or_sleep(count_visits):
    entry = count_visits()
    assert visits_each_once(entry)
    time.sleep(0.02)
    assert visits_each_once(entry)


def test_a_status_comes_back_from_any_chunk(count_visits):
    entry = count_visits()
    assert [entry(row) for row in range(ROWS)] == [FAILED] * ROWS
    assert visits_each_once(entry)


def test_callers_may_overlap(count_visits):
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(visits_each_once, [count_visits()] * 8))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_runs_and_compiles(count_visits):
    entry = count_visits()
    assert visits_each_once(entry)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not (visits_each_once(entry) and visits_each_once(count_visits())))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("threads", ["1", "5"])
def test_other_thread_counts(threads):
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "status or overlap"]
    environment = {**os.environ, "TYPEGRAD_THREADS": threads}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout
